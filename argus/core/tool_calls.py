"""Which of a server's tools may be called, and arguments that their schemas accept. No I/O."""

import json
import re
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from argus.core.inventory import AgentTool, Inventory
from argus.core.json_schema import FORMATS, UNUSED_ID, invented_value, leaves, listed_values
from argus.core.jsondata import at, names_in, put
from argus.core.schema import Place
from argus.core.tool_names import effect_of_name

MAX_TEXT_PLACES = 200
INVENTED = "argus-test-0"

# Also user_ids and issue_number, where 1 would name something real.
_AN_ID = re.compile(r"(?i)ids?$|^(?!page|line).*number$")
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
    places = (
        place
        for place, schema in leaves(tool.parameters, lambda place, required: True)
        if schema["type"] in ("string", None) and not schema.keys() & {"enum", "const"}
    )
    return sorted(places, key=len)


def is_too_deep(tool: AgentTool) -> bool:
    """Whether arguments lie below those that are read. A schema that repeats itself has none."""
    return any(
        (schema.get("properties") or schema.get("items")) and len(set(names)) == len(names)
        for place, schema in leaves(tool.parameters, lambda place, required: True)
        if (names := names_in(place))
    )


def invents_beside(tool: AgentTool, given: Mapping[str, Any], place: Place) -> bool:
    """Whether a call with text at `place` also holds a name or an id that nothing has."""
    others = json.dumps(arguments_for(tool, given, place))
    return INVENTED in others or str(UNUSED_ID) in others


def arguments_for(
    tool: AgentTool, given: Mapping[str, Any], place: Place = (), text: str = ""
) -> dict[str, Any]:
    """`text` at `place`, the operator's `given` values, and invented ones for what is required."""

    def wanted(here: Place, required: bool) -> bool:
        return here == place[: len(here)] or (required and at(given, here) is None)

    made = deepcopy(dict(given))
    for here, schema in leaves(tool.parameters, wanted):
        put(made, here, text if here == place else _invented(schema, names_in(here)[-1]))
    return made


def _invented(schema: dict[str, Any], name: str) -> Any:
    if (default := schema.get("default")) is not None:
        return default
    if choices := listed_values(schema):
        return choices[0]
    # A count of 0 might end the call before it reads the text.
    value = invented_value(schema, UNUSED_ID if _AN_ID.search(name) else 1, _FORMATS)
    return INVENTED if value is None else value
