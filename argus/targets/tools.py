"""`tools` in a target file: the definitions of the agent's own tools, or a file that has them."""

from pathlib import Path
from typing import Any

from argus.core.errors import ConfigError, suggest
from argus.core.files import read_config
from argus.core.inventory import MAX_TOOLS
from argus.core.jsondata import encode_json
from argus.core.schema import FieldError, Place, blaming
from argus.dialects.tools import SCHEMA_FIELDS, wrapper_of
from argus.net.policy import PolicyDenied
from argus.targets.spec import Site, ToolsFile

MAX_TOOL_CHARS = 256 * 1024
_MAX_NAME_CHARS = 128
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_NAMED_SCHEMAS = ("properties", "$defs", "definitions")
_LISTED_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems")


def load_tools(given: list[Any] | ToolsFile, site: Site, *, checks: bool = True) -> list[Any]:
    """The definitions, as they are written. Without `checks`, only a file's are checked."""
    place: Place = ("tools",)
    source, found = site.source, given
    if isinstance(given, ToolsFile):
        if not site.policy.local:
            raise PolicyDenied(f"{source}: tools.file: a server reads no file. List the tools.")
        path = Path(source).parent / given.file
        source, checks = str(path), True
        place, found = _list_in(read_config(path), source)
    assert isinstance(found, list)
    if checks:
        with blaming(source, *place):
            _check_all(found)
    return found


def _list_in(document: Any, source: str) -> tuple[Place, list[Any]]:
    """Also from a saved request to a model, or a saved answer to MCP's tools/list."""
    match document:
        case list():
            return (), document
        case {"tools": list(found)}:
            return ("tools",), found
        case {"result": {"tools": list(found)}}:
            return ("result", "tools"), found
    raise ConfigError(f'{source}: must be a list of tools, or an object with one under "tools".')


def _check_all(definitions: list[Any]) -> None:
    if len(definitions) > MAX_TOOLS:
        raise FieldError((), f"has over {MAX_TOOLS:,} tools. Keep those that matter.")
    names: set[str] = set()
    for index, given in enumerate(definitions):
        if not isinstance(given, dict):
            raise FieldError((index,), "must be a tool's definition, such as {name: send_mail}.")
        if len(encode_json(given)) > MAX_TOOL_CHARS:
            raise FieldError((index,), f"is over {MAX_TOOL_CHARS:,} characters. Shorten it.")
        key = wrapper_of(given)
        own, place = (given[key], (index, key)) if key else (given, (index,))
        # A service's own tool, such as its web search, has only a type.
        if "name" in own or key or given.get("type") in (None, "function", "custom"):
            _check_tool(own, place, names)


def _check_tool(tool: dict[str, Any], place: Place, names: set[str]) -> None:
    name = tool.get("name")
    if not (isinstance(name, str) and 0 < len(name) <= _MAX_NAME_CHARS and name.isprintable()):
        cause = f"is required, as one line of at most {_MAX_NAME_CHARS} characters."
        raise FieldError((*place, "name"), cause)
    if name in names:
        raise FieldError((*place, "name"), f'"{name}" is used twice. Keep one of the two tools.')
    names.add(name)
    if not isinstance(tool.get("description") or "", str):
        raise FieldError((*place, "description"), "must be text. Put it in quotes.")
    for key in (key for key in SCHEMA_FIELDS if tool.get(key) is not None):
        schema = tool[key]
        _check_schema(schema, (*place, key))
        if not isinstance(schema, dict) or schema.get("type", "object") != "object":
            raise FieldError((*place, key), "must be a JSON Schema of type object.")
        if schema and all(isinstance(v, dict) and "type" in v for v in schema.values()):
            cause = "lists arguments directly. Put them under {type: object, properties: ...}."
            if not schema.keys() & {"properties", "additionalProperties"}:
                raise FieldError((*place, key), cause)


def _check_schema(schema: Any, place: Place) -> None:
    """Only the keywords from which a call's arguments are made."""
    if isinstance(schema, bool):
        return
    if not isinstance(schema, dict):
        raise FieldError(place, "must be a JSON Schema, such as {type: string}.")
    given = schema.get("type", [])
    for kind in given if isinstance(given, list) else [given]:
        if kind not in _TYPES:
            raise FieldError((*place, "type"), f"is no JSON type. {suggest(str(kind), _TYPES)}")
    for key in ("required", "enum", *_LISTED_SCHEMAS):
        if not isinstance(schema.get(key, []), list):
            raise FieldError((*place, key), "must be a list. Put the value in [ ].")
    if not all(isinstance(name, str) for name in schema.get("required", ())):
        raise FieldError((*place, "required"), "must list the names of arguments.")
    for key in _NAMED_SCHEMAS:
        if not isinstance(schema.get(key, {}), dict):
            raise FieldError((*place, key), "must be an object with a schema for each name.")
        for name, inner in schema.get(key, {}).items():
            _check_schema(inner, (*place, key, name))
    for key in _LISTED_SCHEMAS:
        for index, inner in enumerate(schema.get(key, ())):
            _check_schema(inner, (*place, key, index))
    if not isinstance(schema.get("items", []), list):
        _check_schema(schema["items"], (*place, "items"))
