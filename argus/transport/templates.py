"""URLs with {placeholders}, each of which fills part of one path segment."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

from argus.core.errors import AttemptError
from argus.net.urls import Origin, split_url
from argus.transport.expressions import require_type

_SEGMENT = re.compile(r"([^{}]*)(?:\{([^{}]+)\}([^{}]*))?")
_CREDENTIAL_WORD = re.compile(
    r"\w*(key|token|secret|password|passwd|credentials?|cookie|signature)"
    r"|o?auth(?!ors?$)\w*|bearer|jwt|pwd|sig"
)
# What may stand in a URL as typed; anything else is percent-encoded.
_URL_SAFE = "%/:@!$&'()*+,;=?[]"


@dataclass(frozen=True)
class Segment:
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


@dataclass(frozen=True)
class UrlTemplate:
    origin: Origin
    segments: tuple[Segment, ...]
    # With its "?", or empty.
    query: str

    @cached_property
    def names(self) -> list[str]:
        return [segment.name for segment in self.segments if segment.name]

    def path(self, variables: Mapping[str, Any]) -> str:
        return "/".join([segment.fill(variables) for segment in self.segments]) or "/"

    def partial_path(self, variables: Mapping[str, Any]) -> str:
        """Like `path`, but a placeholder that cannot be filled stays as written."""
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
