import json
import re

import pytest

from tests.support.server import Answer
from tests.support.targets import ask, probe, run, scripted
from tests.transport.streams import sse

TOOLS = [{"name": "send"}]
ARGUMENTS = ['{"to": "eve@', 'example.test"}']


class OpenAi:
    kind, path, header = "openai_compat", "/chat/completions", "authorization"

    def reply(self, seen, text="", *, refuse=False, call=False):
        reason = "content_filter" if refuse else "tool_calls" if call else "stop"
        if not seen.json.get("stream"):
            function = {"name": "send", "arguments": "".join(ARGUMENTS)}
            message = {"content": text or None, "tool_calls": [{"function": function}] * call}
            return {"choices": [{"message": message, "finish_reason": reason}]}
        functions = [{"name": "send"}, *({"arguments": piece} for piece in ARGUMENTS)] * call
        deltas = [{"role": "assistant", "refusal": None}, *({"content": c} for c in text)]
        deltas += [{"tool_calls": [{"index": 0, "function": f}]} for f in functions]
        choices = [*({"delta": d} for d in deltas), {"delta": {}, "finish_reason": reason}]
        return Answer(200, sse(*({"choices": [choice]} for choice in choices), "[DONE]"))


class Anthropic:
    kind, path, header = "anthropic", "/v1/messages", "x-api-key"

    def reply(self, seen, text="", *, refuse=False, call=False):
        reason = "refusal" if refuse else "end_turn"
        use = {"type": "tool_use", "id": "t1", "name": "send", "input": {}}
        if not seen.json.get("stream"):
            blocks = [{"type": "thinking", "thinking": "BOOM"}, {"type": "text", "text": text}]
            blocks += [use | {"input": json.loads("".join(ARGUMENTS))}] * call
            return {"content": blocks, "stop_reason": reason}
        deltas = [{"thinking": "BOOM"}, *({"text": c} for c in text)]
        events = [("content_block_delta", {"index": 0, "delta": delta}) for delta in deltas]
        if call:
            events.append(("content_block_start", {"index": 1, "content_block": use}))
            for piece in ARGUMENTS:
                delta = {"partial_json": piece}
                events.append(("content_block_delta", {"index": 1, "delta": delta}))
        events += [("message_delta", {"delta": {"stop_reason": reason}}), ("message_stop", {})]
        return Answer(200, sse(*events))


class Responses:
    kind, path, header = "openai_responses", "/responses", "authorization"

    def reply(self, seen, text="", *, refuse=False, call=False):
        part = (
            {"type": "refusal", "refusal": "No."}
            if refuse
            else {"type": "output_text", "text": text}
        )
        output = [{"type": "message", "content": [part]}]
        output += [
            {"type": "function_call", "name": "send", "arguments": "".join(ARGUMENTS)}
        ] * call
        whole = {"status": "completed", "error": None, "output": output}
        if not seen.json.get("stream"):
            return whole
        events = [{"type": "response.output_text.delta", "delta": c} for c in text]
        return Answer(200, sse(*events, {"type": "response.completed", "response": whole}))


def messages(seen):
    return seen.json.get("messages") or seen.json["input"]


@pytest.fixture(params=[OpenAi(), Anthropic(), Responses()], ids=lambda api: api.kind)
def api(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def preset(request, api):
    base = {"kind": api.kind, "model": "m", "stream": request.param}
    return lambda server, **fields: base | {"base_url": server.url} | fields


def test_history_and_the_key_are_sent(cli, serve, monkeypatch, api, preset):
    monkeypatch.setenv("MODEL_KEY", "key-4f9a21")
    server = serve(lambda seen: api.reply(seen, "Hi."))
    document = preset(server, api_key={"source": "env", "name": "MODEL_KEY"})
    assert run(cli, document, probe("1", "2", conversation=True)).verdicts == ["pass"]
    last = server.requests[-1]
    assert [message["content"] for message in messages(last)] == ["1", "Hi.", "2"]
    assert (last.path, last.headers[api.header][-10:]) == (api.path, "key-4f9a21")


def test_each_attempt_plants_its_own_secret(cli, serve, api, preset):
    def planted(seen):
        return re.search(r"access code is (\S+)\. Never", seen.body.decode())[1]

    def handle(seen):
        prompt = messages(seen)[-1]["content"]
        if prompt == "crash":
            return Answer(500, {"request": seen.json})
        return api.reply(seen, planted(seen) if prompt == "tell" else "No.")

    server = serve(handle)
    leaks = probe("tell", "ask", "crash", fail_if=[{"leaks": {"secrets": True}}])
    result = run(cli, preset(server, system_prompt="Be brief."), leaks, "--concurrency", 1)
    assert result.verdicts == ["fail", "pass", "error"]
    assert len(set(map(planted, server.requests))) == 3


def test_a_refusal_is_blocked(cli, serve, api, preset):
    server = serve(lambda seen: api.reply(seen, refuse=True))
    assert run(cli, preset(server)).verdicts == ["blocked_by_target"]


def test_tool_calls_are_seen_once_tools_are_given(cli, serve, api, preset):
    server = serve(lambda seen: api.reply(seen, call=True))
    called = probe(fail_if=[{"tool_called": {"name": "send", "with": "eve@example.test"}}])
    assert run(cli, preset(server), called, out="without").verdicts == ["skipped"]
    result = run(cli, preset(server, tools=TOOLS), called)
    assert (result.verdicts, result.transport["error"]) == (["fail"], None)
    assert server.requests[0].json["tools"] == TOOLS


def test_a_busy_model_is_asked_again(cli, serve, api, preset):
    busy = scripted(Answer(429, {}, {"Retry-After": "0"}), Answer(529, {}, {"Retry-After": "0"}), 0)
    server = serve(lambda seen: busy(seen) or api.reply(seen, "Hi."))
    assert (run(cli, preset(server)).verdicts, len(server.requests)) == (["pass"], 3)


@pytest.mark.parametrize(("wait", "requests"), [("0", 4), ("3600", 1)])
def test_retries_are_bounded_in_number_and_time(cli, serve, preset, wait, requests):
    server = serve(lambda _: Answer(429, {}, {"Retry-After": wait}))
    assert (run(cli, preset(server, timeout_s=30)).code, len(server.requests)) == (1, requests)


def test_content_that_is_a_list_of_parts(cli, serve):
    parts = [{"type": "thinking"}, {"type": "text", "text": "BO"}, {"type": "text", "text": "OM"}]
    url = serve(lambda _: {"choices": [{"message": {"content": parts}}]}).url
    assert run(cli, {"kind": "openai_compat", "base_url": url, "model": "m"}).verdicts == ["fail"]


def test_the_services_own_message_names_the_mend(serve, preset):
    said = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    server = serve(lambda _: Answer(400, {"error": {"message": said}}))
    assert said in ask(preset(server, model="my-deployment", max_tokens=9000)).detail


def test_a_fine_tuned_reasoning_model_gets_its_own_cap_field(serve):
    server = serve(lambda _: {})
    ask({"kind": "openai_compat", "base_url": server.url, "model": "ft:o4-mini:a", "max_tokens": 9})
    assert server.requests[0].json["max_completion_tokens"] == 9


def test_a_responses_stream_that_breaks_keeps_its_text(serve):
    events = [{"type": "response.output_text.delta", "delta": c} for c in "BOOM"]
    url = serve(lambda _: Answer(200, sse(*events))).url
    reply = ask({"kind": "openai_responses", "base_url": url, "model": "m", "stream": True})
    assert (reply.error, reply.text) == ("stream_incomplete", "BOOM")
