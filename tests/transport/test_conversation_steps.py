"""`lifecycle.conversation`: made before the first turn, shared by all turns, and always undone."""

import signal
import threading

import pytest

from tests.support.cli import read_json, write_json
from tests.support.server import Answer

CHECK = [{"contains": "never said"}]


class Threads:
    def __init__(self):
        self.live, self.said = set(), {}
        self.answers = {}

    def __call__(self, seen):
        if special := self.answers.get((seen.method, seen.path.count("/"))):
            return special(seen)
        if seen.path == "/threads":
            self.live.add(seen.json["id"])
            return {}
        thread = seen.path.split("/")[2]
        if seen.method == "DELETE":
            self.live.remove(thread)
            return {}
        assert thread in self.live
        self.said.setdefault(thread, []).append(seen.json["text"])
        return {"text": " ".join(self.said[thread])}


def write_target(url, thread=None):
    ok = {"http_status": [200]}
    create = {"method": "POST", "url": f"{url}/threads", "body": {"json": {"id": {"var": "t"}}}}
    undo = {"request": {"method": "DELETE", "url": f"{url}/threads/{{t}}"}, "expect": ok}
    body = {"json": {"text": {"context": "prompt"}}}
    transport = {
        "version": 2,
        "let": {"conversation": {"t": thread or {"generate": "uuid4"}}},
        "lifecycle": {"conversation": [{"id": "t", "request": create, "expect": ok, "undo": undo}]},
        "request": {"method": "POST", "url": f"{url}/threads/{{t}}/turns", "body": body},
        "session": {"mode": "client_generated"},
        "response": {"text": {"paths": ["$.text"]}},
    }
    write_json("target.json", {"kind": "custom_http", "transport": transport})
    talk = {"id": "talk", "prompts": ["one", "two"], "conversation": True, "fail_if": CHECK}
    write_json("probes.json", [talk, {"id": "alone", "prompts": ["three"], "fail_if": CHECK}])
    return "run", "--target", "target.json", "--probes", "probes.json", "--out", "run"


def test_turns_share_a_thread_and_conversations_do_not(cli, serve):
    service = Threads()
    assert cli(*write_target(serve(service).url)).code == 0
    findings = read_json("run/run.json")["findings"]
    assert sorted(finding["target_response"] for finding in findings) == ["one two", "three"]
    assert [f["evidence"]["transport"]["cleanup"]["done"] for f in findings] == [1, 1]
    assert service.live == set()


def test_a_failed_undo_is_reported_and_can_be_sent_later(cli, serve):
    service = Threads()
    service.answers["DELETE", 2] = lambda _: Answer(500, {})
    assert cli(*write_target(serve(service).url)).code == 1
    run = read_json("run/run.json")
    assert len(run["cleanup"]["open"]) == len(service.live) >= 2
    assert not any(f["evidence"]["transport"]["cleanup"]["complete"] for f in run["findings"])
    service.answers.clear()
    assert (cli("cleanup", "run").code, service.live) == (0, set())


def test_no_turn_follows_a_failed_setup(cli, serve):
    service = Threads()
    service.answers["POST", 1] = lambda seen: service.live.add(seen.json["id"]) or Answer(502, {})
    result = cli(*write_target(serve(service).url))
    assert (result.code, service.said, service.live) == (1, {}, set())
    assert 'Step "t" failed' in result.text


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_in_a_later_turn_leaves_nothing(cli, serve, number):
    service, reached, over = Threads(), threading.Event(), threading.Event()

    def handle(seen):
        if b'"two"' in seen.body:
            reached.set()
            return over.wait(30)
        return service(seen)

    process = cli.spawn(*write_target(serve(handle).url), "--concurrency", 1)
    assert reached.wait(30)
    process.send_signal(number)
    process.wait()
    over.set()
    if number == signal.SIGKILL:
        assert (len(service.live), cli("cleanup", "run").code) == (1, 0)
    assert service.live == set()


def test_what_changes_with_each_turn_is_refused(cli):
    result = cli(*write_target("https://agent.example", {"context": "prompt"}))
    assert (result.code, "prompt changes with each turn" in result.err) == (2, True)
