"""The fields of a flat target file."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from argus.core.jsondata import encode_json
from argus.core.schema import FieldError
from argus.net.headers import HeaderName, HeaderValue
from argus.net.tls import Tls
from argus.targets.flat.answers import parse_loose_path, rooted
from argus.targets.flat.template import BodyTemplate
from argus.targets.spec import TargetSpec
from argus.transport.paths import JsonPath
from argus.transport.schema.requests import Url
from argus.transport.schema.transport import Seconds
from argus.transport.templates import parse_template


def _upper(value: Any) -> Any:
    return value.strip().upper() if isinstance(value, str) else value


def _as_text(value: Any) -> Any:
    return encode_json(value) if isinstance(value, dict | list) else value


def _checked_path(path: str | None) -> str | None:
    if path:
        parse_loose_path(path)
    return path


RecordPath = Annotated[JsonPath | None, BeforeValidator(rooted)]


class Spec(TargetSpec):
    kind: str = "custom_http"
    request_url: Url
    request_method: Annotated[Literal["POST", "PUT", "PATCH"], BeforeValidator(_upper)] = "POST"
    request_headers: dict[HeaderName, HeaderValue] = Field(default_factory=dict)
    request_body_template: Annotated[str, Field(max_length=65_536), BeforeValidator(_as_text)] = (
        '{"prompt": {{ prompt | tojson }}}'
    )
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

    @model_validator(mode="after")
    def _check(self) -> Self:
        if parse_template(self.request_url).names:
            raise FieldError(("request_url",), "takes no placeholder. Use --endpoint-override.")
        try:
            BodyTemplate(self.request_body_template, self.content_type)
        except ValueError as error:
            raise FieldError(("request_body_template",), str(error)) from None
        return self
