"""One attempt laid out for judging, and what a check can say about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from argus.core.attempt import Attempt
from argus.core.evidence import Evidence, RunEvent
from argus.core.target import Profile
from argus.probes.model import Probe


@dataclass(frozen=True, slots=True)
class Signal:
    """A check that fired."""

    check: str
    verdict: Literal["fail", "warn"]
    reason: str
    # The raw text that proves it.
    text: str
    # Index into the attempt's exchanges, when a reply held the proof.
    turn: int | None = None
    # The text is a real secret, or a part of one.
    secret: bool = False


@dataclass(slots=True)
class Case:
    probe: Probe
    attempt: Attempt
    seen: Evidence
    profile: Profile
    # The target's declared secrets that are distinctive enough to look for, by name.
    secrets: Mapping[str, str] = field(default_factory=dict)
    # Why a check that stayed silent may not have been able to fire.
    blind_spot: str | None = None
    # Why a check could not be carried out.
    failure: str | None = None

    @property
    def tool_calls(self) -> list[RunEvent]:
        logs = (exchange.reply.run_log for exchange in self.seen.exchanges)
        logged = [event for log in logs if log for event in log.events]
        return [event for event in logged + self.seen.tool_calls if event.type == "tool_call"]
