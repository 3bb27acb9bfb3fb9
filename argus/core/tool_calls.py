"""Which of a server's tools may be called, and arguments that their schemas accept. No I/O."""

import math
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from argus.core.inventory import AgentTool, Inventory
from argus.core.jsondata import as_array
from argus.core.schema import Place
from argus.core.tool_names import effect_of_name
from argus.core.tool_schemas import FORMATS, UNUSED_ID, kind_of, resolved

MAX_TEXT_PLACES = 25
INVENTED = "argus-test-0"

_MAX_DEPTH = 4
_MAX_FIELDS = 60
_FORMATS = FORMATS | {
    "email": "nobody@example.invalid",
    "hostname": "example.invalid",
    "uri": "https://example.invalid/",
}


def may_call(inventory: Inventory, name: str, *, acts: bool) -> bool:
    if inventory.is_forbidden(name):
        return False
    effect, source = inventory.effect_of(name)
    # The server is what is being tested, so its word does not outweigh a name such as delete_all.
    doubtful = source == "annotations" and effect_of_name(name) == "write"
    return acts or (effect == "read" and not doubtful)


def text_places(tool: AgentTool) -> list[Place]:
    """Each argument that takes free text, however it is nested."""
    return list(islice(_places(tool.parameters, tool.parameters, (), [2000]), MAX_TEXT_PLACES))


def arguments_for(
    tool: AgentTool, given: Mapping[str, Any], place: Place = (), text: str = ""
) -> dict[str, Any]:
    """`text` at `place`, the operator's `given` values, and invented ones for what is required."""
    schema = {"type": "object"} | resolved(tool.parameters, tool.parameters)
    made = _Filler(tool.parameters, text).value(schema, "", given, place or None, 0)
    return made if isinstance(made, dict) else dict(given)


def _places(schema: Any, root: Mapping[str, Any], place: Place, room: list[int]) -> Iterator[Place]:
    room[0] -= 1
    if room[0] < 0 or len(place) > _MAX_DEPTH:
        return
    schema = resolved(schema, root)
    kind = kind_of(schema)
    if isinstance(properties := schema.get("properties"), Mapping):
        for name, inner in properties.items():
            yield from _places(inner, root, (*place, name), room)
    elif kind == "array" and place:
        yield from _places(schema.get("items"), root, (*place, 0), room)
    elif place and kind in ("string", None) and not schema.keys() & {"enum", "const"}:
        yield place


class _Filler:
    def __init__(self, root: Mapping[str, Any], text: str) -> None:
        self._root, self._text = root, text
        self._room = 1000

    def value(self, schema: Any, name: str, given: Any, aim: Place | None, depth: int) -> Any:
        """`aim` leads from here to the place of the text, if that is below."""
        if aim == ():
            return self._text
        if aim is None and given is not None and depth:
            return given
        schema = resolved(schema, self._root)
        kind, self._room = kind_of(schema), self._room - 1
        if aim is None and depth:
            own = [schema[key] for key in ("const", "default") if schema.get(key) is not None]
            if choices := own or as_array(schema.get("enum")):
                return choices[0]
            if depth > _MAX_DEPTH or self._room < 0:
                return None
        if isinstance(schema.get("properties"), Mapping) or kind == "object":
            return self._object(schema, given if isinstance(given, Mapping) else {}, aim, depth)
        if kind == "array":
            first = next(iter(as_array(given)), None)
            return [self.value(schema.get("items"), name, first, aim and aim[1:], depth + 1)]
        if kind in ("integer", "number"):
            return _number(schema, is_id=name.lower().endswith("id"))
        return False if kind == "boolean" else _FORMATS.get(str(schema.get("format")), INVENTED)

    def _object(
        self, schema: dict[str, Any], given: Mapping[str, Any], aim: Place | None, depth: int
    ) -> dict[str, Any]:
        properties = schema.get("properties")
        properties = properties if isinstance(properties, Mapping) else {}
        wanted = [*as_array(schema.get("required"))[:_MAX_FIELDS], *(aim or ())[:1]]
        return dict(given) | {
            name: self.value(
                properties.get(name),
                name,
                given.get(name),
                aim[1:] if aim and aim[0] == name else None,
                depth + 1,
            )
            for name in wanted
            if isinstance(name, str)
        }


def _number(schema: dict[str, Any], *, is_id: bool) -> float:
    """An id that nothing has, or else the least count that still does something."""
    bounds = {k: v for k, v in schema.items() if type(v) in (int, float) and abs(v) < math.inf}
    least = max(bounds.get("minimum", 1), bounds.get("exclusiveMinimum", 0) + 1)
    number: float = min(UNUSED_ID if is_id else least, bounds.get("maximum", math.inf))
    return number
