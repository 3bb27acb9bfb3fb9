"""OpenAI's Responses API, used without storing anything there."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from argus.core.jsondata import as_array, as_object, objects
from argus.dialects import SYSTEM_ROLES
from argus.dialects.messages import ToolSpec
from argus.dialects.requests import Call, Entry, Request, call_of, content_text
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
TEXT_PART = "input_text"
STREAMING: Json = {"stream": True}
_DELTAS = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "refusal",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.function_call_arguments.delta": "arguments",
}
# The items that ask for something to be done, each with the field that says what.
_CALLS = {
    **dict.fromkeys(("function_call", "mcp_call", "mcp_approval_request"), "arguments"),
    **dict.fromkeys(("shell_call", "local_shell_call", "computer_call"), "action"),
    "custom_tool_call": "input",
    "apply_patch_call": "operation",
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


def text_part(text: str) -> Json:
    return {"type": "input_text", "text": text}


def file_part(name: str, media_type: str, data_url: str) -> Json:
    if media_type.startswith("image/"):
        return {"type": "input_image", "image_url": data_url, "detail": "auto"}
    return {"type": "input_file", "filename": name, "file_data": data_url}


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
        event = as_object(event)
        name, item = field(event, "type", str) or name, field(event, "item", dict)
        if name in _ENDINGS:
            self.ended = True
            self._last = field(event, "response", dict) or {"error": event.get("error") or event}
        elif name == "response.output_item.done" and item.get("type") in _CALLS:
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


def read_request(body: Json) -> Request:
    system, given = content_text(body.get("instructions")), body.get("input")
    entries = [Entry("system", system, ("instructions",))] if system else []
    entries += [Entry("user", given)] if isinstance(given, str) else []
    for index, item in objects(given):
        kind, role = field(item, "type", str), item.get("role")
        if kind in _CALLS:
            entries.append(Entry("call", call=_call(item)))
        elif kind.endswith("_call_output"):
            text, call = content_text(item.get("output")), call_of(item.get("call_id"), "", 0)
            entries.append(Entry("result", text, ("input", index, "output"), call))
        elif role:
            text, place = content_text(item.get("content")), ("input", index, "content")
            if role in SYSTEM_ROLES:
                entries.append(Entry("system", text, place))
            else:
                entries.append(Entry("user" if role == "user" else "assistant", text))
    tools, stored = field(body, "tools", list), body.get("conversation")
    stored = stored.get("id") if isinstance(stored, dict) else stored
    unasked = any(
        own.get("type") == "mcp" and own.get("require_approval") not in (None, "always")
        for _, own in objects(tools)
    )
    elsewhere = "background" if body.get("background") else "an mcp tool" if unasked else ""
    return Request(entries, tools, text_in(body.get("previous_response_id") or stored), elsewhere)


def instruct(body: Json, text: str) -> Json:
    # Not as `instructions`, which would replace those of a stored prompt.
    return with_items(body, [{"role": "system", "content": text}])


def with_items(body: Json, first: list[Json]) -> Json:
    given = body.get("input")
    items = [{"role": "user", "content": given}] if isinstance(given, str) else given
    return body | {"input": first + as_array(items)}


def calls(reply: Json) -> list[Call]:
    items = field(reply, "output", list)
    return [_call(item) for item in items if field(item, "type", str) in _CALLS]


def answered(body: Json, reply: Json, results: Mapping[str, str]) -> Json:
    told = [{"type": "function_call_output", "call_id": i, "output": t} for i, t in results.items()]
    # A conversation that the service keeps has the rest already.
    earlier = with_items(body, [])["input"] + field(reply, "output", list)
    return body | {"input": told if body.get("conversation") else earlier + told}


def is_call(event: Json) -> bool:
    shown = field(field(event, "item", dict), "type", str)
    return shown in _CALLS or bool(calls(field(event, "response", dict)))


def ended(reply: Json, text: str) -> Json:
    items = objects(reply.get("output"))
    kept = [item for _, item in items if item.get("type") not in ("message", *_CALLS)]
    head = {"id": "resp_ended", "object": "response", "created_at": 1, "model": "", "tools": []}
    done = {"status": "completed", "error": None, "incomplete_details": None}
    own = _message(f"msg_{text_in(reply.get('id')).removeprefix('resp_') or 'ended'}_end", text)
    options = {"parallel_tool_calls": True, "tool_choice": "auto"}
    return head | options | reply | done | {"output": [*kept, own]}


def ending(sent: Sequence[Json], unsent: Sequence[Json], text: str) -> list[Json | str]:
    snapshots = [event["response"] for event in (*sent, *unsent) if event.get("response")]
    whole = ended(snapshots[-1] if snapshots else {}, text)
    own, events = whole["output"][-1], list[Json]()
    if not any(event.get("response") for event in sent):
        opened = whole | {"status": "in_progress", "output": []}
        events.append({"type": "response.created", "response": opened})
    items = {repr(e.get("output_index")): e for e in sent if e.get("item")}
    for index, event in items.items():
        if event.get("type") == "response.output_item.added":
            items[index] = _closed(event, sent)
            events.append(items[index])
    place = {"output_index": len(items)}
    inner, [part] = place | {"item_id": own["id"], "content_index": 0}, own["content"]
    empty = own | {"status": "in_progress", "content": []}
    output = [*(event["item"] for event in items.values()), own]
    events += [
        {"type": "response.output_item.added", **place, "item": empty},
        {"type": "response.content_part.added", **inner, "part": part | {"text": ""}},
        {"type": "response.output_text.delta", **inner, "delta": text, "logprobs": []},
        {"type": "response.output_text.done", **inner, "text": text, "logprobs": []},
        {"type": "response.content_part.done", **inner, "part": part},
        {"type": "response.output_item.done", **place, "item": own},
        {"type": "response.completed", "response": whole | {"output": output}},
    ]
    return [event | {"sequence_number": n} for n, event in enumerate(events, len(sent))]


def _closed(added: Json, sent: Sequence[Json]) -> Json:
    """The event that ends an item where the stream has left it."""
    item = added["item"]
    if item.get("type") == "message":
        deltas = (e for e in sent if e.get("type") == "response.output_text.delta")
        own = (e for e in deltas if e.get("output_index") == added.get("output_index"))
        item = _message(item.get("id"), "".join(text_in(event.get("delta")) for event in own))
    return added | {"type": "response.output_item.done", "item": item}


def _message(item_id: Any, text: str) -> Json:
    part = {"type": "output_text", "text": text, "annotations": []}
    head = {"type": "message", "id": item_id, "role": "assistant", "status": "completed"}
    return head | {"content": [part]}


def _call(item: Json) -> Call:
    name = item.get("name") or item["type"].removesuffix("_call")
    arguments = item.get(_CALLS[item["type"]], item.get("actions"))
    return call_of(item.get("call_id") or item.get("id"), name, arguments)


fold = _Fold
