"""Conditions on a JSON reply, shared by outcome rules, polling and lifecycle checks."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from argus.core.jsondata import encode_json
from argus.core.schema import FieldError, Model
from argus.transport.expressions import VARIANTS, Expression, Scope, evaluate
from argus.transport.paths import MISSING, JsonPath, select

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


class Predicate(Model):
    path: JsonPath = ""
    equals: Expression | None = None
    one_of: Annotated[list[Any], Field(min_length=1)] = Field(default_factory=list)
    exists: bool | None = None
    type: Literal["object", "array", "string", "number", "boolean", "null"] | None = None
    all: Predicates = Field(default_factory=list)
    any: Predicates = Field(default_factory=list)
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
    if predicate.all:
        return all(holds(part, document, scope) for part in predicate.all)
    if predicate.any:
        return any(holds(part, document, scope) for part in predicate.any)
    if predicate.negated:
        return not holds(predicate.negated, document, scope)
    value = select(predicate.path, document)
    if predicate.operator == "exists":
        return (value is not MISSING) == predicate.exists
    if value is MISSING:
        return False
    if predicate.equals:
        return _same(value, evaluate(predicate.equals, scope))
    if predicate.one_of:
        return any(_same(value, option) for option in predicate.one_of)
    return _JSON_TYPES[type(value)] == predicate.type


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
