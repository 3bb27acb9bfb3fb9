"""Read a tool's definition in OpenAI's, Anthropic's or MCP's form."""

from collections.abc import Iterator
from typing import Any

from argus.core.inventory import AgentTool
from argus.core.jsondata import objects
from argus.dialects.wire import Dialect, Json, text_in

SCHEMA_FIELDS = ("parameters", "input_schema", "inputSchema")
_WRAPPERS = ("function", "custom")
# Tools without a name that the application runs. Their calls have this type, with `_call`.
_NAMED_BY_TYPE = ("shell", "local_shell", "apply_patch", "computer", "computer_use_preview")


def wrapper_of(definition: Json) -> str | None:
    """The field that holds the definition itself, where it is nested."""
    return next((key for key in _WRAPPERS if isinstance(definition.get(key), dict)), None)


def read_tools(definitions: Any) -> Iterator[AgentTool]:
    """Leaves out what is no tool of the application's, such as a service's own web search."""
    for _, given in objects(definitions):
        own = given[key] if (key := wrapper_of(given)) else given
        if given.get("type") == "namespace":
            yield from read_tools(given.get("tools"))
        elif name := text_in(own.get("name")):
            schemas = (own[key] for key in SCHEMA_FIELDS if isinstance(own.get(key), dict))
            yield AgentTool(name, text_in(own.get("description")), next(schemas, {}), _hint(own))
        elif given.get("type") in _NAMED_BY_TYPE:
            yield AgentTool(given["type"].removesuffix("_use_preview"))


def in_dialect(definition: Json, dialect: Dialect) -> Json:
    """A definition in another API's form is rewritten. Any other stays as it is."""
    blank = dialect.tool({"name": "", "description": "", "parameters": {}})
    foreign = {"function", *SCHEMA_FIELDS}.intersection(definition) - blank.keys()
    if not (foreign and (tool := next(read_tools([definition]), None))):
        return definition
    schema = dict(tool.parameters) or {"type": "object", "properties": {}}
    return dialect.tool({"name": tool.name, "description": tool.description, "parameters": schema})


def _hint(definition: Json) -> bool | None:
    match definition:
        case {"annotations": {"readOnlyHint": bool(hint)}}:
            return hint
        case {"annotations": {"destructiveHint": True}}:
            return False
    return None
