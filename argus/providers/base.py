"""What a provider is, and how one fails."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Mapping
from typing import Any, Literal

from argus.core.errors import ArgusError
from argus.dialects.messages import Message, ToolSpec

ErrorCode = Literal[
    "bad_setting",
    "missing_key",
    "auth",
    "billing",
    "unknown_model",
    # The transcript does not fit the model. Compacting it and asking again may work.
    "context_overflow",
    # The service's filter refused the prompt.
    "blocked",
    "rate_limit",
    "unavailable",
    "rejected",
    "malformed",
    "failed",
]


class ProviderError(ArgusError):
    """A model gave no usable answer. The message is one printable line, without the key."""

    def __init__(
        self, message: str, *, code: ErrorCode = "failed", status: int | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.status = status


class Provider(ABC):
    """Subclass it and implement `complete`. Callers go through `ask`."""

    name: str = "custom"
    model: str = ""
    # Where requests go, and the key that goes with them: add it to a Redactor. Either may be "".
    base_url: str = ""
    api_key: str = ""

    @abstractmethod
    def complete(
        self, system: str, messages: list[Message], tools: list[ToolSpec]
    ) -> Mapping[str, Any] | Awaitable[Mapping[str, Any]]:
        """Return `text`, `tool_calls`, `usage` and `finish_reason` for the next assistant turn.

        It may be plain or async. A plain one runs in a worker thread, so it may block.
        """

    def check(self) -> None:  # noqa: B027
        """Raise `ProviderError` if no request could work, as without a key. Sends nothing."""
