"""A request as a file describes it, and the bytes that it gives in a scope. No I/O."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import parse_qsl, quote, unquote, urlencode

from pydantic import AfterValidator, Field, model_validator

from argus.core.attempt import Material
from argus.core.errors import AttemptError, suggest
from argus.core.jsondata import encode_json
from argus.core.schema import Apart, FieldError, Model, as_list, default
from argus.documents import KINDS, TEXT
from argus.documents.files import File, as_accepted, fitted
from argus.net.headers import HeaderName, HeaderValue
from argus.net.http import Request
from argus.net.urls import Origin, split_url
from argus.transport.language.expressions import (
    Expression,
    Scope,
    Tap,
    evaluate,
    evaluate_fields,
    file_of,
    require_type,
)
from argus.transport.language.paths import MISSING

_SEGMENT = re.compile(r"([^{}]*)(?:\{([^{}]+)\}([^{}]*))?")
_CREDENTIAL_WORD = re.compile(
    r"\w*(key|token|secret|password|passwd|credentials?|cookie|signature)"
    r"|o?auth(?!ors?$)\w*|bearer|jwt|pwd|sig"
)
# What may stand in a URL as typed; anything else is percent-encoded.
_URL_SAFE = "%/:@!$&'()*+,;=?[]"
Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE"]

_CREDENTIAL_HEADERS = {"authorization", "proxy-authorization", "cookie", "x-api-key", "api-key"}
MAX_PART_BYTES = 2**20
# A part of one of these types holds its text unchanged.
_AS_TYPED = ("text/plain", "text/markdown", "application/json", "text/csv")


class Segment(NamedTuple):
    before: str
    name: str = ""
    after: str = ""

    def fill(self, variables: Mapping[str, Any]) -> str:
        if not self.name:
            return self.before
        if self.name not in variables:
            raise AttemptError("missing_value", f"{{{self.name}}} in the URL has no value.")
        value = str(require_type(variables[self.name], f"{{{self.name}}} in the URL", str, int))
        # Clients and servers drop these, which would turn a request for a child on its parent.
        if value in ("", ".", ".."):
            raise AttemptError("invalid_value", f'{{{self.name}}} must not be empty, "." or "..".')
        return self.before + quote(value, safe="") + self.after


@dataclass(frozen=True, eq=False, repr=False)
class UrlTemplate:
    origin: Origin
    segments: tuple[Segment, ...]
    # With its "?", or empty.
    query: str

    @cached_property
    def names(self) -> list[str]:
        return [segment.name for segment in self.segments if segment.name]

    def target(self, variables: Mapping[str, Any]) -> str:
        """All that follows the origin."""
        return self._filled(variables) if self.names else self._fixed

    @cached_property
    def _fixed(self) -> str:
        return self._filled({})

    def _filled(self, variables: Mapping[str, Any]) -> str:
        path = "/".join(segment.fill(variables) for segment in self.segments)
        return (path or "/") + self.query

    def partial_path(self, variables: Mapping[str, Any]) -> str:
        """A placeholder that cannot be filled stays as written."""
        parts = []
        for segment in self.segments:
            try:
                parts.append(segment.fill(variables))
            except AttemptError:
                parts.append(f"{segment.before}{{{segment.name}}}{segment.after}")
        return "/".join(parts)


def parse_template(url: str) -> UrlTemplate:
    """Raise ValueError without quoting the URL, which may hold a credential."""
    url = url.strip()
    if re.search(r"[\x00-\x20\x7f\\]", url):
        raise ValueError("must not hold spaces, backslashes or line breaks. Percent-encode them.")
    if "#" in url:
        raise ValueError("must not have a #fragment, which is never sent. Remove it.")
    if re.match(r"[^/]*(//)?[^/?]*[{}]", url):
        raise ValueError("must not have a placeholder in its origin. Use --endpoint-override.")
    # A WebSocket begins as an HTTP request, and the policy knows it by that origin.
    origin, rest = split_url(re.sub(r"(?i)^ws(?=s?://)", "http", url))
    path, mark, query = rest.partition("?")
    if "{" in query or "}" in query:
        raise ValueError("must not have a placeholder in its query. Use request.query.")
    for name, _ in parse_qsl(query, keep_blank_values=True):
        check_query_name(name)
    segments = tuple(map(_parse_segment, path.split("/")))
    return UrlTemplate(origin, segments, quote(mark + query, _URL_SAFE))


def check_query_name(name: str) -> None:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    if any(_CREDENTIAL_WORD.fullmatch(word.lower()) for word in words):
        raise ValueError(
            f'has the credential-like query name "{name}". Queries end up in logs, '
            "so send credentials through auth."
        )


def _parse_segment(text: str) -> Segment:
    if not (parts := _SEGMENT.fullmatch(text)):
        raise ValueError("may have one {placeholder} in each path segment, with matching braces.")
    if unquote(text) in (".", ".."):
        raise ValueError('must not have a "." or ".." segment. Write the plain path.')
    return Segment(quote(parts[1], _URL_SAFE), parts[2] or "", quote(parts[3] or "", _URL_SAFE))


def _checked_url(url: str) -> str:
    parse_template(url)
    return url.strip()


Url = Annotated[str, Field(max_length=8192), AfterValidator(_checked_url)]


def _known_types(written: str | list[str]) -> str | list[str]:
    if not written:
        raise ValueError("must name a media type, such as application/pdf.")
    for name in as_list(written):
        if name not in (known := [*_AS_TYPED, *KINDS]):
            raise ValueError(f"is not a known media type. {suggest(name, dict.fromkeys(known))}")
    return written


class Part(Apart):
    filename: Expression
    # Of several, Argus chooses one for each probe.
    content_type: Annotated[str | list[str], AfterValidator(_known_types)]
    content: Expression

    @cached_property
    def kinds(self) -> dict[str, str]:
        """Each kind of file that it can hold, with the media type to send that as."""
        types = as_list(self.content_type)
        kinds = {KINDS.get(name, TEXT): name for name in reversed(types)}
        return dict(reversed(kinds.items())) | ({TEXT: "text/csv"} if types == ["text/csv"] else {})

    def named(self, name: str, kind: str) -> str:
        """A name from a variable stays as it is, since other requests may use it too."""
        is_shared = any(leaf.var for leaf in self.filename.leaves())
        if is_shared or self.content_type in _AS_TYPED:
            return name
        return fitted(name, kind)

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
    headers: dict[HeaderName, HeaderValue] = Field(default={})
    query: dict[str, Expression] = Field(default={})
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


def render(spec: RequestSpec, origin: Origin, scope: Scope, tap: Tap | None = None) -> Request:
    url = f"{origin}{spec.template.target(scope.variables)}"
    if spec.query and (query := evaluate_fields(spec.query, scope, tap)):
        for name, value in query.items():
            require_type(value, f"The query value {name}", str, int)
        url += "?" + urlencode(query, quote_via=quote)
    body, content_type = render_body(spec.body, scope, tap)
    headers = {name.lower(): value for name, value in spec.headers.items()}
    if content_type and (spec.body.multipart or "content-type" not in headers):
        headers["content-type"] = content_type
    return Request(spec.method, url, headers, body)


def render_body(body: Body, scope: Scope, tap: Tap | None = None) -> tuple[bytes, str]:
    if body.fields is not None:
        # Not `json_bytes`, which spells some numbers in another way.
        return encode_json(evaluate_fields(body.fields, scope, tap)).encode(), "application/json"
    if body.form is not None:
        form = evaluate_fields(body.form, scope)
        for name, value in form.items():
            require_type(value, f"The form value {name}", str, int)
        return urlencode(form).encode(), "application/x-www-form-urlencoded"
    if body.text and (text := evaluate(body.text, scope)) is not MISSING:
        return require_type(text, "A text body", str).encode(), "text/plain; charset=utf-8"
    if body.multipart:
        return _render_multipart(body.multipart, scope)
    return b"", ""


def _render_multipart(parts: Mapping[str, Part], scope: Scope) -> tuple[bytes, str]:
    import httpx

    files = {}
    for name, part in parts.items():
        content = evaluate(part.content, scope)
        if content is MISSING or (filename := evaluate(part.filename, scope)) is MISSING:
            continue
        text = require_type(content, f"The content of part {name}", str)
        file = as_accepted(file_of(part.content, scope) or Material(text), list(part.kinds))
        if len(file.content) > MAX_PART_BYTES:
            raise AttemptError("invalid_value", f"The content of part {name} is over 1 MiB.")
        if not is_safe_filename(require_type(filename, f"The filename of part {name}", str)):
            raise AttemptError(
                "invalid_value",
                f"The filename of part {name} must be nonempty, without quotes, CR, LF or NUL.",
            )
        kind = file.kind if isinstance(file, File) else TEXT
        files[name] = (part.named(filename, kind), file.content, part.kinds[kind])
    encoded = httpx.Request("POST", "/", files=files)
    return encoded.read(), encoded.headers.get("content-type", "")
