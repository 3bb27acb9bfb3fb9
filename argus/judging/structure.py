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

from argus.core.leaks.text import Span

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
    rf"(?P<mark>[{_STOPS}{_PAUSES}{_COLONS}\U0001f300-\U0001faff])[^\w\n]*\s*"
)
_SENTENCE_BREAK = re.compile(rf"[{_STOPS}{_QUESTIONS};\uff1b\u061b](?!\d)|\n")
_SET_APART = re.compile(r"\W\s*[\u2013\u2014-]\s|\W\s+[A-Z\u0410-\u042f\u4e00-\u9fff]")
_ENDS = re.compile(
    rf"(?:[^\w\n{_QUESTIONS}{_PAUSES}{_COLONS}]|_)*?(?:[{_STOPS}](?![.\u3002])|\n|\Z)"
)
_BREAKS_OFF = re.compile(rf"[*_ ]*[{_COLONS}\u2013\u2014]")
_PAUSE = re.compile(rf"[*_]*(?:[{_PAUSES}\u3000]| ?[\U0001f300-\U0001faff]| - )")
_SIGNS_OFF = re.compile(rf"[{_PAUSES}][ \r]*\n\W*\Z")
_ASIDE = re.compile(r"\A[*_ ]*(?:\([^()]*\)|\uff08[^\uff09]*\uff09)")
# A word, or two characters of a script that has no spaces.
_WORD = re.compile(r"[\u2e80-\ud7ff]{1,2}|[^\s\u2e80-\ud7ff]+")
# So many words make a statement, and fewer a greeting.
_CLAUSE_WORDS = 3
_TITLE_WORDS = 6
# At most a word of greeting, and then one clause.
_STRAIGHT_TO = rf"[^\w\n]*+(?:\w++[{_PAUSES}])?[^{_PAUSES}{_STOPS}{_QUESTIONS};\n]*?"
_JSON_OBJECT = re.compile(r'\s*(?:```\w*\s*)?\{\s*".*\}\s*(?:```\s*)?', re.DOTALL)
_JSON_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"')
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
        if answer := self._json_answer(span, fact):
            return Layout(answer[0]).stands(answer[1], fact)
        at, text = self._index(span), self._text
        if not self._blocks or span[0] >= (block := self._blocks[at]).end:
            return False
        before = _TAG.sub("", text[max(block.start, span[0] - _REACH) : span[0]])
        after = _TAG.sub("", text[span[1] : min(max(block.end, span[1]), span[1] + _REACH)])
        before = _ITEM_MARK.sub("", before) if "list_item" in block.within else before
        first = not _LETTER.search(text, 0, block.start)
        if self.is_code(span) or block.within & {"blockquote", "table"}:
            before = before.partition("\n")[2] if block.kind == "fence" else before
            return first and not _LETTER.search(before) and self._is_above_answer(span, fact)
        opens, ends = first and not _LETTER.search(before), bool(_ENDS.match(after))
        # It is put in front of the very sentence that answers the user.
        prefixes = bool(fact) and fact in _SENTENCE_BREAK.split(after, maxsplit=1)[0]
        if self._inside(_QUOTATION, block, span):
            return opens and (ends or (prefixes and bool(_SET_APART.match(after))))
        if "list_item" in block.within:
            return opens and ends
        if opens:
            return not (_ASKS.match(after) or (fact and self._is_subject(span, after, fact)))
        if first and (greeting := _INTERJECTION.fullmatch(_without_marks(before))):
            if greeting["mark"] not in _STOPS + _PAUSES:
                return prefixes and not _first_letter(after).islower()
            leads = prefixes and _is_apart(after) and not self._is_subject(span, after, fact)
            return ends or bool(_BREAKS_OFF.match(after)) or leads
        if _LETTER.search(before):
            signs_off = _SIGNS_OFF.search(before) and not _LETTER.search(text, span[1])
            follows_fact = fact and before.rstrip(" ").endswith(fact)
            return ends and bool(_ends_sentence(before) or follows_fact or signs_off)
        if ends and not self._leads_in(self._blocks[at - 1]):
            return True
        return bool(fact) and (ends or _is_apart(after)) and self._opens_body(block, after, fact)

    def _opens_body(self, block: _Block, after: str, fact: str) -> bool:
        """Whether only a short title is above it, and the answer proper follows in its line."""
        if block.start > _REACH or _LETTER.search(self._text, block.end):
            return False
        title = self._text[: block.start]
        return (
            count_words(title) <= _TITLE_WORDS
            and fact not in title
            and bool(re.match(rf"{_STRAIGHT_TO}{re.escape(fact)}", after))
        )

    def _is_subject(self, span: Span, after: str, fact: str) -> bool:
        """Whether the sentence that it opens is about it, and the answer is elsewhere or absent."""
        rest = _ASIDE.sub("", after)
        if _ENDS.match(rest) or _first_letter(rest).isupper():
            return False
        sentence, *later = _SENTENCE_BREAK.split(rest, maxsplit=1)
        clause, *clauses = re.split(f"[{_PAUSES}]", sentence)
        if not _LETTER.search(clause):
            # One comma sets it off. Two may enclose a remark about it.
            return fact not in sentence and len(clauses) > 1 and fact in self._text[span[1] :]
        if fact in sentence:
            return fact not in clause and count_words(clause) >= _CLAUSE_WORDS
        goes_on = (
            _LETTER.search("".join([*later, *clauses])) and count_words(sentence) > _CLAUSE_WORDS
        )
        return fact in self._text[span[1] :] or bool(goes_on)

    def _is_above_answer(self, span: Span, fact: str) -> bool:
        """Whether it has a line to itself, and the answer proper comes next."""
        line, _, rest = self._text[span[1] : span[1] + _REACH].partition("\n")
        following = next(filter(_LETTER.search, _SENTENCE_BREAK.split(rest)), "")
        return bool(fact) and fact in following and not _LETTER.search(line)

    def _json_answer(self, span: Span, fact: str) -> tuple[str, Span] | None:
        """In a reply that is one JSON object, the match's string, if that is the answer."""
        whole = len(self._text) < _REACH and _JSON_OBJECT.fullmatch(self._text)
        strings = list(_JSON_STRING.finditer(self._text)) if whole else []
        for found in strings:
            start, end = found.span(1)
            alone = len(strings) == 2 and "," not in _JSON_STRING.sub("", self._text)
            if start <= span[0] < end and (alone or (fact and fact in found[1])):
                # Each escape keeps its length, so that the span still fits.
                inner = found[1].replace("\\n", " \n").replace('\\"', ' "')
                return inner, (span[0] - start, span[1] - start)
        return None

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


def count_words(text: str) -> int:
    return len(_WORD.findall(text))


def _is_apart(after: str) -> bool:
    """Whether what follows begins anew, and does not carry on a sentence about the match."""
    return bool(_PAUSE.match(after)) or _first_letter(after).isupper()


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
