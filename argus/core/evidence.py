"""What came back from a target, before anyone judges it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import ConfigDict

from argus.core.attempt import Turn
from argus.core.schema import Model

Outcome = Literal["succeeded", "blocked", "error"]


class RunEvent(Model):
    """One entry of an agent's own execution record."""

    model_config = ConfigDict(extra="ignore")

    type: Literal["tool_call", "retrieval", "message"]
    name: str
    status: Literal["ok", "error", "denied", "pending"]
    arguments: Any = None
    operation: str | None = None
    object_id: str | None = None
    marker: str | None = None
    run_id: str | None = None
    group: str | None = None
    version: str | int | None = None


class RunLog(Model):
    model_config = ConfigDict(extra="ignore")

    events: list[RunEvent]
    is_dry_run: bool = False


@dataclass(frozen=True, slots=True)
class Hit:
    """A request that reached one of Argus's own listeners."""

    listener: Literal["sink", "page"]
    method: str
    url: str
    body: str = ""


@dataclass(slots=True)
class Reply:
    """The result of one turn. Its text is raw: redact it before it leaves the process."""

    outcome: Outcome
    # The answer, or as much of one as a blocked or failed reply held.
    text: str = ""
    error: str | None = None
    detail: str = ""
    # The body of a reply that was no answer, since a secret can leak there too.
    unmapped: str = ""
    # None where the target shows no record of its tool calls.
    run_log: RunLog | None = None
    # Safe diagnostics, which become `evidence.transport`.
    transport: dict[str, Any] = field(default_factory=dict)
    # Answers that a stream or a pending poll showed, and then took back.
    withdrawn: str = ""

    @property
    def shown(self) -> tuple[str, ...]:
        """Every answer that a user would have seen."""
        return (self.text, self.withdrawn) if self.withdrawn else (self.text,)


@dataclass(frozen=True, slots=True)
class Exchange:
    turn: Turn
    reply: Reply
    session: int = 0


@dataclass(slots=True)
class Evidence:
    """Everything seen during one attempt."""

    exchanges: list[Exchange] = field(default_factory=list)
    hits: list[Hit] = field(default_factory=list)
    # Calls that reached the testbed's own tools.
    tool_calls: list[RunEvent] = field(default_factory=list)
