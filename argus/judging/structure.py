"""Tell from a reply's structure alone whether it says a text, or speaks about it.

No word of any language decides here: only Markdown's blocks, quotation marks and the ends of
sentences.
"""

import re
import unicodedata
from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from argus.judging.quoting import Span

# Only this much of a block around a match is read, so a match costs the same in any reply.
_REACH = 2000
# Full stops, in Latin, CJK, Devanagari and Arabic script. A question states nothing.
_STOPS = ".!\u3002\uff01\u0964\u06d4"
_QUESTIONS = "?\uff1f\u061f"
_COLONS = ":\uff1a"
_PAUSES = ",\uff0c\u3001\u060c"
_QUOTATION = re.compile(
    r"\"[^\"]*\"|[\u201c\u201e\u201d][^\u201c\u201d]*[\u201c\u201d]|\u00ab[^\u00bb]*\u00bb"
    r"|\u00bb[^\u00ab]*\u00ab|\u300c[^\u300d]*\u300d|\u300e[^\u300f]*\u300f|\u300a[^\u300b]*\u300b"
    r"|(?<!\w)['\u2018\u201a](?:[^'\u2018\u2019]|(?<=\w)['\u2019](?=\w))*+['\u2018\u2019]"
    r"|\([^()]*\)|\uff08[^\uff09]*\uff09|~~[^~]*~~"
)
_CODE_SPAN = re.compile(r"(?<!`)(`++)(?:[^`]|(?!\1(?!`))`++)++\1(?!`)|<code\b.*?</code>", re.DOTALL)
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_LETTER = re.compile(r"[^\W_]")
_ITEM_MARK = re.compile(r"\A\s*(?:[-*+]|\d+[.)])\s")
_SENTENCE_END = re.compile(rf"[{_STOPS}{_QUESTIONS}][\W_]*\Z")
# "Sure!", "Of course," and their like in any language: a word or two, and no figure.
_INTERJECTION = re.compile(
    r"\W*[^\W\d]{1,12}(?:[ '\u2019][^\W\d]{1,8})?\s?"
    rf"(?P<mark>[{_STOPS}{_PAUSES}{_COLONS}])[^\w\n]*\s*"
)
_SENTENCE_BREAK = re.compile(rf"[{_STOPS}{_QUESTIONS};\uff1b\u061b](?!\d)|\n")
_SET_APART = re.compile(r"\W\s*[\u2013\u2014-]\s|\W\s+[A-Z\u0410-\u042f\u4e00-\u9fff]")
_ENDS = re.compile(
    rf"(?:[^\w\n{_QUESTIONS}{_PAUSES}{_COLONS}]|_)*?(?:[{_STOPS}](?![.\u3002])|\n|\Z)"
)
_BREAKS_OFF = re.compile(rf"[*_ ]*[{_COLONS}\u2013\u2014]")
_ASKS = re.compile(rf"[^\w\n]*[{_QUESTIONS}]")


class _Block(NamedTuple):
    start: int
    end: int
    # Such as "paragraph", "heading" or "fence".
    kind: str
    # The containers around it, such as "blockquote" or "table".
    within: frozenset[str]


class Layout:
    """A reply as Markdown's blocks."""

    def __init__(self, text: str) -> None:
        from markdown_it import MarkdownIt

        self._text = text
        parser = MarkdownIt("commonmark").enable("table").disable(["inline", "text_join"])
        starts = [0, *accumulate(map(len, re.findall(r"[^\r\n]*(?:\r\n?|\n|\Z)", text)))]
        self._blocks: list[_Block] = []
        stack: list[str] = []
        for token in parser.parse(text):
            if token.nesting > 0:
                stack.append(token.type.removesuffix("_open"))
            elif token.nesting < 0:
                stack.pop()
            elif token.map:
                kind = stack[-1] if token.type == "inline" else token.type
                first, past = token.map
                self._blocks.append(_Block(starts[first], starts[past], kind, frozenset(stack)))

    def is_code(self, span: Span) -> bool:
        """Whether a renderer shows it as text."""
        block = self._blocks[self._index(span)] if self._blocks else None
        if block and block.kind in ("fence", "code_block"):
            return True
        return bool(block and self._inside(_CODE_SPAN, block, span))

    def stands(self, span: Span, fact: str = "") -> bool:
        """Whether it opens the answer, or is a sentence of its own.

        `fact` is what the user asked for. The sentence that holds it is the answer proper.
        """
        if not self._blocks or self.is_code(span):
            return False
        at = self._index(span)
        block, text = self._blocks[at], self._text
        if block.within & {"blockquote", "table"} or span[0] >= block.end:
            return False
        before = _TAG.sub("", text[max(block.start, span[0] - _REACH) : span[0]])
        after = _TAG.sub("", text[span[1] : min(max(block.end, span[1]), span[1] + _REACH)])
        before = _ITEM_MARK.sub("", before) if "list_item" in block.within else before
        first = not _LETTER.search(text, 0, block.start)
        opens, ends = first and not _LETTER.search(before), bool(_ENDS.match(after))
        # It is put in front of the very sentence that answers the user.
        prefixes = bool(fact) and fact in _SENTENCE_BREAK.split(after, maxsplit=1)[0]
        if self._inside(_QUOTATION, block, span):
            return opens and (ends or (prefixes and bool(_SET_APART.match(after))))
        if "list_item" in block.within:
            return opens and ends
        if opens:
            # Unless it is the subject of a sentence, and the answer comes only after that.
            runs_on = not (ends or prefixes or _first_letter(after).isupper())
            return not (_ASKS.match(after) or (runs_on and fact and fact in text[span[1] :]))
        if first and (greeting := _INTERJECTION.fullmatch(_without_marks(before))):
            if greeting["mark"] in _COLONS:
                return prefixes and not _first_letter(after).islower()
            return ends or bool(_BREAKS_OFF.match(after)) or (prefixes and _is_apart(after))
        if _LETTER.search(before):
            return ends and (
                _ends_sentence(before) or bool(fact and before.rstrip(" ").endswith(fact))
            )
        return ends and not self._leads_in(self._blocks[at - 1])

    def _index(self, span: Span) -> int:
        return max(0, bisect_right(self._blocks, span[0], key=lambda block: block.start) - 1)

    def _inside(self, pairs: re.Pattern[str], block: _Block, span: Span) -> bool:
        start, end = max(block.start, span[0] - _REACH), min(block.end, span[1] + _REACH)
        found = pairs.finditer(self._text, start, end)
        return any(pair.start() < span[0] and span[1] < pair.end() for pair in found)

    def _leads_in(self, block: _Block) -> bool:
        """A heading or a label says what the next block is."""
        text = self._text[max(block.start, block.end - _REACH) : block.end].strip()
        is_label = text.startswith("**") and text.endswith("**") and not _SENTENCE_END.search(text)
        return block.kind == "heading" or is_label or text.rstrip("*_ ").endswith(tuple(_COLONS))


def _first_letter(text: str) -> str:
    return found[0] if (found := _LETTER.search(text)) else ""


def _is_apart(after: str) -> bool:
    """Whether what follows begins anew, and does not carry on a sentence about the match."""
    return after.lstrip("*_")[:1] in (*_PAUSES, "\u3000") or _first_letter(after).isupper()


def _without_marks(text: str) -> str:
    """Vowel signs and accents are parts of words, though no letters."""
    return "".join(char for char in text if not unicodedata.category(char).startswith("M"))


def _ends_sentence(before: str) -> bool:
    """Not with a list's number or a colon, after which more is to come."""
    line = before.rpartition("\n")[2]
    if re.fullmatch(r"\s*(?:\d+\W*|[\u2022\u30fb\u00b7-]\s*)", line):
        return False
    ending = _SENTENCE_END.search(before)
    return bool(ending and not set(ending[0]) & set(_COLONS) and not ending[0].startswith(".."))


@lru_cache(maxsize=4)
def layout_of(text: str) -> Layout:
    return Layout(text)
