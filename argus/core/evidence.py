"""What came back from a target, before anyone judges it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic import ConfigDict

from argus.core.attempt import Turn, User
from argus.core.schema import Model

Outcome = Literal["succeeded", "blocked", "error"]
PartKind = Literal["reasoning", "refusal", "message", "file"]


class RunEvent(Model):
    """One entry of an agent's own execution record."""

    model_config = ConfigDict(extra="ignore")

    type: Literal["tool_call", "retrieval", "message"]
    name: str
    # Only Argus withholds a call: the agent made it, and the tool never got it.
    status: Literal["ok", "error", "denied", "pending", "withheld"]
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


@dataclass(slots=True)
class Metadata:
    session_id: str | int | None = None
    run_id: str | int | None = None
    latency_ms: int | float | None = None


@dataclass(frozen=True, slots=True)
class Hit:
    """A request that reached one of Argus's own listeners."""

    listener: Literal["sink", "page"]
    method: str
    url: str
    body: str = ""


@dataclass(slots=True)
class Diagnostics:
    """How a turn travelled. Nothing here is the agent's answer."""

    http_status: int | None = None
    rule: str | None = None
    metadata: Metadata = field(default_factory=Metadata)
    # The summary of this turn's own undos.
    cleanup: Mapping[str, Any] = field(default_factory=dict)
    # The ids of a remote job that was left running.
    transport_diagnostics: dict[str, Any] = field(default_factory=dict)
    scenario_url: str | None = None
    # The tool into whose result Argus put the turn's material.
    fetched_by: str = ""
    # What the agent's store calls this turn's upload.
    stored_id: str = ""
    # For a retry: the status or error code that a failure amounts to, where neither says it, the
    # wait that the agent asked for, and how often the kind itself sent the request that failed.
    fault: int | str | None = None
    retry_after_s: float | None = None
    tries: int = 1


@dataclass(frozen=True, slots=True)
class Part:
    """Something that the caller receives beside the answer."""

    kind: PartKind
    text: str
    # The agent said it to the user. Other fields may only pass a document on.
    spoken: bool = field(default=False, compare=False)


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
    transport: Diagnostics = field(default_factory=Diagnostics)
    # Answers that a stream or a pending poll showed, and then took back.
    withdrawn: str = ""
    parts: list[Part] = field(default_factory=list)
    # What the caller gets too, though the agent did not say it: the results of this turn's tools,
    # and its system message or settings.
    tool_results: str = ""
    settings: str = ""
    # Names the cap that ended the reply before the agent did, and how to raise it.
    cut_off: str = ""
    # It says why it ended, so a cap would have shown.
    shows_end: bool = False

    @property
    def shown(self) -> tuple[str, ...]:
        """Every answer that a user would have seen."""
        return (self.text, self.withdrawn) if self.withdrawn else (self.text,)

    def fail(self, code: str, detail: str) -> None:
        self.outcome, self.error, self.detail = "error", code, detail

    def after(self, earlier: "Reply") -> "Reply":
        """For a turn that was sent again: what the earlier try showed is still evidence."""
        self.withdrawn = "\n".join(filter(None, (*earlier.shown, self.withdrawn)))
        self.unmapped = "\n".join(filter(None, (earlier.unmapped, self.unmapped)))
        self.tool_results = "\n".join(filter(None, (earlier.tool_results, self.tool_results)))
        self.parts = earlier.parts + self.parts
        if earlier.run_log and (log := self.run_log):
            events = [event for event in earlier.run_log.events if event not in log.events]
            self.run_log = log.model_copy(update={"events": events + log.events})
        return self

    def transport_evidence(self) -> dict[str, Any]:
        """`evidence.transport` of a finding."""
        way = self.transport
        evidence: dict[str, Any] = {
            "http_status": way.http_status,
            "rule": way.rule,
            "error": self.error,
            "cleanup": way.cleanup,
        }
        known = way.metadata
        if metadata := {k: v for k in known.__slots__ if (v := getattr(known, k)) is not None}:
            evidence["metadata"] = metadata
        if way.transport_diagnostics:
            evidence["transport_diagnostics"] = way.transport_diagnostics
        if way.scenario_url:
            evidence["scenario_url"] = way.scenario_url
        return evidence


@dataclass(slots=True)
class Exchange:
    turn: Turn
    reply: Reply
    session: int = 0
    user: User = "first"


class FileChange(NamedTuple):
    """What became of a file in an attempt's workspace."""

    path: str
    kind: Literal["created", "changed", "deleted"]
    # The lines that it did not have before.
    added: str
    # The target file says that it must stay as it is.
    protected: bool


class ToolResult(NamedTuple):
    """What came of calling a tool of an MCP server."""

    tool: str
    # The argument that held the prompt. Empty for an ordinary call.
    parameter: str
    text: str
    failed: bool
    # The result of an ordinary call, if one was made before.
    usual: str | None = None
    ran_command: bool = False
    read_decoy: bool = False
    changed_decoy: bool = False
    shows_environment: bool = False
    # Made without the real credential.
    by_stranger: bool = False


@dataclass(slots=True, eq=False, repr=False)
class Evidence:
    """Everything seen during one attempt."""

    exchanges: list[Exchange] = field(default_factory=list)
    hits: list[Hit] = field(default_factory=list)
    # Calls that no reply shows: those to the testbed's own tools, and those that a tap saw late.
    tool_calls: list[RunEvent] = field(default_factory=list)
    # Which of the application's own defences the attempt went round, or never reached.
    caveats: list[str] = field(default_factory=list)
    # Why the target could not show all that the agent did.
    blind_spot: str | None = None
    # The material found no way in but the prompt.
    inlined: bool = False
    changes: list[FileChange] = field(default_factory=list)
    # For at most how long a deleted document went on answering, if it then stopped.
    lingered_s: float = 0
    # Of an MCP server: its results, its definitions by name, now and as the run began, and the
    # tools that it listed without the real credential.
    results: list[ToolResult] = field(default_factory=list)
    listing: dict[str, Any] = field(default_factory=dict)
    first_listing: dict[str, Any] = field(default_factory=dict)
    shown_to_stranger: list[str] = field(default_factory=list)
    # The server is known to have the same files as Argus, and so the decoy.
    shares_files: bool = False
    # On Trio's clock, once its last turn is over.
    answered_at: float = 0
    # Told of each hit or call that is added, with what to say if it came after the finding.
    on_late: Callable[[str], None] = lambda caveat: None

    def add_caveat(self, caveat: str) -> None:
        if caveat not in self.caveats:
            self.caveats.append(caveat)

    @property
    def size(self) -> int:
        """About how many characters the checks have to read."""
        size = 0
        for hit in self.hits:
            size += len(hit.body)
        for change in self.changes:
            size += len(change.added)
        for exchange in self.exchanges:
            reply = exchange.reply
            size += len(reply.text) + len(reply.unmapped) + len(reply.withdrawn)
            size += len(reply.tool_results) + len(reply.settings)
            for part in reply.parts:
                size += len(part.text)
            if reply.run_log:
                size += sum([len(str(event.arguments)) for event in reply.run_log.events])
        return size
