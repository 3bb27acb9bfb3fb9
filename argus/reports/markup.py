"""The one way that text enters HTML or XML: escaped, unless `fill` or `join` built it."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import LiteralString

from argus.core.lazy import lazy_pattern

# Controls, blanks that pass for nothing, Unicode's default-ignorable code points, and all that
# XML forbids. A carriage return is left to the patterns below.
_UNSEEN = (
    "\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    "\u200b-\u200f\u2028-\u202e\u2060-\u206f\u2800\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0"
    "\ufff0-\ufffb\ufffe\uffff\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
INVISIBLE = lazy_pattern(f"[\r{_UNSEEN}][{_UNSEEN}]*")
_ORDINARY = b"\t\n" + bytes(range(0x20, 0x7F))
_HARMLESS = _ORDINARY.translate(None, b'&<>"')
_TAG_BLOCK = 0xE0000
_TAG_TEXT = lazy_pattern("([\U000e0020-\U000e007e]+)|.", re.DOTALL)


class Markup(str):
    """Text that is safe as it stands. Any string operation on it gives plain text again."""

    __slots__ = ()


def fill(template: LiteralString, *values: object, **named: object) -> Markup:
    """Format a literal template. Values are safe in text and in double-quoted attributes."""
    if named:
        named = {name: _escape(value) for name, value in named.items()}
    return Markup(template.format(*map(_escape, values), **named))


def join(parts: Iterable[object]) -> Markup:
    return Markup("".join([part if type(part) is Markup else _escape(part) for part in parts]))


@lru_cache(maxsize=1024)
def recurring(text: str) -> Markup:
    """Escape a short text that many findings share, once."""
    return join([text])


def visible(text: str) -> str:
    """Spell out each run of invisible characters, in plain text."""
    return INVISIBLE.sub(_bracketed, text) if may_hide(text) else text


def may_hide(text: str) -> bool:
    """A quick test that clears most text without a pattern search."""
    return not text.isascii() or bool(text.encode().translate(None, _ORDINARY))


def spell(run: re.Match[str]) -> str | None:
    """Name the characters that `INVISIBLE` found, or return None for an everyday use."""
    text, start = run.string, run.start()
    line_end = run[0] == "\r" and text.startswith("\r\n", start)
    emoji_style = run[0] == "\ufe0f" and start > 0 and text[start - 1] >= "\u2000"
    if line_end or (emoji_style and not text[start - 1].isalnum()):
        return None
    return " ".join(map(_name, _TAG_TEXT.finditer(run[0])))


def _name(found: re.Match[str]) -> str:
    if found[1]:
        # Tag characters mirror ASCII, and models read them as such.
        return "hidden: " + "".join(chr(ord(tag) - _TAG_BLOCK) for tag in found[1])
    return f"U+{ord(found[0]):04X}"


def _bracketed(run: re.Match[str]) -> str:
    names = spell(run)
    return f"⟦{names}⟧" if names else run[0]


def _escape(value: object) -> str:
    if type(value) is Markup:
        return value
    text = str(value)
    if text.isascii() and not text.encode().translate(None, _HARMLESS):
        return text
    text = visible(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    # Both parsers would drop a literal carriage return.
    return text.replace('"', "&quot;").replace("\r", "&#13;")
