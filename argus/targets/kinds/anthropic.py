"""Anthropic's Messages API."""

from typing import Any

from argus.targets.model_api import ModelApiSpec, ModelApiTarget
from argus.targets.preset import rule
from argus.targets.spec import Site
from argus.transport.schema.requests import Url

_VERSION = "2023-06-01"
_STREAM = {
    "kind": "sse",
    "text": {"event": "content_block_delta", "path": "$.delta.text"},
    "done": {"event": "message_stop"},
    "error": {"event": "error"},
    "blocked": {"when": {"path": "$.delta.stop_reason", "equals": "refusal"}},
}
_TOOL_CALLS = [
    {"each": "$.content", "arguments": "$.input"},
    {
        "each": "$",
        "index": "$.index",
        "name": "$.content_block.name",
        "arguments": "$.delta.partial_json",
    },
]


class Spec(ModelApiSpec):
    base_url: Url = "https://api.anthropic.com"


def build(spec: Spec, site: Site) -> ModelApiTarget:
    body = spec.body(max_tokens=spec.max_tokens)
    body["system"] = {"context": "system", "missing": "omit"}
    versioned = spec.base_url.rstrip("/").endswith("/v1")
    transport: dict[str, Any] = {
        "request": {
            "method": "POST",
            "url": spec.endpoint("/messages" if versioned else "/v1/messages"),
            "headers": {"anthropic-version": _VERSION},
            "body": {"json": body},
        },
        # Thinking comes first, and the answer may be several blocks.
        "response": {"text": {"paths": ["$.content"], "join": "$.text"}},
        "outcome": {
            "rules": [
                rule("refused", 20, "blocked", {"path": "$.stop_reason", "equals": "refusal"}),
                rule("completed", 10, "succeeded", {"path": "$.content", "type": "array"}),
            ]
        },
    }
    if spec.streams:
        transport["delivery"] = _STREAM
    if spec.has_tools:
        transport["response"]["tool_calls"] = _TOOL_CALLS
    if spec.api_key:
        transport["auth"] = {
            "kind": "headers",
            "headers": [{"name": "x-api-key", "secret": spec.api_key}],
        }
    return ModelApiTarget(spec, site, transport)
