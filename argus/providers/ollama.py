"""Ollama's own chat API. Its OpenAI-compatible one cannot set the context size."""

import re
from collections.abc import Mapping
from typing import Any

from argus.dialects import chat
from argus.dialects.messages import Message
from argus.dialects.wire import Folding, Json, Malformed, Prompt, Stretch, field, tokens
from argus.providers.base import ErrorCode, ProviderError
from argus.providers.hosted import HostedProvider
from argus.providers.service import setting

# Ollama's own default can be 4,096 tokens, which one source file fills.
DEFAULT_CONTEXT = 32_768


class Ollama(HostedProvider):
    name = "ollama"
    default_model = "llama3.2"
    default_base_url = "http://localhost:11434"
    cloud = False
    streams_lines = True

    def configure(self, env: Mapping[str, str] | None) -> None:
        size = setting(None, env, "OLLAMA_CONTEXT_LENGTH")[0] or str(DEFAULT_CONTEXT)
        if not re.fullmatch(r"[1-9][0-9]{0,8}", size):
            raise ProviderError(
                "OLLAMA_CONTEXT_LENGTH must be a whole number of tokens, such as 32768.",
                code="bad_setting",
            )
        self.context_tokens = int(size)

    def advice(self) -> dict[ErrorCode, str]:
        return {
            "unknown_model": f"Run `ollama pull {self.model}`, or choose another.",
            "context_overflow": f"Raise OLLAMA_CONTEXT_LENGTH from {self.context_tokens}.",
        }

    def api_root(self, base_url: str) -> str:
        return re.sub(r"/(v1|api|api/chat)$", "", base_url)

    def turns(self, stretch: Stretch) -> list[Json]:
        return [_message(message, *saved) for _, message, saved in stretch.entries]

    def write(self, prompt: Prompt) -> tuple[str, Json]:
        body: Json = {
            "model": self.model,
            "messages": chat.with_system(prompt),
            "stream": False,
            # Or an overflow would silently drop the oldest messages, and the task with them.
            "truncate": False,
            "options": {"num_ctx": self.context_tokens},
        }
        # There is no tool_choice.
        if prompt.tools and not prompt.final:
            body["tools"] = prompt.tools
        if prompt.max_tokens:
            body["options"]["num_predict"] = prompt.max_tokens
        return "/api/chat", body

    def as_stream(self, path: str, body: Json) -> tuple[str, Json]:
        return path, body | {"stream": True}

    def fold(self) -> Folding:
        return _Fold()

    def read(self, data: Json) -> Json:
        if not (message := field(data, "message", dict)) or data.get("done") is False:
            raise Malformed('it has no finished "message"')
        thinking = field(message, "thinking", str)
        return {
            "text": field(message, "content", str),
            "reasoning": thinking,
            "tool_calls": chat.function_calls(message),
            "usage": {
                "input_tokens": tokens(data, "prompt_eval_count"),
                "output_tokens": tokens(data, "eval_count"),
            },
            "finish_reason": data.get("done_reason"),
            "saved": [thinking] if thinking else [],
        }


class _Fold:
    """Each line is a small reply, and the last has the counts."""

    def __init__(self) -> None:
        self.ended = False
        self._last: Json = {}
        self._messages: list[Json] = []

    def add(self, name: str, event: Any) -> dict[str, str]:
        self._messages.append(message := field(event, "message", dict))
        self._last, self.ended = event, event.get("done") is not False
        return {
            "reasoning": field(message, "thinking", str),
            "text": field(message, "content", str),
        }

    def reply(self) -> Json:
        message: Json = {
            key: "".join(field(one, key, str) for one in self._messages)
            for key in ("content", "thinking")
        }
        calls = [call for one in self._messages for call in field(one, "tool_calls", list)]
        whole = {"message": message | {"tool_calls": calls}} if any(self._messages) else {}
        return self._last | whole


def _message(message: Message, thinking: str = "") -> Json:
    wire: Json = {"role": message["role"], "content": message["text"]}
    if message["role"] == "tool":
        wire["tool_name"] = message["name"]
        wire["tool_call_id"] = message["call_id"]
    elif calls := message.get("tool_calls"):
        wire["tool_calls"] = [
            {"id": call["id"], "function": {"name": call["name"], "arguments": call["args"]}}
            for call in calls
        ]
    if thinking:
        wire["thinking"] = thinking
    return wire
