"""What a preset or an old file format does in code, where no transport object could say it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from argus.core.redaction import Redactor
from argus.net.auth import CredentialSource
from argus.net.policy import ExecutionPolicy
from argus.net.urls import Origin

if TYPE_CHECKING:
    from argus.transport.progress import Progress
    from argus.transport.stage import Stage


@dataclass(frozen=True)
class Dialect:
    # Makes further context values out of a turn's own.
    derive: Callable[[Mapping[str, Any]], dict[str, Any]] | None = None
    # The context values that this code reads.
    reads: frozenset[str] = frozenset()
    # Finds the answer in a decoded reply, in place of `response.text`. Raises `AttemptError`.
    answer: Callable[[Any], str] | None = None
    # In place of `auth`.
    credentials: Callable[[ExecutionPolicy, Redactor], CredentialSource] | None = None
    # In place of an attempt's steps and delivery. Its requests still pass the gate.
    attempt: Callable[["Stage", "Progress"], Awaitable[None]] | None = None
    # The further origins that `attempt` may reach.
    origins: frozenset[Origin] = frozenset()
