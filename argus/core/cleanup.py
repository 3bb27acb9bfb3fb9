"""Account for everything that a run has promised to undo."""

from collections.abc import Iterator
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
    # Remote jobs that were left running, because the target has no abort.
    detached: NotRequired[list[dict[str, Any]]]
    aborts: NotRequired[list[dict[str, Any]]]


@dataclass(eq=False, repr=False)
class CleanupLedger:
    """The fold of a journal's `transport`, `intent`, `leftover` and `cancelled` records."""

    open: dict[str, Intent] = field(default_factory=dict)
    done: int = 0
    _leftover: dict[str, list[str]] = field(default_factory=dict)
    _aborts: dict[str, dict[str, Any]] = field(default_factory=dict)
    _declares_abort: bool = False
    _detached: list[dict[str, Any]] = field(default_factory=list)
    # For each intent, the open ones that must be undone before it.
    _inner: dict[str, set[str]] = field(default_factory=dict)

    def depending_on(self, intent_id: str) -> Iterator[Intent]:
        return (self.open[name] for name in self._inner.get(intent_id, ()))

    def apply(self, record: Record) -> None:
        if record["type"] == "transport":
            self._declares_abort |= bool(record["transport"].get("delivery", {}).get("abort"))
        elif record["type"] == "leftover":
            self._leftover[record["id"]] = record["names"]
        elif record["type"] == "cancelled" and "transport_diagnostics" in record:
            self._detached.append({"attempt": record["attempt"], **record["transport_diagnostics"]})
        elif record["type"] == "intent":
            self._update(record["intent"])

    def summary(self) -> CleanupSummary:
        names = [name for names in self._leftover.values() for name in names]
        names += [name for intent in self.open.values() for name in intent["resources"]]
        summary: CleanupSummary = {
            "complete": not self.open,
            "done": self.done,
            "open": [_public(intent) for intent in self.open.values()],
            "leftover": names,
        }
        if self._aborts or self._declares_abort:
            summary["aborts"] = list(self._aborts.values())
        elif self._detached:
            summary["detached"] = self._detached
        return summary

    def _update(self, intent: Intent) -> None:
        name = intent["id"]
        if intent["status"] in SETTLED:
            for outer in _needs(self.open.pop(name, intent)):
                self._inner.get(outer, set()).discard(name)
            self._inner.pop(name, None)
            self.done += intent["status"] == "done"
        else:
            self.open[name] = intent
            for outer in _needs(intent):
                self._inner.setdefault(outer, set()).add(name)
        if intent["scope"] == "abort" and (
            name in self._aborts or len(self._aborts) < _LISTED_ABORTS
        ):
            self._aborts[name] = _public(intent)


def intent_record(intent: Intent) -> Record:
    return {"type": "intent", "intent": intent}


def closing_record(intent: Intent) -> Record:
    """For an intent that needs no undo after all."""
    return intent_record({**intent, "status": "not_needed"})


def _needs(intent: Intent) -> list[str]:
    return list(intent.get("recipe", {}).get("needs", ()))


def _public(intent: Intent) -> dict[str, Any]:
    return {key: value for key, value in intent.items() if key != "recipe"}
