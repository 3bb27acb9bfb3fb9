"""Strict fakes of the services that speak OpenAI's APIs."""

import json

from tests.providers.fakes import KEY, Fake, only, require, sign


class FakeChat(Fake):
    """A local server with the Chat Completions API. It takes any model, and any key or none."""

    root = "/v1"
    fields = ("max_tokens",)
    assistant_fields = ()

    def error(self, refused):
        error = {"message": refused.message, "type": "invalid_request_error", "param": None}
        return {"error": error | {"code": refused.code}}

    def check_account(self, seen, body):
        pass

    def check(self, seen, body):
        require(seen.path == f"{self.root}/chat/completions", "Invalid URL", 404)
        self.check_account(seen, body)
        only(
            body,
            "model",
            "messages",
            "tools",
            "tool_choice",
            "stream",
            "stream_options",
            *self.fields,
        )
        require(body.get("stream") or "stream_options" not in body, "stream_options needs stream")
        require(body.get("tools") != [], "tools: empty array")
        require("tools" in body or "tool_choice" not in body, "tool_choice needs tools")
        for tool in body.get("tools", ()):
            require(tool["type"] == "function" and tool["function"]["name"], "Invalid tool")
        waiting = []
        for message in [*body["messages"], {"role": "user", "content": ""}]:
            if message["role"] == "tool":
                only(message, "role", "tool_call_id", "content")
                require(message["tool_call_id"] in waiting, "'tool' must follow 'tool_calls'")
                waiting.remove(message["tool_call_id"])
            else:
                require(not waiting, "'tool_calls' must be followed by tool messages")
            if message["role"] != "assistant":
                require(isinstance(message["content"], str), "content must be a string")
                continue
            only(message, "role", "content", "tool_calls", *self.assistant_fields)
            require(message.get("tool_calls") != [], "tool_calls: empty array")
            require(message["content"] or "tool_calls" in message, "content is required")
            for call in message.get("tool_calls", ()):
                require(isinstance(call["function"]["arguments"], str), "arguments: not a string")
                waiting.append(call["id"])

    def reply(self, say, body):
        message = {"role": "assistant", "content": say.text or None}
        if say.calls:
            message["tool_calls"] = [
                {
                    "id": f"call_{next(self.numbers)}",
                    "type": "function",
                    "function": {"name": name, "arguments": json.dumps(args)},
                }
                for name, args in say.calls
            ]
        reason = "length" if say.cut_short else "tool_calls" if say.calls else "stop"
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {"prompt_tokens": 30, "completion_tokens": 12, "total_tokens": 42},
        }


class _CloudChat(FakeChat):
    def check_account(self, seen, body):
        key = seen.headers.get("authorization", "").removeprefix("Bearer ")
        require(key == KEY, f"Incorrect API key provided: {key[:8]}***{key[-4:]}", 401)
        self.check_model(body["model"])

    def check_model(self, model):
        message = f"The model `{model}` does not exist or you do not have access to it."
        require(model in self.models, message, 404, "model_not_found")


class FakeGroq(_CloudChat):
    root = "/openai/v1"
    models = ("openai/gpt-oss-120b",)

    def reply(self, say, body):
        reply = super().reply(say, body)
        reply["choices"][0]["message"]["reasoning"] = "Let me see."
        return reply


class FakeOpenRouter(_CloudChat):
    root = "/api/v1"
    models = ("openai/gpt-oss-120b", "anthropic/claude-sonnet-5-6")
    assistant_fields = ("reasoning_details",)
    details = (
        {"type": "reasoning.text", "text": "Let me see.", "signature": sign("text"), "index": 0},
        {"type": "reasoning.encrypted", "data": sign("reasoning"), "index": 0},
    )

    def error(self, refused):
        return {"error": {"code": refused.status, "message": refused.message}}

    def check_model(self, model):
        require(model in self.models, f"{model} is not a valid model ID")

    def check(self, seen, body):
        super().check(seen, body)
        for message in body["messages"]:
            details = tuple(message.get("reasoning_details", self.details))
            require(details == self.details, "Invalid signature in reasoning_details")

    def reply(self, say, body):
        reply = super().reply(say, body)
        reply["choices"][0]["message"]["reasoning_details"] = list(self.details)
        return reply


class FakeOpenAI(_CloudChat):
    """Serves both Chat Completions and Responses."""

    models = ("gpt-6-luna", "gpt-5.6-sol", "gpt-5.5", "o3", "gpt-6.2-sol", "gpt-6-astra", "o3-pro")
    fields = ("max_completion_tokens", "reasoning_effort")

    def check(self, seen, body):
        if seen.path == "/v1/responses":
            self.check_account(seen, body)
            self.check_responses(body)
            return
        super().check(seen, body)
        model, effort = body["model"], body.get("reasoning_effort")
        require(model != "o3-pro", "This model is only supported in v1/responses", 404)
        require(model != "o3" or effort != "none", "Unsupported value: 'none'")
        if "tools" in body:
            require(model not in ("gpt-6.2-sol", "gpt-6-astra"), "Use /v1/responses for tools")
            limited = model in ("gpt-6-luna", "gpt-5.6-sol")
            require(effort == "none" or not limited, "Function tools need reasoning_effort 'none'")

    def check_responses(self, body):
        only(
            body,
            "model",
            "instructions",
            "input",
            "max_output_tokens",
            "store",
            "stream",
            "tools",
            "tool_choice",
        )
        require(body.get("store") is False, "This organization does not allow storage")
        require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens: below minimum")
        for tool in body.get("tools", ()):
            only(tool, "type", "name", "description", "parameters", "strict")
            require(tool.get("strict") is False, "Invalid schema: 'required' must list every key")
        items, waiting = body["input"], []
        for before, item, after in zip([{}, *items], items, [*items[1:], {}], strict=False):
            if item.get("type") == "reasoning":
                valid = item.get("encrypted_content") == sign(item["id"])
                require(valid, "The encrypted content could not be verified.")
                require("id" in after, "reasoning was provided without its following item")
            elif "id" in item:
                require("id" in before, "An item was provided without its 'reasoning' item")
            if item.get("type") == "function_call":
                require(isinstance(item["arguments"], str), "arguments: not a string")
                waiting.append(item["call_id"])
            elif item.get("type") == "function_call_output":
                require(item["call_id"] in waiting, "No tool call found for function call output")
                waiting.remove(item["call_id"])
        require(not waiting, "No tool output found for function call")

    def reply(self, say, body):
        if "input" not in body:
            return super().reply(say, body)
        summary = [{"type": "summary_text", "text": "Let me see."}]
        name = f"rs_{next(self.numbers)}"
        output = [
            {"type": "reasoning", "id": name, "summary": summary, "encrypted_content": sign(name)}
        ]
        if say.text:
            content = [{"type": "output_text", "text": say.text, "annotations": []}]
            message = {"type": "message", "id": "msg_1", "role": "assistant", "content": content}
            output.append(message | {"status": "completed"})
        for (name, args), number in zip(say.calls, self.numbers, strict=False):
            call = {"type": "function_call", "id": f"fc_{number}", "call_id": f"call_{number}"}
            output.append(call | {"name": name, "arguments": json.dumps(args)})
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 1,
            "model": body["model"],
            "status": "incomplete" if say.cut_short else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if say.cut_short else None,
            "error": None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": 30,
                "input_tokens_details": {"cached_tokens": 20, "cache_write_tokens": 0},
                "output_tokens": 12,
                "output_tokens_details": {"reasoning_tokens": 7},
                "total_tokens": 42,
            },
        }
