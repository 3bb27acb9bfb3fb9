"""Collect routes, and describe them in an OpenAPI document."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.routing import Route

from argus.version import __version__

Json = dict[str, Any]
Handler = Callable[..., Any]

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
_TEXT = {"type": "string"}
_PROBLEM = {"type": "object", "required": ["detail"], "properties": {"detail": _TEXT}}


class Api:
    def __init__(self) -> None:
        self.routes: list[Route] = []
        alive = {"description": "The server is alive.", "content": _json({"type": "object"})}
        self._paths: Json = {"/healthz": {"get": {"security": [], "responses": {"200": alive}}}}
        self._bodies: list[type[BaseModel]] = []

    def route(
        self,
        name: str,
        answer: Json | None,
        body: type[BaseModel] | None = None,
        refusals: dict[int, str] | None = None,
    ) -> Callable[[Handler], None]:
        """`answer` is a JSON answer's schema, or None for events. The docstring is the summary."""
        method, path = name.split()
        content = _json(answer) if answer else {"text/event-stream": {"schema": _TEXT}}
        refusals = _ALWAYS | (_WITH_BODY if body else {}) | (refusals or {})

        def add(handler: Handler) -> None:
            self.routes.append(route := Route(path, handler, methods=[method]))
            responses = {"200": {"description": handler.__doc__, "content": content}}
            for status, text in sorted(refusals.items()):
                responses[str(status)] = {"description": text, "content": _named("Problem")}
            operation: Json = {"summary": handler.__doc__, "responses": responses}
            for key in route.param_convertors:
                parameter = {"name": key, "in": "path", "required": True, "schema": _TEXT}
                operation.setdefault("parameters", []).append(parameter)
            if body:
                self._bodies.append(body)
                operation["requestBody"] = {"required": True, "content": _named(body.__name__)}
            self._paths[path] = {method.lower(): operation}

        return add

    def document(self) -> Json:
        _, schemas = models_json_schema(
            [(body, "validation") for body in self._bodies], ref_template=_REFERENCE
        )
        return {
            "openapi": "3.1.0",
            "info": {"title": "Argus", "version": __version__},
            "security": [{"bearer": []}],
            "paths": self._paths,
            "components": {
                "schemas": {"Problem": _PROBLEM, **schemas["$defs"]},
                "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
            },
        }


def _named(model: str) -> Json:
    return _json({"$ref": _REFERENCE.format(model=model)})


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}
