"""JSON Schemas of the files that users write, for editors. They come from the loaders' models.

A schema never refuses a file that loads. It lets through some that do not, such as one that reads
an undeclared variable: `validate-target` has the last word.
"""

from collections.abc import Callable
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from argus.attacks.probe import Probe
from argus.authoring.openapi.bindings import Bindings
from argus.checks import KINDS, check_class
from argus.integration.folder import SetupFile
from argus.integration.plugins import CREDENTIAL_PROVIDERS, DRIVERS, settings_of
from argus.integration.scenario import Scenario
from argus.targets import flat, kinds
from argus.targets.loading import OTHER_SPELLINGS, PLUGIN_GROUP, built_in_kinds

Json = dict[str, Any]

_TEXT: Json = {"type": "string"}


def _object_with(name: str, value: Json) -> Json:
    return {"type": "object", "properties": {name: value}, "required": [name], "maxProperties": 1}


def _selector_forms(paths: Json) -> list[Json]:
    either = {"anyOf": [_TEXT, paths]}
    return [_TEXT, _object_with("path", either), _object_with("paths", either)]


# The short forms that a validator expands before its model sees them, by the validator's name.
_SHORT_FORMS: dict[str, Callable[[Json], list[Json]]] = {
    "as_list": lambda items: [items.get("items", _TEXT)],
    "_version_as_text": lambda _: [{"enum": [1.0, 0.3]}],
    "_as_text": lambda _: [{"type": "object"}, {"type": "array"}],
    "_as_headers": lambda _: [{"type": "object"}, {"type": "null"}],
    "_upper": lambda _: [_TEXT],
    "_usual_paths": lambda _: [{"const": "usual"}],
    "rooted": lambda _: [_TEXT],
    "_as_paths": _selector_forms,
    "_leaks_from_text": lambda _: [_TEXT],
    "_script_from_turns": lambda _: [{"type": "array", "minItems": 1}],
    "_selector_from_path": lambda _: [_TEXT],
    "_values_of_mapping": lambda items: [
        {"type": "object", "additionalProperties": items["items"]}
    ],
    "_allow_bare_request": lambda _: [{"type": "object", "required": ["method", "url"]}],
}
# These only refuse, with a better message than the model's.
_REFUSING = ("_refuse_", "_check_", "_name_unknown_key")


class _AsWritten(GenerateJsonSchema):
    """Describes what a user may write, which is more than what a model holds."""

    def function_before_schema(self, schema: Any) -> Json:
        return self._widened(schema, super().function_before_schema(schema))

    def function_wrap_schema(self, schema: Any) -> Json:
        return self._widened(schema, super().function_wrap_schema(schema))

    def tagged_union_schema(self, schema: Any) -> Json:
        # "discriminator" is OpenAPI's, and strict validators refuse it.
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> Json:
        # An editor would fill in "", which stands for "unset" and is no valid value.
        described = super().default_schema(schema)
        return {k: v for k, v in described.items() if k != "default" or v not in ("", None)}

    def _widened(self, schema: Any, expanded: Json) -> Json:
        name = schema["function"]["function"].__name__
        if name.startswith(_REFUSING) or "json_schema_input_schema" in schema:
            return expanded
        # Any other validator may take anything. The full form still gives completions.
        forms = _SHORT_FORMS[name](expanded) if name in _SHORT_FORMS else [{}]
        return {"anyOf": [expanded, *forms]}


def target_schema() -> Json:
    names = built_in_kinds()
    specs = [import_module(f"{kinds.__name__}.{name}").Spec for name in names]
    [flat_file, *references], definitions = _describe([flat.Spec, *specs])
    by_name = dict(zip(names, references, strict=True))
    by_name |= {other: by_name[name] for other, name in OTHER_SPELLINGS.items()}
    # A plug-in is not imported, so only its name is known.
    known = [*by_name, *sorted(entry_points(group=PLUGIN_GROUP).names - by_name.keys())]
    by_kind = [
        {"if": {"properties": {"kind": {"const": name}}, "required": ["kind"]}, "then": reference}
        for name, reference in by_name.items()
    ]
    root = {
        "type": "object",
        "properties": {"kind": {"enum": known}},
        "if": {"properties": {"kind": {"const": "custom_http"}}, "required": ["request_url"]},
        "then": flat_file,
        "else": {"required": ["kind"], "allOf": by_kind},
    }
    return _published("target", root, definitions)


def probe_schema() -> Json:
    [probe, *checks], definitions = _describe([Probe, *map(check_class, KINDS)])
    definitions["$defs"]["Probe"]["properties"]["fail_if"]["items"] = {"anyOf": checks}
    several = {"items": probe, "minItems": 1}
    return _published(
        "probe", {"if": {"type": "array"}, "then": several, "else": probe}, definitions
    )


def bindings_schema() -> Json:
    [bindings], definitions = _describe([Bindings])
    return _published("bindings", bindings, definitions)


def scenario_schema() -> Json:
    [scenario], definitions = _describe([Scenario])
    return _published("scenario", scenario, definitions)


def setup_schema() -> Json:
    drivers, providers = map(settings_of, (DRIVERS, CREDENTIAL_PROVIDERS))
    [setup, *references], definitions = _describe(
        [SetupFile, *drivers.values(), *providers.values()]
    )
    by_driver = dict(zip(drivers, references, strict=False))
    by_kind = [
        {
            "if": {"properties": {"kind": {"const": name}}},
            "then": {"properties": {"config": config}},
        }
        for name, config in zip(providers, references[len(drivers) :], strict=True)
    ]
    provider = {"properties": {"drivers": {"properties": by_driver}}, "allOf": by_kind}
    root = setup | {"type": "object", "properties": {"credential_provider": provider}}
    return _published("setup", root, definitions)


SCHEMAS = {
    "target": target_schema,
    "probe": probe_schema,
    "bindings": bindings_schema,
    "scenario": scenario_schema,
    "setup": setup_schema,
}


def _describe(models: list[type[BaseModel]]) -> tuple[list[Json], Json]:
    references, definitions = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_AsWritten
    )
    return [references[model, "validation"] for model in models], definitions


def _published(name: str, root: Json, definitions: Json) -> Json:
    heading = {"$schema": GenerateJsonSchema.schema_dialect, "title": f"Argus {name} file"}
    return heading | root | definitions
