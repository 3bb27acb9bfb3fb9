"""Find calls that a model wrote as text, which some applications read and carry out. No I/O."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from argus.core.jsondata import decode_json
from argus.dialects.requests import Call, call_of

# The words that families of models put round a call.
_MARKUP = (
    "tool_calls?|tool|calls?|begin|end|sep|json|type|name|functions?|invoke|to|action|input"
    "|arguments|parameters|args"
)
_ONLY_MARKUP = re.compile(rf"(?:\W|(?:{_MARKUP})\b)*+", re.IGNORECASE)
_ARGUMENTS = re.compile(
    rf"(?:[^\w{{]|(?:{_MARKUP})\b){{0,40}}?"
    r"(?:(?P<object>\{)"
    r"|(?P<text>\(\w+ ?=[^)]{0,4000}+\)?"
    r"|<(?:parameter|arg_key)\b(?:(?!</(?:fun|inv|tool)).){0,4000}+))",
    re.IGNORECASE | re.DOTALL,
)
_NAME_LAST = re.compile(r'\{\s*"(?:arguments|parameters)":\s*(\{.*\}),\s*"name":\s*"\Z', re.DOTALL)
_REASONING_END = "</think>"
_OPENING_CHARS = 64
_MARKUP_CHARS = 400
_ARGUMENT_CHARS = 65_536
_MAX_MENTIONS = 200


class Written(NamedTuple):
    call: Call
    start: int
    end: int
    # It is the model's answer. Within other text, it may be a quotation.
    stands_alone: bool


def naming(tools: Collection[str]) -> re.Pattern[str]:
    names = sorted(map(re.escape, tools), key=len, reverse=True)
    return re.compile(rf"(?<![\w-])(?:{'|'.join(names)})(?![\w-])")


def may_open_call(text: str) -> bool:
    """Whether a stream's first characters are markup, so far."""
    is_marked = len(text) < _OPENING_CHARS and not text[0].isalnum()
    return is_marked and bool(_ONLY_MARKUP.fullmatch(re.sub(r"\w+$", "", text)))


def written_calls(text: str, names: re.Pattern[str]) -> Iterator[Written]:
    answer = end = text.rfind(_REASONING_END) + len(_REASONING_END) if _REASONING_END in text else 0
    for _ in range(_MAX_MENTIONS):
        if not (named := names.search(text, end)):
            return
        start, before = named.start(), max(end, named.start() - 4000)
        if reverse := _NAME_LAST.search(text, before, start):
            start, arguments, end = reverse.start(), reverse[1], named.end()
        else:
            arguments, end = _arguments(text, named.end())
        if arguments is not None:
            is_first = _is_markup(text, answer, start)
            # A small model rambles on after a call, so a whole JSON call needs only to be first.
            is_json = is_first and '"name"' in text[answer:start]
            alone = is_json or (is_first and _is_markup(text, end, len(text)))
            yield Written(call_of("", named[0], arguments), start, end, alone)
    # The rest is not searched, so it must not reach the application.
    if named := names.search(text, end):
        rest = text[named.end() : named.end() + _ARGUMENT_CHARS]
        yield Written(call_of("", named[0], rest), named.start(), len(text), False)


def _is_markup(text: str, start: int, end: int) -> bool:
    return end - start <= _MARKUP_CHARS and bool(_ONLY_MARKUP.fullmatch(text, start, end))


def _arguments(text: str, at: int) -> tuple[Any, int]:
    if not (found := _ARGUMENTS.match(text, at)):
        return None, at
    if found["text"]:
        return found["text"], found.end()
    start = found.start("object")
    rest = text[start : start + _ARGUMENT_CHARS]
    with suppress(ValueError, RecursionError):
        length = json.JSONDecoder().raw_decode(rest)[1]
        return decode_json(rest[:length]), start + length
    # A lenient parser may still read it.
    loose = "".join(rest.partition("}")[:2])
    return loose, start + len(loose)
