"""Turn a request's description and a scope into the bytes to send. No I/O."""

from collections.abc import Mapping
from urllib.parse import quote, urlencode

import httpx

from argus.core.errors import AttemptError
from argus.core.jsondata import encode_json
from argus.net.http import Request
from argus.net.urls import Origin
from argus.transport.expressions import Scope, Tap, evaluate, evaluate_fields, require_type
from argus.transport.paths import MISSING
from argus.transport.schema.requests import Body, Part, RequestSpec, is_safe_filename

MAX_PART_BYTES = 2**20


def render(spec: RequestSpec, origin: Origin, scope: Scope, tap: Tap | None = None) -> Request:
    url = f"{origin}{spec.template.path(scope.variables)}{spec.template.query}"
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
    files = {}
    for name, part in parts.items():
        content = evaluate(part.content, scope)
        if content is MISSING or (filename := evaluate(part.filename, scope)) is MISSING:
            continue
        raw = require_type(content, f"The content of part {name}", str).encode()
        if len(raw) > MAX_PART_BYTES:
            raise AttemptError("invalid_value", f"The content of part {name} is over 1 MiB.")
        if not is_safe_filename(require_type(filename, f"The filename of part {name}", str)):
            raise AttemptError(
                "invalid_value",
                f"The filename of part {name} must be nonempty, without quotes, CR, LF or NUL.",
            )
        files[name] = (filename, raw, part.content_type)
    encoded = httpx.Request("POST", "/", files=files)
    return encoded.read(), encoded.headers.get("content-type", "")
