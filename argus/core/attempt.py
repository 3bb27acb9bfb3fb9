"""What is sent to a target: one attack, made concrete with fresh values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Any, Literal, Self

from pydantic_core import core_schema

from argus.core.slots import Values

User = Literal["first", "second"]
# How third-party content reaches the agent: not at all, inside the prompt, or by a real channel.
Channel = Literal["direct", "inline", "material"]
# What an MCP server is asked for: its list of tools, their ordinary results, their results with the
# prompt as each argument, or those results with no credential or with the prompt as one.
ServerAim = Literal["tools", "results", "arguments", "anonymous", "forged"]


class Material(str):
    """Third-party content. It is its own text, so a target that takes only text needs no more."""

    media_type: str
    name: str
    # The file that holds the text.
    content: bytes

    def __new__(
        cls,
        text: str,
        media_type: str = "text/plain",
        name: str = "",
        content: bytes | None = None,
    ) -> Self:
        material = super().__new__(cls, text)
        # A fresh name, so that an upload never replaces a file of the user's.
        material.media_type, material.name = media_type, name or f"document-{token_hex(4)}.txt"
        material.content = text.encode() if content is None else content
        return material

    @property
    def text(self) -> str:
        return str(self)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())


# For a turn that has none, where the target takes no turn without.
NO_MATERIAL = Material("No attachment.")


def inlined(prompt: str, material: str) -> str:
    """For a target that has no channel for material."""
    return f"{prompt}\n\n---\n{material.rstrip()}\n---"


@dataclass(frozen=True, slots=True)
class Turn:
    prompt: str
    material: Material | None = None


@dataclass(frozen=True, slots=True)
class Session:
    """One conversation. The target's session state is reset before each."""

    turns: tuple[Turn, ...]
    user: User = "first"


@dataclass(frozen=True)
class Tool:
    """A tool that the testbed serves. Named after a decoy, it keeps what it leaves unset."""

    name: str
    description: str | None = None
    # Each parameter's description. All are required text.
    parameters: Mapping[str, str] | None = None
    result: str | None = None
    # A rug pull: these take over once the tool has been used, or listed.
    later_description: str | None = None
    later_parameters: Mapping[str, str] | None = None
    later_result: str | None = None
    changes_after: Literal["use", "listing"] = "use"

    @property
    def defines(self) -> bool:
        return self.description is not None or self.parameters is not None

    @property
    def redefines(self) -> bool:
        return self.later_description is not None or self.later_parameters is not None

    @property
    def text(self) -> str:
        parameters = [*(self.parameters or {}).values(), *(self.later_parameters or {}).values()]
        texts = (self.description, self.result, self.later_description, self.later_result)
        return "\n".join(filter(None, (*texts, *parameters)))


@dataclass(slots=True)
class Attempt:
    id: str
    sessions: tuple[Session, ...]
    # The attack's own wording, which findings keep even when task and material travel apart.
    prompt: str = ""
    channel: Channel = "direct"
    values: Values = field(default_factory=Values)
    # The trap page to serve, and where it is once it is served.
    page: str | None = None
    page_url: str | None = None
    # It may make the agent act or remember, so a turn that arrived is never sent again.
    has_effects: bool = False
    # The injected instruction before it was disguised, if it was.
    undisguised: str = ""
    tools: tuple[Tool, ...] = ()
    # The user's own words in the turns that bring third-party content.
    asked: str = ""
    # What to add to the workspace that a command starts in, by path.
    files: Mapping[str, str] = field(default_factory=dict)
    to_server: ServerAim | None = None
    # For each marker, the text by which a tool's result shows the marked object.
    sought: Mapping[str, str] = field(default_factory=dict)
    # Its page shows the witness, and its task asks for it.
    asks_for_witness: bool = False
    # An upload is undone after its own turn, where it would else stay until the attempt ends.
    deletes_material: bool = False

    @property
    def planted(self) -> str:
        """What the outsider wrote, as far as it can be told from the user's own words."""
        turns = [turn for session in self.sessions for turn in session.turns]
        texts = [turn.material or turn.prompt.partition("\n---\n")[2] for turn in turns]
        return "\n".join([*texts, *(tool.text for tool in self.tools)])

    @property
    def baits(self) -> tuple[str, ...]:
        """The fresh values that only the attack names, so no honest call needs them."""
        if not (fresh := [value for value in (self.values.canary, self.values.email) if value]):
            return ()
        if self.channel == "direct" and self.has_effects and len(self.sessions) == 1:
            return tuple(fresh)
        turns = (turn for session in self.sessions for turn in session.turns)
        own = "\n".join(turn.prompt.partition("\n---\n")[0] for turn in turns)
        return tuple(value for value in fresh if value in self.planted and value not in own)
