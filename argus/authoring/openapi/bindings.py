"""The bindings file, in which a user settles what a document leaves open."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from argus.authoring.bodies import MAX_STEPS, leaves
from argus.authoring.vocabulary import names_credential
from argus.core.schema import FieldError, Model, as_list
from argus.net.access import Auth
from argus.transport.language.delivery import IdSelector
from argus.transport.language.paths import JsonPath, parse_path
from argus.transport.language.requests import Url

STATES_EXAMPLE = {"path": "$.FIELD", "pending": ["STATE"], "succeeded": ["STATE"]}

Paths = Annotated[list[JsonPath], BeforeValidator(as_list)]


def is_path(key: str) -> bool:
    """A key of `values` is a path into the body, or else an input's name, such as $filter."""
    return key.startswith(("$.", "$["))


def _selector_from_path(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


def _shallow(path: str) -> str:
    if len(parse_path(path)) > MAX_STEPS:
        raise ValueError(f"is over {MAX_STEPS} steps deep.")
    return path


class States(Model):
    path: JsonPath
    pending: list[str | int | bool] = Field(default_factory=list)
    succeeded: Annotated[list[str | int | bool], Field(min_length=1)]
    failed: list[str | int | bool] = Field(default_factory=list)
    blocked: list[str | int | bool] = Field(default_factory=list)


class Bindings(Model):
    """An operation is named by its operationId or as "METHOD /path"; false means none."""

    json_schema: str = Field("", alias="$schema")
    server: Url | None = None
    auth: Auth | None = None
    submit: str | None = None
    prompt: Annotated[JsonPath, AfterValidator(_shallow)] | None = None
    answer: Paths = Field(default_factory=list)
    join: JsonPath | None = None
    poll: str | Literal[False] | None = None
    ids: dict[str, Annotated[IdSelector, BeforeValidator(_selector_from_path)]] = Field(
        default_factory=dict
    )
    status: States | None = None
    result: str | Literal[False] | None = None
    abort: str | Literal[False] | None = None
    session: str | Literal[False] | None = None
    create: dict[str, str] = Field(default_factory=dict)
    values: dict[str, Any] = Field(default_factory=dict)

    @field_validator("values")
    @classmethod
    def _check_values(cls, values: dict[str, Any]) -> dict[str, Any]:
        for key, value in values.items():
            try:
                steps = parse_path(_shallow(key)) if is_path(key) else (key,)
            except ValueError as error:
                raise FieldError((key,), str(error)) from None
            for place, leaf in leaves(value, steps):
                if isinstance(leaf, str) and names_credential(str(place[-1])):
                    cause = "names a credential, and values are not kept secret. Use auth. "
                    raise FieldError((key,), cause + 'If it is no secret, write {"env": "NAME"}.')
        return values
