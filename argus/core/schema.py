"""Validate user-written data, with errors that name the field, the cause and the mend."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    ValidationError,
    model_validator,
)
from pydantic_core import CoreSchema, core_schema

from argus.core.errors import ConfigError, suggest

Place = tuple[str | int, ...]
M = TypeVar("M", bound=BaseModel)

_SHOWN_ERRORS = 8
_MESSAGES = {
    "missing": "is required. Add it.",
    "model_type": "must be an object with named fields.",
    "model_attributes_type": "must be an object with named fields.",
    "dict_type": "must be an object with named fields.",
    "list_type": "must be a list. Put the value in [ ].",
    "string_type": "must be text. Put it in quotes.",
    "int_type": "must be a whole number, without quotes or a decimal point.",
    "float_type": "must be a number, without quotes.",
    "bool_type": "must be true or false, without quotes.",
    "string_too_short": "must not be empty.",
}


class FieldError(ValueError):
    """Raised by a validator for a fault at `place`, below the model being validated."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


class Model(BaseModel):
    """The base of everything read from a file: strict, frozen, and closed to unknown keys."""

    model_config = ConfigDict(
        strict=True,
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        serialize_by_alias=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_key(cls, data: Any) -> Any:
        if isinstance(data, dict) and cls.model_config.get("extra") == "forbid":
            known = _keys_of(cls)
            for key in data:
                if key not in known:
                    raise FieldError((key,), f"is not a known field. {suggest(str(key), known)}")
        return data

    def only_one_of(self, names: Iterable[str]) -> str:
        """Return the one field among `names` that the file set, or raise."""
        fields = type(self).model_fields
        choices = {name: fields[name].alias or name for name in names}
        given = [name for name in choices if name in self.model_fields_set]
        if len(given) != 1:
            raise ValueError(f"needs exactly one of: {', '.join(choices.values())}.")
        return given[0]


@cache
def _keys_of(model: type[Model]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


class Apart(Model):
    """A part that is large, or that few files have. Its schema is built once a file has one.

    Else every start builds it, and pydantic walks it again for each model that holds it.
    """

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, build: GetCoreSchemaHandler) -> CoreSchema:
        if not build.field_name:
            return build(source)
        by_itself = core_schema.plain_serializer_function_ser_schema(dump, info_arg=True)
        return core_schema.no_info_plain_validator_function(
            cls.model_validate, serialization=by_itself
        )

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, describe: GetJsonSchemaHandler
    ) -> Any:
        if schema["type"] != "function-plain":
            return describe(schema)
        cls.model_rebuild()
        # Within the two wrappers it stays a reference. Else each use would be a copy.
        return {"allOf": [describe(core_schema.union_schema([cls.__pydantic_core_schema__]))]}


def dump(part: BaseModel, how: Any) -> Any:
    """A model by its own schema, in the way that its holder is being dumped."""
    names = ("mode", "exclude_unset", "exclude_defaults", "exclude_none")
    return part.model_dump(**{name: getattr(how, name) for name in names})


def _not_blank(text: str) -> str:
    if not text or text.isspace():
        raise ValueError("must not be empty.")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]
FilePath = Annotated[str, Field(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
Positive = Annotated[int, Field(ge=1)]


def as_list(value: Any) -> Any:
    """Before a list field, this lets a file give one item without the brackets."""
    return value if isinstance(value, list) else [value]


def default(model: type[M], **fields: Any) -> M:
    """A field's default. It skips validation, which would build a schema for `model` alone."""
    return Field(default_factory=lambda: model.model_construct(**fields))


def validate(model: type[M], data: Any, source: str, under: Place = ()) -> M:
    """`source` names the file, and `under` is where `data` sits in it."""
    try:
        return model.model_validate(data)
    except ValidationError as invalid:
        errors = invalid.errors(include_url=False)[:_SHOWN_ERRORS]
        lines = dict.fromkeys(_explain(error, data, source, under) for error in errors)
        raise ConfigError("\n".join(lines)) from None


def field_error(source: str, place: Place, message: str) -> ConfigError:
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
    return ConfigError(": ".join(filter(None, (source, path.removeprefix("."), message.strip()))))


@contextmanager
def blaming(source: str, *place: str | int) -> Iterator[None]:
    """Name the file and the field in whatever the block finds wrong with that field's value."""
    try:
        yield
    except (ConfigError, ValueError) as error:
        raise field_error(source, place + getattr(error, "place", ()), str(error)) from None


def _explain(error: Mapping[str, Any], data: Any, source: str, under: Place) -> str:
    place = _place_in(data, error["loc"], keep_last=error["type"] == "missing")
    context = error.get("ctx", {})
    if cause := context.get("error"):
        place += getattr(cause, "place", ())
        message = str(cause)
    elif error["type"] in ("union_tag_invalid", "union_tag_not_found"):
        place += (context["discriminator"].strip("'"),)
        tags = context.get("expected_tags")
        message = f"must be one of {tags}." if tags else _MESSAGES["missing"]
    else:
        message = _MESSAGES.get(error["type"]) or error["msg"].replace("Input should", "must") + "."
    return str(field_error(source, under + place, message))


def _place_in(data: Any, location: Place, *, keep_last: bool) -> Place:
    # pydantic adds the names of union members to a location; the file has no such fields.
    place: Place = ()
    for part in location[:-1] if keep_last else location:
        in_list = isinstance(data, list) and isinstance(part, int) and part < len(data)
        if in_list or (isinstance(data, dict) and part in data):
            data = data[part]
            place += (part,)
    return place + location[-1:] if keep_last else place
