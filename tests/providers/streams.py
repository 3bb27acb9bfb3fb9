"""Cut a fake's whole reply into the events that its service would stream."""

import json

from tests.support.server import Answer


def halves(text):
    return list(filter(None, (text[: len(text) // 2], text[len(text) // 2 :])))


def anthropic(reply):
    start = reply | {"content": [], "stop_reason": None}
    yield {
        "type": "message_start",
        "message": start | {"usage": reply["usage"] | {"output_tokens": 1}},
    }
    for index, block in enumerate(reply["content"]):
        texts = {key: block[key] for key in ("text", "thinking") if key in block}
        deltas = [
            {"type": f"{key}_delta", key: half} for key in texts for half in halves(texts[key])
        ]
        empty = dict.fromkeys(texts, "")
        if "signature" in block:
            empty["signature"] = ""
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        if "input" in block:
            empty["input"] = {}
            pieces = ["", *halves(json.dumps(block["input"]))]
            deltas += [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": one} for one in deltas)
        yield {"type": "content_block_stop", "index": index}
    usage = {"output_tokens": 12, "input_tokens": None, "cache_read_input_tokens": None}
    yield {"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}, "usage": usage}
    yield {"type": "message_stop"}


def chat(reply, with_usage=True):
    [choice] = reply["choices"]
    message, head = choice["message"], reply | {"object": "chat.completion.chunk", "usage": None}
    deltas = [{"role": "assistant", "content": ""}]
    for detail in message.get("reasoning_details", ()):
        if "text" in detail:
            unsigned = detail | {"signature": None}
            deltas += [
                {"reasoning_details": [unsigned | {"text": h}]} for h in halves(detail["text"])
            ]
        deltas.append({"reasoning_details": [detail | ({"text": ""} if "text" in detail else {})]})
    for key in ("reasoning", "content"):
        deltas += [{key: half} for half in halves(message.get(key) or "")]
    for index, call in enumerate(message.get("tool_calls") or ()):
        function = call["function"]
        pieces = [call | {"function": function | {"arguments": ""}}]
        pieces += [{"function": {"arguments": half}} for half in halves(function["arguments"])]
        deltas += [{"tool_calls": [piece | {"index": index}]} for piece in pieces]
    for delta, reason in [*((delta, None) for delta in deltas), ({}, choice["finish_reason"])]:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
    if with_usage:
        yield head | {"choices": [], "usage": reply["usage"]}


def responses(reply):
    opened = reply | {"status": "in_progress", "output": [], "usage": None}
    events = [{"type": "response.created", "response": opened}]
    for index, item in enumerate(reply["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        events.append({"type": "response.output_item.added", "output_index": index, "item": item})
        for name, text, more in (
            *(
                ("reasoning_summary_text", p["text"], {"summary_index": 0})
                for p in item.get("summary", ())
            ),
            *(
                ("output_text", p["text"], {"content_index": 0, "logprobs": []})
                for p in item.get("content", ())
            ),
            ("function_call_arguments", item.get("arguments", ""), {}),
        ):
            events += [
                {"type": f"response.{name}.delta", "delta": h, **place, **more}
                for h in halves(text)
            ]
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": f"response.{reply['status']}", "response": reply})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def gemini(reply):
    [candidate] = reply["candidates"]
    for part in candidate.get("content", {}).get("parts", ()):
        for piece in [part | {"text": half} for half in halves(part.get("text", ""))] or [part]:
            content = {"role": "model", "parts": [piece]}
            yield {"candidates": [{"content": content}], "usageMetadata": {"promptTokenCount": 30}}
    yield reply | {
        "candidates": [candidate | {"content": {"role": "model", "parts": [{"text": ""}]}}]
    }


def ollama(reply):
    message, empty = reply["message"], {"role": "assistant", "content": ""}
    pieces = [{key: half} for key in ("thinking", "content") for half in halves(message[key])]
    pieces += [{"tool_calls": [call]} for call in message.get("tool_calls", ())]
    yield from ({"model": reply["model"], "message": empty | one, "done": False} for one in pieces)
    yield reply | {"message": empty}


def events_of(reply, body):
    if "choices" in reply:
        return list(chat(reply, "stream_options" in body))
    kinds = {"content": anthropic, "output": responses, "candidates": gemini, "message": ollama}
    return next(list(cut(reply)) for key, cut in kinds.items() if key in reply)


def frames(events):
    """Each event's bytes, as its service frames them."""
    texts = [json.dumps(event, ensure_ascii=False) for event in events]
    if "done" in events[0]:
        return [f"{text}\n".encode() for text in texts]
    if "candidates" in events[0]:
        return [f"data: {text}\r\n\r\n".encode() for text in texts]
    if "choices" in events[0]:
        return [b": waiting\n\n", *(f"data: {text}\n\n".encode() for text in [*texts, "[DONE]"])]
    named = [
        f"event: {e['type']}\ndata: {t}\n\n".encode() for e, t in zip(events, texts, strict=True)
    ]
    return [named[0], b'event: ping\ndata: {"type": "ping"}\n\n', *named[1:]]


def streamed(chunks):
    return Answer(200, iter(chunks), {"Content-Type": "text/event-stream"})
