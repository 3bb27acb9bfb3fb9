"""Reusing the encoded start of a transcript must never change what is sent."""

import random

import pytest

from argus.dialects import anthropic
from argus.providers import history, strip_bound_state
from tests.providers.fakes import Say
from tests.providers.talk import READ_A, READ_B, Talk, result, user


def disturb(talk, chance):
    """One thing that callers do to a transcript between requests."""
    messages = talk.messages
    old = chance.choice(messages)
    match chance.randrange(10):
        case 0:
            old["text"] = chance.choice(["", " ", "[REDACTED]"])
        case 1:
            for call in old.get("tool_calls", ()):
                call["args"]["path"] = "edited in place"
        case 2:
            strip_bound_state(messages)
        case 3:
            talk.system += " Really."
        case 4:
            messages += [{"role": "assistant", "text": chance.choice(["", "Hm."])}, user("Well?")]
        case 5:
            call = {"id": "reused", "name": "read_file", "args": {}}
            messages += [{"role": "assistant", "text": "", "tool_calls": [call]}, result(call)]
        case 6:
            starts = [i for i, message in enumerate(messages) if message["role"] == "assistant"]
            messages[chance.choice(starts[-3:] or [len(messages)]) :] = [user("Start again.")]


@pytest.mark.parametrize("dialect", ["anthropic", "gemini", "responses", "openrouter", "ollama"])
async def test_the_request_is_the_same_as_one_encoded_whole(serve, monkeypatch, dialect):
    chance = random.Random(dialect)
    steps = [Say("Done."), Say(calls=[READ_A]), Say("Reading.", [READ_A, READ_B]), Say()]
    talk = Talk(serve, dialect, *chance.choices(steps, k=60))
    split = history.HistoryEncoder.split
    reused = []

    def compare(encoder, messages, binding):
        monkeypatch.setattr(history, "MIN_MESSAGES", 10**6)
        whole, encode_whole = split(encoder, messages, binding)
        monkeypatch.setattr(history, "MIN_MESSAGES", 1)
        turns, encode = split(encoder, messages, binding)
        assert encode(turns) == encode_whole(whole)
        reused.append(len(turns) < len(whole))
        return turns, encode

    monkeypatch.setattr(history.HistoryEncoder, "split", compare)
    for _ in range(50):
        await talk.turn()
        disturb(talk, chance)
    assert sum(reused) > 35


async def test_old_messages_are_translated_once(serve, monkeypatch):
    talk = Talk(serve, "anthropic", Say("Reading.", [READ_A]))
    for _ in range(history.MIN_MESSAGES):
        await talk.turn()
    translate, translated = anthropic.turns, []
    monkeypatch.setattr(anthropic, "turns", lambda s: translated.extend(s.entries) or translate(s))
    await talk.turn()
    assert len(translated) == 4
    assert len(talk.sent["messages"]) == 2 * history.MIN_MESSAGES + 1
    assert talk.fake.refusals == []
