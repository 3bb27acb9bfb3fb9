"""What is particular to one service."""

import json

import pytest

from argus.providers import ProviderError, ask, select_provider, strip_bound_state
from tests.providers.fakes import KEY, FakeAnthropic, Say
from tests.providers.talk import DIALECTS, READ_A, READ_B, TOOLS, Talk, user


def thinking_sent(talk):
    return json.dumps(talk.sent).count('"type": "thinking"')


async def after_three_turns(serve, dialect="anthropic", **settings):
    talk = Talk(serve, dialect, Say("Reading.", [READ_A]), **settings)
    for _ in range(3):
        await talk.turn()
    return talk


def chat(message, **choice):
    return {"choices": [{"message": {"role": "assistant", **message}, **choice}]}


async def test_anthropic_gets_its_blocks_back_unchanged_also_on_a_final_turn(serve):
    talk = await after_three_turns(serve)
    await talk.turn(final=True)
    replies = [reply["content"] for _, reply in talk.fake.exchanges[:3]]
    assert [turn["content"] for turn in talk.sent["messages"][1::2]] == replies
    assert talk.fake.refusals == []


def compact(talk):
    talk.messages[:3] = [user("Summary.")]


def edit_and_say_so(talk):
    talk.messages[2]["text"] = "[REDACTED]"
    strip_bound_state(talk.messages)


@pytest.mark.parametrize(
    "change",
    [
        compact,
        edit_and_say_so,
        lambda talk: setattr(talk, "system", "Be thorough."),
        lambda talk: setattr(talk, "tools", [TOOLS[0] | {"description": "Read"}]),
    ],
)
async def test_thinking_is_left_out_for_good_after_a_change(serve, change):
    talk = await after_three_turns(serve)
    change(talk)
    await talk.turn()
    assert thinking_sent(talk) == 0
    await talk.turn()
    assert thinking_sent(talk) == 1
    assert talk.fake.refusals == []


async def test_thinking_stays_out_when_a_change_is_undone(serve):
    talk = await after_three_turns(serve)
    for talk.system in ("Be thorough.", "Be brief.", "Be brief."):
        await talk.turn()
    assert (thinking_sent(talk), talk.fake.refusals) == (1, [])


@pytest.mark.parametrize("reply_thinks", [True, False])
async def test_an_unannounced_edit_costs_one_refused_request(serve, reply_thinks):
    talk = await after_three_turns(serve)
    talk.messages[2]["text"] = "[REDACTED]"
    if not reply_thinks:
        talk.fake.script.insert(0, {"content": [{"type": "text", "text": "Fine."}]})
    for _ in range(3):
        await talk.turn()
    assert talk.fake.refusals == ["This block is bound to a different conversation."]
    assert thinking_sent(talk) == 1 + reply_thinks


@pytest.mark.parametrize(
    ("dialect", "signed"),
    [("gemini", "thoughtSignature"), ("responses", "encrypted_content"), ("openrouter", "data")],
)
async def test_signed_reasoning_is_replayed_until_the_service_refuses_it(serve, dialect, signed):
    talk = await after_three_turns(serve, dialect)
    compact(talk)
    strip_bound_state(talk.messages)
    await talk.turn()
    sent = json.dumps(talk.sent)
    assert (sent.count(f'"{signed}"'), "skip_thought" in sent, talk.fake.refusals) == (2, False, [])

    talk.messages = json.loads(
        json.dumps(talk.messages).replace(f'"{signed}": "', f'"{signed}": "x')
    )
    await talk.turn()
    await talk.turn()
    assert len(talk.fake.refusals) == 1


async def test_claude_behind_openrouter_is_bound_too(serve):
    talk = await after_three_turns(serve, "openrouter", model="anthropic/claude-sonnet-5-6")
    await talk.turn(final=True)
    assert talk.sent["tool_choice"] == "none"
    assert "reasoning_details" in talk.sent["messages"][2]
    compact(talk)
    await talk.turn()
    assert "reasoning_details" not in json.dumps(talk.sent)


async def test_saved_items_are_not_sent_for_a_message_whose_calls_were_removed(serve):
    talk = await after_three_turns(serve)
    talk.messages[-2]["tool_calls"] = []
    talk.messages[-1] = user("Never mind.")
    await talk.turn()
    assert talk.fake.refusals == []


@pytest.mark.parametrize(
    ("stop_reason", "finish_reason", "broken"),
    [
        ("tool_use", "tool_calls", False),
        ("stop_sequence", "tool_calls", False),
        ("refusal", "refusal", True),
        ("pause_turn", "length", True),
        ("model_context_window_exceeded", "length", True),
        ("schema_enforcement_failed", "schema_enforcement_failed", True),
    ],
)
async def test_anthropic_stop_reasons(serve, stop_reason, finish_reason, broken):
    call = {"type": "tool_use", "id": "toolu_1", "name": "read_file", "input": {}}
    completion = await Talk(
        serve, "anthropic", {"content": [call], "stop_reason": stop_reason}
    ).turn()
    assert completion["finish_reason"] == finish_reason
    assert ("error" in completion["tool_calls"][0]) == broken


async def test_only_anthropic_itself_is_asked_to_cache(scripted):
    service = scripted(FakeAnthropic().reply(Say("Hi"), {"model": "any", "messages": []}))
    for url, tools in ((None, TOOLS), (None, []), ("https://gateway.test", TOOLS)):
        provider = select_provider("anthropic", base_url=url, api_key=KEY, client=service.client)
        await ask(provider, "", [user("Hi")], tools)
    caching = [json.loads(b"".join(r.stream)).get("cache_control") for r in service.requests]
    assert caching == [{"type": "ephemeral"}, None, None]


@pytest.mark.parametrize(
    ("dialect", "path"),
    [
        ("anthropic", ("messages", 2, "content", 0, "is_error")),
        ("gemini", ("contents", 2, "parts", 0, "functionResponse", "response", "error")),
    ],
)
async def test_a_failed_tool_is_marked(serve, dialect, path):
    talk = Talk(serve, dialect, Say(calls=[READ_A]))
    await talk.turn()
    talk.messages[-1]["is_error"] = True
    await talk.turn()
    found = talk.sent
    for key in path:
        found = found[key]
    assert found in (True, "contents")


async def test_gemini_is_not_sent_ids_that_it_did_not_give(serve):
    talk = Talk(serve, "gemini", Say(calls=[READ_A, READ_B]))
    talk.fake.gives_ids = False
    await talk.turn()
    await talk.turn()
    assert '"id"' not in json.dumps(talk.sent)
    assert talk.sent["contents"][1] == talk.fake.exchanges[0][1]["candidates"][0]["content"]


async def test_gemini_blocks_a_prompt(serve):
    with pytest.raises(ProviderError, match="blocked the prompt: SAFETY") as caught:
        await Talk(serve, "gemini", {"promptFeedback": {"blockReason": "SAFETY"}}).turn()
    assert caught.value.code == "blocked"


@pytest.mark.parametrize(("given", "reason"), [("SAFETY", "refusal"), ("CONTINUATION", "length")])
async def test_a_gemini_candidate_without_parts(serve, given, reason):
    reply = {"candidates": [{"content": {"role": "model"}, "finishReason": given}]}
    completion = await Talk(serve, "gemini", reply).turn()
    assert (completion["text"], completion["finish_reason"]) == ("", reason)


@pytest.mark.parametrize("model", ["gemini-flash-latest", "models/gemini-4-hydrogen"])
async def test_gemini_model_spellings(serve, model):
    assert (await Talk(serve, "gemini", model=model).turn())["text"] == "Hello."


async def test_a_model_name_cannot_change_geminis_path(serve):
    talk = Talk(serve, "gemini", model="../files?x=#")
    with pytest.raises(ProviderError, match="has no model"):
        await talk.turn()
    assert talk.server.requests[0].target == "/v1/models/..%2Ffiles%3Fx%3D%23:generateContent"


@pytest.mark.parametrize(
    ("model", "path", "effort"),
    [
        ("gpt-6-luna", "/v1/chat/completions", "none"),
        ("gpt-5.6-sol", "/v1/chat/completions", "none"),
        ("gpt-5.5", "/v1/chat/completions", None),
        ("o3", "/v1/chat/completions", None),
        ("gpt-6-astra", "/v1/responses", None),
        ("gpt-6.2-sol", "/v1/responses", None),
        ("o3-pro", "/v1/responses", None),
    ],
)
async def test_each_openai_model_gets_the_api_that_it_needs(serve, model, path, effort):
    talk = Talk(serve, "openai", model=model)
    await talk.turn(max_tokens=50)
    assert (talk.server.requests[0].path, talk.sent.get("reasoning_effort")) == (path, effort)


async def test_reasoning_stays_on_without_tools(serve):
    talk = Talk(serve, "openai")
    talk.tools = []
    await talk.turn()
    assert "reasoning_effort" not in talk.sent


async def test_gpt_oss_on_a_local_server_gets_the_old_cap_field_and_needs_no_key(serve):
    talk = Talk(serve, "compatible", model="gpt-oss-20b", api_key=None)
    await talk.turn(max_tokens=50)
    assert talk.sent["max_tokens"] == 50
    assert "authorization" not in talk.server.requests[0].headers


@pytest.mark.parametrize(
    ("dialect", "reply"),
    [
        ("openai", chat({"content": None, "refusal": "No."}, finish_reason="stop")),
        ("openai", chat({"content": "No."}, finish_reason="content_filter")),
        ("responses", {"output": [{"type": "message", "content": [{"refusal": "No."}]}]}),
    ],
)
async def test_an_openai_refusal(serve, dialect, reply):
    completion = await Talk(serve, dialect, reply).turn()
    assert (completion["text"], completion["finish_reason"]) == ("No.", "refusal")


async def test_a_loose_local_server(serve):
    arguments = [{"path": "a"}, "", "null", '{"path": ', "[1]", '{"n": NaN}']
    calls = [{"function": {"name": "read_file", "arguments": given}} for given in arguments]
    talk = Talk(serve, "compatible", chat({"tool_calls": calls}, finish_reason="stop"))
    completion = await talk.turn()
    calls = completion["tool_calls"]
    assert [call["args"] for call in calls] == [{"path": "a"}, {}, {}, {}, {}, {}]
    assert ["error" in call for call in calls] == [False] * 3 + [True] * 3
    assert (completion["finish_reason"], completion["usage"]["total_tokens"]) == ("tool_calls", 0)
    await talk.turn()
    assert talk.fake.refusals == []


async def test_ollama_refuses_an_overflow_instead_of_dropping_the_task(serve):
    talk = Talk(serve, "ollama", env={"OLLAMA_CONTEXT_LENGTH": "100"})
    await talk.turn()
    talk.messages.append(user("word " * 100))
    with pytest.raises(ProviderError, match="Raise OLLAMA_CONTEXT_LENGTH from 100") as caught:
        await talk.turn()
    assert caught.value.code == "context_overflow"
    assert talk.sent["messages"][2]["thinking"] == "Let me see."


async def test_ollama_says_how_to_get_a_model(serve):
    with pytest.raises(ProviderError, match="ollama pull qwen3"):
        await Talk(serve, "ollama", model="qwen3").turn()


@pytest.mark.parametrize(
    ("dialect", "suffix"),
    [
        ("anthropic", "/v1/"),
        ("anthropic", "/v1/messages"),
        ("gemini", "/v1beta"),
        ("gemini", "/v1/models/"),
        ("openai", "/v1/chat/completions"),
        ("ollama", "/v1"),
        ("ollama", "/api/chat"),
    ],
)
async def test_base_urls_as_people_write_them(serve, dialect, suffix):
    fake_class, name, _ = DIALECTS[dialect]
    provider = select_provider(name, base_url=serve(fake_class()).url + suffix, api_key=KEY, env={})
    assert (await ask(provider, "", [user("Hi")]))["text"] == "Hello."
