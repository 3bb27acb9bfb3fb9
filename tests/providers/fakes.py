"""Model services that refuse what the real ones refuse. Pass one to the `serve` fixture.

    fake = FakeAnthropic(Say(calls=[("read_file", {"path": "a"})]), Say("Done."))
    provider = select_provider("anthropic", base_url=serve(fake).url, api_key=KEY)

A script step that is no `Say` is sent as it is. The last step repeats.
"""

import base64
import hashlib
import itertools
import json
import re
from dataclasses import dataclass, field

from tests.providers.streams import events_of, frames, streamed
from tests.support.server import Answer

KEY = "test-key-7Hq2mX9vLp4Rt8Zw"


@dataclass
class Say:
    text: str = ""
    # Pairs of a tool's name and its arguments.
    calls: list = field(default_factory=list)
    cut_short: bool = False


class Refused(Exception):
    def __init__(self, message, status=400, code=None):
        self.message, self.status, self.code = message, status, code


def require(condition, message, status=400, code=None):
    if not condition:
        raise Refused(message, status, code)


def only(data, *fields):
    require(not (extra := data.keys() - set(fields)), f"Unknown fields: {sorted(extra)}")


def sign(*signed):
    raw = hashlib.sha256(json.dumps(signed, sort_keys=True).encode()).digest()
    return base64.b64encode(raw).decode()


class Fake:
    """Every reply reports 30 tokens of input and 12 of output, in the service's own way."""

    # What follows the server's URL in a base URL.
    root = ""

    def __init__(self, *script):
        self.script = list(script) or [Say("Hello.")]
        self.refusals = []
        # Each accepted request's body, with the reply to it.
        self.exchanges = []
        # The events of each reply that was streamed.
        self.streams = []
        self.numbers = itertools.count(1)

    def __call__(self, seen):
        try:
            require(seen.method == "POST", "Method Not Allowed", 405)
            require(seen.headers.get("content-type") == "application/json", "Not JSON", 415)
            self.check(seen, seen.json)
        except Refused as refused:
            self.refusals.append(refused.message)
            return Answer(refused.status, self.error(refused))
        step = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        reply = self.reply(step, seen.json) if isinstance(step, Say) else step
        self.exchanges.append((seen.json, reply))
        if isinstance(step, Say) and self.wants_stream(seen):
            self.streams.append(events_of(reply, seen.json))
            return streamed(frames(self.streams[-1]))
        return reply

    def wants_stream(self, seen):
        return seen.json.get("stream") or seen.query.get("alt") == "sse"


class FakeAnthropic(Fake):
    def error(self, refused):
        kinds = {401: "authentication_error", 404: "not_found_error"}
        kind = kinds.get(refused.status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": refused.message}}

    def check(self, seen, body):
        require(seen.path == "/v1/messages", "Not Found", 404)
        key = seen.headers.get("x-api-key", seen.headers.get("authorization", ""))
        require(key.removeprefix("Bearer ") == KEY, "invalid x-api-key", 401)
        require(seen.headers.get("anthropic-version") == "2026-10-21", "bad anthropic-version")
        only(
            body,
            "model",
            "max_tokens",
            "system",
            "messages",
            "tools",
            "tool_choice",
            "cache_control",
            "stream",
        )
        known = re.fullmatch(r"claude-(sonnet-5-6|opus-5-6|haiku-5-5)", body["model"])
        require(known, f"model: {body['model']}", 404)
        require(body.get("max_tokens", 0) > 0, "max_tokens: Field required")
        require("tools" in body or "tool_choice" not in body, "tool_choice needs tools")
        for tool in body.get("tools", ()):
            only(tool, "name", "description", "input_schema")
            require(tool["input_schema"]["type"] == "object", "input_schema must be an object")
        roles = [turn["role"] for turn in body["messages"]]
        require(roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], "bad roles")
        waiting, used = [], set()
        for index, turn in enumerate(body["messages"]):
            require(blocks := turn["content"], "all messages must have non-empty content")
            results = [b["tool_use_id"] for b in blocks if b["type"] == "tool_result"]
            leading = [b.get("tool_use_id") for b in blocks[: len(waiting)]]
            require(results == leading == waiting, "tool_use ids without tool_result blocks")
            require("thinking" not in blocks[-1]["type"], "The final block cannot be `thinking`")
            waiting = [b["id"] for b in blocks if b["type"] == "tool_use"]
            for block in blocks:
                self.check_block(block, body, index, used)

    def check_block(self, block, body, index, used):
        if block["type"] == "text":
            require(block["text"].strip(), "text content blocks must contain non-whitespace text")
        elif block["type"] == "tool_use":
            require(re.fullmatch(r"[\w-]+", block["id"], re.ASCII), "id should match pattern")
            require(block["id"] not in used, "`tool_use` ids must be unique")
            require(isinstance(block["input"], dict), "input should be an object")
            used.add(block["id"])
        elif block["type"] == "tool_result":
            require(block["content"] or not block.get("is_error"), "content cannot be empty")
        else:
            valid = block == self.thinking(body, index)[block["type"] == "redacted_thinking"]
            require(valid, "This block is bound to a different conversation.")

    def thinking(self, body, index):
        signature = sign(body.get("system"), body.get("tools"), body["messages"][:index])
        return [
            {"type": "thinking", "thinking": "Let me see.", "signature": signature},
            {"type": "redacted_thinking", "data": signature},
        ]

    def reply(self, say, body):
        content = self.thinking(body, len(body["messages"]))
        content += [{"type": "text", "text": say.text}] if say.text else []
        content += [
            {"type": "tool_use", "id": f"toolu_{next(self.numbers)}", "name": name, "input": args}
            for name, args in say.calls
        ]
        reason = "tool_use" if say.calls else "end_turn"
        usage = {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 12}
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": "max_tokens" if say.cut_short else reason,
            "usage": usage | {"cache_creation_input_tokens": None},
        }


class FakeGemini(Fake):
    def __init__(self, *script, gives_ids=True):
        super().__init__(*script)
        self.gives_ids = gives_ids

    def error(self, refused):
        error = {"code": refused.status, "message": refused.message, "status": "INVALID_ARGUMENT"}
        return {"error": error | ({"details": [{"reason": refused.code}]} if refused.code else {})}

    def check(self, seen, body):
        methods = r"(?:generateContent|streamGenerateContent\?alt=sse)"
        path = re.fullmatch(r"/(v1|v1beta)/models/([^/]+):" + methods, seen.target)
        require(path, "Not Found", 404)
        right_key = seen.headers.get("x-goog-api-key") == KEY
        require(
            right_key, "API key not valid. Please pass a valid API key.", 400, "API_KEY_INVALID"
        )
        known = path[2] in ("gemini-3.8-flash", "gemini-4-hydrogen")
        alias = path.groups() == ("v1beta", "gemini-flash-latest")
        require(known or alias, f"models/{path[2]} is not found for API version {path[1]}", 404)
        only(body, "contents", "systemInstruction", "tools", "toolConfig", "generationConfig")
        only(body.get("generationConfig", {}), "maxOutputTokens")
        for tool in body.get("tools", ()):
            require(tool["functionDeclarations"], "tool_type must have one initialized field")
            for declared in tool["functionDeclarations"]:
                only(declared, "name", "description", "parametersJsonSchema")
        waiting, last_role = [], None
        for content in [*body["contents"], {"role": "user", "parts": [{"text": "end"}]}]:
            require(content["role"] in ("user", "model"), "Please use a valid role")
            require(parts := content["parts"], "contents.parts must not be empty")
            require(all(part != {"text": ""} for part in parts), "empty text parameter")
            results = [part["functionResponse"] for part in parts if "functionResponse" in part]
            named = [(result.get("id"), result["name"]) for result in results]
            require(named == waiting, "function response parts must equal function call parts")
            require(all(isinstance(r["response"], dict) for r in results), "Invalid response")
            calls = [part for part in parts if "functionCall" in part]
            if calls:
                require(last_role == "user", "a function call turn must follow a user turn")
                valid = (sign(calls[0]["functionCall"]), "skip_thought_signature_validator")
                require(calls[0].get("thoughtSignature") in valid, "Corrupted thought signature.")
            waiting = [(c["functionCall"].get("id"), c["functionCall"]["name"]) for c in calls]
            last_role = content["role"]

    def reply(self, say, body):
        calls = [{"functionCall": {"name": name, "args": args}} for name, args in say.calls]
        for call in calls if self.gives_ids else ():
            call["functionCall"]["id"] = f"fc{next(self.numbers)}"
        if calls:
            calls[0]["thoughtSignature"] = sign(calls[0]["functionCall"])
        parts = [{"text": "Let me see.", "thought": True}]
        parts += [{"text": say.text}] if say.text else []
        candidate = {"finishReason": "MAX_TOKENS" if say.cut_short else "STOP"}
        if say.text or calls:
            candidate["content"] = {"role": "model", "parts": parts + calls}
        usage = {"promptTokenCount": 30, "candidatesTokenCount": 5, "thoughtsTokenCount": 7}
        return {"candidates": [candidate], "usageMetadata": usage | {"totalTokenCount": 42}}


class FakeOllama(Fake):
    """Like the real one, it answers an overflow from what fits, unless told not to."""

    def error(self, refused):
        return {"error": refused.message}

    def check(self, seen, body):
        require(seen.path == "/api/chat", "404 page not found", 404)
        require(body["model"] == "llama3.2", f"model '{body['model']}' not found", 404)
        only(body, "model", "messages", "tools", "stream", "truncate", "options")
        only(options := body.get("options", {}), "num_ctx", "num_predict")
        fits = sum(len(m["content"]) for m in body["messages"]) / 4 <= options.get("num_ctx", 4096)
        require(fits or body.get("truncate", True), "the input length exceeds the context length")
        for message in body["messages"]:
            require(message["role"] != "tool" or message["tool_name"], "tool_name is missing")
            for call in message.get("tool_calls", ()):
                require(isinstance(call["function"]["arguments"], dict), "cannot unmarshal string")

    def reply(self, say, body):
        message = {"role": "assistant", "content": say.text, "thinking": "Let me see."}
        if say.calls:
            message["tool_calls"] = [
                {"function": {"name": name, "arguments": args}} for name, args in say.calls
            ]
        reply = {"model": body["model"], "message": message, "done": True}
        reply["done_reason"] = "length" if say.cut_short else "stop"
        reply |= {"prompt_eval_count": 30, "eval_count": 12}
        return reply

    def wants_stream(self, seen):
        return seen.json.get("stream", True)


class FakeJev(Fake):
    """Its steps are made by `decision`."""

    root = "/v1/systemone"

    def error(self, refused):
        return {"detail": [{"loc": ["body"], "msg": refused.message, "type": "value_error"}]}

    def check(self, seen, body):
        require(seen.path == self.root, "Not Found", 404)
        require(seen.headers.get("authorization") == f"Bearer {KEY}", "Invalid key", 401)
        require(body.keys() == {"model", "state", "questions"}, "Field required", 422)
        require(body["model"] == "jev-latest", "Unknown model", 422)
        risk = body["questions"]["risk"]
        require(risk["type"] == "choice" and risk["instructions"], "Invalid question", 422)
        require(list(risk["criteria"]) == ["safe", "review", "dangerous"], "Invalid criteria", 422)


def decision(choice, confidence):
    probabilities = {"safe": 0.98, "review": 0.01, "dangerous": 0.01}
    risk = {"type": "choice", "choice": choice, "confidence": confidence}
    return {
        "model": "jev-latest",
        "answers": {"risk": risk | {"probabilities": probabilities}},
        "usage": {"input_tokens": 30, "output_tokens": 12},
    }
