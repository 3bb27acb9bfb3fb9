"""Find the parts of a transport, wherever they are nested."""

from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel

from argus.core.schema import Place
from argus.transport.expressions import Expression
from argus.transport.schema.requests import RequestSpec

T = TypeVar("T", bound=BaseModel)


def find_all(kind: type[T], value: Any, place: Place = ()) -> Iterator[tuple[Place, T]]:
    if isinstance(value, kind):
        yield place, value
    if isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            # A literal is the user's data, however much it looks like an expression.
            if name in value.model_fields_set and name not in ("literal", "one_of"):
                yield from find_all(kind, getattr(value, name), (*place, field.alias or name))
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from find_all(kind, item, (*place, key))


def variables_in(value: Any, place: Place = ()) -> Iterator[tuple[Place, str]]:
    """Every variable that `value` reads, through `var` or a URL placeholder."""
    for where, request in find_all(RequestSpec, value, place):
        for name in request.template.names:
            yield (*where, "url"), name
    for where, expression in find_all(Expression, value, place):
        if expression.variant == "var":
            yield (*where, "var"), expression.var
