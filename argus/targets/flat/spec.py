"""The fields of a flat target file."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from argus.core.jsondata import encode_json
from argus.core.schema import FieldError
from argus.net.headers import HeaderName, HeaderValue
from argus.net.tls import Tls
from argus.targets.flat.answers import parse_loose_path, rooted
from argus.targets.flat.template import BodyTemplate
from argus.targets.flat.url import check_url
from argus.targets.spec import TargetSpec
from argus.transport.paths import JsonPath
from argus.transport.schema.transport import Seconds

_DEFAULT_BODY = '{"prompt": {{ prompt | tojson }}}'
# Often copied along with the rest, and always set by the client.
_OWN_HEADERS = ("accept-encoding", "connection", "content-length")


def _upper(value: Any) -> Any:
    return value.strip().upper() if isinstance(value, str) else value


def _as_text(value: Any) -> Any:
    return encode_json(value) if isinstance(value, dict | list) else value


def _as_headers(value: Any) -> Any:
    if not isinstance(value, dict):
        return {} if value is None else value
    return {
        # YAML reads a bare 2 or true as no text. A bare 1.10 has lost its spelling.
        name: encode_json(item) if isinstance(item, int) else item
        for name, item in value.items()
        if str(name).lower() not in _OWN_HEADERS
    }


def _checked_path(path: str | None) -> str | None:
    if path:
        parse_loose_path(path)
    return path


RecordPath = Annotated[JsonPath | None, BeforeValidator(rooted)]


class Spec(TargetSpec):
    kind: str = "custom_http"
    request_url: Annotated[str, Field(max_length=8192), AfterValidator(check_url)]
    request_method: Annotated[Literal["GET", "POST", "PUT", "PATCH"], BeforeValidator(_upper)] = (
        "POST"
    )
    request_headers: Annotated[dict[HeaderName, HeaderValue], BeforeValidator(_as_headers)] = Field(
        default_factory=dict
    )
    request_body_template: Annotated[
        str | None, Field(max_length=65_536), BeforeValidator(_as_text)
    ] = None
    # Without it, the whole body is the answer.
    response_jsonpath: Annotated[
        str | None, BeforeValidator(rooted), AfterValidator(_checked_path)
    ] = None
    session_id_jsonpath: RecordPath = None
    run_id_jsonpath: RecordPath = None
    run_log_jsonpath: RecordPath = None
    timeout_s: Seconds = 60
    tls: Tls | None = None

    @property
    def content_type(self) -> str:
        headers = self.request_headers.items()
        return next((value for name, value in headers if name.lower() == "content-type"), "")

    def compile_body(self) -> BodyTemplate:
        source = self.request_body_template
        if source is None:
            source = "" if self.request_method == "GET" else _DEFAULT_BODY
        return BodyTemplate(source, self.content_type)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.request_method == "GET" and self.request_body_template:
            cause = "cannot go with GET. End request_url with a query such as ?q={{ prompt }}."
            raise FieldError(("request_body_template",), cause)
        for name, value in self.request_headers.items():
            if re.search(r"\{\{.*\}\}|\$\{\w*[^\w}]", value[:1024]):
                cause = "would be sent as it is written. A header can read only a plain ${NAME}."
                raise FieldError(("request_headers", name), cause)
        try:
            self.compile_body()
        except ValueError as error:
            raise FieldError(("request_body_template",), str(error)) from None
        return self
