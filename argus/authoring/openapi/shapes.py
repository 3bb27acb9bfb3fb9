"""Read JSON Schema lazily, with references followed and combinations flattened. No I/O."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from argus.core.jsondata import as_array, as_object
from argus.transport.language.paths import MISSING

MAX_OPTIONS = 64
# Schema objects read to flatten one schema, which bounds any product of unions.
MAX_FLATTENING = 1000

# In a schema that was made from an example, the keyword that holds the example's value.
SHOWN = "x-argus-shown"

Node = dict[str, Any]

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
        node: Any = self._root if reference.startswith("#/") else None
        for token in reference.split("/")[1:]:
            if isinstance(node, list):
                node = {str(index): item for index, item in enumerate(node)}
            node = as_object(node).get(unquote(token).replace("~1", "/").replace("~0", "~"))
        if node is None:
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
        shapes = [Shape(self._references, parts) for parts in self._flatten()]
        # Where nothing else describes an object or a list, its example does.
        return shapes + [
            Shape(self._references, [_described_by(shape.example)])
            for shape in shapes
            if isinstance(shape.example, dict | list) and shape.example
            if not shape.fields and not shape.get("items")
        ]

    def _flatten(self) -> Iterator[list[Node]]:
        # A list among the things to read is a union, of which one member applies.
        branches: list[tuple[dict[int, Node], list[Any]]] = [({}, list(self._nodes[::-1]))]
        budget, found = MAX_FLATTENING, 0
        while branches and budget > 0 and found < MAX_OPTIONS:
            parts, unread = branches.pop()
            while unread and (budget := budget - 1) > 0:
                node = unread.pop()
                if isinstance(node, list):
                    first, *others = map(as_object, node[:MAX_OPTIONS])
                    branches += [(dict(parts), [*unread, other]) for other in reversed(others)]
                    unread.append(first)
                elif id(node) not in parts:
                    parts[id(node)] = node
                    unread += self._included(node)
            found += 1
            yield list(parts.values())

    def _included(self, node: Node) -> list[Any]:
        included: list[Any] = [
            union for key in ("oneOf", "anyOf") if (union := as_array(node.get(key)))
        ]
        included += map(as_object, reversed(as_array(node.get("allOf"))[:MAX_OPTIONS]))
        if isinstance(reference := node.get("$ref"), str):
            included.append(self._references.target(reference))
        return included
