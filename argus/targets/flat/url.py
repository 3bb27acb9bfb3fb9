"""A flat file's URL, which may start with a variable and have a template as its query."""

import re
from collections.abc import Mapping
from typing import Any

from argus.core.errors import AttemptError
from argus.net.policy import ExecutionPolicy
from argus.net.secrets import EnvSecret
from argus.targets.flat.headers import VARIABLE
from argus.targets.flat.template import FORM, BodyTemplate
from argus.transport.schema.requests import RequestSpec
from argus.transport.templates import parse_template

_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)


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
    request: RequestSpec, query: BodyTemplate, context: Mapping[str, Any]
) -> RequestSpec:
    url = request.url + ("&" if "?" in request.url else "?") + query.render(context)
    try:
        return RequestSpec.model_validate(request.model_dump(exclude_unset=True) | {"url": url})
    except ValueError:
        raise AttemptError(
            "invalid_value", "With this prompt, request_url is over 8,192 characters or malformed."
        ) from None
