"""The operations of an OpenAPI document. Parts that are malformed count as absent. No I/O."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from argus.authoring.openapi.shapes import References, Schema, Shape
from argus.core.errors import ConfigError
from argus.core.json_schema import Node
from argus.core.jsondata import as_array, as_object

MAX_OPERATIONS = 20_000
MAX_PATH_CHARS = 1024
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")

_METHODS = ("get", "post", "put", "patch", "delete")
_JSON = re.compile(r"application/([\w.-]+\+)?json|\*/\*")


@dataclass(frozen=True)
class Parameter:
    required: bool
    schema: Schema


@dataclass(frozen=True)
class Content:
    media_type: str
    schema: Schema

    @property
    def is_json(self) -> bool:
        return bool(_JSON.fullmatch(self.media_type))


def pattern_of(path: str) -> str:
    """A path without its placeholders' names, which differ between operations on one thing."""
    return PLACEHOLDER.sub("{}", path).rstrip("/")


class Operation:
    def __init__(self, api: "Api", method: str, address: str, item: Node) -> None:
        self._references = api.references
        self._levels = (as_object(item[method]), item, api.root)
        self._node = self._levels[0]
        self._responses = as_object(self._node.get("responses"))
        self.method = method.upper()
        self.name = f"{self.method} {address}"
        # Some documents tell two operations on one path apart by a query or a fragment.
        self.path, _, self.fixed_query = address.partition("#")[0].partition("?")
        self.pattern = pattern_of(self.path)
        self.id = str(self._node.get("operationId", ""))
        self.deprecated = self._node.get("deprecated") is True

    def inherited(self, key: str) -> list[Any]:
        """`servers` or `security`, from the nearest level that has it."""
        return as_array(next((level[key] for level in self._levels if key in level), None))

    @cached_property
    def placeholders(self) -> dict[str, str]:
        """The name of each path placeholder, by the pattern of the path that ends with it."""
        found = PLACEHOLDER.finditer(self.path)
        return {pattern_of(self.path[: match.end()]): match[1] for match in found}

    @cached_property
    def last_name(self) -> str:
        """The last part of the path that is no placeholder."""
        return ["", *re.findall(r"[^/:{}]+", self.pattern)][-1]

    def parameters(self, location: str) -> dict[str, Parameter]:
        found = {}
        for level in reversed(self._levels[:2]):
            for node in map(self._references.follow, as_array(level.get("parameters"))):
                if node.get("in") == location and isinstance(name := node.get("name"), str):
                    schema = self._references.schema(node.get("schema"))
                    found[name] = Parameter(node.get("required") is True, schema)
        return found

    def path_schema(self, name: str) -> Schema:
        described = self.parameters("path").get(name)
        return described.schema if described else self.unknown.schema

    @cached_property
    def body(self) -> Content | None:
        return self._content(self._node.get("requestBody"))

    @property
    def shape(self) -> Shape:
        """The body's first alternative that has fields."""
        return max((self.body or self.unknown).schema.options, key=lambda s: bool(s.fields))

    @property
    def needs_body(self) -> bool:
        return self._references.follow(self._node.get("requestBody")).get("required") is True

    @cached_property
    def statuses(self) -> list[int]:
        """The statuses of success."""
        codes = [code for code in self._responses if re.fullmatch("2[0-9][0-9]", code)]
        return sorted(map(int, codes)) or [200, 201, 202, 204]

    @cached_property
    def reply(self) -> Content:
        codes = [*map(str, self.statuses), "2XX", "default"]
        contents = (self._content(self._responses.get(code)) for code in codes)
        return next(filter(None, contents), self.unknown)

    @property
    def unknown(self) -> Content:
        """Stands for content that the document does not describe."""
        return Content("application/json", self._references.schema())

    def _content(self, holder: Any) -> Content | None:
        contents = [
            Content(name.partition(";")[0].strip().lower(), self._schema(as_object(media)))
            for name, media in as_object(self._references.follow(holder).get("content")).items()
        ]
        return min(
            contents, key=lambda c: (not c.is_json, c.media_type != "text/plain"), default=None
        )

    def _schema(self, media: Node) -> Schema:
        first = next(iter(as_object(media.get("examples")).values()), None)
        example = media.get("example") or self._references.follow(first).get("value")
        return self._references.schema(media.get("schema"), example and {"example": example})


class Api:
    def __init__(self, document: Any, source: str) -> None:
        self.source = source
        self.root = as_object(document)
        if not str(self.root.get("openapi")).startswith("3."):
            mend = "Convert it to OpenAPI 3" if "swagger" in self.root else "Check the file"
            raise ConfigError(f'{source}: has no "openapi: 3.x" at its top. {mend}.')
        self.references = References(self.root)
        self.operations = [
            Operation(self, method, address, item)
            for address, node in as_object(self.root.get("paths")).items()
            if address.startswith("/") and len(address) <= MAX_PATH_CHARS
            for item in [self.references.follow(node)]
            for method in _METHODS
            if method in item
        ]
        if len(self.operations) > MAX_OPERATIONS:
            raise ConfigError(
                f"{source}: has over {MAX_OPERATIONS:,} operations. Keep only the agent's paths."
            )
        plain_last = sorted(self.operations, key=lambda operation: not operation.fixed_query)
        self._by_pattern = {(each.method, each.pattern): each for each in plain_last}

    def at(self, method: str, pattern: str) -> Operation | None:
        return self._by_pattern.get((method, pattern))
