"""Build a request body as plain data with bound leaves, then write it as expressions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

# How deep a value may lie. As an expression it lies twice as deep.
MAX_STEPS = 32

Steps = tuple[str | int, ...]


@dataclass(frozen=True)
class Bound:
    """A leaf that is an expression, where all others are literal data."""

    expression: dict[str, Any]


PROMPT = Bound({"context": "prompt"})
MESSAGES = Bound({"context": "messages"})
HISTORY = Bound({"context": "history"})
CONVERSATION_ID = Bound({"context": "conversation_id"})
FRESH_UUID = Bound({"generate": "uuid4"})


def path_of(steps: Steps) -> str:
    return "$" + "".join(map(_step, steps))


def leaves(data: Any, steps: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    """Each value that holds no other, and so each empty object or list too."""
    if isinstance(data, dict | list) and data:
        for step, child in data.items() if isinstance(data, dict) else enumerate(data):
            yield from leaves(child, (*steps, step))
    else:
        yield steps, data


def expression(data: Any) -> dict[str, Any]:
    if isinstance(data, Bound):
        return data.expression
    if isinstance(data, dict | list):
        parts = [expression(part) for part in (data.values() if isinstance(data, dict) else data)]
        if not all("literal" in part for part in parts):
            is_list = isinstance(data, list)
            return {"array": parts} if is_list else {"object": dict(zip(data, parts, strict=True))}
    return {"literal": data}


def expressions(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: expression(value) for name, value in fields.items()}


def _step(step: str | int) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]*", step) and step != "where"
    return f".{step}" if plain else f"['{step}']"
