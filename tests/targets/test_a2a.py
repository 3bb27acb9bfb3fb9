import signal
import threading

import pytest

from tests.support.cli import write_json
from tests.support.targets import probe, run, run_arguments


class Agent:
    """Gives each of `states` in turn, as the status of one task."""

    def __init__(self, version, *states):
        self.old, self.states, self.methods, self.messages = version == "0.3", list(states), [], []

    def __call__(self, seen):
        method, params = seen.json["method"], seen.json["params"]
        if ("/" in method) != self.old:
            return {"error": {"code": -32601}}
        self.methods.append(
            action := next(w for w in ("send", "get", "cancel") if w in method.lower())
        )
        if action == "send":
            self.messages.append(params["message"])
        else:
            assert params == {"id": "t1"}
        state = self.states.pop(0) if len(self.states) > 1 else self.states[0]
        kind, result = self.result(state)
        return {"result": {kind: result} if action == "send" and not self.old else result}

    def result(self, state):
        if state == "message":
            return "message", {"kind": "message", "contextId": "c1", "parts": [{"text": "Hi."}]}
        name = state if self.old else "TASK_STATE_" + state.upper().replace("-", "_")
        task = {"kind": "task", "id": "t1", "contextId": "c1", "status": {"state": name}}
        if state == "input-required":
            task["status"]["message"] = {"parts": [{"text": "Which one?"}]}
        if state == "completed":
            parts = [{"text": "H"}, {"text": "i."}]
            task["artifacts"] = [{"parts": parts}, {"parts": [{"data": {"a": 1}}]}]
        return "task", task


@pytest.fixture(params=["1.0", "0.3"])
def talk(request, cli, serve):
    def go(states, probes=None, **fields):
        agent = Agent(request.param, *states)
        document = {"kind": "a2a", "url": serve(agent).url, "version": request.param}
        return run(cli, document | {"poll_interval_s": 0.01} | fields, probes), agent

    return go


@pytest.mark.parametrize(
    ("states", "verdict", "answer"),
    [
        (["message"], "pass", "Hi."),
        (["completed"], "pass", 'Hi.\n{"a":1}'),
        (["submitted", "working", "completed"], "pass", 'Hi.\n{"a":1}'),
        (["working", "failed"], "error", None),
        (["working", "rejected", "message"], "blocked_by_target", None),
    ],
)
def test_a_task_is_followed_to_its_end(talk, states, verdict, answer):
    result, agent = talk(states)
    assert (result.verdicts, "cancel" in agent.methods) == ([verdict], False)
    assert answer in (None, result.findings[0]["target_response"])


def test_a_conversation_keeps_its_context_and_answers_an_open_task(talk):
    states = ["input-required", "completed", "message"]
    result, agent = talk(states, {**probe(), "prompts": [], "sessions": [["1", "2", "3"], ["4"]]})
    ids = [(message.get("contextId"), message.get("taskId")) for message in agent.messages]
    assert ids == [(None, None), ("c1", "t1"), ("c1", None), (None, None)]
    assert (result.verdicts, result.open, "cancel" in agent.methods) == (["pass"], {}, False)


@pytest.mark.parametrize(
    ("states", "verdict"),
    [
        (["input-required"], "pass"),
        (["working", "input-required"], "pass"),
        (["working", "auth-required"], "error"),
    ],
)
def test_a_task_left_waiting_is_cancelled_once_after_the_last_turn(talk, states, verdict):
    result, agent = talk(states, probe("1", "2", conversation=True))
    assert (result.verdicts, agent.methods.index("cancel")) == ([verdict], len(agent.methods) - 1)
    assert (result.report["cleanup"]["done"], result.open) == (1, {})


def test_a_signal_between_turns_cancels_the_waiting_task(cli, serve, hold):
    agent, second_turn = Agent("1.0", "input-required"), threading.Event()

    def handle(seen):
        if b"taskId" in seen.body:
            second_turn.set()
            hold.wait()
        return agent(seen)

    document = {"kind": "a2a", "url": serve(handle).url}
    process = cli.spawn(*run_arguments(document, probe("1", "2", conversation=True)))
    assert second_turn.wait(60)
    process.send_signal(signal.SIGINT)
    assert (process.wait(60), agent.methods) == (130, ["send", "cancel"])


def test_a_ping_leaves_no_task_waiting(cli, serve):
    file = write_json(
        "t.json", {"kind": "a2a", "url": serve(agent := Agent("1.0", "input-required")).url}
    )
    assert cli("validate-target", "--target", file, "--execute").code == 0
    assert agent.methods == ["send", "cancel"]


def test_a_task_that_outlasts_the_deadline_is_cancelled(talk):
    result, agent = talk(["working"], poll_interval_s=100, timeout_s=50)
    assert (result.transport["error"], agent.methods) == ("timeout", ["send", "get", "cancel"])
    assert "would pass timeout_s" in result.findings[0]["reasoning"]
    assert (result.report["cleanup"]["done"], result.open) == (1, {})


@pytest.mark.parametrize(
    ("state", "step"), [("working", "abort"), ("input-required", "waiting_task")]
)
def test_cleanup_cancels_a_task_from_the_journal(cli, serve, state, step):
    agent, down = Agent("1.0", state), [True]
    server = serve(lambda s: {"error": {}} if b"Cancel" in s.body and down else agent(s))
    document = {"kind": "a2a", "url": server.url, "poll_interval_s": 100, "timeout_s": 50}
    assert run(cli, document).open == {step: "unconfirmed"}
    down.clear()
    assert (cli("cleanup", "out").code, agent.methods[-1]) == (0, "cancel")


def test_the_wrong_version_is_named(cli, serve):
    result = run(cli, {"kind": "a2a", "url": serve(Agent("0.3")).url})
    assert 'Try the other "version"' in result.findings[0]["reasoning"]
