"""Turn a typed function into a tool: a schema for the model, and checked arguments."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from argus.harness.jail import ToolError
from argus.providers import ToolSpec


@dataclass(frozen=True)
class Tool:
    spec: ToolSpec
    function: Callable[..., Any]
    read_only: bool
    _arguments: type[BaseModel]

    @property
    def name(self) -> str:
        return self.spec["name"]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        """Let a method be a tool, with its schema built once for the class."""
        return self if instance is None else replace(self, function=self.function.__get__(instance))

    def checked(self, args: Mapping[str, Any]) -> dict[str, Any]:
        fields = self._arguments.model_fields
        optional = {field.alias for field in fields.values() if not field.is_required()}
        # Models often send null for an argument that they mean to leave out.
        given = {name: v for name, v in args.items() if v is not None or name not in optional}
        try:
            valid = self._arguments.model_validate(given)
        except ValidationError as invalid:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in invalid.errors()[:5])
            names = ", ".join(self.spec["parameters"]["properties"]) or "no arguments"
            raise ToolError(f"{'; '.join(faults)}. {self.name} takes {names}.") from None
        return {str(fields[key].alias): getattr(valid, key) for key in valid.model_fields_set}


def tool(
    description: str, /, *, read_only: bool = False, **parameters: str
) -> Callable[[Callable[..., Any]], Tool]:
    """Describe a plain or async function, and each of its parameters, to the model.

    A `read_only` tool changes nothing, so it runs in every mode without approval.
    """
    if not isinstance(description, str):
        raise TypeError('@tool needs a description. Write @tool("What it does").')

    def describe(function: Callable[..., Any]) -> Tool:
        arguments = _arguments_model(function, parameters)
        schema = arguments.model_json_schema()
        del schema["title"], schema["additionalProperties"]
        for known in schema["properties"].values():
            known.pop("title", None)
            if not {"type", "anyOf", "$ref", "enum"} & known.keys():
                known["type"] = "string"  # Some services refuse a parameter without a type.
        spec = ToolSpec(name=function.__name__, description=description, parameters=schema)
        return Tool(spec, function, read_only, arguments)

    return describe


def _arguments_model(function: Callable[..., Any], notes: Mapping[str, str]) -> type[BaseModel]:
    declared = inspect.signature(function).parameters
    if unknown := notes.keys() - declared.keys():
        raise TypeError(f"@tool describes {min(unknown)}, which {function.__name__} does not take.")
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for name, parameter in declared.items():
        if name == "self" or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        default: Any = ... if parameter.default is parameter.empty else parameter.default
        guess = type(default) if isinstance(default, int | float) else Any
        # Under an alias, since pydantic keeps names such as `schema` and `copy` for itself.
        field = Field(default, alias=name, description=notes.get(name))
        fields[f"field_{name}"] = (hints.get(name, guess), field)
    config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    return create_model(function.__name__, __config__=config, **fields)
