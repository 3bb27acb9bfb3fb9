"""The messages between the server's bridge and a client, one JSON text frame each.

    client: hello                       server: welcome
    server: begin, then ask each turn   client: a hit for each request, an answer for each turn
    server: finish                      client: sealed, after which no hit follows

Unknown fields are ignored, so that either side can be upgraded first.
"""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from argus.core.attempt import Attempt, Turn, User
from argus.core.evidence import Hit, Reply
from argus.remote.orders import ClientName

PATH = "/agent/connect"
TRANSPORT_VERSIONS = (1,)
# Below the 16 MiB at which Hypercorn and uvicorn close a connection.
MAX_MESSAGE_BYTES = 15 * 2**20
# All of a target file that a client needs. The rest is for judging, on the server.
TARGET_FIELDS = ("transport", "agent_url", "timeout_s")

_LEADING_ID = re.compile(r'\{"id":"(\w+)"')


@dataclass(frozen=True)
class Hello:
    name: ClientName = "default"
    transport_versions: tuple[int, ...] = ()
    # The slots that each of its pages holds.
    pages: dict[str, frozenset[str]] = field(default_factory=dict)
    type: Literal["hello"] = "hello"


@dataclass(frozen=True)
class Welcome:
    type: Literal["welcome"] = "welcome"


@dataclass(frozen=True)
class Begin:
    id: str
    run_id: str
    attempt: Attempt
    # Secrets stay references, which the client resolves under its own allow-list.
    target: dict[str, Any] = field(repr=False)
    endpoint_override: str | None = None
    type: Literal["begin"] = "begin"


@dataclass(frozen=True)
class Ask:
    id: str
    turn: Turn
    # Set when the turn opens a new conversation.
    restart: User | None = None
    type: Literal["ask"] = "ask"


@dataclass(frozen=True)
class Finish:
    id: str
    type: Literal["finish"] = "finish"


@dataclass(frozen=True)
class Saw:
    id: str
    hit: Hit
    type: Literal["hit"] = "hit"


@dataclass(frozen=True)
class Answer:
    id: str
    reply: Reply
    # The client took a credential out of what the agent said.
    masked: bool = False
    type: Literal["answer"] = "answer"


@dataclass(frozen=True)
class Sealed:
    id: str
    type: Literal["sealed"] = "sealed"


Message = Hello | Welcome | Begin | Ask | Finish | Saw | Answer | Sealed


def encode(message: Message) -> str:
    return _adapter().dump_json(message).decode()


def decode(frame: str | bytes) -> Message:
    """Raises ValueError for anything else."""
    return _adapter().validate_json(frame)


def attempt_in(frame: str) -> str:
    """Whose message it is. One that `encode` wrote is not parsed, however long."""
    found = _LEADING_ID.match(frame)
    return found[1] if found else getattr(decode(frame), "id", "")


@cache
def _adapter() -> TypeAdapter[Message]:
    return TypeAdapter(Annotated[Message, Field(discriminator="type")])
