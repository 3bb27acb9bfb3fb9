"""OpenAI's Responses API, used without storing anything there."""

from argus.providers.history import Stretch
from argus.providers.hosted import Json, Prompt, declaration, json_text
from argus.providers.replies import Malformed, field

# The service refuses a lower cap.
_MIN_OUTPUT_TOKENS = 16


def input_items(stretch: Stretch) -> list[Json]:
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


def write_response(model: str, prompt: Prompt) -> Json:
    body: Json = {"model": model, "input": prompt.turns, "store": False}
    if prompt.system.strip():
        body["instructions"] = prompt.system
    if prompt.tools:
        # Strict is the default here, and makes every optional parameter required.
        body["tools"] = [
            {"type": "function", **declaration(tool), "strict": False} for tool in prompt.tools
        ]
        if prompt.final:
            body["tool_choice"] = "none"
    if prompt.max_tokens:
        body["max_output_tokens"] = max(prompt.max_tokens, _MIN_OUTPUT_TOKENS)
    return body


def read_response(data: Json) -> Json:
    status = field(data, "status", str)
    if data.get("output") is None or status not in ("", "completed", "incomplete"):
        raise Malformed('it has no finished "output"')
    items = [(field(item, "type", str), item) for item in field(data, "output", list)]
    parts = [p for kind, item in items if kind == "message" for p in field(item, "content", list)]
    text = "".join(field(part, "text", str) for part in parts)
    refusal = "".join(field(part, "refusal", str) for part in parts)
    reason = "refusal" if refusal else "stop"
    if status == "incomplete":
        cause = field(field(data, "incomplete_details", dict), "reason", str)
        reason = "refusal" if cause == "content_filter" else "length"
    # Reasoning that led to nothing is refused when it is sent back.
    while items and items[-1][0] == "reasoning":
        items.pop()
    return {
        "text": text or refusal,
        "tool_calls": [
            {"id": item.get("call_id"), "name": item.get("name"), "args": item.get("arguments")}
            for kind, item in items
            if kind == "function_call"
        ],
        "usage": data.get("usage"),
        "finish_reason": reason,
        "saved": [item for _, item in items],
    }
