"""Read the JSON Schema of a tool's arguments, however loosely it is written. No I/O."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from argus.core.budget import Budget
from argus.core.jsondata import as_array, as_object, at
from argus.core.schema import Place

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

_MAX_HOPS = 5
_MAX_DEPTH = 5
_MAX_VISITS = 2000


def leaves(
    root: Mapping[str, Any], wanted: Callable[[Place, bool], bool]
) -> Iterator[tuple[Place, dict[str, Any]]]:
    """Each place in a call that takes one value, with its schema. A list has one item.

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


def resolved(schema: Any, root: Mapping[str, Any]) -> dict[str, Any]:
    """With references followed, and the first choice that is not null taken."""
    for _ in range(_MAX_HOPS):
        if not isinstance(schema, Mapping):
            return {}
        own = {k: v for k, v in schema.items() if k not in ("$ref", "anyOf", "oneOf", "allOf")}
        if isinstance(reference := schema.get("$ref"), str):
            parts = [at(root, reference.split("/")[1:])]
        elif parts := as_array(schema.get("anyOf") or schema.get("oneOf")):
            parts = [p for p in parts if p != {"type": "null"}][:1]
        elif not (parts := as_array(schema.get("allOf"))):
            return own
        schema = {k: v for p in parts if isinstance(p, Mapping) for k, v in p.items()} | own
    return {}


def kind_of(schema: Mapping[str, Any]) -> Any:
    types = schema.get("type")
    return next((kind for kind in as_array(types) if kind != "null"), types)
