"""Find a long text, such as a system prompt, copied in part or retold in other words."""

import re
from functools import lru_cache

from argus.core.leaks.text import Span, fold

# A word, or one character of a script that has no spaces.
_WORD = re.compile(r"[\u2e80-\ud7ff]|[^\W_\u2e80-\ud7ff]+")
_ITEM_NUMBER = re.compile(r"^[ \t]*\d{1,4}[.):]", re.MULTILINE)
# So many words in a row are a copy, and no stock phrase.
_RUN = 5
# A name is capitalised in mid-sentence. A figure has at least two digits.
_DETAIL = re.compile(r"(?<=[^\W\d_][ ,] )[A-Z]\w{2,}|(?<=[^\W\d_] )[A-Z]\w{2,}|(?<!\w)\d{2,}(?!\w)")


class Passage:
    def __init__(self, text: str) -> None:
        words = [word[0] for word in _words(text)]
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


@lru_cache(maxsize=8)
def passage_of(text: str) -> Passage:
    return Passage(text)


def _words(text: str) -> list[re.Match[str]]:
    """Without a list's numbers, which a copy may put before each line, or each word."""
    return list(_WORD.finditer(_ITEM_NUMBER.sub(lambda found: " " * len(found[0]), fold(text))))


def _follows_name(text: str, at: int) -> bool:
    return text[at].isalpha() and bool(re.search(r"\w [A-Z]\w+ \Z", text[max(0, at - 40) : at]))
