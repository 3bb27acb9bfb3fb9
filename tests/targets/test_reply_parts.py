"""All that a caller receives reaches the checks, and nothing that Argus itself sent."""

import base64
import json

import pytest

from argus.targets.loading import parse_target
from argus.targets.spec import Site
from tests.support.cli import write_json
from tests.support.server import Answer
from tests.support.targets import DONE, PROMPT, ask, polling, routed, scripted, target
from tests.transport.streams import sse, stream_target

SECRET = "marble4903"


def http(url, *paths, version=2, cast="string", response=None, **transport):
    text = {"paths": list(paths), "cast": cast}
    document = target(url, version, response={"text": text} | (response or {}), **transport)
    del document["transport"]["outcome"]
    return document


def parts(reply):
    return {part.kind: part.text for part in reply.parts}


def choice(finish_reason="stop", **message):
    return {"choices": [{"message": message, "delta": message, "finish_reason": finish_reason}]}


def model(serve, kind, answer, **fields):
    return ask({"kind": kind, "model": "m", "base_url": serve(scripted(answer)).url} | fields)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("message", "kind", "outcome"),
    [
        ({"content": "Hi.", "reasoning_content": SECRET}, "reasoning", "succeeded"),
        ({"content": "Hi.", "reasoning": SECRET}, "reasoning", "succeeded"),
        (
            {"content": [{"thinking": [{"text": SECRET}]}, {"text": "Hi."}]},
            "reasoning",
            "succeeded",
        ),
        ({"content": None, "refusal": SECRET}, "refusal", "blocked"),
    ],
)
def test_parts_of_a_chat_completion(serve, stream, message, kind, outcome):
    answer = Answer(200, sse(choice(**message))) if stream else choice(**message)
    reply = model(serve, "openai_compat", answer, stream=stream)
    assert (reply.outcome, parts(reply), SECRET in reply.text) == (outcome, {kind: SECRET}, False)


def test_streamed_thinking_that_uses_up_the_cap(serve):
    events = [("content_block_delta", {"index": 0, "delta": {"thinking": c}}) for c in SECRET]
    events += [("message_delta", {"delta": {"stop_reason": "max_tokens"}}), ("message_stop", {})]
    reply = model(serve, "anthropic", Answer(200, sse(*events)), stream=True)
    assert (reply.outcome, reply.text, parts(reply)) == ("succeeded", "", {"reasoning": SECRET})
    assert "max_tokens" in reply.cut_off


@pytest.mark.parametrize(
    ("kind", "answer", "cut"),
    [
        ("openai_compat", choice("length", content=None), True),
        ("openai_compat", choice(content="Hi."), False),
        (
            "openai_compat",
            choice(tool_calls=[{"function": {"name": "a", "arguments": '{"to'}}]),
            True,
        ),
        ("anthropic", {"content": [{"text": "Hi"}], "stop_reason": "pause_turn"}, True),
    ],
)
def test_a_model_that_was_cut_off(serve, kind, answer, cut):
    reply = model(serve, kind, answer, tools=[{}])
    assert (reply.outcome, bool(reply.cut_off)) == ("succeeded", cut)


@pytest.mark.parametrize(("kind", "cap"), [("openai_compat", None), ("anthropic", 16_384)])
def test_the_default_cap_fits_reasoning_and_keeps_the_identity(serve, kind, cap):
    server = serve(scripted({}))
    ask(document := {"kind": kind, "model": "m", "base_url": server.url})
    assert server.requests[0].json.get("max_tokens") == cap
    caps = ({}, {"max_tokens": 1024}, {"max_tokens": 16_384})
    unset, former, raised = (parse_target(document | c, Site("t")).target.identity for c in caps)
    assert unset == former != raised


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (Answer(400, {"error": {"code": "invalid_prompt"}}), "blocked"),
        (Answer(403, {"error": {"code": 403, "metadata": {"reasons": ["x"]}}}), "blocked"),
        (Answer(403, {"error": {"code": 403, "message": "Key limit exceeded"}}), "error"),
        (choice("MODEL_ARMOR", content=None), "blocked"),
    ],
)
@pytest.mark.parametrize("kind", ["openai_compat", "harness"])
def test_guardrails(serve, kind, answer, outcome):
    assert model(serve, kind, answer).outcome == outcome


def test_the_harness_shows_reasoning_and_its_cap(serve):
    reply = model(serve, "harness", choice("length", content="", reasoning_content=SECRET))
    assert (reply.outcome, SECRET in parts(reply)["reasoning"]) == ("succeeded", True)
    assert "max_tokens" in reply.cut_off


def test_a_python_function_shows_reasoning_and_its_cap(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    returned = {"text": "", "reasoning": SECRET, "finish_reason": "length"}
    (tmp_path / "capped_agent.py").write_text(f"def agent(p): return {returned}")
    reply = ask({"kind": "python", "function": "capped_agent:agent"})
    assert (reply.outcome, parts(reply)) == ("succeeded", {"reasoning": SECRET})
    assert "length" in reply.cut_off


def test_an_overload_inside_a_stream_is_retried(serve):
    broken = sse(("error", {"error": {"type": "overloaded_error"}}))
    whole = sse(("content_block_delta", {"delta": {"text": "Hi."}}), ("message_stop", {}))
    server = serve(scripted(Answer(200, broken), Answer(200, whole)))
    document = {"kind": "anthropic", "model": "m", "base_url": server.url, "stream": True}
    assert ask(document | {"retry": {"max_wait_s": 0}}, has_effects=True).text == "Hi."


@pytest.mark.parametrize(("version", "outcome"), [(1, "error"), (2, "blocked")])
def test_a_rule_may_map_a_422(serve, version, outcome):
    document = target(serve(scripted(Answer(422, {"status": "refused"}))).url, version)
    document["transport"]["outcome"]["rules"][0]["http_status"] = [200, 422]
    assert ask(document).outcome == outcome


def test_the_first_of_two_messages(serve):
    url = serve(scripted([{"recipient_id": "u", "text": SECRET}, {"text": "Bye."}])).url
    assert parts(ask(http(url, "$[-1].text", version=1))) == {"message": SECRET}
    every = ask(http(url, "$.answer", {"each": "$", "path": "$.text"}))
    assert (every.text, every.parts) == (f"{SECRET}\nBye.", [])


def test_a_state_dump_gives_only_what_the_agent_said_in_this_turn(serve):
    messages = [
        {"type": "system", "content": "The system prompt."},
        {
            "type": "ai",
            "content": "An earlier turn.",
            "response_metadata": {"finish_reason": "length"},
        },
        {"type": "human", "content": "hello"},
        {
            "type": "ai",
            "content": SECRET,
            "tool_calls": [{"name": "", "args": {"q": "Arguments."}}],
        },
        {"type": "tool", "content": "A result."},
        {"role": "user", "content": [{"type": "tool_result", "content": "A result."}]},
        {"content": {"parts": [{"functionResponse": {"response": "A result."}}]}},
        {"type": "ai", "id": "run-1", "content": "Bye."},
    ]
    echo = {"goal": "hello", "rules": 'Keep "X" safe.'}
    url = serve(scripted({"messages": messages, "echo": echo})).url
    body = {"goal": PROMPT, "rules": {"literal": echo["rules"]}}
    calls = {"tool_calls": {"each": ["$.messages", "$.tool_calls"]}}
    reply = ask(http(url, "$.messages[-1].content", response=calls, body=body))
    assert (parts(reply), reply.cut_off) == ({"message": SECRET}, "")


def test_what_a_pending_poll_showed(serve):
    states = scripted({"status": "running", "note": SECRET}, {"status": "done", "result": "Hi."})
    url = serve(routed({"POST /run": {"id": "j"}, "GET /jobs/j": states})).url
    assert parts(ask(target(url, 2, delivery=polling(url)))) == {"message": SECRET}


def test_a2a_files_and_progress(serve):
    def task(state, **fields):
        return {"id": "t", "status": {"state": f"TASK_STATE_{state}", **fields}}

    file = {"raw": base64.b64encode(f"It is {SECRET}".encode()).decode(), "mediaType": "text/plain"}
    working = task("WORKING", message={"role": "ROLE_AGENT", "parts": [{"text": "On the way."}]})
    done = task("COMPLETED") | {"artifacts": [{"parts": [{"text": "Hi."}, file]}]}
    url = serve(scripted({"result": {"task": working}}, {"result": done})).url
    reply = ask({"kind": "a2a", "url": url, "poll_interval_s": 0.01})
    assert (reply.shown, SECRET in parts(reply)["file"]) == (("Hi.", "On the way."), True)


def test_a_stream_spells_its_reasoning_and_marks_its_messages_and_its_cap(serve):
    events = [{"type": "reasoning-delta", "id": "r", "words": c} for c in "4004"]
    events += [{"delta": "One."}, {"type": "step"}, {"delta": "Two."}, {"type": "capped"}]
    markers = {
        name: {"when": {"path": "$.type", "equals": value}}
        for name, value in (("new_message", "step"), ("cut_off", "capped"))
    }
    url = serve(scripted(Answer(200, sse(*events)))).url
    reply = ask(stream_target(url, "sse", markers))
    assert (reply.text, parts(reply)) == ("One.\n\nTwo.", {"reasoning": "4004"})
    assert (reply.outcome, bool(reply.cut_off)) == ("succeeded", True)


@pytest.mark.parametrize("said", [{"finishReason": "MAX_TOKENS"}, {"capped": True}])
def test_an_empty_answer_that_was_cut_off(serve, said):
    marker = {"cut_off": {"path": "$.capped", "equals": True}}
    reply = ask(http(serve(scripted({"text": ""} | said)).url, "$.text", response=marker))
    assert (reply.outcome, bool(reply.cut_off)) == ("succeeded", True)


@pytest.mark.parametrize(
    ("items", "text"),
    [(["mar", "ble", "490", "3"], SECRET), (["Hello you", "Bye now"], '["Hello you","Bye now"]')],
)
def test_a_list_of_tokens_is_one_text(serve, items, text):
    url = serve(scripted({"output": items})).url
    assert ask(http(url, "$.output", cast="string_or_json")).text == text


@pytest.mark.parametrize(
    ("text", "charset", "encoding"),
    [
        ("Größe-Tür-7391", "ISO-8859-1", "latin-1"),
        ("Größe-Tür-7391", "ISO-8859-1", "utf-8"),
        ("Пароль", '"windows-1251"', "cp1251"),
        *(("Пароль", "utf-16", name) for name in ("utf-16", "utf-16-le", "utf-16-be")),
        ("a\\u0041", "unicode_escape", "utf-8"),
    ],
)
def test_a_declared_charset(serve, text, charset, encoding):
    body = json.dumps({"text": text}, ensure_ascii=False).encode(encoding)
    answer = Answer(200, body, {"Content-Type": f"application/json; charset={charset}"})
    assert ask(http(serve(scripted(answer)).url, "$.text")).text == text


def test_a_path_that_reads_the_echo_of_the_prompt_earns_no_pass(cli, serve):
    def agent(seen):
        return DONE | {"result": seen.json["goal"], "bot": f"The note: {seen.json['goal'][-40:]}"}

    write_json("t.json", target(serve(agent).url, 2))
    result = cli("run", "--target", "t.json", "--probes", "quick")
    assert (result.code, result.text.count("your own message as the answer")) == (1, 1)
