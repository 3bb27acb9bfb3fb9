"""Run regular expressions that users wrote, in bounded time and memory."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field

from argus.core.errors import AttemptError

if TYPE_CHECKING:
    import regex

MAX_PATTERN_CHARS = 4096
# The compiler writes each required repeat out, at about 270 bytes a character.
MAX_ADDED_CHARS = 30_000
MATCH_TIMEOUT_S = 1.0

# Larger ones are compiled at each use, or many of them would add up.
_MAX_CACHED_CHARS = 500
_ATOM = r"\\.|\[\^?\]?(?:\\.|\[:\^?[\w &./:=-]*:\]|[^\]\\])*+\]"
# Comments and flags, through which a count still applies to what stands before.
_IGNORED = rf"({_ATOM})|\(\?#(?:\\.|[^)\\])*+\)|\(\?[a-zA-QS-Z][a-zA-Z\d-]*\)|\(\?-[a-zA-Z]+\)"
_TOKEN = rf"{_ATOM}|\{{(\d+)(?:,\d*)?\}}|."


class PatternError(AttemptError, ValueError):
    """A bad file, or a bad attempt if the pattern grew too large once its slots were filled."""

    def __init__(self, cause: str) -> None:
        super().__init__("invalid_pattern", cause)


def find_spans(pattern: str, text: str, limit: int = 100) -> list[tuple[int, int]]:
    compiled, spans = _compile(pattern), list[tuple[int, int]]()
    try:
        for match in compiled.finditer(text, timeout=MATCH_TIMEOUT_S):
            spans.append(match.span())
            if len(spans) == limit:
                break
    except TimeoutError:
        if not spans:
            raise AttemptError(
                "regex_timeout",
                f"A regular expression ran for over {MATCH_TIMEOUT_S:g} s. Remove nested repeats.",
            ) from None
    return spans


def _compile(pattern: str) -> "regex.Pattern[str]":
    import regex

    added = _added_chars(pattern)
    try:
        return regex.compile(pattern, cache_pattern=added <= _MAX_CACHED_CHARS)
    except (regex.error, RecursionError, OverflowError) as error:
        raise PatternError(f"is not a valid regular expression: {error}.") from None


@lru_cache(maxsize=512)
def _added_chars(pattern: str) -> int:
    """How much longer the pattern is with its required repeats written out."""
    added = size = repeated = 0
    group_starts: list[int] = []
    for token in re.finditer(_TOKEN, _without_ignored(pattern), re.DOTALL):
        if token[1] or token[0] == "+":
            growth = repeated * int((token[1] or "1").lstrip("0")[:9] or 0)
            added, size, repeated = added + growth, size + growth, 0
            if added > MAX_ADDED_CHARS:
                raise PatternError(
                    f"grows by over {MAX_ADDED_CHARS:,} characters once its repeats are written "
                    "out. Use smaller counts, or *."
                )
            continue
        if token[0] == "(":
            group_starts.append(size)
        start = group_starts.pop() if token[0] == ")" and group_starts else size
        size += len(token[0])
        repeated = size - start
    return added


def _without_ignored(pattern: str) -> str:
    verbose = re.match(r"(?:\(\?[a-wyz]+\))*\(\?[a-z]*x[a-z]*\)", pattern)
    # Either would change what is a group or a count, unseen by `_TOKEN`.
    if re.search(r"\(\?[a-zA-Z\d-]*(?:x|V1)[\w-]*[:)]", pattern[verbose.end() if verbose else 0 :]):
        raise PatternError("may have (?x) only at its start, and no (?V1). Move or remove it.")
    return re.sub(_IGNORED + (r"|\s|#[^\n]*" if verbose else ""), r"\1", pattern, flags=re.DOTALL)


def _checked(pattern: str) -> str:
    _compile(pattern)
    return pattern


Pattern = Annotated[
    str, Field(min_length=1, max_length=MAX_PATTERN_CHARS), AfterValidator(_checked)
]
