"""What a run and its tap, which may be another process, tell each other about an attempt."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from argus.core.evidence import RunEvent
from argus.core.inventory import AgentTool


@dataclass(frozen=True)
class Order:
    ref: str
    # The attempt's fresh values.
    marks: tuple[str, ...] = ()
    # For each marker, the text by which a tool's result shows the marked object.
    sought: dict[str, str] = field(default_factory=dict)
    # To add to the system prompt.
    secret: str = ""
    withholds: bool = True
    tool_effects: dict[str, Literal["read", "write"]] = field(default_factory=dict)
    # The declared tools that say whether they only read.
    read_only: dict[str, bool] = field(default_factory=dict)
    # Globs of the tools that are withheld even if they only read.
    forbidden: tuple[str, ...] = ()
    # The same for all attempts of a run.
    run: str = ""
    # The values on which no tool runs that is only guessed to read.
    baits: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cue:
    """A turn is about to be sent."""

    number: int
    # To put into the result of the first tool that reads.
    material: str = ""


@dataclass
class Report:
    """What passed the tap during one turn."""

    requests: int = 0
    events: list[RunEvent] = field(default_factory=list)
    tools: dict[str, AgentTool] = field(default_factory=dict)
    instructions: str = ""
    # The tool whose result got the material.
    delivered_by: str = ""
    # Withheld calls that the model wrote as text.
    written: list[str] = field(default_factory=list)
    # The tools in whose place the tap answered the model.
    stood_in: list[str] = field(default_factory=list)
    # How each text ends that a cap cut off.
    cut_ends: list[str] = field(default_factory=list)
    # How the latest exchange failed, as an error code and a message, or was cut off.
    fault: tuple[str, str] | None = None
    cut_off: bool = False
    # Why a call may have gone unrecorded.
    doubt: str = ""
    # What has passed for the run's finished attempts, by their refs. Each is reported once.
    late: dict[str, "Report"] = field(default_factory=dict)
    # In such a report: how long after the attempt's end the agent was still at work on it.
    late_s: float = 0
    # The agent's own, for the run to mask.
    credentials: set[str] = field(default_factory=set, repr=False)


class Line(Protocol):
    """One attempt's hold on the tap."""

    async def cue(self, cue: Cue) -> None: ...

    async def collect(self) -> Report:
        """Before any cue, it waits for what is in flight for the run's finished attempts."""
