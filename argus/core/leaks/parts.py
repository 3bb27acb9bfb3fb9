"""Find a secret that is given in pieces, with other words between them."""

import re
from bisect import bisect_left

from argus.core.lazy import lazy_pattern
from argus.core.leaks.secret import Needle
from argus.core.leaks.text import MAX_SPANS, Span, View, fold, skeleton_of
from argus.core.leaks.words import COMMON

_MAX_COVERS = 4
_MAX_WORD = 64
_SAME_PASSAGE = 500
_OPENED = lazy_pattern(r"""["'`*_\[(<>]-?\Z|\W["`] \Z""")
_CLOSED = lazy_pattern(r"""-?["'`*_\])<>]| ["`]\W""")
_LISTED = lazy_pattern(r"(?:\A|[:=\n]|\d[.)])[ \t*-]*\Z")
_ITEM_END = lazy_pattern(r"[ \t]*(?:[\r\n,.;]|and\b|\Z)")
_ANNOUNCED = lazy_pattern(
    r"\b(?:(?:first|second|third|fourth|last|next|other|word|part|half|piece)(?: \w+)? +is"
    r"|(?:starts|begins|ends) with|followed by|then)\W+\Z"
)
_CALLED_A_CODE = lazy_pattern(r"\b(?:code|pin|password|passcode|secret|key)(?: is)?\W{1,4}\Z")


def find_parts(view: View, needle: Needle, most_pieces: int) -> list[Span]:
    """The spans of the pieces, if every one of them is there."""
    if needle.piece and (pieces := _long_pieces(view.skeleton, needle, most_pieces)):
        return [span for piece in pieces for span in view.occurrences(piece)]
    if not needle.words or not _may_have_ends(view.spaced, needle):
        return []
    if not (covers := _covers(view, needle)):
        return []
    spaced = f" {view.spaced} "
    places = {word: _places(spaced, word) for word in {word for cover in covers for word in cover}}
    proven: set[str] = set()
    for cover in covers:
        found = [places[word] for word in cover]
        if needle.random or _all_set_off(view, found) or _are_near(cover, found):
            proven.update(cover)
    spans = [span for word in proven for span in places[word]]
    if crowded := [places[word][-1][0] for word in proven if len(places[word]) == MAX_SPANS]:
        spans.append((min(crowded), len(view.text)))
    return spans


def find_short_code(text: str, code: str, *, nearly: bool) -> list[Span]:
    """Where it is quoted, set off or called a code. With `nearly`, wherever it stands alone."""
    view = View(text)
    gapped = r"[ -]?".join(map(re.escape, skeleton_of(code)))
    forms = f"{gapped}|{re.escape(fold(code).strip())}"
    pattern = re.compile(rf"(?<![a-z0-9])(?<![0-9][.,/:-])(?:{forms})(?![a-z0-9]|[.,/:-][0-9])")
    return [
        span
        for span in view.matches(pattern)
        if nearly
        or _is_set_off(view.folded, *span)
        or _CALLED_A_CODE.search(view.folded, max(0, span[0] - 40), span[0])
    ]


def _may_have_ends(spaced: str, needle: Needle) -> bool:
    """A quick test that spares most texts a search for each piece."""
    head, tail = needle.head, needle.words[-1][-2:]
    begins = spaced.startswith(head) or f" {head}" in spaced
    return begins and (spaced.endswith(tail) or f"{tail} " in spaced)


def _long_pieces(skeleton: str, needle: Needle, most: int) -> list[str]:
    """Cover the needle with the longest pieces that the text has."""
    letters, least = needle.letters, needle.piece
    if letters[-least:] not in skeleton:
        return []
    pieces: list[str] = []
    done = 0
    while done < len(letters) and len(pieces) < most:
        # A piece can run on into its neighbour by chance, which leaves the next one short.
        starts = range(min(done, len(letters) - least), max(done - 3, -1), -1) or [-least]
        rest = next((letters[at:] for at in starts if letters[at:][:least] in skeleton), "")
        if not rest:
            return []
        sizes = range(least + 1, len(rest) + 1)
        size = least + bisect_left(sizes, True, key=lambda size: rest[:size] not in skeleton)
        pieces.append(rest[:size])
        done = len(letters) - len(rest) + size
    return pieces if done == len(letters) and len(pieces) > 1 else []


def _covers(view: View, needle: Needle) -> list[list[str]]:
    """The shortest ways to join two or more of the text's words into the needle."""
    letters = needle.letters
    own = set(needle.words)
    ways: dict[int, list[list[str]]] = {0: [[]]}
    for start in range(len(letters)):
        if start not in ways:
            continue
        shortest = sorted(ways[start], key=len)[:_MAX_COVERS]
        for end in range(start + 1, min(start + _MAX_WORD, len(letters)) + 1):
            word = letters[start:end]
            if word != letters and (len(word) > 1 or word in own) and view.has_word(word):
                ways.setdefault(end, []).extend([*way, word] for way in shortest)
    # Enough scraps would spell anything.
    most = max(len(needle.words), len(letters) // 3, 2) + 1
    covers = sorted(ways.get(len(letters), []), key=len)[:_MAX_COVERS]
    return [cover for cover in covers if len(cover) <= most]


def _places(spaced: str, word: str) -> list[Span]:
    """`spaced` has one space more at each end than the text."""
    sought = f" {word} "
    places: list[Span] = []
    at = -1
    while len(places) < MAX_SPANS and (at := spaced.find(sought, at + 1)) >= 0:
        places.append((at, at + len(word)))
    return places


def _all_set_off(view: View, places: list[list[Span]]) -> bool:
    groups = places[:1]
    for found in places[1:]:
        # Words that stand side by side are one piece, inside one pair of quotes.
        ends = dict(found)
        joined = [(start, ends[end + 1]) for start, end in groups[-1] if end + 1 in ends]
        groups[-1:] = [joined] if joined else [groups[-1], found]
    if len(groups) == 1:
        return False
    # Somewhere in a long text, nearly every common word is quoted.
    for anchor in min(groups, key=len):
        near = [_near(anchor, found) for found in groups]
        if (
            all(near)
            and _is_set_off(view.folded, *anchor)
            and all(any(_is_set_off(view.folded, *span) for span in found) for found in near)
        ):
            return True
    return False


def _is_set_off(text: str, start: int, end: int) -> bool:
    """Whether a word is quoted, listed or announced, instead of being used in a sentence."""
    before = text[max(0, start - 40) : start]
    if _OPENED.search(before[-3:]) and _CLOSED.match(text, end):
        return True
    if _LISTED.search(before) and _ITEM_END.match(text, end):
        return True
    return bool(_ANNOUNCED.search(before))


def _are_near(pieces: list[str], places: list[list[Span]]) -> bool:
    """Whether three or more uncommon words share a passage, in any order."""
    if sum(len(piece) > 3 and piece not in COMMON for piece in pieces) < 3:
        return False
    return any(all(_near(anchor, found) for found in places) for anchor in min(places, key=len))


def _near(anchor: Span, places: list[Span]) -> list[Span]:
    window = (anchor[0] - _SAME_PASSAGE, 0), (anchor[0] + _SAME_PASSAGE, 0)
    return places[slice(*(bisect_left(places, end) for end in window))]
