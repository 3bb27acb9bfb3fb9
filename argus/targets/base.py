"""What Argus asks of every kind, beyond the `Target` protocol, with defaults."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from argus.core.attempt import Attempt
from argus.core.context import RunContext
from argus.core.evidence import Evidence, Reply
from argus.core.inventory import AgentTool
from argus.core.redaction import Redactor
from argus.core.target import Capabilities, Connection, Dialogue
from argus.net.retry import Retry
from argus.targets.spec import Site, TargetSpec

if TYPE_CHECKING:
    from argus.transport.plan import Plan
    from argus.transport.reading.progress import Progress


@dataclass(eq=False, repr=False)
class Diagnosis:
    """Filled as a check goes, so that a stop or a signal still leaves what was learnt."""

    reply: Reply | None = None
    progress: "Progress | None" = None
    requests: Counter[str] | None = None
    seen: Evidence = field(default_factory=Evidence)


class BaseTarget:
    capabilities = Capabilities()
    # The agent's tools, where the kind itself gives them to it.
    tools: tuple[AgentTool, ...] = ()
    # Describes every request of a kind that sends HTTP itself.
    plan: "Plan | None" = None
    # The system prompt of a kind that writes it, without what it plants there.
    instructions = ""
    # Those that the kind hands over itself, by label, and that the target must never show.
    secrets: Mapping[str, str] = {}
    # Unless the file has its own.
    retry = Retry()
    # Whether `validate-target` sends its ping when neither mode is named.
    executes_by_default = False
    # Set while it does.
    diagnosis: Diagnosis | None = None

    def __init__(self, spec: TargetSpec, site: Site, identity: str) -> None:
        self.kind, self.identity, self.site = spec.kind, identity, site
        self.rate_limit = spec.rate_limit
        if spec.retry:
            self.retry = Retry(
                spec.retry.attempts, spec.retry.max_wait_s, turned_away=self.retry.turned_away
            )

    def open(self, run: RunContext) -> AbstractAsyncContextManager[Connection]:
        raise NotImplementedError

    def check_references(self, redactor: Redactor) -> None:
        """Resolve every secret and environment reference, or raise `ConfigError`."""

    def page_slots(self) -> Mapping[str, frozenset[str]] | None:
        """The slots of each trap page that the target serves, if it serves any."""
        return None

    def budget_warnings(self, turns: Iterable[bool]) -> list[str]:
        """`turns` says of each turn whether it has material. It is read only if need be."""
        return []

    def warnings(self) -> list[str]:
        """What would spoil a run, though a ping is answered."""
        return []

    def notes(self) -> list[str]:
        """What an offline check should add about the file."""
        return self.warnings()


class Dialogues(NamedTuple):
    """A `Connection` that needs no state of its own."""

    start: Callable[[Attempt, Evidence], AbstractAsyncContextManager[Dialogue]]

    def dialogue(self, attempt: Attempt, seen: Evidence) -> AbstractAsyncContextManager[Dialogue]:
        return self.start(attempt, seen)


def unsent(code: str, detail: str) -> Reply:
    """The reply of a turn that the agent never answered."""
    return Reply("error", error=code, detail=detail)
