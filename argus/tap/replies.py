"""Let a model's reply through as it comes, up to its first call. No I/O."""

import json
import re
from contextlib import suppress
from typing import Any

from argus.core.errors import AttemptError
from argus.core.jsondata import decode_json, json_bytes
from argus.dialects.requests import Call, Relayed, call_of
from argus.dialects.wire import Json, Malformed
from argus.net.framing import Event, SseFramer
from argus.tap.watch import WITHHELD

MAX_REPLY_BYTES = 64 * 2**20

# Small models write a call as text, which some applications then read and carry out.
_OPENING = r"[^\w{]*(?:(?:tool_call|json)[^\w{]*)?"
_WRITTEN_CALL = re.compile(_OPENING + r'(?=\{\s*"name")')
_OPENERS = ("tool_call", "json", "name", "tool_callname", "jsonname")
_OPENING_CHARS = 64


class Passage:
    """One reply, whole or streamed. Bytes leave unchanged and in order, or not at all."""

    def __init__(self, dialect: Relayed, *, streams: bool, watches_text: bool = False) -> None:
        # It cannot be read, so it may hold a call that nobody saw.
        self.garbled = False
        self.streams = streams
        self._dialect, self._fold = dialect, dialect.fold()
        self._framer = SseFramer(MAX_REPLY_BYTES)
        self._held = bytearray()
        self._size = 0
        self._sent: list[Json] = []
        self._unsent: list[Json] = []
        self._unsent_text: list[str] = []
        self._has_call = False
        # The stream's text so far, for as long as it could be a call.
        self._opening: str | None = "" if watches_text else None
        self._watches_text = watches_text
        self._reply: Json = {}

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
            if not (self._has_call or self.garbled or self._opening or self._framer.is_in_event):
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

    def written_calls(self, said: Json) -> list[Call]:
        text = said.get("text", "")
        if self._watches_text and (found := _WRITTEN_CALL.match(text)):
            with suppress(ValueError, RecursionError):
                end = json.JSONDecoder().raw_decode(text, found.end())[1]
                match decode_json(text[found.end() : end]):
                    case {"name": str(name), "arguments": given} | {
                        "name": str(name),
                        "parameters": given,
                    }:
                        return [call_of("", name, given)]
        return []

    @property
    def reply(self) -> Json:
        return self._reply

    @property
    def is_whole(self) -> bool:
        return self._fold.ended or not self.streams

    def rest(self) -> bytes:
        return bytes(self._held)

    def ending(self, text: str = "") -> bytes:
        """What ends the turn in place of `rest`. `text` is all that the model said, if it stays."""
        if self.streams and text:
            text = "".join(self._unsent_text)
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
        if text and self._opening is not None and len(self._opening) < _OPENING_CHARS:
            opening = self._opening + text
            self._opening = opening if _may_be_call(opening) else None


def _may_be_call(opening: str) -> bool:
    if _WRITTEN_CALL.match(opening):
        return True
    words = re.sub(r"\W", "", opening)
    is_marked = not opening[0].isalnum() and len(opening) < _OPENING_CHARS
    return is_marked and any(opener.startswith(words) for opener in _OPENERS)


def _object(value: Any) -> Json:
    if not isinstance(value, dict):
        raise Malformed("it is no object")
    return value


def _framed(event: Json | str) -> bytes:
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n".encode() if "type" in event else b""
    return name + b"data: " + json_bytes(event) + b"\n\n"
