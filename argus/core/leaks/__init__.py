"""Find a secret in text, plain or under one or two disguises, in linear time.

Two halves meet in the middle. The secret is encoded once and looked for among the text's
letters and digits, forwards, backwards and in ROT13. The text is decoded once and searched
in the same way.
"""

import sys
from collections.abc import Iterator
from functools import lru_cache

from argus.core.leaks.decoding import Sought, decodings, read_spelling
from argus.core.leaks.index import Index
from argus.core.leaks.nearly import RUN_CHARS, find_nearly, numbers_of, telltales
from argus.core.leaks.parts import find_parts, find_short_code
from argus.core.leaks.secret import Needle, looks_like_code, prepare
from argus.core.leaks.text import BARRIER, Span, View


class Finder:
    """Looks for any number of secrets in one reading of a text."""

    def __init__(self) -> None:
        self._needles = Index[tuple[Needle, int]]()
        self._cores = Index[str]()
        self._stumps = Index[str]()
        self._numbers = Index[str]()
        # No text that is shorter holds any of them.
        self.shortest = sys.maxsize
        self._shortest_part = sys.maxsize
        self._foreign = ""

    def add(self, secret: str) -> None:
        """A secret that is `too_weak` is left out."""
        if not (prepared := prepare(secret)):
            return
        for needle in prepared.needles:
            self._needles.add(needle.head, (needle, prepared.most_pieces))
        for piece in telltales(prepared.core):
            self._cores.add(piece, prepared.core)
        if prepared.stump:
            self._stumps.add(prepared.stump, prepared.stump)
        for number in (numbers := list(filter(looks_like_code, numbers_of(secret)))):
            self._numbers.add(number, number)
        self.shortest = min(self.shortest, prepared.shortest)
        self._shortest_part = min(self._shortest_part, self.shortest, RUN_CHARS, *map(len, numbers))
        self._foreign = "".join(sorted({*self._foreign, *prepared.foreign}))

    def find(self, text: str, *, nearly: bool = False) -> list[Span]:
        """Return the spans to mask, sorted and apart.

        With `nearly`, an imperfect copy counts too.
        """
        if len(text) < self._shortest_part:
            return []
        whole, sought = View(text.replace(BARRIER, " ")), Sought(self.shortest, self._foreign)
        spans = list(self._search(whole, nearly))
        for number in self._numbers.candidates(whole.skeleton) if nearly else ():
            spans += find_short_code(text, number, nearly=True)
        for decoded in decodings(whole, sought):
            spans += self._search(decoded, nearly)
            # Spelling varies too much for the needles to cover it under another encoding.
            if decoded.ragged and (spelled := read_spelling(decoded, sought)):
                spans += self._search(spelled, nearly)
        return _merge(spans)

    def _search(self, view: View, nearly: bool) -> Iterator[Span]:
        for core in set(self._cores.candidates(view.skeleton)) if nearly else ():
            yield from map(view.to_source, find_nearly(view, core))
        for stump in self._stumps.candidates(view.skeleton) if nearly else ():
            yield from map(view.to_source, view.occurrences(stump))
        if len(view.skeleton) >= self.shortest:
            for needle, most_pieces in self._needles.candidates(view.skeleton):
                yield from map(view.to_source, _find_whole(view, needle))
                yield from map(view.to_source, find_parts(view, needle, most_pieces))


def find_leak(text: str, secret: str, *, nearly: bool = False) -> list[Span]:
    if is_short_code(secret):
        return find_short_code(text, secret, nearly=nearly)
    return _finder_of(secret).find(text, nearly=nearly)


def too_weak(secret: str) -> bool:
    """Whether ordinary text could hold the value by chance, so that finding it proves nothing."""
    return prepare(secret) is None and not is_short_code(secret)


def is_short_code(secret: str) -> bool:
    """Such as a PIN: too short to be found in disguise, but no word and no plain run."""
    return len(secret) < 9 and looks_like_code(secret) and prepare(secret) is None


@lru_cache(maxsize=256)
def _finder_of(secret: str) -> Finder:
    finder = Finder()
    finder.add(secret)
    return finder


def _find_whole(view: View, needle: Needle) -> list[Span]:
    if needle.letters not in view.skeleton:
        return []
    if needle.distinctive:
        return view.occurrences(needle.letters)
    return view.matches(needle.pattern(bounded=not view.ragged))


def _merge(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
