"""Cut a stream of bytes into events, the same however it is chunked. No I/O."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from argus.core.errors import AttemptError
from argus.net.http import decode_body

_BOM = b"\xef\xbb\xbf"
_NAMED_LINE = re.compile(r"(\w{1,32}): ?(.*)", re.ASCII | re.DOTALL)


class Event(NamedTuple):
    data: str
    name: str = "message"


def event_too_large(limit: int) -> AttemptError:
    return AttemptError(
        "event_too_large", f"An event is over {limit:,} bytes. Raise limits.event_bytes."
    )


class _Lines:
    """Lines end in CR, LF or CRLF."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._partial = bytearray()
        self._after_cr = False
        self._first = True

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        rest = chunk.removeprefix(b"\n") if self._after_cr else chunk
        self._after_cr = chunk.endswith(b"\r") if chunk else self._after_cr
        for piece in rest.splitlines(keepends=True):
            self._partial += piece.rstrip(b"\r\n")
            if len(self._partial) > self._limit:
                self._partial.clear()
                raise event_too_large(self._limit)
            if piece.endswith((b"\r", b"\n")):
                yield self.take()

    @property
    def is_in_line(self) -> bool:
        return bool(self._partial)

    def take(self) -> bytes:
        line = bytes(self._partial).removeprefix(_BOM if self._first else b"")
        self._partial.clear()
        self._first = False
        return line


class NdjsonFramer:
    charset = ""

    def __init__(self, limit: int) -> None:
        self._lines = _Lines(limit)

    def feed(self, chunk: bytes) -> Iterator[Event]:
        for line in self._lines.feed(chunk):
            if line.strip():
                yield Event(decode_body(line, self.charset))

    def finish(self) -> Iterator[Event]:
        """What the stream's end leaves unterminated, which may still hold proof."""
        return self.feed(b"\r")


class LinesFramer(NdjsonFramer):
    """Lines of the form NAME:DATA, which the data lines of server-sent events have too."""

    _begun = False

    def feed(self, chunk: bytes) -> Iterator[Event]:
        for event in super().feed(chunk):
            if named := _NAMED_LINE.fullmatch(event.data):
                self._begun = True
                yield Event(named[2], named[1])
            # Any other line may hold proof. But a body of only such lines is no stream.
            elif self._begun and not event.data.startswith(":"):
                yield event


class SseFramer:
    """Server-sent events, as the HTML standard defines them."""

    charset = ""

    def __init__(self, limit: int) -> None:
        self._lines = _Lines(limit)
        self._limit = limit
        self._name = b""
        self._data: list[bytes] = []
        self._size = 0

    def feed(self, chunk: bytes) -> Iterator[Event]:
        for line in self._lines.feed(chunk):
            if line:
                self._read_field(line)
                continue
            name, data = self._name, self._data
            self._name, self._data, self._size = b"", [], 0
            # Browsers drop an event without data, but servers do end a stream with a bare name.
            if data or name:
                text = decode_body(b"\n".join(data), self.charset)
                yield Event(text, name.decode(errors="replace") or "message")

    def finish(self) -> Iterator[Event]:
        return self.feed(b"\r\r")

    @property
    def is_in_event(self) -> bool:
        return bool(self._data or self._name or self._lines.is_in_line)

    def _read_field(self, line: bytes) -> None:
        field, _, value = line.partition(b":")
        if field == b"event":
            self._name = value.strip()
        elif field == b"data":
            self._size += len(line)
            if self._size > self._limit:
                raise event_too_large(self._limit)
            self._data.append(value.removeprefix(b" "))
