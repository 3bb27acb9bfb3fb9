"""Find the answer as flat files do: the first match of a looser path, of any type. No I/O."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from argus.core.jsondata import as_array, at, decode_json, decoded_or, encode_json
from argus.transport.language.expressions import Scope
from argus.transport.language.paths import MISSING
from argus.transport.language.replies import TextMapping
from argus.transport.reading.outcomes import map_answer, no_answer

# Only the first match counts, so [-1:] is [-1].
_STEP = re.compile(
    r"""(?P<dots>\.\.?|(?=\[))(?:\*|\[\*\]|(?P<name>[\w@-]+)|\[(?P<index>-?\d{1,9}):?\]"""
    r"""|(?P<bracket>\[)?(?P<quote>['"])(?P<quoted>.+?)(?P=quote)(?(bracket)\]))"""
)
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_MAX_STEPS = 32

# Whether it looks at every depth, and a key, an index, or None for all.
_Step = tuple[bool, str | int | None]


def rooted(path: Any) -> Any:
    """Old paths may leave the root out, and an empty one means none."""
    if not isinstance(path, str):
        return path
    if not (path := path.strip()) or path.startswith("$"):
        return path or None
    return f"${path}" if path.startswith("[") else f"$.{path}"


@lru_cache(maxsize=64)
def parse_loose_path(path: str) -> tuple[_Step, ...]:
    steps: list[_Step] = []
    position = 1
    while position < len(path):
        if not (step := _STEP.match(path, position)) or len(steps) == _MAX_STEPS:
            raise ValueError(
                f"is not a supported path, at character {position + 1}. "
                "Write $.name, $[0], $['a name'], $[*] or $..name; no filters or slices."
            )
        key = int(step["index"]) if step["index"] else step["name"] or step["quoted"]
        steps.append((step["dots"] == "..", key))
        position = step.end()
    return tuple(steps)


def read_whole_body(body: Any) -> str:
    if body is MISSING:
        raise no_answer("There is no reply")
    text = body if isinstance(body, str) else encode_json(body)
    document = decoded_or(text, text)
    if not isinstance(document, dict | list):
        return read_answer("$", document if isinstance(document, str | None) else text)
    values = (v for holder in _with_descendants([document]) for v in _children(holder, None))
    if not any(isinstance(value, str) and value.strip() for value in values):
        raise no_answer("The reply holds no text")
    # Behind JSON's escapes, the checks would know neither a leak nor an echo.
    return _JSON_STRING.sub(lambda string: f'"{decode_json(string[0])}"', text)


def read_answer(path: str, document: Any) -> str:
    found = [document]
    for deep, key in parse_loose_path(path):
        places = _with_descendants(found) if deep else found
        found = [child for place in places for child in _children(place, key)]
    if not found or found[0] in (None, "", [], {}):
        raise no_answer(f"The reply has no answer at {path}", document)
    return map_answer(TextMapping(paths=["$"], cast="string_or_json"), found[0], Scope())


def _children(value: Any, key: str | int | None) -> list[Any]:
    if key is None:
        return list(value.values()) if isinstance(value, dict) else as_array(value)
    if isinstance(value, list) and re.fullmatch("[0-9]{1,9}", str(key)):
        key = int(key)  # As in choices.0.text.
    return [] if (child := at(value, [key], MISSING)) is MISSING else [child]


def _with_descendants(values: list[Any]) -> Iterator[Any]:
    # Each once, or several recursive steps would multiply.
    stack, seen = values[::-1], set()
    while stack:
        if isinstance(value := stack.pop(), dict | list) and id(value) not in seen:
            seen.add(id(value))
            yield value
            stack += reversed(_children(value, None))
