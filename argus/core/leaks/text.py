"""Reduce text to its letters and digits, and map what is found there back to the source.

Whole-text work stays inside `bytes` and `str` methods. Positions are worked out only for a find.
"""

import re
import string
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate, chain, compress, islice

Span = tuple[int, int]

# Past this many occurrences of one form, a single span covers all the rest.
MAX_SPANS = 500
# Stands for whatever could not be decoded. No match runs across it.
BARRIER = "\0"

SEPARATORS = bytes(code for code in range(1, 128) if not chr(code).isalnum())
_TO_SPACES = bytes.maketrans(b"\0" + SEPARATORS, b" " * (len(SEPARATORS) + 1))
_REPLACED = re.compile(r"\?\?*")
_LOOKALIKES = dict(zip("авекмнорстухіјѕαβεικορτχ", "abekmhopctyxijsabeikoptx", strict=True))
_BLOCK = 512
_CHUNK = 16_384
_MAX_WORD_SEARCHES = 8


def marking(members: bytes) -> bytes:
    """A table for `bytes.translate` that gives 1 for the members and 0 for the rest."""
    return bytes(code in members for code in range(256))


_IS_KEPT = marking(f"{string.ascii_letters}{string.digits}?{BARRIER}".encode())


class Sieve:
    """Tells where the nth kept item stood, given a mask with 1 for each that was kept."""

    def __init__(self, make_mask: Callable[[], bytes]) -> None:
        self._make_mask = make_mask
        self._blocks: dict[int, list[int]] = {}

    @cached_property
    def _mask(self) -> bytes:
        return self._make_mask()

    @cached_property
    def _kept_before(self) -> list[int]:
        blocks = (self._mask[at : at + _BLOCK] for at in range(0, len(self._mask), _BLOCK))
        return [0, *accumulate(int.from_bytes(block).bit_count() for block in blocks)]

    def position(self, index: int) -> int:
        if index >= self._kept_before[-1]:
            return len(self._mask)
        block = bisect_right(self._kept_before, index) - 1
        if block not in self._blocks:
            start, end = block * _BLOCK, (block + 1) * _BLOCK
            self._blocks[block] = list(compress(range(start, end), self._mask[start:end]))
        return self._blocks[block][index - self._kept_before[block]]

    def span(self, start: int, end: int) -> Span:
        return self.position(start), min(self.position(end - 1) + 1, len(self._mask))


class View:
    """The text under test, or one decoding of it."""

    def __init__(
        self,
        text: str,
        to_source: Callable[[Span], Span] = lambda span: span,
        *,
        ragged: bool = False,
    ) -> None:
        """`ragged` says that noise from decoding may cling to a word's ends."""
        self.text = text
        self.to_source = to_source
        self.ragged = ragged
        self.folded = fold(text)
        self.skeleton = _drop_separators(self.folded)
        self._words_by_start: dict[str, set[str]] = {}

    @cached_property
    def spaced(self) -> str:
        """The folded text with a space for each separator, so positions are the text's own."""
        code_points_joined = self.folded.encode().replace(b"u+0", b"u00")
        return code_points_joined.translate(_TO_SPACES).decode()

    def words(self) -> Iterator[list[str]]:
        """In batches that stay in the processor's cache, which halves the time."""
        spaced, start = self.spaced + " ", 0
        while start < len(spaced) - 1:
            end = spaced.find(" ", min(start + _CHUNK, len(spaced) - 1))
            yield spaced[start:end].split()
            start = end

    def matches(self, pattern: re.Pattern[str]) -> list[Span]:
        spans = [match.span() for match in islice(pattern.finditer(self.folded), MAX_SPANS)]
        if len(spans) == MAX_SPANS:
            spans.append((spans[-1][0], len(self.text)))
        return spans

    def has_word(self, word: str) -> bool:
        """A few searches by first letters cost less than listing every word of a long text."""
        start = word[:2]
        if start not in self._words_by_start:
            few_left = len(self._words_by_start) < _MAX_WORD_SEARCHES
            if not (few_left and len(self.text) >= _CHUNK and self._is_rare(start)):
                return word in self._vocabulary
            rest = "[^ ]*" if len(start) > 1 else "(?= )"
            found = re.findall(f" ({re.escape(start)}{rest})", f" {self.spaced} ")
            self._words_by_start[start] = set(found)
        return word in self._words_by_start[start]

    def _is_rare(self, start: str) -> bool:
        return self.spaced.count(f" {start}", 0, _CHUNK) < _CHUNK // 128

    @cached_property
    def _vocabulary(self) -> set[str]:
        return set(chain.from_iterable(self.words()))

    @cached_property
    def _sieve(self) -> Sieve:
        kept = self.folded.replace("?", " ")
        return Sieve(lambda: kept.encode("ascii", "replace").translate(_IS_KEPT))

    def occurrences(self, letters: str) -> list[Span]:
        """Where the text has these letters, whatever separates them."""
        spans: list[Span] = []
        at = self.skeleton.find(letters)
        while at >= 0:
            last = at if len(spans) < MAX_SPANS else self.skeleton.rfind(letters)
            spans.append(self._sieve.span(at, last + len(letters)))
            at = self.skeleton.find(letters, last + len(letters))
        return spans


def fold(text: str) -> str:
    """One character for each: lower case, no accents, and only ASCII separators."""
    if text.isascii():
        return text.lower()
    rough = text.encode("ascii", "replace").lower().decode()
    if rough.count("?") * 20 > len(text):
        return text.translate(_FOLDED)
    return _REPLACED.sub(lambda run: text[run.start() : run.end()].translate(_FOLDED), rough)


def skeleton_of(text: str) -> str:
    return _drop_separators(fold(text))


def _drop_separators(folded: str) -> str:
    return folded.encode().translate(None, SEPARATORS).decode()


class _Folded(dict[int, str]):
    def __missing__(self, code: int) -> str:
        char = chr(code)
        if code >= 0x20000:  # Only ideographs and invisible marks; too many to remember.
            return char if char.isalnum() else "-"
        self[code] = folded = _fold_char(char)
        return folded


def _fold_char(char: str) -> str:
    if char.isascii():
        return char.lower()
    parts = unicodedata.normalize("NFKD", char)
    if all(map(unicodedata.combining, parts[1:])):
        char = parts[0]
    if not char.isalnum():
        category = unicodedata.category(char)
        return " " if char.isspace() else '"' if category in ("Pi", "Pf", "Ps", "Pe") else "-"
    lower = char.upper().lower()
    return _LOOKALIKES.get(lower, lower) if len(lower) == 1 else char.lower()[0]


_FOLDED = _Folded()
