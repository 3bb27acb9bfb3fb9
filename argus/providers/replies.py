"""Check a provider's answer and put it in the neutral form. No I/O."""

import secrets
from collections.abc import Mapping
from typing import Any

from argus.core.jsondata import decode_json, encode_json, mend_surrogates
from argus.dialects.messages import Completion, ToolCall, Usage
from argus.dialects.wire import Malformed, field, finish_reason, text_in, tokens

_CUT_SHORT = "The reply was cut short, so this call may be incomplete. Make a smaller one."
_NOT_AN_OBJECT = "The arguments were not a valid JSON object. Make the call again."


def normalise(result: Any) -> Completion:
    if not isinstance(result, Mapping) or not ("text" in result or "tool_calls" in result):
        raise Malformed('it is not a dict with "text" or "tool_calls"')
    reason = finish_reason(field(result, "finish_reason", str))
    calls = _calls(field(result, "tool_calls", list))
    if calls and reason in ("length", "refusal"):
        calls[-1]["error"] = _CUT_SHORT
    completion: Completion = {
        "text": mend_surrogates(field(result, "text", str) or field(result, "refusal", str)),
        "tool_calls": calls,
        "usage": _usage(field(result, "usage", dict)),
        "finish_reason": "tool_calls" if calls and reason == "stop" else reason,
    }
    if reasoning := text_in(result.get("reasoning")):
        completion["reasoning"] = mend_surrogates(reasoning)
    if field(result, "provider_state", dict):
        completion["provider_state"] = result["provider_state"]
    return completion


def _calls(given: list[Any]) -> list[ToolCall]:
    calls: dict[str, ToolCall] = {}
    for item in given:
        if not (name := field(item, "name", str)):
            raise Malformed('a tool call has no "name"')
        call_id = str(item.get("id") or "")
        if not call_id or call_id in calls:
            call_id = f"call_{secrets.token_hex(8)}"
        args = _arguments(item.get("args"))
        call = calls[call_id] = ToolCall(id=call_id, name=name, args=args or {})
        if error := field(item, "error", str) or (_NOT_AN_OBJECT if args is None else ""):
            call["error"] = error
    return list(calls.values())


def _arguments(given: Any) -> dict[str, Any] | None:
    if given is None or given == "":
        return {}
    try:
        # An object makes the round trip too, which copies it and proves that it is JSON data.
        args = decode_json(given if isinstance(given, str) else encode_json(given))
    except (ValueError, TypeError, RecursionError):
        return None
    if args is None:
        return {}
    return args if isinstance(args, dict) else None


def _usage(given: Mapping[str, Any]) -> Usage:
    def first(*keys: str) -> int:
        return next(filter(None, (tokens(given, key) for key in keys)), 0)

    read = first("input_tokens", "prompt_tokens", "input")
    written = first("output_tokens", "completion_tokens", "output")
    total = max(read + written, first("total_tokens", "total"))
    return {"input_tokens": read, "output_tokens": written, "total_tokens": total}
