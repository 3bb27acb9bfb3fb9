"""Let a model's reply through as it comes, up to its first call. No I/O."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

from argus.core.errors import AttemptError
from argus.core.jsondata import decode_json, json_bytes
from argus.dialects.requests import Call, Relayed
from argus.dialects.wire import Json, Malformed
from argus.net.framing import Event, SseFramer
from argus.tap.watch import WITHHELD
from argus.tap.written import Written, may_open_call, naming, written_calls

MAX_REPLY_BYTES = 64 * 2**20

# The longest name of a tool.
_NAME_CHARS = 128


class Passage:
    """One reply, whole or streamed. Bytes leave unchanged and in order, or not at all."""

    def __init__(self, dialect: Relayed, *, streams: bool) -> None:
        # It cannot be read, so it may hold a call that nobody saw.
        self.garbled = False
        self.streams = streams
        # None of it leaves before its end, since another reply may take its place.
        self.holds = False
        self._dialect, self._fold = dialect, dialect.fold()
        self._framer = SseFramer(MAX_REPLY_BYTES)
        self._held = bytearray()
        self._size = 0
        self._sent: list[Json] = []
        self._unsent: list[Json] = []
        self._unsent_text: list[str] = []
        self._has_call = False
        self._watched: Collection[str] = ()
        self._is_withheld: Callable[[str], bool] = bool
        # A stream's text waits while it opens like a call, and once it has named such a tool.
        self._opening: str | None = ""
        self._has_name = False
        self._tail = ""
        self._reply: Json = {}

    def watch(self, tools: Collection[str], is_withheld: Callable[[str], bool]) -> None:
        """Calls to those of `tools` that are withheld are also sought in the text."""
        self._watched, self._is_withheld = tools, is_withheld

    def feed(self, chunk: bytes) -> bytes:
        """Return what may go to the agent now."""
        if not self._size:
            # Clients read what they asked for, whatever its content type says.
            self.streams = not chunk.lstrip().startswith(b"{") if chunk.strip() else self.streams
        self._size += len(chunk)
        if self._size > MAX_REPLY_BYTES:
            raise AttemptError("response_too_large", "The model's reply is over 64 MiB.")
        if not self.streams:
            self._held += chunk
            return b""
        free = bytearray()
        for line in chunk.splitlines(keepends=True):
            self._held += line
            for event in self._framer.feed(line):
                self._add(event)
            waits = self._has_call or self._has_name or self._opening or self.garbled
            if not (waits or self.holds or self._framer.is_in_event):
                free += self._held
                self._sent += self._unsent
                self._held, self._unsent, self._unsent_text = bytearray(), [], []
        return bytes(free)

    def finish(self) -> tuple[list[Call], Json]:
        """The reply's calls, and what it says as `Dialect.read` gives it."""
        calls: list[Call] = []
        said: Json = {}
        try:
            if self.streams:
                for event in self._framer.finish():
                    self._add(event)
                self._reply = self._fold.reply()
            else:
                self._reply = _object(decode_json(bytes(self._held)))
            calls = self._dialect.calls(self._reply)
        except (ValueError, TypeError, Malformed):
            self.garbled = True
        with suppress(Malformed, AttributeError):
            said = self._dialect.read(self._reply)
        self.garbled |= self._has_call and not calls
        return calls, said

    def written_calls(self, said: Json) -> list[Written]:
        text = said.get("text", "")
        named = self._named_in(text)
        return list(written_calls(text, naming(named))) if named else []

    def _named_in(self, text: str) -> list[str]:
        return [name for name in self._watched if name in text and self._is_withheld(name)]

    @property
    def reply(self) -> Json:
        return self._reply

    @property
    def is_whole(self) -> bool:
        return self._fold.ended or not self.streams

    def rest(self) -> bytes:
        return bytes(self._held)

    def ending(self, text: str = "", cut: Sequence[Written] = ()) -> bytes:
        """What ends the turn in place of `rest`. `text` is all that the model said, if it stays."""
        unsent = "".join(self._unsent_text) if self.streams and text else text
        sent, text = len(text) - len(unsent), unsent
        for written in reversed(cut):
            text = text[: max(written.start - sent, 0)] + text[max(written.end - sent, 0) :]
        spoken = text or (self.streams and self._has_spoken)
        text += "\n\n" * bool(spoken) + WITHHELD
        if not self.streams:
            return json_bytes(self._dialect.ended(self._reply, text))
        return b"".join(map(_framed, self._dialect.ending(self._sent, self._unsent, text)))

    @property
    def _has_spoken(self) -> bool:
        fold = self._dialect.fold()
        return any(fold.add("", event).get("text") for event in self._sent)

    def _add(self, event: Event) -> None:
        try:
            if event.data.strip() in ("", "[DONE]"):
                self._fold.add(event.name, event.data)
                return
            data = _object(decode_json(event.data))
            self._has_call |= self._dialect.is_call(data)
            text = self._fold.add(event.name, data).get("text", "")
        except (ValueError, TypeError, Malformed):
            self.garbled = True
            return
        self._unsent.append(data)
        self._unsent_text.append(text)
        if text and self._watched and not self._has_name:
            recent = self._tail + text
            self._has_name = bool(self._named_in(recent))
            self._tail = recent[-_NAME_CHARS:]
            if self._opening is not None:
                self._opening = recent if may_open_call(recent) else None


def _object(value: Any) -> Json:
    if not isinstance(value, dict):
        raise Malformed("it is no object")
    return value


def _framed(event: Json | str) -> bytes:
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n".encode() if "type" in event else b""
    return name + b"data: " + json_bytes(event) + b"\n\n"
