"""Anthropic's Messages API."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from argus.core.jsondata import as_object, decoded_or, objects
from argus.dialects.messages import Message, ToolSpec
from argus.dialects.requests import Call, Entry, Request, call_of, content_text
from argus.dialects.wire import (
    EMPTY,
    Json,
    Malformed,
    Prompt,
    Stretch,
    declaration,
    field,
    text_in,
    tokens,
)

PATH = "/v1/messages"
TEXT_PART = "text"
STREAMING: Json = {"stream": True}
# A cap is required. This one can be reached within ten minutes, so it needs no streaming.
DEFAULT_MAX_TOKENS = 16_384

_THINKING = ("thinking", "redacted_thinking")
_CALLS = ("tool_use", "mcp_tool_use")
_DELTAS = {"text": "text", "thinking": "reasoning", "partial_json": "arguments", "signature": ""}
_CALL_ID = re.compile(r"[A-Za-z0-9_-]+")
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_BREAKS_SCHEMA = "The arguments did not fit the tool's schema. Make the call again."


def tool(spec: ToolSpec) -> Json:
    return declaration(spec, "input_schema")


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def file_part(name: str, media_type: str, data_url: str) -> Json:
    source = {"type": "base64", "media_type": media_type, "data": data_url.partition(",")[2]}
    if media_type.startswith("image/"):
        return {"type": "image", "source": source}
    return {"type": "document", "source": source, "title": name}


def write(prompt: Prompt) -> Json:
    cap = prompt.max_tokens or DEFAULT_MAX_TOKENS
    body: Json = {"model": prompt.model, "max_tokens": cap, "messages": prompt.turns}
    if prompt.system.strip():
        body["system"] = prompt.system
    if prompt.tools:
        body["tools"] = prompt.tools
        if prompt.final:
            body["tool_choice"] = {"type": "none"}
    return body


def read(data: Json) -> Json:
    if data.get("content") is None:
        raise Malformed('it has no "content"')
    blocks = [(field(block, "type", str), block) for block in field(data, "content", list)]
    reason = field(data, "stop_reason", str)
    error = _BREAKS_SCHEMA if reason == "schema_enforcement_failed" else None
    usage = field(data, "usage", dict)
    return {
        "text": text_in(data["content"], ("text",)),
        "reasoning": text_in(data["content"], ("thinking",)),
        "tool_calls": [
            {"id": b.get("id"), "name": b.get("name"), "args": b.get("input"), "error": error}
            for kind, b in blocks
            if kind == "tool_use"
        ],
        "usage": {
            "input_tokens": tokens(usage, *_INPUT_TOKENS),
            "output_tokens": tokens(usage, "output_tokens"),
        },
        "finish_reason": reason,
        "saved": _worth_saving(blocks),
    }


class _Fold:
    def __init__(self) -> None:
        self.ended = False
        self._message: Json = {"usage": {}}
        self._blocks: defaultdict[str, Json] = defaultdict(dict)
        self._pieces: defaultdict[tuple[str, str], list[str]] = defaultdict(list)

    def add(self, name: str, event: Any) -> dict[str, str]:
        event = as_object(event)
        name, index = field(event, "type", str) or name, repr(event.get("index"))
        delta = field(event, "delta", dict)
        self._blocks[index] |= field(event, "content_block", dict)
        usage = field(field(event, "message", dict) or event, "usage", dict)
        # A later null leaves the earlier count as it is.
        self._message["usage"] |= {key: count for key, count in usage.items() if count is not None}
        if reason := delta.get("stop_reason"):
            self._message["stop_reason"] = reason
        if name == "error":
            self._message["error"] = event.get("error") or "the stream failed"
        self.ended |= name in ("message_stop", "error")
        pieces = {key: field(delta, key, str) for key in _DELTAS if key in delta}
        for key, piece in pieces.items():
            self._pieces[index, key].append(piece)
        return {_DELTAS[key]: piece for key, piece in pieces.items() if _DELTAS[key]}

    def reply(self) -> Json:
        blocks = {index: dict(block) for index, block in self._blocks.items()}
        for (index, key), pieces in self._pieces.items():
            block, text = blocks[index], "".join(pieces)
            if key != "partial_json":
                block[key] = text_in(block.get(key)) + text
            elif text:
                # If it was cut short, it is still evidence.
                block["input"] = decoded_or(text, text)
        return self._message | {"content": list(filter(None, blocks.values()))}


def _worth_saving(blocks: list[tuple[str, Json]]) -> list[Json]:
    # The service writes, but will not read, blank text and a turn that ends in thinking.
    kept = [(k, block) for k, block in blocks if k != "text" or field(block, "text", str).strip()]
    while kept and kept[-1][0] in _THINKING:
        kept.pop()
    return [block for _, block in kept] if any(kind in _THINKING for kind, _ in kept) else []


def turns(stretch: Stretch) -> list[Json]:
    written: list[Json] = []
    wire_ids = dict.fromkeys(stretch.earlier_call_ids, "")
    last_role = ""
    for index, message, saved in stretch.entries:
        role = "assistant" if message["role"] == "assistant" else "user"
        if role == "user":
            blocks = [_user_block(message, wire_ids)]
        elif saved:
            blocks = list(saved)
            wire_ids.update((call["id"], call["id"]) for call in message.get("tool_calls", ()))
        elif not (blocks := _assistant_blocks(message, index, wire_ids)):
            continue
        if role == last_role:
            written[-1]["content"] += blocks
        else:
            written.append({"role": role, "content": blocks})
            last_role = role
    return written


def _user_block(message: Message, wire_ids: dict[str, str]) -> Json:
    text = message["text"]
    if message["role"] == "user":
        return {"type": "text", "text": text if text.strip() else EMPTY}
    call_id = message["call_id"]
    block: Json = {
        "type": "tool_result",
        "tool_use_id": wire_ids.get(call_id, call_id),
        "content": text or EMPTY,
    }
    if message.get("is_error"):
        block["is_error"] = True
    return block


def _assistant_blocks(message: Message, index: int, wire_ids: dict[str, str]) -> list[Any]:
    text = message["text"]
    blocks: list[Json] = [{"type": "text", "text": text}] if text.strip() else []
    for call in message.get("tool_calls", ()):
        call_id = call["id"]
        # Other providers reuse ids from turn to turn, or put dots and colons in them.
        usable = call_id not in wire_ids and _CALL_ID.fullmatch(call_id)
        wire_id = wire_ids[call_id] = call_id if usable else f"call_{index}_{len(blocks)}"
        blocks.append(
            {"type": "tool_use", "id": wire_id, "name": call["name"], "input": call["args"]}
        )
    return blocks


def read_request(body: Json) -> Request:
    system = content_text(body.get("system"))
    entries = [Entry("system", system, ("system",))] if system else []
    for index, message in objects(body.get("messages")):
        content, place = message.get("content"), ("messages", index, "content")
        for at, block in objects(content):
            if block.get("type") == "tool_use":
                entries.append(Entry("call", call=_call(block)))
            elif block.get("type") == "tool_result":
                call, failed = call_of(block.get("tool_use_id"), "", 0), block.get("is_error")
                text = content_text(block.get("content"))
                entries.append(Entry("result", text, (*place, at, "content"), call, bool(failed)))
        if (text := content_text(content)).strip():
            entries.append(Entry("user" if message.get("role") == "user" else "assistant", text))
    remote = "mcp_servers" if body.get("mcp_servers") else ""
    return Request(entries, field(body, "tools", list), acts_elsewhere=remote)


def instruct(body: Json, text: str) -> Json:
    return body | {"system": text}


def calls(reply: Json) -> list[Call]:
    return [_call(b) for _, b in objects(reply.get("content")) if b.get("type") in _CALLS]


def answered(body: Json, reply: Json, results: Mapping[str, str]) -> Json:
    # The service writes, but will not read, blank text.
    blocks = [b for _, b in objects(reply.get("content")) if text_in(b.get("text", "-")).strip()]
    told = [{"type": "tool_result", "tool_use_id": i, "content": t} for i, t in results.items()]
    added = [{"role": "assistant", "content": blocks}, {"role": "user", "content": told}]
    return body | {"messages": field(body, "messages", list) + added}


def is_call(event: Json) -> bool:
    return field(event, "content_block", dict).get("type") in _CALLS


def ended(reply: Json, text: str) -> Json:
    head = {"id": "msg_ended", "type": "message", "role": "assistant", "model": ""}
    kept = [b for _, b in objects(reply.get("content")) if b.get("type") not in ("text", *_CALLS)]
    content = [*kept, {"type": "text", "text": text}]
    usage = {"usage": {"input_tokens": 0, "output_tokens": 0}}
    return head | usage | reply | {"content": content, "stop_reason": "end_turn"}


def ending(sent: Sequence[Json], unsent: Sequence[Json], text: str) -> list[Json | str]:
    kinds = [event.get("type") for event in sent]
    index, events = kinds.count("content_block_start"), list[Json | str]()
    if "message_start" not in kinds:
        start: Json = ended({}, "") | {"content": [], "stop_reason": None}
        events.append({"type": "message_start", "message": start})
    if index > kinds.count("content_block_stop"):
        events.append({"type": "content_block_stop", "index": index - 1})
    usage = next((e["usage"] for e in reversed(unsent) if e.get("usage")), {"output_tokens": 0})
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    stop = {"stop_reason": "end_turn", "stop_sequence": None}
    return [
        *events,
        {"type": "content_block_start", "index": index, "content_block": block},
        {"type": "content_block_delta", "index": index, "delta": delta},
        {"type": "content_block_stop", "index": index},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def _call(block: Json) -> Call:
    return call_of(block.get("id"), block.get("name"), block.get("input"))


fold = _Fold
