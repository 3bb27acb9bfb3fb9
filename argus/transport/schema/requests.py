"""A request as a file describes it."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from argus.core.schema import FieldError, Model, default
from argus.net.headers import HeaderName, HeaderValue
from argus.transport.expressions import Expression
from argus.transport.templates import UrlTemplate, check_query_name, parse_template

Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE"]

_CREDENTIAL_HEADERS = {"authorization", "proxy-authorization", "cookie", "x-api-key", "api-key"}


def _checked_url(url: str) -> str:
    parse_template(url)
    return url.strip()


Url = Annotated[str, Field(max_length=8192), AfterValidator(_checked_url)]


class Part(Model):
    filename: Expression
    content_type: Literal["text/plain", "text/markdown", "application/json", "text/csv"]
    content: Expression

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, expression in (("filename", self.filename), ("content", self.content)):
            if not expression.can_be(str):
                raise FieldError((name,), "must be a string.")
        if self.filename.variant == "literal" and not is_safe_filename(self.filename.literal):
            raise FieldError(("filename",), "must be nonempty, without quotes, CR, LF or NUL.")
        return self


class Body(Model):
    fields: dict[str, Expression] | None = Field(None, alias="json")
    form: dict[str, Expression] | None = None
    text: Expression | None = None
    multipart: Annotated[dict[str, Part], Field(min_length=1, max_length=4)] | None = None
    none: Literal[True] = True

    @cached_property
    def variant(self) -> str:
        return self.only_one_of(("fields", "form", "text", "multipart", "none"))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if getattr(self, self.variant) is None:
            raise ValueError('must not be null. For no body, write {"none": true}.')
        if self.text and not self.text.can_be(str):
            raise FieldError(("text",), "must be a string.")
        for name, expression in (self.form or {}).items():
            if not expression.can_be(str, int):
                raise FieldError(("form", name), "must be a string or an integer.")
        if not all(map(is_safe_filename, self.multipart or ())):
            raise FieldError(("multipart",), "has a part name that is empty or holds a quote.")
        return self


class RequestSpec(Model):
    method: Method
    url: Url
    headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    query: dict[str, Expression] = Field(default_factory=dict)
    body: Body = default(Body, none=True)

    @cached_property
    def template(self) -> UrlTemplate:
        return parse_template(self.url)

    def require_method(self, *methods: Method) -> None:
        """For the validator of a model whose `request` this is."""
        if self.method not in methods:
            raise FieldError(("request", "method"), f"must be {' or '.join(methods)} here.")

    def forbid_multipart(self) -> None:
        if self.body.multipart:
            raise FieldError(("request", "body"), "cannot be multipart during cleanup.")

    @model_validator(mode="after")
    def _check_body(self) -> Self:
        if self.method == "GET" and self.body.variant != "none":
            raise FieldError(("body",), 'must be {"none": true}, since a GET has no body.')
        if self.body.multipart and self.method not in ("POST", "PUT"):
            raise FieldError(("body", "multipart"), "goes only with POST or PUT.")
        return self

    @model_validator(mode="after")
    def _check_headers(self) -> Self:
        seen = set()
        for name, value in self.headers.items():
            place, lower = ("headers", name), name.lower()
            if lower in seen:
                raise FieldError(place, "appears twice, in different case. Keep one.")
            seen.add(lower)
            if lower in _CREDENTIAL_HEADERS:
                raise FieldError(place, "carries a credential. Give it in auth, as a reference.")
            if lower == "accept-encoding" and value.lower() != "identity":
                raise FieldError(place, "can only be identity. Remove it.")
            if lower == "content-type" and self.body.multipart and value != "multipart/form-data":
                raise FieldError(place, "conflicts with multipart, which sets its own. Remove it.")
        return self

    @model_validator(mode="after")
    def _check_query(self) -> Self:
        if "query" in self.model_fields_set and "?" in self.url:
            raise FieldError(("query",), "cannot go with a ? in the URL. Move those values here.")
        for name, expression in self.query.items():
            try:
                check_query_name(name)
            except ValueError as error:
                raise FieldError(("query",), str(error)) from None
            if not expression.can_be(str, int):
                raise FieldError(("query", name), "must be a string or an integer.")
        return self


def is_safe_filename(name: str) -> bool:
    return bool(name) and not any(character in name for character in "\"'\r\n\0")
