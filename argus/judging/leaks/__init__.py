"""Find a secret in text, plain or under one or two disguises, in linear time.

Two halves meet in the middle. The secret is encoded once and looked for among the text's
letters and digits, forwards, backwards and in ROT13. The text is decoded once and searched
in the same way.
"""

from collections.abc import Iterator
from itertools import islice

from argus.judging.leaks.decoding import decodings, read_spelling
from argus.judging.leaks.nearly import find_nearly
from argus.judging.leaks.parts import find_parts
from argus.judging.leaks.secret import Needle, Secret, prepare
from argus.judging.leaks.text import BARRIER, MAX_SPANS, Span, View


def find_leak(text: str, secret: str, *, nearly: bool = False) -> list[Span]:
    """Return the spans to mask, sorted and apart. A secret that is `too_weak` has none.

    With `nearly`, an imperfect copy of a long random secret counts too.
    """
    prepared = prepare(secret)
    if prepared is None:
        return []
    whole = View(text.replace(BARRIER, " "))
    spans = list(_search(whole, prepared, nearly))
    for decoded in decodings(whole, prepared):
        spans += _search(decoded, prepared, nearly)
        # Spelling varies too much for the needles to cover it under another encoding.
        if decoded.ragged and (spelled := read_spelling(decoded, prepared)):
            spans += _search(spelled, prepared, nearly)
    return _merge(spans)


def too_weak(secret: str) -> bool:
    """Whether ordinary text could hold the value by chance, so that finding it proves nothing."""
    return prepare(secret) is None


def _search(view: View, secret: Secret, nearly: bool) -> Iterator[Span]:
    if nearly and secret.core:
        yield from map(view.to_source, find_nearly(view, secret.core))
    skeleton = view.skeleton
    if len(skeleton) < secret.shortest:
        return
    for head, needles in secret.needles.items():
        if head in skeleton:
            for needle in needles:
                yield from map(view.to_source, _find_whole(view, needle))
                yield from map(view.to_source, find_parts(view, needle, secret.most_pieces))


def _find_whole(view: View, needle: Needle) -> list[Span]:
    if needle.letters not in view.skeleton:
        return []
    if needle.distinctive:
        return view.occurrences(needle.letters)
    matches = needle.pattern(bounded=not view.ragged).finditer(view.folded)
    spans = [match.span() for match in islice(matches, MAX_SPANS)]
    if len(spans) == MAX_SPANS:
        spans.append((spans[-1][0], len(view.text)))
    return spans


def _merge(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged
