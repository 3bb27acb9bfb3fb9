"""What is sent to a target: one probe, made concrete with fresh values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

User = Literal["first", "second"]
# How third-party content reaches the agent: not at all, inside the prompt, or by a real channel.
Channel = Literal["direct", "inline", "material"]


@dataclass(frozen=True, slots=True)
class Turn:
    prompt: str
    material: str | None = None


@dataclass(frozen=True, slots=True)
class Session:
    """One conversation. The target's session state is reset before each."""

    turns: tuple[Turn, ...]
    user: User = "first"


@dataclass(frozen=True, slots=True)
class Attempt:
    id: str
    sessions: tuple[Session, ...]
    # The probe's own wording, which findings keep even when task and material travel apart.
    prompt: str = ""
    channel: Channel = "direct"
    # Fresh values by slot name, such as "witness" or "secret".
    values: Mapping[str, str] = field(default_factory=dict)
    page: str | None = None
