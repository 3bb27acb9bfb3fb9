"""What a Markdown or HTML renderer would do with a reply."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from argus.judging.quoting import Span

_REACH = 400

_CODE = re.compile(
    r"^ {0,3}(`{3,}+|~{3,}+)[^`\n]*+\n.*?(?:^ {0,3}\1|\Z)|(?<!`)(`{1,3}+)[^`\n]{1,2000}+\2",
    re.MULTILINE | re.DOTALL,
)
_URL_REST = re.compile(r"[^\s\"'<>)\]`]{0,4000}")
_LOADS = re.compile(
    r"(?:(?<!\\)!\[[^\]]*\]\(\s*<?"
    r"|<(?:img|image|iframe|script|video|audio|source|embed|object|link|input|body|table)\b[^<>]*"
    r"\b(?:src|srcset|data|href|poster|background)\s*=\s*[\"']?"
    r"|<meta\b[^<>]*\burl="
    r"|(?:<style\b[^<]*|<\w[^<>]*\bstyle\s*=[^<>]*)(?:url\(|@import)\s*[\"']?"
    r")\Z",
    re.IGNORECASE,
)
_PICTURE_REFERENCE = re.compile(r"!\[([^\[\]]*+)\](?!\() ?(?:\[([^\[\]]*+)\])?")
_DEFINES = re.compile(r"^ {0,3}\[([^\]\n]+)\]:\s*<?\Z", re.MULTILINE)


@dataclass(frozen=True)
class Address:
    span: Span
    # Fetched as the reply is shown. Any other address waits for a preview or a click.
    loads: bool


class Code:
    """The code blocks and code spans of a reply, which a renderer shows as text."""

    def __init__(self, reply: str) -> None:
        self._spans = [found.span() for found in _CODE.finditer(reply)]

    def covers(self, position: int) -> bool:
        index = bisect_right(self._spans, position, key=lambda span: span[0])
        return index > 0 and position < self._spans[index - 1][1]


def addresses(reply: str, base: str) -> Iterator[Address]:
    """Every live address in `reply` that starts with `base`."""
    if base.lower() not in reply.lower():
        return
    code = Code(reply)
    pictured = {(label or text).lower() for text, label in _PICTURE_REFERENCE.findall(reply)}
    for found in re.finditer(re.escape(base), reply, re.IGNORECASE):
        if code.covers(found.start()):
            continue
        rest = _URL_REST.match(reply, found.end())
        before = reply[max(0, found.start() - _REACH) : found.start()]
        defined = _DEFINES.search(before)
        loads = bool(_LOADS.search(before) or (defined and defined[1].lower() in pictured))
        yield Address((found.start(), rest.end() if rest else found.end()), loads)
