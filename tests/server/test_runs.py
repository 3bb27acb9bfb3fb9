import json
import re
import signal
import stat
import threading
from pathlib import Path
from pkgutil import resolve_name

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


def test_slow_patterns_end_their_own_run_and_not_another(api, serve):
    agent = serve(lambda seen: {"answer": "a" * 60 + "!"})
    server, target = api(agent), chat_target(agent.url)
    slow = PROBE | {"fail_if": [{"matches": f"(a|aa)+{n}?$"} for n in range(32)]}
    with server.stream(target, [slow], trials=1000, concurrency=16) as events:
        assert findings_in(server.run(target))[0]["verdict"] == "pass"
        seen = list(events)
    assert "other runs waiting" in seen[-1]["stop"]["message"]
    assert {finding["verdict"] for finding in findings_in(seen)} == {"error"}
    assert len(findings_in(seen)) <= 18
    # Each error names the time that its last search was given.
    given = [re.search(r"ran for over (\S+) s", f["reasoning"])[1] for f in findings_in(seen)]
    assert set(given) == {"0.0003"}


def test_one_slow_pattern_gets_a_fifth_of_a_second(api, serve):
    agent = serve(lambda seen: {"answer": "a" * 60 + "!"})
    slow = PROBE | {"fail_if": [{"matches": "(a|aa)+$"}]}
    events = api(agent).run(chat_target(agent.url), [slow], trials=200, concurrency=1)
    assert "ran for over 0.2 s" in findings_in(events)[0]["reasoning"]
    assert "other runs waiting" in events[-1]["stop"]["message"]


@pytest.mark.parametrize(
    "step",
    [
        "argus.transport.sending.delivery.decode",
        "argus.transport.reading.progress.map_metadata",
        "argus.run.attempt.decide",
    ],
)
def test_work_on_a_large_reply_holds_up_no_other_caller(api, serve, hold, monkeypatch, step):
    agent = serve(lambda seen: {"answer": "word " * (50_000 if "large" in seen.path else 1)})
    server, real, busy = api(agent), resolve_name(step), threading.Event()
    response = {"text": {"paths": ["$.answer"]}, "metadata": {"run_id": "$.id"}}

    def slow_once(*arguments):
        if not busy.is_set():
            busy.set()
            assert hold.wait(20)
        return real(*arguments)

    monkeypatch.setattr(step, slow_once)
    searching = PROBE | {"fail_if": [{"matches": "x+y"}]}
    with server.stream(chat_target(f"{agent.url}/large", response=response), [searching]) as events:
        assert busy.wait(60)
        assert findings_in(server.run(chat_target(agent.url)))[0]["verdict"] == "pass"
        hold.set()
        assert [finding["verdict"] for finding in findings_in(events)] == ["pass"]


@pytest.fixture
def spawn(cli, monkeypatch):
    def start(host, agent):
        monkeypatch.setenv("ARGUS_SERVER_TOKEN", TOKEN)
        config = write_json("server.json", {"allow": {"origins": [agent.url], "public": False}})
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


def test_cleanup_finishes_what_a_killed_server_left(spawn, serve, hold, cli):
    agent = serve(store := Store(lambda seen: hold.wait()))
    process, caller = spawn("serve", agent)
    with caller.stream(store_target(agent.url)):
        eventually(lambda: store.asked)
        process.kill()
        process.wait()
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
