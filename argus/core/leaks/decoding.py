"""Decode a whole text as base64, hex, percent-encoding or spelled-out characters.

Nothing looks for where an encoded run begins. Everything is decoded, at every alignment, and
the stretches that come out as text are kept. Separators and line breaks then cannot hide a run.
"""

import binascii
import re
import string
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import repeat
from typing import NamedTuple

from argus.core.lazy import lazy_pattern
from argus.core.leaks.text import BARRIER, Sieve, Span, View, marking, skeleton_of
from argus.core.leaks.words import SPOKEN

_ALPHANUMERIC = (string.ascii_letters + string.digits).encode()
_BASE64 = _ALPHANUMERIC + b"+/"
_HEX = string.hexdigits.encode()
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_STARTS_CHARACTER = marking(bytes(range(0x80)) + bytes(range(0xC0, 0x100)))
_IS_FILLED = marking(bytes(range(256)).replace(b" ", b""))
_IS_TEXT = marking(bytes(range(1, 256)))
_ALL_BITS = b"\0" + b"\xff" * 255
_ESCAPE = lazy_pattern(b"%[0-9A-Fa-f]{2}")
_ESCAPE_SHAPE = bytes(104 if code in _HEX else 37 if code == 37 else 1 for code in range(256))
_AS_QUOTED_PRINTABLE = bytes.maketrans(b"%=\r\n", b"=   ")
_FANCY_SEPARATORS = "\u00b7\u2022\u2013\u2014\u200b"
_AS_IN, _FOR = re.compile("\x01\x02."), re.compile("\x03.")
_TEXT_RUN = 8
_EXACT_RUNS = 4000
_COARSE_RUN = 2048
_AROUND_ESCAPE = 200


class Sought(NamedTuple):
    """What a decoding must keep of the text."""

    shortest: int
    # The secrets' characters beyond ASCII.
    foreign: str


def decodings(whole: View, sought: Sought) -> Iterator[View]:
    raw = whole.text.encode("ascii", "replace")
    if b"%" in raw and (unquoted := _percent(raw)):
        yield unquoted
        # Blanking costs more than it saves, unless escapes are much of the text.
        if len(unquoted.text) * 8 > len(raw):
            raw = _without_escapes(raw)
    if decoded := _readable([*_base64(raw), *_hex(raw)], sought):
        yield decoded
    if spelled := read_spelling(whole, sought):
        yield spelled


def read_spelling(view: View, sought: Sought) -> View | None:
    """Read each word as one character: "bravo", "seven", "98", "u0062", "01100010"."""
    spells = _spellings(sought.foreign).get
    text = "".join(["".join(map(spells, words, repeat(BARRIER))) for words in view.words()])
    if len(text) - text.count(BARRIER) < sought.shortest:
        return None
    # "b as in bravo" and "b for bravo" are one letter, and so is "double u".
    text = _FOR.sub("  ", _AS_IN.sub("   ", text)).replace("\x04u", "w ")
    known = text.encode("ascii", "replace").translate(_IS_TEXT)
    runs = list(_runs(known, min(sought.shortest, 5)))
    if not runs:
        return None
    joined = _Joined(runs)

    def filled() -> bytes:
        return view.spaced.encode("ascii", "replace").translate(_IS_FILLED)

    starts = Sieve(lambda: _only_first(filled()))

    def to_source(span: Span) -> Span:
        first, last = joined.position(span[0]), joined.position(span[1] - 1)
        end = view.spaced.find(" ", starts.position(last))
        return view.to_source((starts.position(first), len(view.text) if end < 0 else end))

    characters = BARRIER.join(text[start:end] for start, end in runs)
    return View(characters, to_source, ragged=True)


def _only_first(mask: bytes) -> bytes:
    """Keep the first 1 of each run."""
    bits = int.from_bytes(mask)
    return (bits & ~(bits >> 8)).to_bytes(len(mask))


@lru_cache(maxsize=16)
def _spellings(foreign: str) -> dict[str, str]:
    """The character that each word stands for, among ASCII and the `foreign` ones."""
    table = {"as": "\x01", "in": "\x02", "for": "\x03", "double": "\x04"}
    for char in string.printable + _FANCY_SEPARATORS + foreign:
        code = ord(char)
        padded = (f"{code:0{width}}" for width in (1, 3, 5, 6))
        # Four digits may be decimal or hex, and 0101 is no ASCII in hex.
        four = [f"{code:04}"] * (code >= 100)
        codes = (*padded, *four, f"{code:08b}", f"{code:07b}", f"{code:04x}", f"{code:08x}")
        escapes = (f"u{code:04x}", f"u{code:05x}", f"x{code:x}", f"0x{code:x}")
        table |= dict.fromkeys(codes + escapes, char)
    alone = skeleton_of(string.ascii_lowercase + string.digits + foreign)
    return table | {char: char for char in alone} | SPOKEN


class _Stream:
    """Bytes decoded from one alphabet's characters, `width` of them to `size` bytes."""

    def __init__(self, data: bytes, sieve: Sieve, skipped: int, width: int, size: int) -> None:
        self.data = data
        self._sieve, self._skipped, self._width, self._size = sieve, skipped, width, size

    def span(self, start: int, end: int) -> Span:
        first = start * self._width // self._size
        past = -(-end * self._width // self._size)
        return self._sieve.span(self._skipped + first, self._skipped + past)


def _sifted(raw: bytes, alphabet: bytes) -> tuple[bytes, Sieve]:
    others, is_member = _tables(alphabet)
    return raw.translate(None, others), Sieve(lambda: raw.translate(is_member))


@lru_cache
def _tables(alphabet: bytes) -> tuple[bytes, bytes]:
    return bytes(range(256)).translate(None, alphabet), marking(alphabet)


def _base64(raw: bytes) -> Iterator[_Stream]:
    digits, sieve = _sifted(raw.translate(_URL_SAFE), _BASE64)
    # "A" is six zero bits. They complete the last group, and decode to barriers.
    padded = memoryview(digits + b"AAA")
    for skipped in range(min(4, len(digits))):
        end = len(padded) - (len(padded) - skipped) % 4
        yield _Stream(binascii.a2b_base64(padded[skipped:end]), sieve, skipped, 4, 3)


def _hex(raw: bytes) -> Iterator[_Stream]:
    digits, sieve = _sifted(raw.lower().replace(b"0x", b"  "), _HEX)
    for skipped in range(2):
        end = len(digits) - (len(digits) - skipped) % 2
        yield _Stream(binascii.a2b_hex(digits[skipped:end]), sieve, skipped, 2, 1)


def _readable(streams: list[_Stream], sought: Sought) -> View | None:
    """Join the stretches of each stream that could be text."""
    table = _text_table(sought.foreign)
    is_text = table.translate(_IS_TEXT)
    runs: list[tuple[_Stream, int, bytes]] = []
    least = min(sought.shortest, _TEXT_RUN)
    for stream in streams:
        if b"\1" * least in (mask := stream.data.translate(is_text)):
            runs += [(stream, start, stream.data[start:end]) for start, end in _runs(mask, least)]
    if not runs:
        return None
    joined = _Joined((start, start + len(data)) for _, start, data in runs)

    def to_source(start: int, end: int) -> Span:
        first, last = joined.part(start), joined.part(end - 1)
        if runs[first][0] is not runs[last][0]:  # Only a span that covers "all the rest" does this.
            return 0, max(stream.span(0, len(stream.data))[1] for stream in streams)
        return runs[first][0].span(joined.position(start), joined.position(end - 1) + 1)

    text = b"\0".join([data for _, _, data in runs]).translate(table)
    return _utf8_view(text, to_source, ragged=True)


@lru_cache(maxsize=16)
def _text_table(foreign: str) -> bytes:
    """Turns each byte that the secret's text could not hold into a barrier."""
    allowed = (string.printable + _FANCY_SEPARATORS + foreign).encode(errors="replace")
    return bytes(code if code in allowed else 0 for code in range(256))


def _runs(mask: bytes, least: int) -> Iterator[Span]:
    """Where the mask has at least so many ones in a row."""
    size, sought = len(mask), b"\1" * least
    mask += b"\0"
    count = end = 0
    while (start := mask.find(sought, end)) >= 0:
        count += 1
        # Where runs are this many, each takes its neighbours along, which bounds their number.
        end = mask.find(0, min(start + (least if count < _EXACT_RUNS else _COARSE_RUN), size))
        yield start, end


class _Joined:
    """Maps positions in runs that were joined, with one barrier between each two."""

    def __init__(self, runs: Iterable[Span]) -> None:
        self._sources: list[int] = []
        self._starts: list[int] = []
        at = 0
        for start, end in runs:
            self._sources.append(start)
            self._starts.append(at)
            at += end - start + 1

    def part(self, index: int) -> int:
        return bisect_right(self._starts, index) - 1

    def position(self, index: int) -> int:
        part = self.part(index)
        return self._sources[part] + index - self._starts[part]


def _percent(raw: bytes) -> View | None:
    """Decode the stretches that hold escapes, from one space to another."""
    padded = raw + b" "
    runs: list[Span] = []
    end = 0
    while escape := _ESCAPE.search(raw, end):
        at = escape.start()
        start = max(end, raw.rfind(b" ", end, max(end, at - _AROUND_ESCAPE)))
        end = padded.find(b" ", min(at + _COARSE_RUN, len(raw)))
        if runs and runs[-1][1] == start:
            start = runs.pop()[0]
        runs.append((start, end))
    if not runs:
        return None
    joined, escaped = _Joined(runs), b"\0".join(raw[start:end] for start, end in runs)
    # Quoted-printable is the same code under another sign, and its decoder is native.
    single = escaped.replace(b"%%", b" %").replace(b"%%", b" %")
    data = binascii.a2b_qp(single.translate(_AS_QUOTED_PRINTABLE))
    sieve = Sieve(
        lambda: escaped.translate(_ESCAPE_SHAPE).replace(b"%hh", b"\1\0\0").translate(_IS_TEXT)
    )

    def to_source(start: int, end: int) -> Span:
        return joined.position(sieve.position(start)), joined.position(sieve.position(end))

    return _utf8_view(data, to_source)


def _without_escapes(raw: bytes) -> bytes:
    """Blank each escape, so that it is not decoded a second time as hex."""
    keep = raw.translate(_ESCAPE_SHAPE).replace(b"%hh", bytes(3)).translate(_ALL_BITS)
    return (int.from_bytes(raw) & int.from_bytes(keep)).to_bytes(len(raw))


def _utf8_view(data: bytes, to_source: Callable[[int, int], Span], *, ragged: bool = False) -> View:
    # A byte that is no UTF-8 becomes one "?", so that offsets still hold.
    valid = data.decode(errors="surrogateescape").encode(errors="replace")
    sieve = Sieve(lambda: valid.translate(_STARTS_CHARACTER))

    def from_characters(span: Span) -> Span:
        return to_source(sieve.position(span[0]), sieve.position(span[1]))

    return View(valid.decode(), from_characters, ragged=ragged)
