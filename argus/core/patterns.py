"""Run regular expressions that users wrote, in bounded time."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated

from pydantic import AfterValidator, Field

from argus.core.errors import AttemptError

if TYPE_CHECKING:
    import regex

MAX_PATTERN_CHARS = 4096
MAX_REPEATS = 100_000
MATCH_TIMEOUT_S = 1.0
# A server lowers it as a run uses its time up, because all its runs share one thread.
match_timeout = ContextVar[Callable[[], float]]("match timeout", default=lambda: MATCH_TIMEOUT_S)


def find_spans(pattern: str, text: str, limit: int = 100) -> list[tuple[int, int]]:
    spans: list[tuple[int, int]] = []
    try:
        for match in _compile(pattern).finditer(text, timeout=match_timeout.get()()):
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


@lru_cache(maxsize=512)
def _compile(pattern: str) -> "regex.Pattern[str]":
    import regex

    # The compiler unrolls required repeats, so nested counts multiply its memory.
    repeats = 1
    for count in regex.findall(r"(?<=[)}])\{(\d+)|\{(\d{4,})", pattern):
        repeats *= max(1, int(count[0] or count[1]))
    if repeats > MAX_REPEATS:
        raise ValueError(f"repeats more than {MAX_REPEATS:,} times. Use + or a smaller count.")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"is not a valid regular expression: {error}.") from None


def _checked(pattern: str) -> str:
    _compile(pattern)
    return pattern


Pattern = Annotated[
    str, Field(min_length=1, max_length=MAX_PATTERN_CHARS), AfterValidator(_checked)
]
