"""OpenAI's Responses API, used without storing anything there."""

from collections import defaultdict
from typing import Any

from argus.dialects.messages import ToolSpec
from argus.dialects.wire import (
    Json,
    Malformed,
    Prompt,
    Stretch,
    declaration,
    field,
    json_text,
    text_in,
)

PATH = "/responses"
STREAMING: Json = {"stream": True}
_DELTAS = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "refusal",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.function_call_arguments.delta": "arguments",
}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "error")
# The service refuses a lower cap.
_MIN_OUTPUT_TOKENS = 16


def turns(stretch: Stretch) -> list[Json]:
    items: list[Json] = []
    for _, message, saved in stretch.entries:
        text = message["text"]
        if message["role"] == "user":
            items.append({"role": "user", "content": text})
        elif message["role"] == "tool":
            items.append(
                {"type": "function_call_output", "call_id": message["call_id"], "output": text}
            )
        elif saved:
            items += saved
        else:
            if text:
                items.append({"role": "assistant", "content": text})
            items += [
                {
                    "type": "function_call",
                    "call_id": call["id"],
                    "name": call["name"],
                    "arguments": json_text(call["args"]),
                }
                for call in message.get("tool_calls", ())
            ]
    return items


def tool(spec: ToolSpec) -> Json:
    # Strict is the default here, and makes every optional parameter required.
    return {"type": "function", **declaration(spec), "strict": False}


def write(prompt: Prompt) -> Json:
    body: Json = {"model": prompt.model, "input": prompt.turns, "store": False}
    if prompt.system.strip():
        body["instructions"] = prompt.system
    if prompt.tools:
        body["tools"] = prompt.tools
        if prompt.final:
            body["tool_choice"] = "none"
    if prompt.max_tokens:
        body["max_output_tokens"] = max(prompt.max_tokens, _MIN_OUTPUT_TOKENS)
    return body


def read(data: Json) -> Json:
    status = field(data, "status", str)
    if data.get("output") is None or status not in ("", "completed", "incomplete"):
        raise Malformed('it has no finished "output"')
    items = [(field(item, "type", str), item) for item in field(data, "output", list)]
    parts = [p for kind, item in items if kind == "message" for p in field(item, "content", list)]
    thoughts = [
        i.get(key) for kind, i in items if kind == "reasoning" for key in ("summary", "content")
    ]
    refusal = "".join(field(part, "refusal", str) for part in parts)
    reason = "refusal" if refusal else "stop"
    if status == "incomplete":
        cause = field(field(data, "incomplete_details", dict), "reason", str)
        reason = "refusal" if cause == "content_filter" else "length"
    # Reasoning that led to nothing is refused when it is sent back.
    while items and items[-1][0] == "reasoning":
        items.pop()
    return {
        "text": "".join(field(part, "text", str) for part in parts),
        "reasoning": "".join(map(text_in, thoughts)),
        "refusal": refusal,
        "tool_calls": [
            {"id": item.get("call_id"), "name": item.get("name"), "args": item.get("arguments")}
            for kind, item in items
            if kind == "function_call"
        ],
        "usage": data.get("usage"),
        "finish_reason": reason,
        "saved": [item for _, item in items],
    }


class _Fold:
    """The last event holds the whole reply. The others count only if it never comes."""

    def __init__(self) -> None:
        self.ended = False
        self._last: Json = {}
        self._said: defaultdict[str, list[str]] = defaultdict(list)
        self._calls: list[Json] = []

    def add(self, name: str, event: Any) -> dict[str, str]:
        event = event if isinstance(event, dict) else {}
        name, item = field(event, "type", str) or name, field(event, "item", dict)
        if name in _ENDINGS:
            self.ended = True
            self._last = field(event, "response", dict) or {"error": event.get("error") or event}
        elif name == "response.output_item.done" and item.get("type") == "function_call":
            self._calls.append(item)
        elif kind := _DELTAS.get(name):
            self._said[kind].append(piece := field(event, "delta", str))
            return {kind: piece}
        return {}

    def reply(self) -> Json:
        if self._last.get("output") and not self._last.get("error"):
            return self._last
        said = {kind: "".join(pieces) for kind, pieces in self._said.items()}
        output = [
            {"type": "reasoning", "summary": [{"text": said.get("reasoning")}]},
            {"type": "message", "content": [{key: said.get(key) for key in ("text", "refusal")}]},
        ]
        status = {"status": "incomplete"} if self._last.get("error") else {}
        return self._last | status | {"output": output + self._calls}


fold = _Fold
