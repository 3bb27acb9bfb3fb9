"""Pass on text as it arrives, holding back only what could be the start of a secret. No I/O."""

import os
import re
from collections.abc import Awaitable, Callable
from typing import Any

from argus.harness.masking import SecretMasker

Emit = Callable[[str, dict[str, Any]], Awaitable[None]]

# Text that was passed on is masked again with the new, since a secret may span both.
_CONTEXT_CHARS = 400
_MAX_HELD_CHARS = 20_000


class MaskedStream:
    """Emits each piece as an event of one kind."""

    def __init__(self, kind: str, masker: SecretMasker, emit: Emit) -> None:
        self.kind = kind
        self._masker = masker
        self._emit = emit
        self._text = ""
        # The mask of the part of `_text` that has been emitted.
        self._sent = ""

    async def add(self, piece: str) -> None:
        self._text += piece
        end = self._masker.settled(self._text)
        await self._send(end if len(self._text) - end < _MAX_HELD_CHARS else len(self._text))

    async def flush(self) -> None:
        await self._send(len(self._text))
        self._text = self._sent = ""

    async def _send(self, end: int) -> None:
        masked = self._masker.text(self._text[:end])
        if self._sent.startswith(masked):
            return
        new = masked[len(os.path.commonprefix([self._sent, masked])) :]  # noqa: RUF071
        self._sent = masked
        if end > 2 * _CONTEXT_CHARS:
            self._forget(end)
        await self._emit(self.kind, {"text": new})

    def _forget(self, end: int) -> None:
        gap = re.compile(r"\s").search(self._text, end - _CONTEXT_CHARS, end)
        start = gap.end() if gap else end - _CONTEXT_CHARS
        self._text, self._sent = self._text[start:], self._masker.text(self._text[start:end])


class ReplyStream:
    """A reply's text and its reasoning, in the order in which they come."""

    def __init__(self, masker: SecretMasker, emit: Emit) -> None:
        self._masker = masker
        self._emit = emit
        self._current: MaskedStream | None = None

    async def add(self, kind: str, piece: str) -> None:
        if not self._current or self._current.kind != kind:
            await self.flush()
            self._current = MaskedStream(kind, self._masker, self._emit)
        await self._current.add(piece)

    async def flush(self) -> None:
        if self._current:
            await self._current.flush()

    def restart(self) -> None:
        """What was held back is dropped, since it could be half a secret."""
        self._current = None
