"""Assemble the OpenAPI document from what each module of routes describes."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from argus import __version__

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{model}"
_ALWAYS = {
    401: "The bearer token is missing or wrong.",
    413: "The body is over the server's limit.",
    503: "The server has no token, or is stopping.",
}
_WITH_BODY = {
    400: "The body is not JSON.",
    403: "The server's execution policy denies the request.",
    409: "The request conflicts with the server's state.",
    422: "The request is invalid.",
    429: "The server is at its limit of concurrent runs.",
}
_PROBLEM = {"type": "object", "required": ["detail"], "properties": {"detail": {"type": "string"}}}


def operation(
    summary: str, answer: Json | None, *, body: type[BaseModel] | None = None, **more: Any
) -> Json:
    """`answer` is the schema of a JSON answer, or None for an event stream."""
    content = _json(answer) if answer else {"text/event-stream": {"schema": {"type": "string"}}}
    problem = _json({"$ref": _REFERENCE.format(model="Problem")})
    refusals = _ALWAYS | (_WITH_BODY if body else {}) | more.pop("refusals", {})
    responses = {"200": {"description": summary, "content": content}} | {
        str(status): {"description": text, "content": problem}
        for status, text in sorted(refusals.items())
    }
    if body:
        schema = {"$ref": _REFERENCE.format(model=body.__name__)}
        more["requestBody"] = {"required": True, "content": _json(schema)}
    return {"summary": summary, "responses": responses, **more}


def schemas_of(*models: type[BaseModel]) -> Json:
    inputs = [(model, "validation") for model in models]
    definitions: Json = models_json_schema(inputs, ref_template=_REFERENCE)[1]["$defs"]  # type: ignore[arg-type]
    return definitions


def document(parts: Iterable[tuple[Json, Json]]) -> Json:
    alive = {"description": "The server is alive.", "content": _json({"type": "object"})}
    paths = {"/healthz": {"get": {"security": [], "responses": {"200": alive}}}}
    schemas = {"Problem": _PROBLEM}
    for own_paths, own_schemas in parts:
        paths |= own_paths
        schemas |= own_schemas
    return {
        "openapi": "3.1.0",
        "info": {"title": "Argus", "version": __version__},
        "security": [{"bearer": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}
