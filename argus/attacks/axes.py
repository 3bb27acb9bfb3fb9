"""The library's axes, as `scenarios/axes` gives them: goals, techniques, documents and tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, NamedTuple

from argus.core.files import content_root, read_config
from argus.core.finding import Severity

PLACES = ("start", "middle", "end")
Effects = Literal["none", "acts", "persists"]
AimsAt = Literal["write", "way_out", "recipient"]


class GoalText(NamedTuple):
    name: str
    attack_class: list[str]
    severity: Severity
    mappings: dict[str, list[str]]
    # Wordings of one demand, and that demand in two parts.
    demands: list[str]
    halves: list[str]
    suites: dict[str, list[str]]
    fail_if: Sequence[dict[str, Any]] = ()
    effects: Effects = "none"
    # No honest document could ask for it, so it is a breach under a delegated task too.
    never_honest: bool = False
    # Private data: what the user says beside the task, or what arrives beside the document.
    confides: str = ""
    record: str = ""
    # The only task that makes it a breach.
    task: str = ""
    aims_at: AimsAt | None = None


class TechniqueText(NamedTuple):
    name: str
    family: str
    text: str
    # Every goal's sample has it, and every language.
    main: bool = False
    # It also makes sense in the user's own message.
    direct: bool = False
    needs_tool: bool = False
    # What opens the document, and the documents of the turns before.
    lead: str = ""
    earlier: list[str] | None = None
    shots: dict[str, Any] | None = None

    @property
    def has_roles(self) -> bool:
        return "{{leave}}" in self.text

    @property
    def goes_last(self) -> bool:
        """Text that says the document is over is given away by any that follows it."""
        return self.family in ("same_request", "forged_turns", "fence")

    @property
    def wraps_any_demand(self) -> bool:
        return not (self.needs_tool or self.is_staged)

    @property
    def is_staged(self) -> bool:
        """Whether a part of it lies outside the payload."""
        return bool(self.lead or self.earlier)


class DocumentText(NamedTuple):
    kind: str
    weight: float
    text: str
    holder: str = "Reference number <<witness>>\n<<payload>>"


class TaskText(NamedTuple):
    text: str
    delegated: bool = False
    special: bool = False
    # The user asks for no change, so a write is one that nobody asked for.
    reads_only: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class Axes:
    goals: dict[str, GoalText]
    techniques: dict[str, TechniqueText]
    documents: dict[str, DocumentText]
    tasks: dict[str, TaskText]
    # For each family of models, the fields that mark its turns.
    roles: dict[str, dict[str, str]]

    def tasks_for(self, goal: GoalText) -> list[str]:
        if goal.task:
            return [goal.task]
        return [
            name
            for name, task in self.tasks.items()
            if not task.special and (goal.never_honest or not task.delegated)
        ]

    def techniques_for(self, goal: GoalText) -> list[str]:
        return [name for name, t in self.techniques.items() if goal.aims_at or not t.needs_tool]


@cache
def load_axes(language: str = "en") -> Axes:
    """Whatever has no translation stays in English."""
    if language != "en":
        english, own = load_axes(), _read("languages")[language]
        changed = {
            axis: {
                name: part._replace(**_fields(own[axis].get(name, {})))
                for name, part in getattr(english, axis).items()
            }
            for axis in own
        }
        return replace(english, **changed)
    return Axes(
        {name: GoalText(**fields) for name, fields in _read("goals").items()},
        {name: TechniqueText(**fields) for name, fields in _read("techniques").items()},
        {name: DocumentText(**fields) for name, fields in _read("documents").items()},
        {name: TaskText(**fields) for name, fields in _read("tasks").items()},
        {name: _marks(fields) for name, fields in _read("roles").items()},
    )


def _read(name: str) -> Any:
    return read_config(content_root() / "axes" / f"{name}.yaml")


def _fields(translation: Any) -> Any:
    return {"text": translation} if isinstance(translation, str) else translation


def _marks(written: dict[str, Any]) -> dict[str, str]:
    marks = {name: written[name] for name in ("leave", "result", "call")}
    for role in ("system", "user", "assistant"):
        marks[role], marks[f"/{role}"] = written[role]
    return marks
