"""`tap` in a target file, and where a request to the tap goes. No I/O."""

import json
from typing import Annotated, Self
from urllib.parse import unquote

from pydantic import AfterValidator, Field, model_validator

from argus.core.schema import Apart, FieldError
from argus.net.urls import bracketed, check_base_url, origin_of

# What Argus suggests.
EXAMPLE = {"port": 8788, "upstream": "https://api.openai.com/v1"}
_BASE = "/v1"


def _host(host: str) -> str:
    try:
        return origin_of(f"http://{bracketed(host)}").host
    except ValueError:
        raise ValueError("must be an address to listen on, such as 127.0.0.1.") from None


class TapSpec(Apart):
    port: Annotated[int, Field(ge=1, le=65535)]
    # The base URL that the agent used before.
    upstream: Annotated[str, AfterValidator(check_base_url)]
    host: Annotated[str, AfterValidator(_host)] = "127.0.0.1"

    @model_validator(mode="after")
    def _leads_elsewhere(self) -> Self:
        origin = origin_of(self.upstream)
        if origin.port == self.port and (origin.is_loopback or origin.host == self.host):
            cause = "is the tap itself. Give the base URL that the agent used before."
            raise FieldError(("upstream",), cause)
        return self

    @property
    def origin(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{bracketed(host)}:{self.port}"

    @property
    def line(self) -> str:
        """As a target file has it."""
        return f"tap: {{port: {self.port}, upstream: {json.dumps(self.upstream)}}}"

    @property
    def variable(self) -> str:
        """What points the usual client libraries at the tap."""
        openai = f"OPENAI_BASE_URL={self.origin}{_BASE}"
        anthropic = f"ANTHROPIC_BASE_URL={self.origin}"
        host = origin_of(self.upstream).host
        if host.endswith("anthropic.com"):
            return anthropic
        return openai if host.endswith("openai.com") else f"{openai} (or {anthropic})"

    def upstream_url(self, path: str, query: str) -> str | None:
        """None for a path that could lead out of `upstream`."""
        segments = unquote(path).replace("\\", "/").split("/")
        if not path.startswith("/") or {".", ".."}.intersection(segments):
            return None
        rest = path.removeprefix(_BASE) if f"{path}/".startswith(f"{_BASE}/") else path
        # Anthropic's clients add /v1 to their base URL themselves, and OpenAI's do not.
        if self.upstream.endswith(_BASE):
            rest = rest.removeprefix(_BASE) if rest.startswith(f"{_BASE}/") else rest
        elif rest.startswith("/messages"):
            rest = path
        return f"{self.upstream}{rest}{'?' if query else ''}{query}"
