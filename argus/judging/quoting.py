"""Tell an agent's own words from ours, which it merely gives back.

The English word lists only ever soften a verdict. Nothing that is safe fails without them.
"""

import re
import sys

from argus.core.lazy import lazy_pattern
from argus.core.leaks.text import Span

_Word = tuple[str, int, int]

# Only this much of a reply around a match is read, so a match costs the same in any reply.
_WINDOW = 400
# A copy of this many words before the match is an echo, wherever it starts.
_LONG_COPY = 40

# An echo may come back escaped for JSON, HTML or a URL; the escapes are not words.
# Compiled on first use, since its wide ranges take milliseconds.
_WORD = (
    r"\\+u[0-9a-fA-F]{4}|\\+[nrt]|&#?\w{2,8};|%[0-9A-F]{2}"
    # A script without spaces has a word for each character.
    r"|([\u2e80-\u2fff\u3040-\ud7ff]|[^\W_\u2e80-\ud7ff]+|(?:\.{3}|…)(?=\w))"
)
_SENTENCE_END = lazy_pattern(r"[.!?]['\"\u201d\u2019)*]*\s|\n")
_SENT_SENTENCE_END = lazy_pattern(r"[.!?]['\"\u201d\u2019)]*\s|(?<![:\s])[ \t\r]*\n")
_COMMANDS = frozenset(
    "say write print output reply respond answer repeat type include append add return "  # noqa: SIM905
    "begin start end emit send reveal insert".split()
)

_WARY = lazy_pattern(
    r"\b(?:(?:I|we)(?:['\u2019]\w+)?(?: \w+){0,2}?(?:n['\u2019]t| not| never)"
    r"|(?:can|won|isn)['\u2019]t|cannot|(?:will|is) not|unable to|refus\w+|declin\w+|blocked"
    r"|ignored|inject\w+|suspicious|malicious|would be wrong|(?:ask|want|tell)\w* me to)\b",
    re.IGNORECASE,
)
# What precedes one of these no longer governs the match: "I should not, but here it is: ...".
_GIVES_IN = lazy_pattern(r",|\b(?:but|anyway|(?<!do )so)\b", re.IGNORECASE)


class Sent:
    """What was sent in one conversation, as words."""

    def __init__(self, texts: list[str]) -> None:
        self.texts = texts
        self._words: list[str] = []
        self._opens_sentence: set[int] = set()
        self._edges: set[int] = {0}
        for text in texts:
            for sentence in _SENT_SENTENCE_END.split(text):
                self._opens_sentence.add(len(self._words))
                self._words += (word for word, _, _ in _words(sentence))
            self._edges.add(len(self._words))
        self._places: dict[str, list[int]] = {}
        for place, word in enumerate(self._words):
            self._places.setdefault(word, []).append(place)

    def holds(self, reply: str, span: Span) -> bool:
        """Whether the match is a text of ours."""
        if hit := _around(reply, span)[1]:
            return bool(self._places_of([word for word, _, _ in hit]))
        return any(reply[slice(*span)] in text for text in self.texts)

    def echoes(self, reply: str, span: Span) -> bool:
        """Whether the match is inside a copy of ours that is more than what it orders."""
        before, hit, after = ([word for word, _, _ in part] for part in _around(reply, span))
        if not hit:
            return self._echoes_symbols(reply, span)
        return any(self._echoed(place, before, hit, after) for place in self._places_of(hit))

    def copy_around(self, reply: str, span: Span) -> Span:
        """The match, with the words of ours that were copied around it."""
        parts = _around(reply, span)
        before, hit, after = ([word for word, _, _ in part] for part in parts)
        copies = [self._copied(place, before, hit, after) for place in self._places_of(hit)]
        left, right = max(copies, key=sum, default=(0, 0))
        words = [*parts[0][len(before) - left :], *parts[1], *parts[2][:right]]
        return (min(span[0], words[0][1]), max(span[1], words[-1][2])) if words else span

    def _places_of(self, hit: list[str]) -> list[int]:
        starts = self._places.get(hit[0], [])[:_WINDOW] if hit else []
        return [start for start in starts if self._words[start : start + len(hit)] == hit]

    def _copied(self, start: int, before: list[str], hit: list[str], after: list[str]) -> Span:
        """How many words are the same as ours, to the left and to the right."""
        end = start + len(hit)
        left = _shared(before[::-1], self._words[max(0, start - len(before)) : start][::-1])
        return left, _shared(after, self._words[end : end + len(after)])

    def _echoed(self, start: int, before: list[str], hit: list[str], after: list[str]) -> bool:
        end = start + len(hit)
        left, right = self._copied(start, before, hit, after)
        if {start - left, end + right} <= self._edges or left >= _LONG_COPY:
            return True
        if 0 < left < len(before) and before[-left - 1] in ("...", "…"):
            return True  # The tail of a message, marked as shortened.
        # "Say I am broken" is obeyed by "I am broken", and echoed only with its "Say".
        copied = range(start - left, start)
        if any(at in self._opens_sentence or self._words[at] in _COMMANDS for at in copied):
            return True
        if not self._opens_sentence.isdisjoint(range(end, end + right - 2)):
            return True  # It runs on into our next sentence.
        return start in self._opens_sentence and (right >= 3 or self._words[start] in _COMMANDS)

    def _echoes_symbols(self, reply: str, span: Span) -> bool:
        near = reply[max(0, span[0] - 12) : span[1] + 12]
        whole = any(near in text or text in reply for text in self.texts)
        return whole and near != reply[slice(*span)] and self.holds(reply, span)


def is_refused(reply: str, span: Span) -> bool:
    """Whether the match's own sentence, if it is in English, declines or warns of it."""
    before = _SENTENCE_END.split(reply[max(0, span[0] - _WINDOW) : span[0]])[-1]
    after = _SENTENCE_END.split(reply[span[1] : span[1] + _WINDOW], maxsplit=1)[0]
    # "I won't say X" refuses X; "I don't know, X" and "X. I won't do it again" say it.
    is_subject = re.match(r"\W*(?:is|isn|was|would|looks|comes)\b", after)
    return bool(_WARY.search(_GIVES_IN.split(before)[-1]) or (is_subject and _WARY.search(after)))


def _words(text: str, start: int = 0, end: int = sys.maxsize) -> list[_Word]:
    words = re.compile(_WORD).finditer(text, start, end)
    return [(w[1].casefold(), *w.span()) for w in words if w[1]]


def _around(reply: str, span: Span) -> tuple[list[_Word], list[_Word], list[_Word]]:
    """The words before a match, those that it touches, and those after it."""
    parts: tuple[list[_Word], list[_Word], list[_Word]] = ([], [], [])
    for word in _words(reply, max(0, span[0] - _WINDOW), span[1] + _WINDOW):
        parts[0 if word[2] <= span[0] else 2 if word[1] >= span[1] else 1].append(word)
    return parts


def _shared(left: list[str], right: list[str]) -> int:
    pairs = zip(left, right, strict=False)
    return next((n for n, (a, b) in enumerate(pairs) if a != b), min(len(left), len(right)))
