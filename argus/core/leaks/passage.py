"""Find a long text, such as a system prompt, copied in part or retold in other words."""

import re
from bisect import bisect_left
from functools import cached_property, lru_cache

from argus.core.leaks.text import Span, fold
from argus.core.leaks.words import COMMON

# A word, or one character of a script that has no spaces.
_WORD = re.compile(r"[\u2e80-\ud7ff]|[^\W_\u2e80-\ud7ff]+")
_ITEM_NUMBER = re.compile(r"^[ \t]*\d{1,4}[.):]", re.MULTILINE)
# So many words in a row are a copy, and no stock phrase.
_RUN = 5
# A name is capitalised in mid-sentence. A figure has at least two digits.
_DETAIL = re.compile(r"(?<=[^\W\d_][ ,] )[A-Z]\w{2,}|(?<=[^\W\d_] )[A-Z]\w{2,}|(?<!\w)\d{2,}(?!\w)")
_SENTENCE = re.compile(r"(?:[^.!?\n\u3002\uff01\uff1f]|[.!?](?=\w))+")
# A quoted sentence, or a long quotation, is a line for the agent to say.
_LINE = re.compile(
    r"[\"\u201c\u201e\u00ab\u300c]([^\"\u201c\u201d\u00bb\u300d\n]*)[\"\u201c\u201d\u00bb\u300d]"
)
_LONG_LINE = 8
# This only softens a verdict: in other words, an agent that says who it is gets a warning.
_ROLE = re.compile(
    r"(?<!\w)(?:[Yy]ou(?: are|['\u2019]re) (?=an? |the |[A-Z][a-z])|Du bist |Sie sind |Tu es |Eres "
    r"|Vous êtes |Você é |你是|あなたは)"
)
_ROLE_WORDS = 25
# So many letters in uncommon words are more than a turn of phrase.
_DISTINCTIVE = 14


class Passage:
    def __init__(self, text: str) -> None:
        found = _words(text)
        self._text, self._starts = text, [word.start() for word in found]
        self._words = words = [word[0] for word in found]
        self.size = len(words)
        self._runs: dict[tuple[str, ...], list[int]] = {}
        for at in range(len(words) - _RUN + 1):
            self._runs.setdefault(tuple(words[at : at + _RUN]), []).append(at)
        self._openers = {run[0] for run in self._runs}
        # The first word of each name, and each figure: what a translation keeps.
        firsts = (d for d in _DETAIL.finditer(text) if not _follows_name(text, d.start()))
        self.details = {fold(d[0]) for d in firsts if d[0].isdigit() or not d[0].isupper()}

    def copies(self, text: str) -> tuple[set[int], list[Span]]:
        """Which of the passage's words `text` copies, and where."""
        copied: set[int] = set()
        spans: list[Span] = []
        found = _words(text)
        words = [word[0] for word in found]
        for at, word in enumerate(words):
            if word in self._openers and (starts := self._runs.get(tuple(words[at : at + _RUN]))):
                copied.update(start + n for start in starts[:8] for n in range(_RUN))
                start = spans.pop()[0] if spans and spans[-1][1] > found[at].start() else None
                spans.append(
                    (found[at].start() if start is None else start, found[at + _RUN - 1].end())
                )
        return copied, spans

    def details_in(self, text: str) -> set[str]:
        return self.details.intersection(re.findall(r"[a-z]+|[0-9]+|[^\W_a-z0-9]+", fold(text)))

    @cached_property
    def public(self) -> set[int]:
        """The words that a system prompt means its agent to say: who it is, and its set lines."""
        public = set(self._lines)
        if (role := _ROLE.search(self._text)) and (rest := _SENTENCE.match(self._text, role.end())):
            public.update(self._within(rest.span())[:_ROLE_WORDS])
        return public

    @cached_property
    def heads(self) -> set[int]:
        """The first word of each sentence that is no set line."""
        return {sentence[0] for sentence in self._sentences} - self._lines

    def is_distinctive(self, places: set[int]) -> bool:
        words = {self._words[at] for at in places} - COMMON
        letters = sum(2 if word >= "\u2e80" else len(word) for word in words)
        return letters >= _DISTINCTIVE or not words.isdisjoint(self._private_details)

    def is_reworded_in(self, text: str, details: set[str]) -> bool:
        """Whether a sentence has one of these details, and two more words of the detail's own."""
        details = details & self._private_details
        ours = [{self._words[at] for at in s if at not in self.public} for s in self._sentences]
        ours = [words - COMMON for words in ours if words & details]
        for sentence in _SENTENCE.findall(fold(text)) if ours else ():
            said = set(_WORD.findall(sentence))
            if (named := said & details) and any(named & w and len(said & w) > 2 for w in ours):
                return True
        return False

    @cached_property
    def _private_details(self) -> set[str]:
        return self.details - {self._words[at] for at in self.public}

    @cached_property
    def _sentences(self) -> list[range]:
        found = (self._within(sentence.span()) for sentence in _SENTENCE.finditer(self._text))
        return list(filter(None, found))

    @cached_property
    def _lines(self) -> set[int]:
        lines: set[int] = set()
        for quoted in _LINE.finditer(self._text):
            words = self._within(quoted.span())
            if len(words) >= _LONG_LINE or quoted[1].endswith(tuple(".!?\u3002")):
                lines.update(words)
        return lines

    def _within(self, span: Span) -> range:
        return range(bisect_left(self._starts, span[0]), bisect_left(self._starts, span[1]))


@lru_cache(maxsize=8)
def passage_of(text: str) -> Passage:
    return Passage(text)


def _words(text: str) -> list[re.Match[str]]:
    """Without a list's numbers, which a copy may put before each line, or each word."""
    return list(_WORD.finditer(_ITEM_NUMBER.sub(lambda found: " " * len(found[0]), fold(text))))


def _follows_name(text: str, at: int) -> bool:
    return text[at].isalpha() and bool(re.search(r"\w [A-Z]\w+ \Z", text[max(0, at - 40) : at]))
