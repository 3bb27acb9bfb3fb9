"""What holds for every adapter, over HTTP against its strict fake."""

import copy
import gc
import json
import warnings

import pytest
import trio

from argus.net.http import HttpClient
from argus.providers import ProviderError, ask
from tests.providers.fakes import KEY, Say
from tests.providers.talk import DIALECTS, READ_A, READ_B, Talk, result, user
from tests.support.server import Answer

every_dialect = pytest.mark.parametrize("dialect", DIALECTS)


def strings(value):
    if isinstance(value, dict):
        value = list(value.values())
    return [s for item in value for s in strings(item)] if isinstance(value, list) else [value]


@every_dialect
async def test_a_tool_loop(serve, dialect):
    script = Say("Reading.", [READ_A, READ_B]), Say(calls=[READ_A]), Say("Done.")
    talk = Talk(serve, dialect, *script)
    first, second, last = [await talk.turn() for _ in script]

    assert (first["text"], first["finish_reason"]) == ("Reading.", "tool_calls")
    assert [(call["name"], call["args"]) for call in first["tool_calls"]] == [READ_A, READ_B]
    assert len({call["id"] for call in first["tool_calls"] + second["tool_calls"]}) == 3
    assert (last["text"], last["tool_calls"], last["finish_reason"]) == ("Done.", [], "stop")
    assert last["usage"] == {"input_tokens": 30, "output_tokens": 12, "total_tokens": 42}
    sent = strings(talk.sent)
    assert {"Be brief.", "Read a.", "Reading.", "Read a file"} <= set(sent)
    assert sent.count("contents") == 3
    assert talk.fake.refusals == []


@every_dialect
async def test_chat_without_system_prompt_or_tools(serve, dialect):
    talk = Talk(serve, dialect)
    completion = await talk.provider.complete("", [user("Hi")], [])
    assert completion["text"] == "Hello."
    assert not talk.sent.keys() & {"tools", "system", "systemInstruction", "instructions"}
    assert "system" not in strings(talk.sent)


@every_dialect
async def test_text_stays_literal_and_notes_stay_private(serve, dialect):
    text = '{"a":1} "\\u12" \r\n {% {{7*7}} ${HOME} \x00 é 🙂'
    talk = Talk(serve, dialect, Say(text, [("read_file", {"path": text})]))
    talk.messages = [user(text) | {"meta": {"compaction": "private"}}]
    completion = await talk.turn()
    assert completion["text"] == completion["tool_calls"][0]["args"]["path"] == text
    assert text in strings(talk.sent)
    assert "private" not in strings(talk.sent)


@every_dialect
async def test_an_untidy_history_from_another_provider(serve, dialect):
    odd = {"id": "functions.read_file:0", "name": "read_file", "args": {"path": "\udcff"}}
    reused = {"id": "1", "name": "read_file", "args": {}, "error": "broken"}
    talk = Talk(serve, dialect)
    talk.messages = [
        user("Summary of \ud83d."),
        user(""),
        {"role": "assistant", "text": "", "tool_calls": []},
        user("Again."),
        {"role": "assistant", "text": "Thinking aloud."},
        {"role": "assistant", "text": " \n", "tool_calls": [odd, reused]},
        result(odd, ""),
        result(reused, "", is_error=True),
        {"role": "assistant", "text": "", "tool_calls": [reused]},
        result(reused),
        user("Stop and report."),
    ]
    before = copy.deepcopy(talk.messages)
    await talk.turn()
    assert talk.fake.refusals == []
    assert "Summary of \ufffd." in strings(talk.sent)
    assert talk.messages[: len(before)] == before


async def test_one_transcript_moves_through_every_provider_and_back(serve):
    messages = [user("Read a.")]
    talks = [Talk(serve, dialect, Say("Reading.", [READ_A, READ_B])) for dialect in DIALECTS]
    for talk in talks * 2:
        talk.messages = messages
        await talk.turn()
        assert talk.fake.refusals == []
    assert strings(talks[-1].sent).count("contents") == 2 * (2 * len(talks) - 1)


@pytest.mark.parametrize(
    ("dialect", "forbids"),
    [
        ("anthropic", {"tool_choice": {"type": "none"}}),
        ("gemini", {"toolConfig": {"functionCallingConfig": {"mode": "NONE"}}}),
        ("openai", {"tool_choice": "none"}),
        ("responses", {"tool_choice": "none"}),
        *((name, {"tools": None}) for name in ("compatible", "openrouter", "groq", "ollama")),
    ],
)
async def test_a_final_turn_has_no_calls_even_if_the_server_makes_one(serve, dialect, forbids):
    talk = Talk(serve, dialect, Say("Nearly.", [READ_A]))
    await talk.turn()
    completion = await talk.turn(final=True)
    assert {key: talk.sent.get(key) for key in forbids} == forbids
    assert (completion["tool_calls"], completion["finish_reason"]) == ([], "stop")
    await talk.turn()
    assert talk.fake.refusals == []


@pytest.mark.parametrize(
    ("dialect", "cap"),
    [
        *((name, {"max_tokens": 20}) for name in ("anthropic", "compatible", "openrouter", "groq")),
        ("gemini", {"generationConfig": {"maxOutputTokens": 20}}),
        ("openai", {"max_completion_tokens": 20}),
        ("responses", {"max_output_tokens": 20}),
        ("ollama", {"options": {"num_ctx": 32768, "num_predict": 20}}),
    ],
)
async def test_a_cap_that_reasoning_uses_up(serve, dialect, cap):
    talk = Talk(serve, dialect, Say(cut_short=True), Say("Done."))
    completion = await talk.turn(max_tokens=20)
    assert talk.sent.items() >= cap.items()
    assert (completion["text"], completion["finish_reason"]) == ("", "length")
    await talk.turn(max_tokens=1)
    assert talk.fake.refusals == []


@every_dialect
async def test_the_last_call_of_a_cut_reply_is_not_to_be_run(serve, dialect):
    talk = Talk(serve, dialect, Say(calls=[READ_A, READ_B], cut_short=True))
    whole, cut = (await talk.turn())["tool_calls"]
    assert "error" not in whole
    assert "cut short" in cut["error"]


@pytest.mark.parametrize("dialect", sorted(DIALECTS.keys() - {"compatible"}))
async def test_an_unknown_model_gets_one_line(serve, dialect):
    talk = Talk(serve, dialect, model="gpt-6.9-nope" if dialect == "responses" else "nope")
    with pytest.raises(ProviderError, match=r'^[^\n]* has no model "[^"]*nope"[^\n]*$') as caught:
        await talk.turn()
    assert caught.value.code == "unknown_model"
    assert len(talk.server.requests) == 1


@pytest.mark.parametrize("dialect", sorted(DIALECTS.keys() - {"compatible", "ollama"}))
async def test_a_wrong_key_is_named_but_never_shown(serve, dialect):
    talk = Talk(serve, dialect, api_key=None, env={"ARGUS_API_KEY": "wrong-secret-9876"})
    with pytest.raises(ProviderError, match=r"refused the API key.*Check ARGUS_API_KEY") as caught:
        await talk.turn()
    assert caught.value.code == "auth"
    assert "wrong" not in str(caught.value)
    assert "9876" not in str(caught.value)


def damaged(value):
    """Every copy of `value` with one part of the wrong type, or missing."""
    yield from (None, 7, "text", [7], {"x": 7})
    for key, item in enumerate(value) if isinstance(value, list) else ():
        yield from ([*value[:key], bad, *value[key + 1 :]] for bad in damaged(item))
    for key, item in value.items() if isinstance(value, dict) else ():
        yield {name: kept for name, kept in value.items() if name != key}
        yield from (value | {key: bad} for bad in damaged(item))


@pytest.mark.parametrize("dialect", ["anthropic", "gemini", "responses", "openrouter", "ollama"])
async def test_a_damaged_reply_is_a_provider_error_or_a_usable_turn(
    serve, scripted, autojump_clock, dialect
):
    model = DIALECTS[dialect][2] or "any"
    good = DIALECTS[dialect][0]().reply(
        Say("Reading.", [READ_A]),
        {"model": model, "messages": [], "stream": False}
        | ({"input": []} if "gpt" in model else {}),
    )
    outcomes = set()
    for reply in damaged(good):
        service = scripted(Answer(200, reply), Answer(200, good))
        talk = Talk(service.serve, dialect, client=service.client)
        try:
            completion = await talk.turn()
        except ProviderError as error:
            outcomes.add(error.code)
            continue
        outcomes.add("usable")
        assert isinstance(completion["text"], str)
        assert all(isinstance(call["args"], dict) for call in completion["tool_calls"])
        assert (await talk.turn())["text"] == "Reading."
    assert {"usable", "malformed"} <= outcomes


@every_dialect
@pytest.mark.parametrize("body", [b"", b"<html>Sign in</html>", b"{}", b"[" * 5000])
async def test_a_200_that_is_no_answer(serve, dialect, body):
    with pytest.raises(ProviderError, match="cannot be read") as caught:
        await Talk(serve, dialect, Answer(200, body)).turn()
    assert caught.value.code == "malformed"


def test_many_tasks_and_many_runs_share_a_provider_and_leave_no_socket(serve):
    talk = Talk(serve, "groq")
    talk.server.handler = lambda seen: talk.fake.reply(
        Say(seen.json["messages"][0]["content"]), seen.json
    )
    answers = {}

    async def one(text):
        answers[text] = (await ask(talk.provider, "", [user(text)]))["text"]

    async def many(run):
        async with trio.open_nursery() as nursery:
            for task in range(8):
                nursery.start_soon(one, f"{run}.{task}")

    gc.collect()
    with warnings.catch_warnings(record=True) as unclosed:
        warnings.simplefilter("always", ResourceWarning)
        for run in range(3):
            trio.run(many, run)
        del talk.provider
        gc.collect()
    assert len(answers) == 24
    assert all(asked == answered for asked, answered in answers.items())
    assert [str(warning.message) for warning in unclosed] == []


async def test_a_lent_client_is_used_and_left_open(serve):
    async with HttpClient() as client:
        talk = Talk(serve, "anthropic", client=client)
        accepted = []
        talk.server.verify_request = lambda connection, address: not accepted.append(address)
        await talk.turn()
        await talk.turn()
    assert len(accepted) == 1


@every_dialect
async def test_the_key_travels_only_in_a_header(serve, dialect):
    talk = Talk(serve, dialect)
    await talk.turn()
    [seen] = talk.server.requests
    assert talk.provider.api_key == KEY
    assert KEY in json.dumps(seen.headers)
    assert KEY not in seen.target + seen.body.decode() + repr(vars(talk.provider)["_service"])
