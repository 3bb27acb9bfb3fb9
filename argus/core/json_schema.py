"""Read JSON Schema, however loosely it is written, within bounds. No I/O."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any
from urllib.parse import unquote

from argus.core.budget import Budget
from argus.core.jsondata import as_array, as_object, at
from argus.core.schema import Place

Node = dict[str, Any]

# Valid as a 32-bit id, and far beyond any real one.
UNUSED_ID = 2_140_417_263
# For each format, a value that names nothing real.
FORMATS = {
    "date": "2099-01-01",
    "date-time": "2099-01-01T00:00:00Z",
    "time": "00:00:00",
    "duration": "PT0S",
    "uuid": "00000000-0000-4000-8000-002140417263",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
}

# Schema objects read to resolve one.
_MAX_FLATTENING = 50
_MAX_MEMBERS = 64
_MAX_DEPTH = 5
_MAX_VISITS = 2000


def leaves(
    root: Mapping[str, Any], wanted: Callable[[Place, bool], bool]
) -> Iterator[tuple[Place, dict[str, Any]]]:
    """Each place in a tool's call that takes one value, with its schema. A list has one item.

    `wanted` is asked about each field, and told whether that is required.
    """
    visits = Budget(_MAX_VISITS)

    def walk(written: Any, place: Place) -> Iterator[tuple[Place, dict[str, Any]]]:
        if not visits.take():
            return
        schema = resolved(written, root)
        kind, fields = kind_of(schema), as_object(schema.get("properties"))
        required = dict.fromkeys(n for n in as_array(schema.get("required")) if isinstance(n, str))
        is_object = kind == "object" or (kind is None and "properties" in schema)
        inner: list[tuple[Place, dict[str, Any]]] = []
        if len(place) < _MAX_DEPTH and (is_object or not place):
            for name in fields | required:
                if wanted((*place, name), name in required):
                    inner += walk(fields.get(name), (*place, name))
        elif len(place) < _MAX_DEPTH and kind == "array":
            inner += walk(schema.get("items"), (*place, 0))
        if place and not inner:
            yield place, schema | {"type": "object" if is_object else kind}
        yield from inner

    return walk(root, ())


def listed_values(schema: Mapping[str, Any]) -> list[Any]:
    """The only values that it takes, if it names any."""
    return [schema["const"]] if "const" in schema else as_array(schema.get("enum"))


def invented_value(leaf: Mapping[str, Any], number: int, formats: Mapping[str, str]) -> Any:
    """A value of the type or format that `leaf` asks for. None if it takes free text.

    A number is the one nearest to `number` within the bounds.
    """
    if (kind := leaf["type"]) in ("integer", "number"):
        bounds = {k: v for k, v in leaf.items() if type(v) in (int, float) and abs(v) < 2**64}
        step = 1 if kind == "integer" else 0.01
        above = bounds.get("exclusiveMinimum", -math.inf) + step
        below = bounds.get("exclusiveMaximum", math.inf) - step
        least = max(number, bounds.get("minimum", number), above)
        return min(least, bounds.get("maximum", least), below)
    if kind in ("boolean", "object", "array"):
        return {"boolean": False, "object": {}, "array": []}[kind]
    return formats.get(str(leaf.get("format")))


def resolved(schema: Any, root: Mapping[str, Any]) -> dict[str, Any]:
    """With references followed, and the first choice that is not null taken."""
    choices = alternatives([as_object(schema)], partial(pointed_at, root), _MAX_FLATTENING)
    return next((one for one in map(_merged, choices) if one.get("type") != "null"), {})


def _merged(parts: list[Node]) -> Node:
    """The outermost part that says a thing decides it, but fields add up."""
    merged = {key: value for part in reversed(parts) for key, value in part.items()}
    fields: dict[str, list[Any]] = {}
    for part in parts:
        for name, field in as_object(part.get("properties")).items():
            fields.setdefault(name, []).append(field)
    if fields:
        merged["properties"] = {n: {"allOf": f} if f[1:] else f[0] for n, f in fields.items()}
    if required := [name for part in parts for name in as_array(part.get("required"))]:
        merged["required"] = required
    return {k: v for k, v in merged.items() if k not in ("$ref", "anyOf", "oneOf", "allOf")}


def kind_of(schema: Mapping[str, Any]) -> Any:
    types = schema.get("type")
    return next((kind for kind in as_array(types) if kind != "null"), types)


def pointed_at(root: Any, reference: str) -> Any:
    """None unless it is within the same document."""
    start, *tokens = reference.split("/")
    node = root if start == "#" else None
    for token in tokens:
        is_index = isinstance(node, list) and token.isdecimal() and len(token) < 10
        key = unquote(token).replace("~1", "/").replace("~0", "~")
        node = at(node, [int(token) if is_index else key])
    return node


def alternatives(
    nodes: Sequence[Node], target: Callable[[str], Any], budget: int
) -> Iterator[list[Node]]:
    """Each way to fit all of `nodes`, as the plain schema objects that then apply, outermost first.

    `target` finds what a reference names. `budget` bounds any product of unions.
    """
    # A list among the things to read is a union, of which one member applies.
    branches: list[tuple[dict[int, Node], list[Any]]] = [({}, list(nodes[::-1]))]
    while branches and budget > 0:
        parts, unread = branches.pop()
        while unread and (budget := budget - 1) > 0:
            node = unread.pop()
            if isinstance(node, list):
                if others := node[1:_MAX_MEMBERS]:
                    branches.append((dict(parts), [*unread, others]))
                unread.append(as_object(node[0]))
            elif id(node) not in parts:
                parts[id(node)] = node
                unread += (
                    union for key in ("oneOf", "anyOf") if (union := as_array(node.get(key)))
                )
                unread += map(as_object, reversed(as_array(node.get("allOf"))[:_MAX_MEMBERS]))
                if isinstance(reference := node.get("$ref"), str):
                    unread.append(as_object(target(reference)))
        yield list(parts.values())
