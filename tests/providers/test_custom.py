"""Providers that users write."""

import pytest
import trio

from argus.providers import Groq, Provider, ProviderError, ask
from tests.providers.fakes import KEY
from tests.providers.openai_fakes import FakeGroq
from tests.providers.talk import TOOLS, user


class Plain(Provider):
    def __init__(self, answer):
        self.answer = answer

    def complete(self, system, messages, tools):
        self.seen = system, messages, tools
        return self.answer() if callable(self.answer) else self.answer


class Async(Plain):
    async def complete(self, system, messages, tools):
        await trio.lowlevel.checkpoint()
        return super().complete(system, messages, tools)


class Wrapped(Async):
    def complete(self, system, messages, tools):
        return super().complete(system, messages, tools)


@pytest.mark.parametrize("kind", [Plain, Async, Wrapped])
async def test_plain_or_async(kind):
    call = {"id": "1", "name": "read_file", "args": {"path": "a"}}
    usage = {"input_tokens": 3, "output_tokens": 2, "total_tokens": 5}
    answer = {"text": "Hi", "tool_calls": [call], "usage": usage, "finish_reason": "tool_calls"}
    provider, messages = kind(answer), [user("Hello")]
    assert await ask(provider, "Be brief.", messages, TOOLS) == answer
    messages.append(user("Later"))
    assert provider.seen == ("Be brief.", [user("Hello")], TOOLS)

    final = await ask(provider, "", messages, TOOLS, final=True)
    assert (provider.seen[2], final["tool_calls"]) == ([], [])


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        (None, (0, 0, 0)),
        ({"input": 3, "output": 2}, (3, 2, 5)),
        ({"prompt_tokens": 3, "completion_tokens": 2, "total_tokens": 9}, (3, 2, 9)),
        ({"input_tokens": -1, "output_tokens": True, "total_tokens": "5"}, (0, 0, 0)),
    ],
)
async def test_usage(usage, counts):
    completion = await ask(Async({"text": None, "usage": usage}), "", [])
    assert tuple(completion["usage"].values()) == counts
    assert (completion["text"], completion["finish_reason"]) == ("", "stop")


async def test_calls_get_unique_ids_and_json_arguments():
    calls = [{"id": 1, "name": "a"}, {"id": 1, "name": "b"}, {"name": "c", "args": {"x": object()}}]
    first, second, third = (await ask(Async({"tool_calls": calls}), "", []))["tool_calls"]
    assert first == {"id": "1", "name": "a", "args": {}}
    assert len({first["id"], second["id"], third["id"]}) == 3
    assert (third["args"], "error" in third) == ({}, True)


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        ("Hi", "it is not a dict"),
        ({"content": "Hi"}, 'it is not a dict with "text"'),
        ({"text": 7}, '"text" is not text'),
        ({"tool_calls": {"name": "a"}}, '"tool_calls" is not a list'),
        ({"tool_calls": [{"args": {}}]}, 'a tool call has no "name"'),
    ],
)
async def test_a_bad_result_names_the_class_and_the_fault(answer, fault):
    with pytest.raises(ProviderError, match=rf"^Plain.complete\(\) returned a bad result: {fault}"):
        await ask(Plain(answer), "", [])


async def test_its_own_errors_pass_through():
    with pytest.raises(ZeroDivisionError):
        await ask(Plain(lambda: 1 / 0), "", [])


async def test_a_blocking_one_can_be_interrupted(hold):
    def block():
        trio.from_thread.run_sync(scope.cancel)
        hold.wait()

    with trio.CancelScope() as scope:
        await ask(Plain(block), "", [])
    assert scope.cancelled_caught


async def test_a_built_in_one_can_be_extended(serve):
    class Shouting(Groq):
        async def complete(self, system, messages, tools):
            completion = await super().complete(system, messages, tools)
            return completion | {"text": completion["text"].upper()}

    provider = Shouting(base_url=serve(FakeGroq()).url + FakeGroq.root, api_key=KEY, env={})
    assert (await ask(provider, "", [user("Hi")]))["text"] == "HELLO."
