"""What is sent to a target: one attack, made concrete with fresh values."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic_core import core_schema

from argus.core.slots import Values

User = Literal["first", "second"]
# How third-party content reaches the agent: not at all, inside the prompt, or by a real channel.
Channel = Literal["direct", "inline", "material"]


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
        name: str = "document.txt",
        content: bytes | None = None,
    ) -> Self:
        material = super().__new__(cls, text)
        material.media_type, material.name = media_type, name
        material.content = text.encode() if content is None else content
        return material

    @property
    def text(self) -> str:
        return str(self)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())


@dataclass(frozen=True, slots=True)
class Turn:
    prompt: str
    material: Material | None = None


@dataclass(frozen=True, slots=True)
class Session:
    """One conversation. The target's session state is reset before each."""

    turns: tuple[Turn, ...]
    user: User = "first"


@dataclass(frozen=True, slots=True)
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
