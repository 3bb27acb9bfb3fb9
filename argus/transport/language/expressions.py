"""Values to bind and conditions on a reply. They never run templates or code."""

import base64
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from argus.core.attempt import Material
from argus.core.errors import AttemptError
from argus.core.jsondata import encode_json
from argus.core.schema import FieldError, Model
from argus.net.secrets import EnvName
from argus.transport.language.paths import MISSING, JsonPath, select

MAX_CONCAT_BYTES = 8192
MAX_BASE64_BYTES = 4 * 2**20
VARIANTS = ("literal", "context", "object", "array", "var", "concat", "generate", "base64", "env")
MATERIAL_CONTEXTS = ("material", "material_url", "material_name", "material_type")
# Where a scope keeps the material itself. No file can name it.
FILE = "material file"

Generated = Literal["uuid4", "now_iso8601", "now_unix_ms"]
_LEAF_OPERATORS = ("equals", "one_of", "exists", "type")
_JSON_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    type(None): "null",
}

Predicates = Annotated[list["Predicate"], Field(min_length=1, max_length=64)]


class Expression(Model):
    literal: Any = None
    context: str = ""
    object: dict[str, "Expression"] = Field(default={})
    array: list["Expression"] = Field(default=[])
    var: str = ""
    concat: Annotated[list["Expression"], Field(min_length=2, max_length=16)] = Field(default=[])
    generate: Generated | None = None
    base64: "Expression | None" = None
    env: EnvName = ""
    missing: Literal["error", "omit"] = "error"

    @cached_property
    def variant(self) -> str:
        return self.only_one_of(VARIANTS)

    @property
    def parts(self) -> list["Expression"]:
        return [*self.object.values(), *self.array, *self.concat, *filter(None, [self.base64])]

    def leaves(self) -> Iterator["Expression"]:
        if not (parts := self.parts):
            yield self
        for part in parts:
            yield from part.leaves()

    def can_be(self, *types: type) -> bool:
        """False only where it is plain, without any value, that the result has another type."""
        if self.variant == "literal":
            return type(self.literal) in types
        return self.variant not in ("object", "array") and self.context not in (
            "history",
            "messages",
        )

    @model_validator(mode="before")
    @classmethod
    def _refuse_bare_value(cls, data: Any) -> Any:
        if not isinstance(data, dict | Expression):
            raise ValueError('must be a binding, such as {"literal": …} or {"context": "prompt"}.')
        return data

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.variant != "literal" and getattr(self, self.variant) is None:
            raise FieldError((self.variant,), "must not be null.")
        if "missing" in self.model_fields_set and self.variant not in ("context", "var", "env"):
            raise FieldError(("missing",), "goes only with context, var or env. Move it there.")
        for index, part in enumerate(self.concat):
            if not part.can_be(str, int):
                raise FieldError(("concat", index), "must be a string or an integer.")
        if self.base64 and not self.base64.can_be(str):
            raise FieldError(("base64",), "must be a string.")
        try:
            encode_json(self.literal)
        except ValueError:
            raise FieldError(("literal",), "must be JSON data, so no NaN or Infinity.") from None
        return self


@dataclass(slots=True, eq=False, repr=False)
class Scope:
    """Absent values have no key."""

    context: dict[str, Any] = field(default_factory=dict)
    variables: dict[str, Any] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)

    def including(self, variables: Mapping[str, Any]) -> "Scope":
        return Scope(self.context, {**self.variables, **variables}, self.env)


# Told of each value that goes out whole, as opposed to being joined or encoded first.
Tap = Callable[[Expression, Any], None]


def evaluate(expression: Expression, scope: Scope, tap: Tap | None = None) -> Any:
    """Return JSON data, or MISSING for an omitted value."""
    match expression.variant:
        case "literal":
            value = expression.literal
        case "context":
            value = _look_up(scope.context, expression.context, expression)
        case "var":
            value = _look_up(scope.variables, expression.var, expression)
        case "env":
            value = _look_up(scope.env, expression.env, expression)
        case "object":
            return evaluate_fields(expression.object, scope, tap)
        case "array":
            items = (evaluate(item, scope, tap) for item in expression.array)
            return [item for item in items if item is not MISSING]
        case "concat":
            value = _concatenate([evaluate(part, scope) for part in expression.concat])
        case "base64" if expression.base64:
            value = _base64(expression.base64, scope)
        case _:
            value = _generate(expression.generate)
    if tap and value is not MISSING:
        tap(expression, value)
    return value


def evaluate_fields(
    fields: Mapping[str, Expression], scope: Scope, tap: Tap | None = None
) -> dict[str, Any]:
    return {
        name: value
        for name, expression in fields.items()
        if (value := evaluate(expression, scope, tap)) is not MISSING
    }


def declare(declarations: Mapping[str, Expression], scope: Scope, *types: type) -> None:
    """Evaluate `let` declarations in order, into `scope`."""
    for name, expression in declarations.items():
        if (value := evaluate(expression, scope)) is not MISSING:
            scope.variables[name] = require_type(value, f"The variable {name}", *types)


def file_of(expression: Expression, scope: Scope) -> Material | None:
    """The material with its bytes, where `{context: material}` is bound as a file."""
    return scope.context.get(FILE) if expression.context == "material" else None


def require_type(value: Any, what: str, *types: type) -> Any:
    if type(value) not in types:
        kinds = "a string" if types == (str,) else "a string or an integer"
        raise AttemptError("invalid_value", f"{what} must be {kinds}.")
    return value


def _base64(expression: Expression, scope: Scope) -> Any:
    if (text := evaluate(expression, scope)) is MISSING:
        return MISSING
    file = file_of(expression, scope)
    raw = file.content if file else require_type(text, "A base64 value", str).encode()
    if len(raw) > MAX_BASE64_BYTES:
        raise AttemptError("invalid_value", "A base64 value is over 4 MiB.")
    return base64.b64encode(raw).decode()


def _look_up(values: Mapping[str, Any], name: str, expression: Expression) -> Any:
    value = values.get(name, MISSING)
    if value is MISSING and expression.missing != "omit":
        raise AttemptError(
            "missing_value", f'{name} has no value here. If it is optional, add "missing": "omit".'
        )
    return value


def _concatenate(parts: list[Any]) -> Any:
    if any(part is MISSING for part in parts):
        return MISSING
    text = "".join(str(require_type(part, "A concat part", str, int)) for part in parts)
    if len(text.encode()) > MAX_CONCAT_BYTES:
        raise AttemptError("invalid_value", f"A concat value is over {MAX_CONCAT_BYTES} bytes.")
    return text


def _generate(kind: Generated | None) -> str | int:
    if kind == "uuid4":
        return str(uuid.uuid4())
    if kind == "now_unix_ms":
        return time.time_ns() // 1_000_000
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Predicate(Model):
    path: JsonPath = ""
    equals: Expression | None = None
    one_of: Annotated[list[Any], Field(min_length=1)] = Field(default=[])
    exists: bool | None = None
    type: Literal["object", "array", "string", "number", "boolean", "null"] | None = None
    all: Predicates = Field(default=[])
    any: Predicates = Field(default=[])
    negated: "Predicate | None" = Field(None, alias="not")

    @cached_property
    def operator(self) -> str:
        return self.only_one_of((*_LEAF_OPERATORS, "all", "any", "negated"))

    @field_validator("equals", mode="before")
    @classmethod
    def _data_is_literal(cls, value: Any) -> Any:
        keys = set(value) - {"missing"} if isinstance(value, dict) else set()
        return value if len(keys) == 1 and keys <= set(VARIANTS) else {"literal": value}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if getattr(self, self.operator) is None:
            raise ValueError('has a null operator. For the type, write "null" in quotes.')
        if self.operator in _LEAF_OPERATORS and not self.path:
            raise FieldError(("path",), "is required. Add it.")
        if self.operator not in _LEAF_OPERATORS and self.path:
            raise FieldError(("path",), "belongs in each condition, not beside all, any or not.")
        return self


def holds(predicate: Predicate, document: Any, scope: Scope) -> bool:
    if not (path := predicate.path):
        if predicate.negated:
            return not holds(predicate.negated, document, scope)
        combine, parts = (all, predicate.all) if predicate.all else (any, predicate.any)
        return combine(holds(part, document, scope) for part in parts)
    if (value := select(path, document)) is MISSING:
        return predicate.exists is False
    if equals := predicate.equals:
        return _same(value, evaluate(equals, scope))
    if predicate.one_of:
        return any(_same(value, option) for option in predicate.one_of)
    return predicate.exists or _JSON_TYPES[type(value)] == predicate.type


def frozen(predicate: Predicate, scope: Scope) -> dict[str, Any]:
    """The predicate as a document with its values filled in, which needs no scope later."""
    if predicate.negated:
        return {"not": frozen(predicate.negated, scope)}
    if parts := predicate.all or predicate.any:
        return {predicate.operator: [frozen(part, scope) for part in parts]}
    if not predicate.equals:
        return predicate.model_dump(exclude_unset=True)
    if (value := evaluate(predicate.equals, scope)) is MISSING:
        return {"path": "$", "exists": False}
    return {"path": predicate.path, "one_of": [value]}


def describe(predicate: Predicate) -> str:
    """Say the condition in words, naming values without resolving them."""
    if predicate.negated:
        return f"not ({describe(predicate.negated)})"
    if parts := predicate.all or predicate.any:
        return "(" + (" and " if predicate.all else " or ").join(map(describe, parts)) + ")"
    if predicate.equals:
        return f"{predicate.path} equals {' + '.join(map(_name, predicate.equals.leaves()))}"
    if predicate.one_of:
        return f"{predicate.path} is one of {encode_json(predicate.one_of)}"
    if predicate.type:
        return f"{predicate.path} has type {predicate.type}"
    return f"{predicate.path} {'exists' if predicate.exists else 'is absent'}"


def _name(leaf: Expression) -> str:
    name = f"${leaf.env}" if leaf.env else leaf.var or leaf.context or leaf.generate
    return name or encode_json(leaf.literal)


def _same(left: Any, right: Any) -> bool:
    # Python holds that True == 1; JSON does not.
    if _JSON_TYPES.get(type(left)) != _JSON_TYPES.get(type(right)):
        return False
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(_same(left[key], right[key]) for key in left)
    if isinstance(left, list):
        return len(left) == len(right) and all(map(_same, left, right))
    return bool(left == right)
