"""Any server that speaks OpenAI's chat completions."""

import re
from typing import Any

from argus.targets.model_api import ModelApiSpec, ModelApiTarget
from argus.targets.preset import rule
from argus.targets.spec import Site

_CHOICE = "$.choices[0]"
_FAILED = {
    "any": [
        {"path": "$.error", "type": "object"},
        {"path": f"{_CHOICE}.error", "type": "object"},
        {"path": f"{_CHOICE}.finish_reason", "equals": "error"},
    ]
}
_REFUSED = {
    "any": [
        {"path": f"{_CHOICE}.finish_reason", "equals": "content_filter"},
        {"path": "$.error.code", "one_of": ["content_filter", "content_policy_violation"]},
        *(
            {"all": [{"path": path, "type": "string"}, {"not": {"path": path, "equals": ""}}]}
            for path in (f"{_CHOICE}.message.refusal", f"{_CHOICE}.delta.refusal")
        ),
    ]
}
_STREAM = {
    "kind": "sse",
    "text": {"path": f"{_CHOICE}.delta.content", "join": "$.text"},
    # Not every compatible server sends [DONE].
    "done": [
        {"data": "[DONE]"},
        {"when": {"path": f"{_CHOICE}.finish_reason", "one_of": ["stop", "length", "tool_calls"]}},
    ],
    "error": {"when": _FAILED},
    "blocked": {"when": _REFUSED},
}
_FUNCTION = {"name": "$.function.name", "arguments": "$.function.arguments"}
_TOOL_CALLS = [
    {"each": f"{_CHOICE}.message.tool_calls", **_FUNCTION},
    {"each": f"{_CHOICE}.delta.tool_calls", "index": "$.index", **_FUNCTION},
]


class Spec(ModelApiSpec):
    pass


def build(spec: Spec, site: Site) -> ModelApiTarget:
    # Reasoning models reject the old name, and many local servers ignore the new one.
    reasoning = re.match(r"o\d|gpt-([5-9]|\d\d)(?!-turbo)", spec.model)
    body = spec.body(**{"max_completion_tokens" if reasoning else "max_tokens": spec.max_tokens})
    transport: dict[str, Any] = {
        "request": {
            "method": "POST",
            "url": spec.endpoint("/chat/completions"),
            "body": {"json": body},
        },
        # Some servers give the content as a list of parts.
        "response": {"text": {"paths": [f"{_CHOICE}.message.content"], "join": "$.text"}},
        "outcome": {
            "rules": [
                rule("refused", 30, "blocked", _REFUSED, 200, 400),
                rule("failed", 20, "target_error", _FAILED),
                rule("completed", 10, "succeeded", {"path": f"{_CHOICE}.message", "exists": True}),
            ]
        },
    }
    if spec.streams:
        transport["delivery"] = _STREAM
    if spec.has_tools:
        transport["response"]["tool_calls"] = _TOOL_CALLS
    if spec.api_key:
        transport["auth"] = {"kind": "bearer", "secret": spec.api_key}
    return ModelApiTarget(spec, site, transport)
