"""Read JSON Schema lazily, with references followed and combinations flattened. No I/O."""

import math
from functools import cached_property
from itertools import islice
from typing import Any

from argus.core.json_schema import Node, alternatives, pointed_at
from argus.core.jsondata import as_array, as_object
from argus.transport.language.paths import MISSING

MAX_OPTIONS = 64
# Schema objects read to flatten one schema, which bounds any product of unions.
MAX_FLATTENING = 1000

# In a schema that was made from an example, the keyword that holds the example's value.
SHOWN = "x-argus-shown"


_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_MAX_EXAMPLE_DEPTH = 8
_NOT_PROSE = ("binary", "byte", "date", "date-time", "email", "uri", "url", "uuid")


def _described_by(example: Any, depth: int = 0) -> Node:
    """A schema that requires all that `example` has."""
    if depth > _MAX_EXAMPLE_DEPTH:
        return {}
    if isinstance(example, list):
        items = {"anyOf": [_described_by(item, depth + 1) for item in example[:MAX_OPTIONS]]}
        return {"type": "array", "items": items, SHOWN: example}
    if not isinstance(example, dict):
        return {"type": _TYPES.get(type(example)), SHOWN: example}
    fields = {name: _described_by(value, depth + 1) for name, value in example.items()}
    if isinstance(role := example.get("role"), str):
        fields["role"]["enum"] = [role]
    return {"type": "object", "properties": fields, "required": list(fields), SHOWN: example}


class References:
    """Follows `$ref` within one document. Any other stands for "anything", and is recorded."""

    def __init__(self, root: Node) -> None:
        self._root = root
        self._schemas: dict[tuple[int, ...], Schema] = {}
        self.unresolved: set[str] = set()

    def target(self, reference: str) -> Node:
        if (node := pointed_at(self._root, reference)) is None:
            self.unresolved.add(reference)
        return as_object(node)

    def follow(self, value: Any) -> Node:
        node, seen = as_object(value), set()
        while isinstance(reference := node.get("$ref"), str) and reference not in seen:
            seen.add(reference)
            node = self.target(reference)
        return node

    def schema(self, *values: Any) -> "Schema":
        """The schema of what fits all of `values`."""
        nodes = tuple(value for value in values if isinstance(value, dict))
        key = tuple(map(id, nodes))
        if key not in self._schemas:
            self._schemas[key] = Schema(self, nodes)
        return self._schemas[key]


class Shape:
    """One alternative of a schema: plain schema objects that all apply."""

    def __init__(self, references: References, parts: list[Node]) -> None:
        self._references = references
        self._parts = parts

    def get(self, keyword: str, default: Any = None) -> Any:
        value = next((part[keyword] for part in self._parts if keyword in part), default)
        # Python writes NaN and Infinity into its documents, though JSON has neither.
        return default if isinstance(value, float) and not math.isfinite(value) else value

    @cached_property
    def types(self) -> list[Any]:
        """Empty where any type will do."""
        if declared := self.get("type"):
            return as_array(declared) or [declared]
        if self.fields:
            return ["object"]
        if self.get("items") is not None:
            return ["array"]
        return ["string"] if any(isinstance(value, str) for value in self.choices) else []

    @cached_property
    def choices(self) -> list[Any]:
        const = self.get("const", MISSING)
        return as_array(self.get("enum")) if const is MISSING else [const]

    @cached_property
    def fields(self) -> dict[str, "Schema"]:
        nodes: dict[str, list[Any]] = {}
        for part in self._parts:
            for name, node in as_object(part.get("properties")).items():
                nodes.setdefault(name, []).append(node)
        for name, example in as_object(self.example).items():
            if name in nodes and isinstance(example, dict | list):
                nodes[name].append({"example": example})
        return {name: self._references.schema(*found) for name, found in nodes.items()}

    @property
    def example(self) -> Any:
        return self.get("example") or next(iter(as_array(self.get("examples"))), None)

    @cached_property
    def required(self) -> dict[str, None]:
        names = (name for part in self._parts for name in as_array(part.get("required")))
        return dict.fromkeys(name for name in names if isinstance(name, str))

    @cached_property
    def items(self) -> "Schema":
        return self._references.schema(*(part.get("items") for part in self._parts))

    def field(self, name: str) -> "Schema":
        return self.fields.get(name) or self._references.schema()

    @property
    def is_text(self) -> bool:
        return "string" in self.types and not self.choices and self.get("format") not in _NOT_PROSE

    @property
    def is_open(self) -> bool:
        """May be an object, of which the document says no more."""
        return not self.fields and ("object" in self.types or not self.types)


class Schema:
    def __init__(self, references: References, nodes: tuple[Node, ...]) -> None:
        self._references = references
        self._nodes = nodes

    @cached_property
    def options(self) -> list[Shape]:
        """The alternatives other than null. There is always one."""
        shapes = [shape for shape in self._alternatives if shape.types != ["null"]]
        return shapes or [Shape(self._references, [])]

    @cached_property
    def fields(self) -> dict[str, "Schema"]:
        """The fields of every alternative; the first to name one describes it."""
        fields: dict[str, Schema] = {}
        for shape in self.options:
            for name, schema in shape.fields.items():
                fields.setdefault(name, schema)
        return fields

    @cached_property
    def choices(self) -> list[Any]:
        return [value for shape in self.options for value in shape.choices if value is not None]

    @property
    def is_text(self) -> bool:
        return any(shape.is_text for shape in self.options)

    @property
    def is_open(self) -> bool:
        return any(shape.is_open for shape in self.options)

    @property
    def is_nullable(self) -> bool:
        return any("null" in s.types or s.get("nullable") for s in self._alternatives)

    def can_be(self, *types: str) -> bool:
        return any(name in shape.types for shape in self.options for name in types)

    def get(self, keyword: str, default: Any = None) -> Any:
        return self.options[0].get(keyword, default)

    @cached_property
    def _alternatives(self) -> list[Shape]:
        found = alternatives(self._nodes, self._references.target, MAX_FLATTENING)
        shapes = [Shape(self._references, parts) for parts in islice(found, MAX_OPTIONS)]
        # Where nothing else describes an object or a list, its example does.
        return shapes + [
            Shape(self._references, [_described_by(shape.example)])
            for shape in shapes
            if isinstance(shape.example, dict | list) and shape.example
            if not shape.fields and not shape.get("items")
        ]
