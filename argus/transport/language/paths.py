"""The subset of JSONPath that selects at most one value: fields and array indexes."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any, Final

from pydantic import AfterValidator, Field

from argus.core.jsondata import at

# No value at all, as opposed to JSON's null.
MISSING: Final[Any] = object()

_NAME = r"(?![0-9-])(?:[A-Za-z0-9_-]|[^\x00-\x7f])+"
_STEP = re.compile(rf"\.({_NAME})|\['([^'\"\\\x00-\x1f]+)'\]|\[(0|-?[1-9][0-9]{{0,14}})\]")


@lru_cache(maxsize=1024)
def parse_path(path: str) -> tuple[str | int, ...]:
    if not path.startswith("$"):
        raise ValueError("must start with $, as in $.result.")
    steps: list[str | int] = []
    position = 1
    while position < len(path):
        step = _STEP.match(path, position)
        if not step or step[1] == "where":
            raise ValueError(
                f"is not a supported path, at character {position + 1}. Write $.name, $[0] or "
                "$['a name'] (also for the word where); no wildcards, filters or recursion."
            )
        steps.append(int(step[3]) if step[3] else step[1] or step[2])
        position = step.end()
    return tuple(steps)


def select(path: str, document: Any) -> Any:
    return at(document, parse_path(path), MISSING)


def plain_keys(document: Any) -> list[str]:
    """The keys that look like field names, since any other may be data."""
    keys = document if isinstance(document, dict) else ()
    return [key for key in keys if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,39}", key)]


def text_paths(document: Any, path: str = "$") -> Iterator[str]:
    """The paths that hold text, to suggest when a configured one does not."""
    if isinstance(document, str) and document.strip():
        yield path
    elif isinstance(document, list) and document:
        yield from text_paths(document[-1], f"{path}[{-1 if len(document) > 1 else 0}]")
    for key in plain_keys(document):
        yield from text_paths(
            document[key], f"{path}['where']" if key == "where" else f"{path}.{key}"
        )


def _checked(path: str) -> str:
    parse_path(path)
    return path


JsonPath = Annotated[str, Field(max_length=1024), AfterValidator(_checked)]
