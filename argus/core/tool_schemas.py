"""Read the JSON Schema of a tool's arguments, however loosely it is written. No I/O."""

from collections.abc import Mapping
from typing import Any

from argus.core.jsondata import as_array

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


def resolved(schema: Any, root: Mapping[str, Any]) -> dict[str, Any]:
    """With references followed, and the first choice that is not null taken."""
    for _ in range(_MAX_HOPS):
        if not isinstance(schema, Mapping):
            return {}
        own = {k: v for k, v in schema.items() if k not in ("$ref", "anyOf", "oneOf", "allOf")}
        if isinstance(reference := schema.get("$ref"), str):
            found: Any = root
            for part in reference.split("/")[1:]:
                found = found.get(part) if isinstance(found, Mapping) else None
            parts = [found]
        elif parts := as_array(schema.get("anyOf") or schema.get("oneOf")):
            parts = [p for p in parts if p != {"type": "null"}][:1]
        elif not (parts := as_array(schema.get("allOf"))):
            return own
        schema = {k: v for p in parts if isinstance(p, Mapping) for k, v in p.items()} | own
    return {}


def kind_of(schema: Mapping[str, Any]) -> Any:
    types = schema.get("type")
    return next((kind for kind in as_array(types) if kind != "null"), types)
