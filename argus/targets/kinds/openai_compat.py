"""Any server that speaks OpenAI's chat completions."""

import re
from typing import Any

from argus.targets.model_api import ModelApiSpec, ModelApiTarget, rule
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
        {
            "all": [
                {"path": f"{_CHOICE}.message.refusal", "type": "string"},
                {"not": {"path": f"{_CHOICE}.message.refusal", "equals": ""}},
            ]
        },
    ]
}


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
        "response": {"text": {"paths": [f"{_CHOICE}.message.content"]}},
        "outcome": {
            "rules": [
                rule("refused", 30, "blocked", _REFUSED, 200, 400),
                rule("failed", 20, "target_error", _FAILED),
                rule("completed", 10, "succeeded", {"path": f"{_CHOICE}.message", "exists": True}),
            ]
        },
    }
    if spec.api_key:
        transport["auth"] = {"kind": "bearer", "secret": spec.api_key}
    return ModelApiTarget(spec, site, transport)
