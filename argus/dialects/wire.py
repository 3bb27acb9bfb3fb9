"""What every dialect offers, and the means to read a service's JSON without trusting it."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from argus.core.errors import CUT_OFF
from argus.core.jsondata import encode_json, json_bytes
from argus.dialects.messages import Message, ToolSpec

T = TypeVar("T")
Json = dict[str, Any]

# Sent where a service refuses empty text.
EMPTY = "(empty)"
_KINDS: dict[type, str] = {str: "text", list: "a list", dict: "an object"}
_FINISH_REASONS = {
    **dict.fromkeys(("", "stop", "end_turn", "stop_sequence", "tool_calls", "tool_use"), "stop"),
    **dict.fromkeys(CUT_OFF, "length"),
    **dict.fromkeys(("content_filter", "safety", "recitation", "blocklist", "spii"), "refusal"),
    **dict.fromkeys(("prohibited_content", "jailbreak", "model_armor", "image_safety"), "refusal"),
}


@dataclass(frozen=True)
class Stretch:
    """Part of a transcript. It never starts or ends between a call and its result."""

    # Each message with its index, and with the service's own items where they are to be sent.
    entries: Sequence[tuple[int, Message, Sequence[Any]]]
    earlier_call_ids: Set[str]


@dataclass(frozen=True)
class Prompt:
    model: str
    system: str
    # Both in the dialect's own form.
    turns: list[Any]
    tools: Sequence[Json] = ()
    # The tools stay declared, but none may be called.
    final: bool = False
    max_tokens: int | None = None


class Folding(Protocol):
    """Gathers a stream's events, in time linear in their size."""

    ended: bool

    def add(self, name: str, event: Any) -> dict[str, str]:
        """Return what the event adds to `text`, `reasoning`, `refusal` or a call's `arguments`."""

    def reply(self) -> Json:
        """The events so far, as the reply that the service would have sent whole."""


class Dialect(Protocol):
    PATH: str
    # The fields of a request that ask for a stream.
    STREAMING: Json

    def text_part(self, text: str) -> Json: ...

    def file_part(self, name: str, media_type: str, data_url: str) -> Json: ...

    def turns(self, stretch: Stretch) -> list[Json]: ...

    def tool(self, spec: ToolSpec) -> Json: ...

    def write(self, prompt: Prompt) -> Json: ...

    def fold(self) -> Folding: ...

    def read(self, data: Json) -> Json:
        """Return `text`, `reasoning`, `refusal`, `tool_calls`, `usage` and `finish_reason`.

        The calls are unchecked. `saved` has any items that the service wants back.
        """


class Malformed(Exception):
    """The message says what is wrong with an answer, without quoting it."""


def field(data: Any, key: str, kind: type[T]) -> T:
    """Return `data[key]`, or an empty `kind` where it is missing or null."""
    if not isinstance(data, Mapping):
        raise Malformed(f'what should hold "{key}" is not an object')
    value = data.get(key)
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise Malformed(f'"{key}" is not {_KINDS[kind]}')
    return value


def text_in(value: Any, keys: Sequence[str] = ("text", "summary")) -> str:
    """Text itself, or what a list of parts holds under `keys`. Anything else has none."""
    if isinstance(value, list):
        return "".join(text_in(p.get(key)) for p in value if isinstance(p, dict) for key in keys)
    return value if isinstance(value, str) else ""


def tokens(usage: Mapping[str, Any], *keys: str) -> int:
    """Add up counts. A bad one is 0, since it is no reason to lose an answer."""
    counts = (usage.get(key) for key in keys)
    return sum(count for count in counts if type(count) is int and count > 0)


def finish_reason(word: str) -> str:
    """One of "stop", "length" or "refusal"; else the service's own word."""
    return _FINISH_REASONS.get(word.lower(), word.lower())


def error_in(data: Any) -> Any:
    match data:
        case {"error": error} if error:
            return error
        case {"choices": [{"error": error}, *_]} if error:
            return error
        case {"choices": [{"finish_reason": "error"}, *_]}:
            return "the model stopped with an error"
        case [{"error": error}, *_]:
            return error
    return None


def is_guardrail(error: Any) -> bool:
    """Whether an error says that the service's filter refused the prompt."""
    match error:
        case {"code": "content_filter" | "content_policy_violation" | "invalid_prompt"}:
            return True
        # OpenRouter's moderation. Its other 403s are about the key.
        case {"metadata": {"reasons": list()} | {"flagged_input": str()}}:
            return True
    return False


def status_of(error: Any) -> int:
    """The status that an error inside a 200 stands for."""
    match error:
        case {"code": int(code) | str(code)} if re.fullmatch("[45][0-9][0-9]", str(code)):
            return int(code)
        case {"code": "rate_limit_exceeded"} | {"type": "rate_limit_error"}:
            return 429
        case {"type": "overloaded_error"}:
            return 529
        case {"code": str(code)} if code != "server_error":
            return 400
    return 502


def text_of(error: Any) -> str:
    match error:
        case str():
            return error
        # OpenRouter's own message is only "Provider returned error".
        case {"message": str(message), "metadata": {"raw": str(raw)}}:
            return f"{message}: {raw}"
        case {"message": str(message)} | {"msg": str(message)} | {"detail": str(message)}:
            return message
        case {"detail": list(problems)}:
            return "; ".join(map(text_of, problems[:5]))
    return encode_json(error)


def declaration(tool: ToolSpec, schema_field: str = "parameters") -> Json:
    return {
        "name": tool["name"],
        "description": tool["description"],
        schema_field: tool["parameters"],
    }


def json_text(value: Any) -> str:
    return json_bytes(value).decode()
