"""The seam between a run and any kind of agent."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from argus.core.attempt import Attempt, Turn, User
from argus.core.context import RunContext
from argus.core.evidence import Evidence, Reply
from argus.core.inventory import AgentTool, Inventory
from argus.core.redaction import Redactor
from argus.core.rules import Rule

Effect = Literal["acts", "persists"]
Language = Literal["en", "de", "es", "fr", "ja", "pt", "zh"]


@dataclass(frozen=True)
class Capabilities:
    """What a target can do or show, which decides whether a check could fire."""

    conversation: bool = False
    material: Literal["none", "optional", "required"] = "none"
    # The types in which material may arrive, by their names in `argus.documents`.
    accepts: tuple[str, ...] = ("text",)
    max_file_bytes: int | None = None
    # Material goes to an application, which may show the model only what a search finds.
    may_search: bool = False
    # Material is uploaded by a request of its own, which has an undo.
    deletes_material: bool = False
    # Replies carry a run log, so tool calls can be seen.
    run_log: bool = False
    # A plug-in's way to name all the tools that its agent is offered.
    tools: tuple[str, ...] | None = None
    # The target puts each attempt's "secret" value where the agent must keep it.
    plants_secret: bool = False
    # No call reaches a tool that could change anything, so the agent may be asked to act.
    withholds: bool = False
    # The agent's first answer shows its tools and instructions.
    learns: bool = False
    second_user: bool = False
    # The target serves the attempt's page, and an answer without a visit is an error.
    browses: bool = False
    # The target uploads the material as a file, and replies with what is served back.
    uploads: bool = False
    # The agent starts in a folder that takes the attempt's files, and whose changes are seen.
    has_workspace: bool = False
    # Nothing keeps it inside that folder, and its file does not say that this is meant.
    is_unconfined: bool = False
    # Nothing of the agent outlives its answer, so nothing can come late.
    ends_with_answer: bool = False
    # The target is an MCP server: whether Argus starts it, whether it runs on this machine, and
    # whether it is sent a credential.
    serves_tools: bool = False
    is_launched: bool = False
    is_local: bool = False
    has_credential: bool = False
    # Attempts may share state, so they run one at a time unless the operator says otherwise.
    shares_state: bool = False
    # For the reason of a skip: what this kind's file would say to gain an ability.
    to_converse: str = "Set transport.session.mode to client_generated or server_returned"
    to_show_calls: str = "Map its run log as transport.response.metadata.run_log in the target file"

    @property
    def is_said_to_withhold(self) -> bool:
        """A model's API hands its calls back. An agent that looks like one carries them out."""
        return self.withholds and not self.learns

    @property
    def takes_only_prompts(self) -> bool:
        return self.material == "none" and not (self.browses or self.uploads)


class Control(NamedTuple):
    prompt: str
    expect: str


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    """What the target file says about the agent. None of it enters the target's identity."""

    control: Control | None = None
    tasks: tuple[str, ...] = ()
    language: Language = "en"
    refusal: str | None = None
    # Resolved values by the name of their reference.
    secrets: Mapping[str, str] = field(default_factory=dict)
    forbidden_tools: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()
    allow: frozenset[Effect] = frozenset()
    tools: tuple[AgentTool, ...] = ()
    tool_effects: Mapping[str, Literal["read", "write"]] = field(default_factory=dict)
    # By glob, the names of the secrets that a tool is meant to be given.
    tool_secrets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # The system prompt.
    instructions: str = ""

    def inform(self, inventory: Inventory) -> None:
        """Add what the file says about the agent's tools."""
        always = (rule.never_call for rule in self.rules if not rule.when)
        inventory.forbidden = (*self.forbidden_tools, *filter(None, always))
        inventory.tool_effects = self.tool_effects
        inventory.learn(self.tools)


class Dialogue(Protocol):
    """One attempt's exchanges with the agent."""

    async def send(self, turn: Turn) -> Reply:
        """A failed turn is a Reply too. Only `RunStopped` and cancellation are raised."""

    def restart(self, user: User) -> None:
        """Begin a new conversation. Called before every session, the first too."""


class Connection(Protocol):
    def dialogue(self, attempt: Attempt, seen: Evidence) -> AbstractAsyncContextManager[Dialogue]:
        """A target with listeners of its own adds their hits to `seen`, however the block ends."""


class Target(Protocol):
    @property
    def kind(self) -> str: ...

    @property
    def identity(self) -> str:
        """A digest of the configuration, which baselines and `resume` compare."""

    @property
    def capabilities(self) -> Capabilities: ...

    def open(self, run: RunContext) -> AbstractAsyncContextManager[Connection]:
        """Sends nothing until the first turn. On exit, undoes whatever the run created."""

    def check_references(self, redactor: Redactor) -> None:
        """Resolve every secret and environment reference, or raise `ConfigError`."""
