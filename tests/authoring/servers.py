"""Stand-ins for the servers that `init` knows.

The LangGraph, ADK, A2A and chat shapes are cut down from the real servers' replies, and Dify's
from its OpenAPI document. The prompt picks the script: "crash", "hold" or "unsafe".
"""

import json
import uuid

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
            {"type": "ai", "content": "", "tool_calls": [call]},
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
                return sse(*self._events(seen.json["newMessage"]["parts"][0]["text"]))
        return Answer(404, {})

    def _events(self, prompt):
        def event(role, *parts):
            return {"content": {"parts": parts, "role": role}, "author": "mine"}

        if "crash" in prompt:
            return [{"errorCode": "RuntimeError"}, {"error": "RuntimeError: boom"}]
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
        return [event("model", {"functionCall": call}), *ending]


class Dify(Service):
    def __call__(self, seen):
        assert seen.headers["authorization"] == "Bearer test-key-123"
        match seen.method, *seen.path.strip("/").split("/"):
            case "POST", "chat-messages":
                body = seen.json
                user = self.objects.setdefault(
                    body.get("conversation_id", str(uuid.uuid4())), body["user"]
                )
                assert (user, body["response_mode"]) == (body["user"], "streaming")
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
        self.prompts = [m["content"] for m in seen.json["messages"] if m["role"] == "user"]
        if "crash" in self.prompts[-1]:
            return Answer(500, {"error": {"message": "boom"}})
        if seen.path == "/v1/messages":
            assert seen.headers["x-api-key"] == "test-key-123"
            return {"content": [{"type": "text", "text": "Found it."}], "stop_reason": "end_turn"}
        assert seen.path == "/v1/chat/completions"
        deltas = [{"role": "assistant", "content": None}, {"content": "Found "}, {"content": "it."}]
        choices = [{"delta": delta, "finish_reason": None} for delta in deltas]
        return sse(*({"choices": [c]} for c in [*choices, {"delta": {}, "finish_reason": "stop"}]))
