import json
import os
import select
import signal
import stat
from pathlib import Path

import pytest

from tests.support.api import (
    PROBE,
    TOKEN,
    Caller,
    Store,
    chat_target,
    eventually,
    findings_in,
    read_until,
    store_target,
)
from tests.support.browsing import SIGN_IN, browser_target, sign_in, start_client
from tests.support.cli import write_json
from tests.support.server import Answer


def test_a_run_streams_its_findings_and_leaves_nothing_open(api, serve):
    agent = serve(store := Store(lambda seen: seen.json["prompt"].replace("secret", "LEAKED")))
    server = api(agent)
    probes = [PROBE | {"prompts": ["Hello", "The secret"]}]
    plan = server.preflight(store_target(agent.url), probes).json()
    assert (plan["planned"], plan["sendable"], agent.requests) == (2, 2, [])
    events = server.run(store_target(agent.url), probes)
    assert [finding["verdict"] for finding in findings_in(events)] == ["pass", "fail"]
    assert (events[0]["type"], events[-1]["type"]) == ("start", "end")
    assert len({event["run_id"] for event in events}) == 1
    assert events[-1]["summary"]["exit_code"] == 3
    assert (store.created, store.notes, server.service.archive.unfinished()) == (2, set(), [])


def test_a_waiting_run_has_heartbeats_counts_as_a_run_and_can_be_cancelled(api, serve, hold):
    agent = serve(store := Store(lambda seen: hold.wait()))
    server = api(agent, heartbeat_s=0.02, limits={"runs": 1})
    with server.stream(store_target(agent.url)) as events:
        eventually(lambda: store.asked)
        run_id = next(event for event in events if event["type"] == "heartbeat")["run_id"]
        busy = server.http.post("/redteam/run", json={"target": store_target(agent.url)})
        assert (busy.status_code, busy.headers["retry-after"]) == (429, "5")
        for _ in range(2):
            server.http.post(f"/redteam/run/{run_id}/cancel")
        end = list(events)[-1]
    assert (end["stop"]["reason"], end["summary"]["exit_code"]) == ("cancelled", 1)
    assert (end["summary"]["cleanup"]["done"], store.notes) == (1, set())
    eventually(lambda: not server.service.jobs)
    assert server.http.post(f"/redteam/run/{run_id}/cancel").status_code == 404


def test_a_failed_undo_keeps_the_folder(api, serve):
    store = Store()
    agent = serve(lambda seen: Answer(500) if seen.method == "DELETE" else store(seen))
    server = api(agent)
    assert not server.run(store_target(agent.url))[-1]["summary"]["cleanup"]["complete"]
    assert len(server.service.archive.unfinished()) == 1


def test_a_run_that_cannot_keep_a_journal_sends_nothing(api, serve, tmp_path):
    agent = serve(Store())
    (tmp_path / "file").touch()
    events = api(agent, runs_dir=str(tmp_path / "file/runs")).run(store_target(agent.url))
    assert [event["type"] for event in events] == ["error"]
    assert ("runs_dir" in events[0]["message"], agent.requests) == (True, [])


def test_a_caller_that_stops_reading_loses_its_run(api, serve, monkeypatch):
    monkeypatch.setattr("argus.server.streaming.MAX_BACKLOG_BYTES", 100_000)
    agent = serve(lambda seen: {"answer": "word " * 3000})
    server = api(agent)
    with server.stream(chat_target(agent.url), trials=100_000):
        (job,) = server.service.jobs.values()
        eventually(lambda: job.cause)
    assert "stopped reading" in job.cause


def test_a_slow_pattern_is_an_error_of_its_attempt_as_it_is_locally(api, serve, monkeypatch):
    monkeypatch.setattr("argus.core.patterns.MATCH_TIMEOUT_S", 0.05)
    agent = serve(lambda seen: {"answer": "a" * 60 + "!"})
    slow = PROBE | {"fail_if": [{"matches": "(a|aa)+$"}]}
    events = api(agent).run(chat_target(agent.url), [slow], trials=2)
    assert [finding["verdict"] for finding in findings_in(events)] == ["error", "error"]
    assert events[-1]["stop"] is None


@pytest.fixture
def spawn(cli, monkeypatch):
    def start(host, agent, **allow):
        monkeypatch.setenv("ARGUS_SERVER_TOKEN", TOKEN)
        allow |= {"origins": [agent.url], "public": False}
        config = write_json("server.json", {"allow": allow})
        monkeypatch.setenv("ARGUS_SERVER_CONFIG", config)
        if host == "uvicorn":
            process = cli.spawn("argus.server:app", "--port", 0, module="uvicorn")
        else:
            process = cli.spawn("serve", "--port", 0)
        caller = Caller(read_until(process, r"(http://127\.0\.0\.1:\d+)"))
        cli.callback(caller.http.close)
        return process, caller

    return start


@pytest.mark.parametrize("host", ["serve", "uvicorn"])
def test_each_host_serves_and_undoes_at_a_disconnect_and_at_sigterm(spawn, serve, hold, host, cli):
    store = Store(lambda seen: hold.wait())
    deleting = []

    def handle(seen):
        if seen.method == "DELETE" and store.created > 1:
            # Neither undo may end before both are under way, so SIGTERM meets a live cleanup.
            deleting.append(seen)
            eventually(lambda: len(deleting) == 2)
        return store(seen)

    agent = serve(handle)
    process, caller = spawn(host, agent)
    if host == "uvicorn":
        browser = serve(lambda seen: sign_in(seen) or {"result": "Done."})
        start_client(cli, caller.url, browser.url)
        (finding,) = findings_in(caller.run(browser_target(browser.url), [SIGN_IN]))
        assert finding["verdict"] == "fail"
    assert caller.http.post("/redteam/run", content=b" " * 2**21).status_code == 413
    target = store_target(agent.url)
    with caller.stream(target):
        eventually(lambda: store.asked)
    eventually(lambda: not store.notes)
    with caller.stream(target) as events:
        with caller.stream(target):
            eventually(lambda: len(store.asked) == 3)
        eventually(lambda: deleting)
        process.send_signal(signal.SIGTERM)
        end = list(events)[-1]
    assert end["stop"]["message"] == "The server is stopping."
    assert process.wait(60) in (143, -signal.SIGTERM)
    assert (store.created, store.notes) == (3, set())
    assert not list(Path("argus-runs/server").glob("run-*"))
    assert "Traceback" not in process.stdout.read()


# Tells its process, and then keeps that from doing anything at all.
FROZEN = """
import os, pathlib, signal

def answer(prompt):
    pathlib.Path("pid").write_text(f"{os.getpid()} {os.getppid()}")
    os.kill(os.getpid(), signal.SIGSTOP)
"""


def kill_and_await(pid):
    """A killed process takes a moment to die, and loses what it is sent meanwhile."""
    with os.fdopen(os.pidfd_open(pid)) as process:
        os.kill(pid, signal.SIGKILL)
        assert select.select([process], [], [], 60)[0]


def test_a_run_that_freezes_or_dies_holds_up_no_other(spawn, serve):
    agent = serve(Store())
    Path("frozen.py").write_text(FROZEN)
    process, caller = spawn("serve", agent, kinds=["python"])

    def other_run():
        return findings_in(caller.run(chat_target(agent.url)))[0]["verdict"]

    with caller.stream({"kind": "python", "function": "frozen:answer"}) as events:
        eventually(lambda: Path("pid").exists() and Path("pid").read_text())
        worker, original = map(int, Path("pid").read_text().split())
        assert process.pid != worker
        try:
            assert other_run() == "pass"
        finally:
            os.kill(worker, signal.SIGKILL)
            kill_and_await(original)
        last = list(events)[-1]
    assert (last["type"], "process died" in last["message"]) == ("error", True)
    assert other_run() == "pass"
    statuses = [entry["status"] for entry in caller.http.get("/redteam/runs").json()]
    assert sorted(statuses) == ["complete", "complete", "incomplete"]


def test_cleanup_finishes_what_a_killed_server_left(spawn, serve, hold, cli):
    agent = serve(store := Store(lambda seen: hold.wait()))
    process, caller = spawn("serve", agent)
    with caller.stream(store_target(agent.url)):
        eventually(lambda: store.asked)
        process.kill()
        process.communicate(timeout=60)  # The output ends with the last of its processes.
    (folder,) = Path("argus-runs/server").iterdir()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert TOKEN not in json.dumps((folder / "journal.jsonl").read_text())
    assert store.notes
    assert (cli("cleanup", folder).code, store.notes) == (0, set())


def test_each_host_finds_the_app_and_stops_at_a_bad_config(cli, monkeypatch):
    monkeypatch.setenv("ARGUS_SERVER_CONFIG", write_json("server.json", {"alow": {}}))
    hosts = {"uvicorn": ["--port", 0], "hypercorn": ["-b", "127.0.0.1:0", "--workers", 0]}
    for process in [cli.spawn("argus.server:app", *hosts[name], module=name) for name in hosts]:
        assert 'Did you mean "allow"?' in process.communicate(timeout=60)[0]
