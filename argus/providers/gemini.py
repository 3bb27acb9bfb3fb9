"""Google's Gemini API."""

import re
from typing import Any
from urllib.parse import quote

from argus.dialects.messages import Message, ToolSpec
from argus.dialects.wire import (
    EMPTY,
    Folding,
    Json,
    Malformed,
    Prompt,
    Stretch,
    declaration,
    field,
    tokens,
)
from argus.providers.hosted import HostedProvider
from argus.providers.service import Failure

# Stands in for a signature on a call that another model made.
NO_SIGNATURE = "skip_thought_signature_validator"

_VERSIONED = re.compile(r"/v[0-9]+[a-z0-9]*$")
_BAD_SAMPLES = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "MALFORMED_RESPONSE")


class Gemini(HostedProvider):
    name = "gemini"
    default_model = "gemini-3.8-flash"
    default_base_url = "https://generativelanguage.googleapis.com"

    def api_root(self, base_url: str) -> str:
        base_url = base_url.removesuffix("/models")
        if _VERSIONED.search(base_url):
            return base_url
        return base_url + ("/v1beta" if self.model.endswith("-latest") else "/v1")

    def headers(self) -> dict[str, str]:
        return {"x-goog-api-key": self.api_key}

    def turns(self, stretch: Stretch) -> list[Json]:
        return _contents(stretch)

    def tool(self, spec: ToolSpec) -> Json:
        # `parameters` takes only a subset of JSON Schema.
        return declaration(spec, "parametersJsonSchema")

    def write(self, prompt: Prompt) -> tuple[str, Json]:
        body: Json = {"contents": prompt.turns}
        if prompt.system.strip():
            body["systemInstruction"] = {"parts": [{"text": prompt.system}]}
        if prompt.tools:
            body["tools"] = [{"functionDeclarations": prompt.tools}]
            if prompt.final:
                body["toolConfig"] = {"functionCallingConfig": {"mode": "NONE"}}
        if prompt.max_tokens:
            body["generationConfig"] = {"maxOutputTokens": prompt.max_tokens}
        model = quote(self.model.removeprefix("models/"), safe="", errors="replace")
        return f"/models/{model}:generateContent", body

    def as_stream(self, path: str, body: Json) -> tuple[str, Json]:
        return path.replace(":generateContent", ":streamGenerateContent?alt=sse"), body

    def fold(self) -> Folding:
        return _Fold()

    def read(self, data: Json) -> Json:
        if not (candidates := field(data, "candidates", list)):
            if blocked := field(field(data, "promptFeedback", dict), "blockReason", str):
                raise Failure("blocked", blocked)
            raise Malformed('it has no "candidates"')
        reason = field(candidates[0], "finishReason", str)
        if reason in _BAD_SAMPLES:
            raise Failure("failed", f"the model's answer was broken ({reason}).", retry=True)
        parts = field(field(candidates[0], "content", dict), "parts", list)
        calls = [call for part in parts if (call := field(part, "functionCall", dict))]
        usage = field(data, "usageMetadata", dict)
        return {
            "text": "".join(field(part, "text", str) for part in parts if not part.get("thought")),
            "reasoning": "".join(field(part, "text", str) for part in parts if part.get("thought")),
            "tool_calls": [
                {"id": field(call, "id", str), "name": call.get("name"), "args": call.get("args")}
                for call in calls
            ],
            "usage": {
                "input_tokens": tokens(usage, "promptTokenCount"),
                "output_tokens": tokens(usage, "candidatesTokenCount", "thoughtsTokenCount"),
                "total_tokens": tokens(usage, "totalTokenCount"),
            },
            "finish_reason": reason,
            "saved": parts if calls or any("thoughtSignature" in part for part in parts) else [],
        }


class _Fold:
    """Each event is a small reply, and the parts add up."""

    def __init__(self) -> None:
        self.ended = False
        self._rest: Json = {}
        self._reason = ""
        # Each part, with the pieces of its text.
        self._parts: list[tuple[Json, list[str]]] = []

    def add(self, name: str, event: Any) -> dict[str, str]:
        if not isinstance(event, dict):
            return {}
        candidate = (field(event, "candidates", list) or [{}])[0]
        self._rest |= {key: value for key, value in event.items() if key != "candidates"}
        self._reason = field(candidate, "finishReason", str) or self._reason
        blocked = field(self._rest, "promptFeedback", dict).get("blockReason")
        self.ended = bool(self._reason or blocked or self._rest.get("error"))
        said = {"reasoning": "", "text": ""}
        for part in field(field(candidate, "content", dict), "parts", list):
            text = field(part, "text", str)
            said["reasoning" if part.get("thought") else "text"] += text
            self._add_part(part, text)
        return said

    def reply(self) -> Json:
        parts = [part | ({"text": "".join(texts)} if texts else {}) for part, texts in self._parts]
        candidate = {"content": {"parts": parts}, "finishReason": self._reason}
        return self._rest | ({"candidates": [candidate]} if self._reason else {})

    def _add_part(self, part: Json, text: str) -> None:
        # A part with a signature or a call must go back just as it came.
        if not part.keys() <= {"text", "thought"}:
            self._parts.append((part, []))
        elif text:
            last, texts = self._parts[-1] if self._parts else ({}, [])
            if texts and last.get("thought") == part.get("thought"):
                texts.append(text)
            else:
                self._parts.append((part, [text]))


def _contents(stretch: Stretch) -> list[Json]:
    contents: list[Json] = []
    # Only an id that Gemini gave is echoed.
    own_ids: set[str | None] = set()
    last_role = ""
    for _, message, saved in stretch.entries:
        role = message["role"]
        if role == "user":
            parts: list[Json] = [{"text": message["text"] or EMPTY}]
        elif role == "tool":
            parts = [{"functionResponse": _result(message, own_ids)}]
        elif saved:
            parts = list(saved)
            own_ids = {part["functionCall"].get("id") for part in parts if part.get("functionCall")}
        else:
            own_ids = set()
            if not (parts := _unsigned_parts(message)):
                continue
        if role == last_role:
            contents[-1]["parts"] += parts
        else:
            contents.append({"role": "model" if role == "assistant" else "user", "parts": parts})
            last_role = role
    return contents


def _result(message: Message, own_ids: set[str | None]) -> Json:
    key = "error" if message.get("is_error") else "output"
    result: Json = {"name": message["name"], "response": {key: message["text"]}}
    if message["call_id"] in own_ids:
        result["id"] = message["call_id"]
    return result


def _unsigned_parts(message: Message) -> list[Json]:
    calls: list[Json] = [
        {"functionCall": {"name": call["name"], "args": call["args"]}}
        for call in message.get("tool_calls", ())
    ]
    if calls:
        calls[0]["thoughtSignature"] = NO_SIGNATURE
    return [{"text": message["text"]}, *calls] if message["text"] else calls
