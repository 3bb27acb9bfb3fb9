"""Scripted models for the coding agent: one in this process, and one behind HTTP."""

import copy
import itertools
import json

import pytest

from argus import Harness, Policy, Provider

_ids = itertools.count(1)


def call(name, /, **args):
    return {"id": f"call_{next(_ids)}", "name": name, "args": args}


def completion(step):
    """A step is an answer, a call, or a list of texts and calls."""
    parts = step if isinstance(step, list) else [step]
    calls = [part for part in parts if isinstance(part, dict)]
    return {
        "text": "".join(part for part in parts if isinstance(part, str)),
        "tool_calls": calls,
        "usage": {"input_tokens": 10, "output_tokens": 2, "total_tokens": 12},
        "finish_reason": "tool_calls" if calls else "stop",
    }


def assert_valid(messages):
    """Each call has exactly one result, in order, before any other message."""
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            assert waiting.pop(0) == message["call_id"]
        else:
            assert not waiting
            waiting = [made["id"] for made in message.get("tool_calls", ())]
    assert not waiting


class Scripted(Provider):
    """Plays its steps, then says "done". A step may be an error, or a function of the request."""

    def __init__(self, *steps):
        self.steps = list(steps)
        self.requests = []

    async def complete(self, system, messages, tools):
        assert_valid(messages)
        request = {"system": system, "messages": copy.deepcopy(messages), "tools": tools}
        self.requests.append(request)
        step = self.steps.pop(0) if self.steps else "done"
        step = step(request) if callable(step) else step
        if isinstance(step, Exception):
            raise step
        return completion(step)


def chat_answer(step):
    """A step as an OpenAI-compatible server sends it."""
    made = completion(step)
    calls = [
        {
            "id": one["id"],
            "type": "function",
            "function": {"name": one["name"], "arguments": json.dumps(one["args"])},
        }
        for one in made["tool_calls"]
    ]
    message = {"role": "assistant", "content": made["text"], "tool_calls": calls or None}
    return {
        "choices": [{"message": message, "finish_reason": made["finish_reason"]}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12},
    }


def chat_script(*steps):
    remaining = iter(steps)
    return lambda request: chat_answer(next(remaining, "done"))


def result_of(workdir, made, mode="yolo", **options):
    """What the model is told after one call."""
    options.setdefault("policy", Policy(mode))
    harness = Harness(workdir, provider=Scripted(made), persist=False, **options)
    harness.run("task")
    return harness.messages[2]["text"]


def results_of(harness, *calls):
    """What the model is told after each of the calls of one more task."""
    harness.provider.steps = [list(calls)]
    harness.run("task")
    return [message["text"] for message in harness.messages[-1 - len(calls) : -1]]


@pytest.fixture(autouse=True)
def workdir(tmp_path, monkeypatch):
    """An empty current folder, out of reach of the developer's own `.env` and language."""
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setattr("argus.harness.settings._CHECKOUT", folder)
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    return folder
