"""HTTP/1.1 as bytes: write a request's head, and read a connection's responses. No I/O."""

import re
from collections.abc import Iterable
from typing import Literal

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from argus.net.headers import TOKEN

Fields = list[tuple[bytes, bytes]]
Trouble = Literal[
    "unreachable", "connect_timeout", "proxy", "invalid", "write_timeout", "read_timeout", "broken"
]

# Also for what may stand between two pieces of a body: a chunk's size line, or the trailers.
MAX_HEAD_BYTES = 100 * 1024

_HEAD_END = re.compile(rb"\n\r?\n")
_FOLD = re.compile(rb"\r?\n[ \t]+")
_LENGTH = re.compile(rb"(?im)^content-length:(.*)\n")
_SEVERAL_LENGTHS = re.compile(rb"(?s)\ncontent-length:(?:[^\n]*,|.*\ncontent-length:)")
_VALUE = re.compile(rb"(?:[^\0\s]++(?:[ \t]++[^\0\s]++)*+)?")


class WireError(Exception):
    """Its text never quotes a header or the reply."""

    def __init__(self, trouble: Trouble, detail: str = "") -> None:
        super().__init__(detail)
        self.trouble = trouble


def request_head(method: str, target: str, headers: Iterable[tuple[str, str]]) -> bytes:
    """Without the blank line that ends it."""
    lines = [f"{method} {target} HTTP/1.1\r\n".encode()]
    for name, value in headers:
        if not (TOKEN.fullmatch(name) and _VALUE.fullmatch(raw := value.encode())):
            raise WireError("invalid")
        lines.append(b"%s: %s\r\n" % (name.title().encode(), raw))
    if not TOKEN.fullmatch(method):
        raise WireError("invalid")
    return b"".join(lines)


class ResponseReader:
    """Call `expect` before each request, then `feed` until there is a `status`, then `take`."""

    def __init__(self) -> None:
        self._parser = HttpResponseParser(self)
        # Servers in use do all of this. A connection has one request at a time, all of one sender,
        # so no reading of a response can give it to somebody else.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_version=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        self.expect("")

    def expect(self, method: str, *, may_switch: bool = False) -> None:
        """With `may_switch`, a 101 is a response too."""
        self.status = 0
        self.fields: Fields = []
        self.ended = False
        # Whether another request may follow, once this response has ended.
        self.keeps_alive = False
        # What came with the response's end. After a 101, the new protocol begins there.
        self.beyond = b""
        self._may_switch = may_switch
        self._head_only = method in ("HEAD", "CONNECT")
        self._ends_at_close = self._broken = False
        self._head = b""
        self._pieces: list[bytes] = []
        self._since_body = 0

    def feed(self, data: bytes) -> None:
        """b"" is the connection's end."""
        if not data:
            self.ended = self._ends_at_close
            self._broken = not self.ended
        while data and not (self.status or self._broken):
            data = self._feed_head(data)
        if data and self.ended:
            self.keeps_alive, self.beyond = False, data
        elif data and not self._broken:
            self._parse(data)
            self._since_body = 0 if self._pieces else self._since_body + len(data)
            self._broken |= self._since_body > MAX_HEAD_BYTES
        if self._broken and not self.status:
            raise WireError("broken")

    def take(self) -> bytes:
        """The body's new bytes. What came before a fault is handed over before that is raised."""
        if self._pieces:
            pieces, self._pieces = self._pieces, []
            return b"".join(pieces)
        if self._broken and not self.ended:
            raise WireError("broken")
        return b""

    def _feed_head(self, data: bytes) -> bytes:
        """Returns what follows the head."""
        searched, held = len(self._head) - 2, self._head + data
        if not (found := _HEAD_END.search(held, searched)):
            self._head = held
            self._broken = len(held) > MAX_HEAD_BYTES or not b"HTTP/".startswith(held[:5])
            return b""
        end = found.end()
        head, rest = held[:end], held[end:]
        self._head, self.fields = b"", []
        lower = head.lower()
        if b"\0" in head or not head.startswith(b"HTTP/"):
            self._broken = True
        else:
            self._parse(_tidied(head, lower))
        status = self._parser.get_status_code()
        switches = status == 101
        self._broken |= status < 100 or (switches and not self._may_switch)
        if self._broken or (status < 200 and not switches):
            self.ended = False
            return rest
        if b"\ntransfer-encoding" in lower:
            codings = [v.lower() for n, v in self.fields if n.lower() == b"transfer-encoding"]
            self._broken = codings not in ([], [b"chunked"])
        self.status = 0 if self._broken else status
        if self._head_only or switches:
            # The parser would wait for the body that the headers describe.
            self.ended, self.keeps_alive = True, False
        elif not (self.ended or self.keeps_alive):
            names = {name.lower() for name, _ in self.fields}
            self._ends_at_close = names.isdisjoint((b"content-length", b"transfer-encoding"))
        return rest

    def _parse(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except HttpParserUpgrade:
            self._broken, self.keeps_alive = not self._may_switch, False
        except HttpParserError:
            self._broken, self.keeps_alive = True, False

    # The parser calls the rest.

    def on_message_begin(self) -> None:
        if self.ended:
            raise WireError("broken")  # Nothing asked for it.

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.fields.append((name, value.strip(b" \t")))

    def on_headers_complete(self) -> None:
        parser = self._parser
        self.keeps_alive = parser.should_keep_alive() and parser.get_http_version() == "1.1"

    def on_body(self, piece: bytes) -> None:
        self._pieces.append(piece)

    def on_message_complete(self) -> None:
        self.ended = True


def _tidied(head: bytes, lower: bytes) -> bytes:
    """Unfold lines, trim them and drop a repeated length: a client may, but llhttp does not."""
    if b"\n " in head or b"\t" in head:
        head = _FOLD.sub(b" ", head)
        head = b"\r\n".join(line.rstrip(b" \t\r") for line in head.split(b"\n"))
    if _SEVERAL_LENGTHS.match(lower, lower.find(b"\ncontent-length:")):
        values = {value.strip() for value in b",".join(_LENGTH.findall(head)).split(b",")}
        if len(values) == 1:
            first, _, others = _LENGTH.sub(b"", head).partition(b"\n")
            return b"%s\nContent-Length: %s\r\n%s" % (first, *values, others)
    return head
