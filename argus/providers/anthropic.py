"""Anthropic's Messages API."""

import re
from typing import Any

from argus.providers.history import Stretch
from argus.providers.hosted import EMPTY, HostedProvider, Json, Prompt, declaration
from argus.providers.messages import Message
from argus.providers.replies import Malformed, field, tokens

API_VERSION = "2026-10-21"
# A cap is required. This one can be reached within ten minutes, so it needs no streaming.
DEFAULT_MAX_TOKENS = 16_384

_THINKING = ("thinking", "redacted_thinking")
_CALL_ID = re.compile(r"[A-Za-z0-9_-]+")
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_BREAKS_SCHEMA = "The arguments did not fit the tool's schema. Make the call again."


class Anthropic(HostedProvider):
    name = "anthropic"
    default_model = "claude-sonnet-5-6"
    default_base_url = "https://api.anthropic.com"

    @property
    def binds_state(self) -> bool:
        return True

    def api_root(self, base_url: str) -> str:
        return base_url.removesuffix("/messages").removesuffix("/v1")

    def headers(self) -> dict[str, str]:
        return {"x-api-key": self.api_key, "anthropic-version": API_VERSION}

    def turns(self, stretch: Stretch) -> list[Json]:
        return _turns(stretch)

    def write(self, prompt: Prompt) -> tuple[str, Json]:
        body: Json = {
            "model": self.model,
            "max_tokens": prompt.max_tokens or DEFAULT_MAX_TOKENS,
            "messages": prompt.turns,
        }
        if prompt.system.strip():
            body["system"] = prompt.system
        if prompt.tools:
            body["tools"] = [declaration(tool, "input_schema") for tool in prompt.tools]
            if prompt.final:
                body["tool_choice"] = {"type": "none"}
            # A tool loop sends the same prefix again and again. A gateway may not know the field.
            if self.at_default_url:
                body["cache_control"] = {"type": "ephemeral"}
        return "/v1/messages", body

    def read(self, data: Json) -> Json:
        if data.get("content") is None:
            raise Malformed('it has no "content"')
        blocks = [(field(block, "type", str), block) for block in field(data, "content", list)]
        reason = field(data, "stop_reason", str)
        error = _BREAKS_SCHEMA if reason == "schema_enforcement_failed" else None
        usage = field(data, "usage", dict)
        return {
            "text": "".join(field(block, "text", str) for kind, block in blocks if kind == "text"),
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


def _worth_saving(blocks: list[tuple[str, Json]]) -> list[Json]:
    # The service writes, but will not read, blank text and a turn that ends in thinking.
    kept = [(k, block) for k, block in blocks if k != "text" or field(block, "text", str).strip()]
    while kept and kept[-1][0] in _THINKING:
        kept.pop()
    return [block for _, block in kept] if any(kind in _THINKING for kind, _ in kept) else []


def _turns(stretch: Stretch) -> list[Json]:
    turns: list[Json] = []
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
            turns[-1]["content"] += blocks
        else:
            turns.append({"role": role, "content": blocks})
            last_role = role
    return turns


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
