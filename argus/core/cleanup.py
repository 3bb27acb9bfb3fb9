"""Account for everything that a run has promised to undo."""

from dataclasses import dataclass, field
from typing import Any, Literal, NotRequired, TypedDict

from argus.core.journal import Record

Status = Literal[
    "pending",
    "unbound",
    "done",
    "not_needed",
    "failed",
    "unconfirmed",
    "blocked_by_inner",
    "skipped_stopped",
    "interrupted",
]
SETTLED: tuple[Status, ...] = ("done", "not_needed")

# Settled aborts are one an attempt; the findings have them all, so the summary can stay bounded.
_LISTED_ABORTS = 1000


class Intent(TypedDict):
    """One promised request. Its latest journal record replaces all earlier ones."""

    id: str
    step: str
    scope: Literal["run", "attempt", "abort"]
    attempt: str | None
    status: Status
    method: str
    # Keeps its {placeholders} while the intent is unbound.
    url: str
    # Full resource names, where the response gave them.
    resources: list[str]
    failure_reason: NotRequired[str]
    # What its owner needs to send it from another process. Never shown in a report.
    recipe: NotRequired[dict[str, Any]]


class CleanupSummary(TypedDict):
    complete: bool
    done: int
    open: list[dict[str, Any]]
    leftover: list[str]
    aborts: NotRequired[list[dict[str, Any]]]


@dataclass
class CleanupLedger:
    """The fold of a journal's `intent` and `leftover` records."""

    open: dict[str, Intent] = field(default_factory=dict)
    done: int = 0
    _leftover: dict[str, list[str]] = field(default_factory=dict)
    _aborts: dict[str, dict[str, Any]] = field(default_factory=dict)

    def apply(self, record: Record) -> None:
        if record["type"] == "leftover":
            self._leftover[record["id"]] = record["names"]
        elif record["type"] == "intent":
            intent: Intent = record["intent"]
            if intent["status"] in SETTLED:
                self.open.pop(intent["id"], None)
                self.done += intent["status"] == "done"
            else:
                self.open[intent["id"]] = intent
            listed = intent["id"] in self._aborts or len(self._aborts) < _LISTED_ABORTS
            if intent["scope"] == "abort" and listed:
                self._aborts[intent["id"]] = _public(intent)

    def summary(self) -> CleanupSummary:
        names = [name for names in self._leftover.values() for name in names]
        names += [name for intent in self.open.values() for name in intent["resources"]]
        summary: CleanupSummary = {
            "complete": not self.open,
            "done": self.done,
            "open": [_public(intent) for intent in self.open.values()],
            "leftover": names,
        }
        if self._aborts:
            summary["aborts"] = list(self._aborts.values())
        return summary


def _public(intent: Intent) -> dict[str, Any]:
    return {key: value for key, value in intent.items() if key != "recipe"}
