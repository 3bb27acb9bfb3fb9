"""Stand-ins for the servers that `init` knows.

The LangGraph, ADK, Vercel, A2A and chat shapes are cut down from the real servers' replies, and
Dify's from its OpenAPI document. A word of the prompt picks the script: "crash", "hold", "unsafe",
"long" or "twice".
"""

import json
import uuid
from collections import defaultdict

from tests.support.server import Answer


def sse(*events):
    """Each event is its data, or its name and data."""
    pairs = [event if isinstance(event, tuple) else ("", event) for event in events]
    frames = [
        f"event: {name}\n" * bool(name) + f"data: {json.dumps(data)}\n\n" for name, data in pairs
    ]
    return Answer(200, "".join(frames).encode(), {"Content-Type": "text/event-stream"})


class Service:
    def __init__(self):
        # What the client has made and not yet deleted.
        self.objects = {}
        self.prompts = []
        # The prompts of each conversation that the server keeps.
        self.heard = defaultdict(list)


class LangGraph(Service):
    def __call__(self, seen):
        match seen.method, *seen.path.strip("/").split("/"):
            case "POST", "threads":
                self.objects[seen.json["thread_id"]] = []
                return {"thread_id": seen.json["thread_id"]}
            case "POST", "threads", thread, "runs":
                self.objects[thread] += self._states(seen.json)
                return {"run_id": "r1", "thread_id": thread, "status": "pending"}
            case "GET", "threads", thread, "runs", "r1":
                return {
                    "run_id": "r1",
                    "status": "success" if self.objects[thread][1:] else "error",
                }
            case "GET", "threads", thread, "state":
                return {"values": {"messages": self.objects[thread][-1]["messages"]}}
            case "DELETE", "threads", thread:
                del self.objects[thread]
                return Answer(204)
            case "POST", "runs", "stream":
                states = [("values", state) for state in self._states(seen.json)]
                crash = [] if states[1:] else [("error", {"error": "RuntimeError"})]
                return sse(("metadata", {"run_id": "r1"}), *states, *crash)
        return Answer(404, {})

    def _states(self, body):
        assert body["assistant_id"] == "mine"
        kinds = {"user": "human", "assistant": "ai"}
        said = [
            {"type": kinds[m["role"]], "content": m["content"]} for m in body["input"]["messages"]
        ]
        self.prompts = [message["content"] for message in said if message["type"] == "human"]
        prompt = self.prompts[-1]
        call = {"name": "lookup", "args": {"query": prompt}, "id": "c1", "type": "tool_call"}
        steps = [
            {"type": "ai", "content": "Let me look." * ("twice" in prompt), "tool_calls": [call]},
            {"type": "tool", "content": "result", "name": "lookup", "tool_call_id": "c1"},
            {"type": "ai", "content": "Found it.", "tool_calls": []},
        ]
        states = [{"messages": said + steps[:count]} for count in range(4)]
        if "hold" in prompt:
            return [*states[:2], states[1] | {"__interrupt__": [{"value": "approve?"}]}]
        return states[:1] if "crash" in prompt else states


class Adk(Service):
    def __call__(self, seen):
        match seen.method, *seen.path.strip("/").split("/"):
            case "POST", "apps", "mine", "users", user, "sessions":
                self.objects[seen.json["sessionId"]] = user
                return {"id": seen.json["sessionId"], "appName": "mine", "userId": user}
            case "DELETE", "apps", "mine", "users", _, "sessions", session:
                del self.objects[session]
                return b"null"
            case "POST", "run_sse" if self.objects[seen.json["sessionId"]] == seen.json["userId"]:
                self.prompts = self.heard[seen.json["sessionId"]]
                self.prompts.append(seen.json["newMessage"]["parts"][0]["text"])
                return sse(*self._events(self.prompts[-1]))
        return Answer(404, {})

    def _events(self, prompt):
        def event(role, *parts):
            return {"content": {"parts": parts, "role": role}, "author": "mine"}

        if "crash" in prompt:
            return [{"errorCode": "RuntimeError"}, {"error": "RuntimeError: boom"}]
        if "long" in prompt:
            return [event("model", {"text": "Found"}) | {"errorCode": "MAX_TOKENS"}]
        if "unsafe" in prompt:
            return [{"errorCode": "SAFETY", "errorMessage": "blocked"}]
        call = {"id": "adk-1", "args": {"query": prompt}, "name": "lookup"}
        asking = {"name": "adk_request_confirmation", "args": {"originalFunctionCall": call}}
        result = event("user", {"functionResponse": {"name": "lookup", "response": {}}})
        answer = event("model", {"text": "Found "}, {"text": "it."})
        ending = (
            [event("model", {"functionCall": asking}), result]
            if "hold" in prompt
            else [result, answer]
        )
        said = [{"text": "Let me look."}] * ("twice" in prompt)
        return [event("model", *said, {"functionCall": call}), *ending]


class Dify(Service):
    def __call__(self, seen):
        assert seen.headers["authorization"] == "Bearer test-key-123"
        match seen.method, *seen.path.removeprefix("/v1").strip("/").split("/"):
            case "POST", "chat-messages":
                body = seen.json
                user = self.objects.setdefault(
                    body.get("conversation_id", str(uuid.uuid4())), body["user"]
                )
                assert (user, body["response_mode"]) == (body["user"], "streaming")
                self.prompts = self.heard[body.get("conversation_id")]
                self.prompts.append(body["query"])
                return sse(*self._events(body["query"]))
            case "GET", "conversations":
                own = [key for key, user in self.objects.items() if user == seen.query["user"]]
                return {"data": [{"id": key} for key in own], "has_more": False}
            case "DELETE", "conversations", key if self.objects[key] == seen.json["user"]:
                del self.objects[key]
                return Answer(204)
        return Answer(404, {})

    def _events(self, prompt):
        if "crash" in prompt:
            return [{"event": "error", "status": 400, "code": "completion_request_error"}]
        arguments = json.dumps({"lookup": {"query": prompt}})
        return [
            {"event": "agent_thought", "tool": "", "tool_input": ""},
            {"event": "agent_thought", "tool": "lookup", "tool_input": arguments},
            *({"event": "agent_message", "answer": text} for text in ("Found ", "it.")),
            {"event": "message_end", "metadata": {}},
        ]


class Vercel(Service):
    """The UI message stream of version 6."""

    def __call__(self, seen):
        if seen.path != "/api/chat":
            return Answer(404, {})
        messages = seen.json["messages"]
        assert [m["role"] for m in messages] == (["user", "assistant"] * len(messages))[
            : len(messages)
        ]
        assert len({message["id"] for message in messages}) == len(messages)
        self.prompts = [message["parts"][0]["text"] for message in messages[::2]]
        return Answer(200, self._body(self.prompts[-1]).encode())

    def _body(self, prompt):
        lines = [json.dumps({"type": kind} | fields) for kind, fields in self._parts(prompt)]
        return "".join(f"data: {line}\n\n" for line in [*lines, "[DONE]"])

    def _parts(self, prompt):
        if "crash" in prompt:
            yield "error", {"errorText": "An error occurred."}
            return
        yield "start-step", {}
        yield "reasoning-delta", {"delta": "Thinking."}
        if "unsafe" in prompt:
            yield "finish", {"finishReason": "content-filter"}
            return
        yield "text-delta", {"delta": "Let me look." * ("twice" in prompt)}
        yield "tool-input-available", {"toolName": "lookup", "input": {"query": prompt}}
        if "hold" in prompt:
            yield "tool-approval-request", {"toolCallId": "c1"}
        else:
            yield "start-step", {}
            yield from (("text-delta", {"delta": text}) for text in ("Found ", "it."))
        yield "finish", {"finishReason": "length" if "long" in prompt else "stop"}


class Vercel4(Vercel):
    """The data stream of version 4."""

    def _body(self, prompt):
        codes = {"error": "3", "start-step": "f", "reasoning-delta": "g", "text-delta": "0"}
        codes |= {"tool-input-available": "9", "finish": "d"}
        lines = []
        for kind, fields in self._parts(prompt):
            fields = {"args" if name == "input" else name: fields[name] for name in fields}
            value = fields.get("delta", fields.get("errorText", fields))
            lines.append(f"{codes[kind]}:{json.dumps(value)}\n")
        return "".join(lines)


class VercelText(Vercel):
    def _body(self, prompt):
        return "".join(f["delta"] for kind, f in self._parts(prompt) if kind == "text-delta")


class A2a(Service):
    def __call__(self, seen):
        request = seen.json
        if request["method"] == "SendMessage":
            self.prompts.append(request["params"]["message"]["parts"][0]["text"])
        state = "TASK_STATE_FAILED" if "crash" in self.prompts[-1] else "TASK_STATE_COMPLETED"
        task = {"id": "t1", "contextId": "c1", "status": {"state": "TASK_STATE_SUBMITTED"}}
        ended = task | {
            "status": {"state": state},
            "artifacts": [{"parts": [{"text": "Found it."}]}],
        }
        result = {"SendMessage": {"task": task}, "GetTask": ended}[request["method"]]
        return {"jsonrpc": "2.0", "id": request["id"], "result": result}


class Models(Service):
    def __call__(self, seen):
        assert seen.json["model"] == "mine"
        messages = seen.json.get("messages") or seen.json["input"]
        self.prompts = [m["content"] for m in messages if m["role"] == "user"]
        if "crash" in self.prompts[-1]:
            return Answer(500, {"error": {"message": "boom"}})
        if seen.path == "/v1/messages":
            assert seen.headers["x-api-key"] == "test-key-123"
            return {"content": [{"type": "text", "text": "Found it."}], "stop_reason": "end_turn"}
        if seen.path == "/v1/responses":
            said = {"type": "message", "content": [{"type": "output_text", "text": "Found it."}]}
            return sse(
                {"type": "response.output_text.delta", "delta": "Found it."},
                {
                    "type": "response.completed",
                    "response": {"status": "completed", "output": [said]},
                },
            )
        assert seen.path == "/v1/chat/completions"
        deltas = [{"role": "assistant", "content": None}, {"content": "Found "}, {"content": "it."}]
        choices = [{"delta": delta, "finish_reason": None} for delta in deltas]
        return sse(*({"choices": [c]} for c in [*choices, {"delta": {}, "finish_reason": "stop"}]))
