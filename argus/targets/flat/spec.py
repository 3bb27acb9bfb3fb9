"""The fields of a flat target file, with the variables and credentials that they may hold."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from argus.core.errors import AttemptError, ConfigError
from argus.core.jsondata import encode_json
from argus.core.redaction import MASK, Redactor
from argus.core.schema import FieldError
from argus.net.access import Credentials, Seconds, Tls
from argus.net.headers import HeaderName, HeaderValue, check_header_value
from argus.net.policy import ExecutionPolicy
from argus.net.secrets import EnvSecret
from argus.targets.flat.answers import parse_loose_path, rooted
from argus.targets.flat.template import FORM, BodyTemplate
from argus.targets.spec import TargetSpec
from argus.transport.language.paths import JsonPath
from argus.transport.language.requests import RequestSpec, parse_template

VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]{0,255})\}")

_SCHEME = re.compile(r"(?i)(bearer|basic|token|api-?key) +")
_SECRET_NAME = re.compile(
    r"(?i)auth|key|token|secret|passw|cookie|credential|signature|session|jwt"
)
# A shorter part of a cookie is a setting, whose masking would only spoil reports.
_SECRET_PART = re.compile(r"[^\s;,=\"]{12,}")
_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_DEFAULT_BODY = '{"prompt": {{ prompt | tojson }}}'
# Often copied along with the rest, and always set by the client.
_OWN_HEADERS = ("accept-encoding", "connection", "content-length")


def is_secret(name: str, value: str) -> bool:
    return bool(VARIABLE.search(value) or _SECRET_NAME.search(name) or _SCHEME.match(value))


def scheme_of(value: str) -> str:
    return scheme[0] if (scheme := _SCHEME.match(value)) else ""


def without_credential(value: str) -> str:
    """What stays the same when the credential is rotated."""
    return "".join(found[0] for found in VARIABLE.finditer(value)) or MASK


class SecretHeaders:
    def __init__(
        self, headers: Mapping[str, str], policy: ExecutionPolicy, redactor: Redactor
    ) -> None:
        self._headers = headers
        self._policy = policy
        self._redactor = redactor

    def resolve(self) -> Credentials:
        headers: dict[str, str] = {}
        secrets: list[str] = []
        for name, written in self._headers.items():
            try:
                values = {v: self._read(v) for v in VARIABLE.findall(written)}
                headers[name] = check_header_value(_expand(written, values))
            except (ConfigError, ValueError) as error:
                raise ConfigError(f"request_headers.{name}: {error}") from None
            bare = [value.removeprefix(scheme_of(value)) for value in values.values() or [written]]
            parts = _SECRET_PART.findall(VARIABLE.sub(" ", written)) if "=" in written else []
            secrets += filter(None, [*bare, *parts])
        for secret in secrets:
            self._redactor.add(secret)
        return Credentials(headers, tuple(secrets))

    def _read(self, variable: str) -> str:
        return EnvSecret(source="env", name=variable).resolve(self._policy).strip()


def _expand(written: str, values: Mapping[str, str]) -> str:
    return VARIABLE.sub(lambda found: values[found[1]], written)


def check_url(url: str) -> str:
    url = url.strip()
    known = "http://host" + url[start.end() :] if (start := VARIABLE.match(url)) else url
    if re.search("[{}]", _TAG.sub("", known)) or _TAG.search(known.partition("?")[0]):
        raise ValueError("takes ${NAME} only at its start, and {{ values }} only after its ?.")
    parse_template(_TAG.sub("", known))
    split_query(known)
    return url


def split_query(url: str) -> tuple[str, BodyTemplate | None]:
    """The part that every request shares, and the query if that is a template."""
    fixed, _, query = url.partition("?")
    return (fixed, BodyTemplate(query, FORM, "request_url")) if _TAG.search(query) else (url, None)


def expand_start(url: str, policy: ExecutionPolicy) -> str:
    """Raises `ConfigError` or ValueError."""
    if not (start := VARIABLE.match(url)):
        return url
    base = EnvSecret(source="env", name=start[1]).resolve(policy).strip()
    rest = url[start.end() :]
    return check_url((base.rstrip("/") if rest.startswith("/") else base) + rest)


def with_query(
    query: BodyTemplate, request: RequestSpec, context: Mapping[str, Any]
) -> RequestSpec:
    url = request.url + ("&" if "?" in request.url else "?") + query.render(context)
    try:
        return RequestSpec.model_validate(request.model_dump(exclude_unset=True) | {"url": url})
    except ValueError:
        raise AttemptError(
            "invalid_value", "With this prompt, request_url is over 8,192 characters or malformed."
        ) from None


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
