"""The Chat Completions API, which OpenRouter, Groq and most local servers speak."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from argus.core.jsondata import as_array, as_object, objects
from argus.dialects import SYSTEM_ROLES
from argus.dialects.messages import Message, ToolSpec
from argus.dialects.requests import Call, Entry, Request, call_of, content_text
from argus.dialects.wire import (
    Json,
    Malformed,
    Prompt,
    Stretch,
    declaration,
    error_in,
    field,
    json_text,
    text_in,
)

PATH = "/chat/completions"
TEXT_PART = "text"
STREAMING: Json = {"stream": True, "stream_options": {"include_usage": True}}
# Reasoning that a server expects back in the field where it gave it.
_REASONING_FIELDS = ("reasoning_details", "reasoning_content")


def turns(stretch: Stretch) -> list[Json]:
    messages: list[Json] = []
    for _, message, saved in stretch.entries:
        text = message["text"]
        if message["role"] == "user":
            messages.append({"role": "user", "content": text})
        elif message["role"] == "tool":
            messages.append({"role": "tool", "tool_call_id": message["call_id"], "content": text})
        elif text or message.get("tool_calls"):
            messages.append(_assistant(message, *saved))
    return messages


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def file_part(name: str, media_type: str, data_url: str) -> Json:
    if media_type.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": data_url}}
    return {"type": "file", "file": {"filename": name, "file_data": data_url}}


def write(prompt: Prompt, cap_field: str = "max_tokens") -> Json:
    body: Json = {"model": prompt.model, "messages": with_system(prompt)}
    if prompt.tools:
        body["tools"] = prompt.tools
        if prompt.final:
            body["tool_choice"] = "none"
    if prompt.max_tokens:
        body[cap_field] = prompt.max_tokens
    return body


def read(data: Json) -> Json:
    choices = field(data, "choices", list)
    if not (choices and (message := field(choices[0], "message", dict))):
        raise Malformed('it has no "choices" with a "message"')
    said = _said(message)
    saved = {key: message[key] for key in _REASONING_FIELDS if message.get(key)}
    return said | {
        "tool_calls": function_calls(message),
        "usage": data.get("usage"),
        "finish_reason": "refusal" if said["refusal"] else choices[0].get("finish_reason"),
        "saved": [saved] if saved else [],
    }


class _Fold:
    def __init__(self) -> None:
        self.ended = False
        self._rest: Json = {}
        self._said: defaultdict[str, list[str]] = defaultdict(list)
        self._calls: list[Json] = []
        self._by_index: dict[str, Json] = {}
        self._reasoning_field = "reasoning"
        # Each item of `reasoning_details`, with the pieces of its text.
        self._details: list[tuple[Json, list[str]]] = []

    def add(self, name: str, event: Any) -> dict[str, str]:
        if not isinstance(event, dict):
            self.ended |= str(event).strip() == "[DONE]"
            return {}
        choice = (field(event, "choices", list) or [{}])[0]
        delta = field(choice, "delta", dict)
        rest = {
            "error": error_in(event),
            "usage": event.get("usage") or field(event, "x_groq", dict).get("usage"),
            "reason": choice.get("finish_reason"),
        }
        self._rest |= {key: value for key, value in rest.items() if value}
        # Not every compatible server sends [DONE].
        self.ended |= bool(rest["error"] or rest["reason"])
        if delta.get("reasoning_content"):
            self._reasoning_field = "reasoning_content"
        for detail in as_array(delta.get("reasoning_details")):
            self._add_detail(as_object(detail))
        said = _said(delta)
        for kind, piece in said.items():
            self._said[kind].append(piece)
        return said | {"arguments": "".join(map(self._add_call, _calls_in(delta)))}

    def reply(self) -> Json:
        calls = [
            {"id": c["id"], "function": {"name": c["name"], "arguments": "".join(c["pieces"])}}
            for c in self._calls
        ]
        names = {"content": "text", self._reasoning_field: "reasoning", "refusal": "refusal"}
        message: Json = {name: "".join(self._said[kind]) for name, kind in names.items()}
        message["reasoning_details"] = [
            item | ({key: "".join(pieces)} if (key := _text_key(item)) else {})
            for item, pieces in self._details
        ]
        choice = {
            "message": message | {"tool_calls": calls},
            "finish_reason": self._rest.get("reason"),
        }
        return self._rest | {"choices": [choice]}

    def _add_detail(self, piece: Json) -> None:
        """Text comes in pieces, with its signature last, and must go back as one item."""
        key, (last, _) = _text_key(piece), self._details[-1] if self._details else ({}, [])
        same = all(last.get(name) == piece.get(name) for name in ("type", "index"))
        if not (same and _text_key(last)):
            self._details.append((dict(piece), []))
        item, pieces = self._details[-1]
        item |= {name: value for name, value in piece.items() if value}
        pieces.append(text_in(piece.get(key)))

    def _add_call(self, piece: Any) -> str:
        function, index = field(piece, "function", dict), repr(piece.get("index"))
        new = {"id": piece.get("id"), "name": function.get("name")}
        call = self._by_index.get(index)
        # Some servers give every call the index 0.
        if not call or (
            new["name"] and any(v and call[k] not in (None, "", v) for k, v in new.items())
        ):
            call = self._by_index[index] = new | {"pieces": []}
            self._calls.append(call)
        call |= {key: call[key] or value for key, value in new.items()}
        given = function.get("arguments") or ""
        call["pieces"].append(text := given if isinstance(given, str) else json_text(given))
        return text


def _text_key(detail: Json) -> str:
    return next((key for key in ("text", "summary") if key in detail), "")


def _said(message: Json) -> Json:
    """Servers differ in where they put reasoning, and some give the content as a list of parts."""
    content = message.get("content")
    parts = content if isinstance(content, list) else [{"text": field(message, "content", str)}]
    thought = (message.get(key) for key in ("reasoning_content", "reasoning", "reasoning_details"))
    return {
        "text": text_in(parts, ("text",)),
        "reasoning": next(filter(None, map(text_in, thought)), "") + text_in(parts, ("thinking",)),
        "refusal": field(message, "refusal", str) + text_in(parts, ("refusal",)),
    }


def with_system(prompt: Prompt) -> list[Json]:
    system = [{"role": "system", "content": prompt.system}] if prompt.system.strip() else []
    return system + prompt.turns


def tool(spec: ToolSpec) -> Json:
    return {"type": "function", "function": declaration(spec)}


def function_calls(message: Json) -> list[Json]:
    calls = [(call, field(call, "function", dict)) for call in field(message, "tool_calls", list)]
    return [
        {"id": call.get("id"), "name": function.get("name"), "args": function.get("arguments")}
        for call, function in calls
    ]


def _assistant(message: Message, reasoning: Json | None = None) -> Json:
    wire: Json = {"role": "assistant", "content": message["text"] or None}
    if calls := message.get("tool_calls"):
        wire["tool_calls"] = [
            {
                "id": call["id"],
                "type": "function",
                "function": {"name": call["name"], "arguments": json_text(call["args"])},
            }
            for call in calls
        ]
    return wire | reasoning if reasoning else wire


def read_request(body: Json) -> Request:
    entries: list[Entry] = []
    for index, message in objects(body.get("messages")):
        role, text = message.get("role"), content_text(message.get("content"))
        place = ("messages", index, "content")
        if role in ("tool", "function"):
            entries.append(
                Entry("result", text, place, call_of(message.get("tool_call_id"), "", 0))
            )
        elif role == "assistant":
            entries.append(Entry("assistant", text, place))
            entries += (Entry("call", call=call) for call in _made(message))
        else:
            entries.append(Entry("system" if role in SYSTEM_ROLES else "user", text, place))
    return Request(entries, field(body, "tools", list) + field(body, "functions", list))


def instruct(body: Json, text: str) -> Json:
    first = {"role": "system", "content": text}
    return body | {"messages": [first, *field(body, "messages", list)]}


def calls(reply: Json) -> list[Call]:
    messages = (field(choice, "message", dict) for choice in field(reply, "choices", list))
    return [call for message in messages for call in _made(message)]


def answered(body: Json, reply: Json, results: Mapping[str, str]) -> Json:
    made = field(field(reply, "choices", list)[0], "message", dict)
    typed = [{"type": "function"} | call for call in field(made, "tool_calls", list)]
    own = {"role": "assistant", "content": None} | {k: v for k, v in made.items() if v}
    told = ({"role": "tool", "tool_call_id": i, "content": text} for i, text in results.items())
    return body | {"messages": [*field(body, "messages", list), own | {"tool_calls": typed}, *told]}


def is_call(event: Json) -> bool:
    choices = field(event, "choices", list)
    return any(_calls_in(field(c, key, dict)) for c in choices for key in ("delta", "message"))


def ended(reply: Json, text: str) -> Json:
    choice = {"index": 0, "message": {"role": "assistant", "content": text}}
    head = {"id": "chatcmpl-ended", "object": "chat.completion", "created": 1, "model": ""}
    return head | reply | {"choices": [choice | {"finish_reason": "stop"}]}


def ending(sent: Sequence[Json], unsent: Sequence[Json], text: str) -> list[Json | str]:
    latest = ended(next(reversed([*sent, *unsent]), {}), "")
    head = {key: latest[key] for key in ("id", "created", "model")}
    head["object"] = "chat.completion.chunk"
    # Clients join the pieces of every field, so the role must come only once.
    deltas = (field(c, "delta", dict) for event in sent for c in field(event, "choices", list))
    role = {} if any(delta.get("role") for delta in deltas) else {"role": "assistant"}
    usage = [{"choices": [], "usage": event["usage"]} for event in unsent if event.get("usage")]
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": role | {"content": text}, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]},
    ]
    return [*(head | chunk for chunk in chunks + usage[-1:]), "[DONE]"]


def _calls_in(message: Json) -> list[Any]:
    """With the older `function_call`, and calls of custom tools, in the usual form."""
    found = list(field(message, "tool_calls", list))
    for index, call in enumerate(found):
        if custom := field(call, "custom", dict):
            found[index] = call | {"function": custom | {"arguments": custom.get("input")}}
    older = field(message, "function_call", dict)
    return [*found, {"function": older}] if any(older.values()) else found


def _made(message: Json) -> list[Call]:
    found = function_calls({"tool_calls": _calls_in(message)})
    return [call_of(call["id"], call["name"], call["args"]) for call in found]


fold = _Fold
