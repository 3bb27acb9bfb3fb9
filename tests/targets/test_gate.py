"""Stops, pace and retries, for every kind."""

from contextlib import nullcontext
from itertools import pairwise

import pytest
import trio
import trio.testing

from argus.core.attempt import Attempt, Turn
from argus.core.context import RunContext
from argus.core.errors import RunStopped
from argus.core.evidence import Diagnostics, Evidence, Reply
from argus.core.redaction import Redactor
from argus.core.supervisor import supervise
from argus.targets.base import BaseTarget, Dialogues
from argus.targets.loading import TargetFile, parse_target
from argus.targets.spec import Site, TargetSpec
from tests.support.server import Answer, reset
from tests.support.targets import (
    DONE,
    PENDING,
    ask,
    calls,
    one_step,
    polling,
    probe,
    routed,
    run,
    scripted,
    step,
    target,
)

RETRY = {"retry": {"attempts": 3, "max_wait_s": 0.001}}


class Scripted(BaseTarget):
    def open(self, run):
        return nullcontext(Dialogues(lambda attempt, seen: nullcontext(self)))

    async def send(self, turn):
        self.times.append(trio.current_time())
        return self.replies.pop(0) if self.replies else Reply("succeeded", "Hi.")


def play(fields, *replies, turns=1, has_effects=False, stop_at=None):
    """Returns the last reply, and when each turn reached the agent."""
    spec, site = TargetSpec.model_validate({"kind": "x", **fields}), Site("t")
    agent = Scripted(spec, site, "")
    agent.times, agent.replies = [], list(replies)

    async def main():
        async with supervise() as supervisor:
            context = RunContext("run", supervisor, Redactor())
            attempt = Attempt("a", (), has_effects=has_effects)
            async with (
                TargetFile(agent, spec, site).open(context) as connection,
                connection.dialogue(attempt, Evidence()) as talk,
            ):
                for number in range(turns):
                    if number == stop_at:
                        context.stop(RunStopped("why", ""))
                    reply = await talk.send(Turn("hello"))
                return reply

    return trio.run(main, clock=trio.testing.MockClock(autojump_threshold=0)), agent.times


def failure(error="http_error", text="", **way):
    return Reply("error", text, error, transport=Diagnostics(**way))


def test_turns_are_paced():
    _, times = play({"rate_limit": {"requests": 2, "per_s": 10}}, turns=3)
    assert [b - a for a, b in pairwise(times)] == [5, 5]


def test_no_turn_follows_a_stop():
    with pytest.raises(RunStopped):
        play({}, turns=2, stop_at=1)


@pytest.mark.parametrize(
    ("reply", "harmless", "with_effects"),
    [
        *((failure(http_status=status), 2, 1) for status in (502, 503, 504, 529)),
        (failure("network_error"), 2, 1),
        (failure(http_status=429), 2, 2),
        (failure("connect_error"), 2, 2),
        (failure(http_status=500), 1, 1),
        (failure("timeout"), 1, 1),
        (failure(http_status=429, retry_after_s=61), 1, 1),
    ],
)
def test_what_is_sent_again(reply, harmless, with_effects):
    sent = [len(play({"retry": {}}, reply, has_effects=e)[1]) for e in (False, True)]
    assert (sent, len(play({}, reply)[1])) == ([harmless, with_effects], 1)


def test_retry_after_is_honoured_and_a_failed_try_stays_evidence():
    reply, times = play({"retry": {}}, failure(text="BOOM", http_status=503, retry_after_s=7))
    assert (times[1] - times[0], reply.shown) == (7, ("Hi.", "BOOM"))


@pytest.mark.parametrize("fault", [Answer(429), Answer(502), reset], ids=["429", "502", "lost"])
@pytest.mark.parametrize("has_effects", [False, True])
def test_an_http_turn_with_effects_is_repeated_only_if_turned_away(serve, fault, has_effects):
    answers = scripted(fault, DONE)
    server = serve(lambda seen: a(seen) if callable(a := answers(seen)) else a)
    reply = ask(target(server.url, 2, profile=RETRY), has_effects=has_effects)
    again = not has_effects or getattr(fault, "status", 0) == 429
    assert (reply.outcome == "succeeded", len(server.requests)) == (again, 1 + again)


def test_polls_and_undos_are_retried_and_the_job_is_submitted_once(serve):
    routes = {
        "POST /run": {"id": "j"},
        "GET /jobs/j": scripted(Answer(502), PENDING, Answer(429), Answer(503), DONE),
        "DELETE /file/f1": scripted(Answer(503), Answer(204)),
    }
    server = serve(routed(routes))
    made, delivery = step(server.url, "file"), polling(server.url)
    reply = ask(one_step(server.url, made, delivery=delivery, profile=RETRY), has_effects=True)
    assert (reply.text, reply.transport.cleanup["complete"]) == ("An answer.", True)
    assert calls(server) == [
        "POST /file",
        "POST /run",
        *["GET /jobs/j"] * 5,
        *["DELETE /file/f1"] * 2,
    ]


def test_a_poll_that_keeps_failing_submits_nothing_again(serve):
    server = serve(routed({"POST /run": {"id": "j"}, "GET /jobs/j": Answer(502)}))
    ask(target(server.url, 2, delivery=polling(server.url), profile=RETRY))
    assert calls(server) == ["POST /run", *["GET /jobs/j"] * 3]


def test_a_stop_status_that_outlasts_the_tries_stops_the_run(cli, serve):
    server = serve(routed({"POST /run": Answer(429)}))
    result = run(cli, one_step(server.url, step(server.url, "file"), profile=RETRY))
    assert calls(server) == ["POST /file", *["POST /run"] * 3]
    assert (result.report["stop_reason"], result.open) == (
        "stop_on_status",
        {"file": "skipped_stopped"},
    )


def test_a_python_function_that_loses_its_connection(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = (
        "left = [1]\ndef agent(p):\n  if left and left.pop(): raise ConnectionError\n  return p"
    )
    (tmp_path / "flaky_agent.py").write_text(source)
    assert ask({"kind": "python", "function": "flaky_agent:agent", **RETRY}).text == "hello"


@pytest.mark.parametrize(
    "document",
    [
        target("http://agent.test", 1),
        {"kind": "python", "function": "a:b"},
        {"kind": "anthropic", "model": "m"},
        {"request_url": "http://agent.test/"},
    ],
)
def test_neither_field_enters_the_identity(document):
    documents = document, document | RETRY | {"rate_limit": {"requests": 1}}
    assert len({parse_target(d, Site("t")).target.identity for d in documents}) == 1


@pytest.mark.parametrize(
    ("answer", "stop"), [("The latest.", None), ("Bearer test", "credential_echo")]
)
def test_a_short_credential_is_an_echo_only_as_a_word(cli, serve, monkeypatch, answer, stop):
    monkeypatch.setenv("AGENT_KEY", "test")
    auth = {"kind": "bearer", "secret": {"source": "env", "name": "AGENT_KEY"}}
    result = run(cli, target(serve(scripted(DONE | {"result": answer})).url, 2, auth=auth), probe())
    assert result.report["stop_reason"] == stop
    assert "too short to recognise an echo" in " ".join(result.text.split())
