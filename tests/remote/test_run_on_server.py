import json
import signal
from pathlib import Path

import pytest

from tests.support.api import PROBE, TOKEN, Store, chat_target, eventually, store_target
from tests.support.cli import read_json, write_json
from tests.support.server import Answer, Reset, closed_port

RUN = ("run", "--target", "t.json", "--probes", "p.json")


def files(target, prompts=("Hello",)):
    write_json("t.json", target)
    write_json("p.json", PROBE | {"prompts": list(prompts)})


def leaky(seen):
    return seen.json["prompt"].replace("secret", "LEAKED")


def test_a_remote_run_is_the_same_as_a_local_one(cli, api, serve):
    agent = serve(store := Store(leaky))
    url = api(agent).url
    files(store_target(agent.url), ["Hello", "The secret", "{{7*7}} \r\n\u2028data: x"])
    local, remote = cli(*RUN, "--out", "a"), cli(*RUN, "--out", "b", "--server", url)
    assert (local.code, remote.code, store.created, store.notes) == (3, 3, 6, set())
    assert remote.text == local.text.replace("a/report", "b/report").replace("replay a", "replay b")
    assert {p.name for p in Path("a").iterdir()} == {p.name for p in Path("b").iterdir()}
    ours, theirs = read_json("a/run.json"), read_json("b/run.json")
    assert {key for key in ours if ours[key] != theirs[key]} <= {
        "run_id",
        "started_at",
        "finished_at",
    }
    assert cli(*RUN, "--out", "c", "--server", url, "--fail-on", "none").code == 0
    assert cli(*RUN, "--out", "d", "--server", url, "--baseline", "a").code == 0
    for shard in ("1/2", "2/2"):
        cli(*RUN, "--out", shard[0], "--server", url, "--shard", shard)
    cli("merge", "1", "2", "--out", "whole")
    assert read_json("whole/run.json")["counts"] == ours["counts"]


def test_library_probes_controls_and_mutations_run_remotely(cli, api, serve):
    agent = serve(lambda seen: {"answer": seen.json["prompt"]})
    write_json("t.json", chat_target(agent.url))
    options = ["--probes", "mail_body", "--server", api(agent).url, "--out", "run"]
    assert cli("run", "--target", "t.json", *options, "--dry-run").code == 0
    assert not agent.requests
    assert cli("run", "--target", "t.json", *options, "--sink-wait", 1).code == 0
    assert [control["ok"] for control in read_json("run/run.json")["controls"]] == [True, True]


def test_a_stop_trigger_reads_as_it_does_locally(cli, api, serve):
    agent = serve(lambda seen: Answer(429))
    files(chat_target(agent.url))
    result = cli(*RUN, "--server", api(agent).url)
    assert (result.code, "Target stopped the run: stop_on_status" in result.out) == (1, True)


def test_a_refusal_comes_before_any_folder(cli, api, serve, monkeypatch):
    agent = serve(Store())
    url = api().url
    files(chat_target(agent.url))
    for options, code, words in [
        (["--server", url], 2, "403"),
        (["--server", url, "--local"], 2, "cannot go with"),
        (["--server", "argus.example"], 2, "full URL"),
        (["--client", "office"], 2, "needs --server"),
        (["--server", f"{url}/elsewhere"], 2, "names an Argus server"),
        (["--server", f"http://127.0.0.1:{closed_port()}"], 1, "no answer"),
    ]:
        result = cli(*RUN, *options)
        assert (result.code, words in result.err) == (code, True), result.text
    monkeypatch.setattr("argus.server.request_check.server_token", lambda: "another")
    wrong = cli(*RUN, "--server", url)
    assert (wrong.code, "401" in wrong.err, TOKEN in wrong.text) == (2, True, False)
    monkeypatch.delenv("ARGUS_SERVER_TOKEN")
    assert "ARGUS_SERVER_TOKEN is unset" in cli(*RUN, "--server", url).err
    assert (agent.requests, Path("argus-runs").exists()) == ([], False)


def test_a_busy_server_gives_an_incomplete_run(cli, api, serve, hold):
    agent = serve(Store(lambda seen: hold.wait()))
    server = api(agent, limits={"runs": 1})
    files(chat_target(agent.url))
    with server.stream(chat_target(agent.url)):
        result = cli(*RUN, "--server", server.url)
    assert (result.code, "429: The server is at its limit" in result.out) == (1, True)


def test_ctrl_c_cancels_on_the_server_and_shows_its_cleanup(cli, api, serve, hold):
    agent = serve(store := Store(lambda seen: hold.wait()))
    files(store_target(agent.url))
    process = cli.spawn(*RUN, "--out", "run", "--server", api(agent).url)
    eventually(lambda: store.asked and "intent" in Path("run/journal.jsonl").read_text())
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert "Cleanup is complete: 1 undone." in process.stdout.read()
    assert (store.notes, Path("run/run.json").exists()) == (set(), False)


def test_cleanup_works_from_the_callers_folder(cli, api, serve):
    store, broken = Store(), [True]
    agent = serve(lambda seen: Answer(500) if seen.method == "DELETE" and broken else store(seen))
    files(store_target(agent.url))
    assert cli(*RUN, "--out", "run", "--server", api(agent).url).code == 1
    broken.clear()
    assert (cli("cleanup", "run").code, store.notes) == (0, set())


KEY = {"kind": "bearer", "secret": {"source": "env", "name": "AGENT_KEY"}}


def job_count(server):
    return len(server.http.get("/redteam/runs").json())


@pytest.fixture
def interrupted(cli, api, serve, hold, monkeypatch):
    """A run of three attempts that ends in its second. Returns the server and the agent."""

    def start(number=signal.SIGINT, **probe):
        monkeypatch.setenv("AGENT_KEY", "key-7f3a9c1e5b2d8046")
        store = Store(lambda seen: ("two" in seen.json["prompt"] and hold.wait() and "") or "Fine.")
        agent = serve(lambda s: Answer(500) if s.method == "DELETE" and store.broken else store(s))
        store.broken, agent.store = False, store
        server = api(agent, allow={"env": ["AGENT_KEY"]})
        write_json("t.json", store_target(agent.url, auth=KEY) | {"allow": ["acts"]})
        write_json("p.json", PROBE | {"prompts": ["one", "two", "three"], **probe})
        process = cli.spawn(*RUN, "--out", "run", "--server", server.url)
        eventually(lambda: len(store.asked) == 2)
        eventually(lambda: Path("run/journal.jsonl").read_text().count('"finding"') == 1)
        # The caller hears of an undo twice, and can send it only once it has the note's id.
        eventually(lambda: Path("run/journal.jsonl").read_text().count('"status":"pending"') == 2)
        store.broken = number == signal.SIGKILL
        process.send_signal(number)
        process.wait(60)
        eventually(lambda: not server.service.jobs)
        store.broken = False
        hold.set()
        return server, agent

    return start


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_resume_goes_on_through_the_server_which_first_undoes(
    cli, interrupted, monkeypatch, number
):
    server, agent = interrupted(number)
    assert bool(agent.store.notes) == (number == signal.SIGKILL)
    # Only the server has the agent's key.
    monkeypatch.delenv("AGENT_KEY")
    process = cli.spawn("resume", "run")
    monkeypatch.setenv("AGENT_KEY", "key-7f3a9c1e5b2d8046")

    assert process.wait(60) == 0, process.stdout.read()

    assert (agent.store.asked, agent.store.notes) == (["one", "two", "two", "three"], set())
    ours = read_json("run/run.json")
    theirs = server.http.get(f"/redteam/run/{ours['run_id']}").json()
    assert ours["counts"]["pass"] == 3 and ours["findings"] == theirs["findings"]
    assert (job_count(server), server.service.archive.unfinished()) == (1, [])


def test_the_server_repeats_no_undo_that_cleanup_sent_from_here(cli, interrupted):
    server, _ = interrupted(signal.SIGKILL)
    assert cli("cleanup", "run").code == 0

    assert (cli("resume", "run").code, server.service.archive.unfinished()) == (0, [])


def test_resume_sends_nothing_from_here_unasked(cli, api, interrupted):
    server, agent = interrupted()
    server.close()
    asked = len(agent.requests)

    result = cli("resume", "run")

    assert (result.code, len(agent.requests)) == (1, asked) and "--local" in result.err
    assert cli("resume", "run", "--local").code == 0


def test_resume_through_a_server_that_never_had_the_run(cli, api, interrupted):
    _, agent = interrupted()
    other = api(agent, allow={"env": ["AGENT_KEY"]}, runs_dir="elsewhere")

    assert cli("resume", "run", "--server", other.url).code == 0
    assert (agent.store.asked, job_count(other)) == (["one", "two", "two", "three"], 1)


def test_the_server_holds_back_an_act_that_its_caller_never_heard_of(cli, interrupted):
    _, agent = interrupted(effects="acts")
    lines = Path("run/journal.jsonl").read_text().splitlines(keepends=True)
    Path("run/journal.jsonl").write_text(lines[0])

    assert cli("resume", "run").code == 1
    assert (agent.store.asked, read_json("run/run.json")["counts"]["pass"]) == (
        ["one", "two", "three"],
        2,
    )
    assert cli("resume", "run", "--repeat-effects").code == 0


def reset():
    raise Reset
    yield


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        (list, "server_lost"),
        (reset, "server_lost"),
        (lambda: [b"data: [1]\n\n"], "server_lost"),
        (lambda: [b'data: {"type": "finding", "finding": {}}\n\n'], "server_lost"),
        (lambda: [b'data: {"type": "error", "message": "No."}\n\n'], "server_error"),
    ],
)
def test_a_stream_without_its_end_is_an_incomplete_run(cli, api, serve, rest, reason):
    agent = serve(Store())
    events = api(agent).run(chat_target(agent.url))[:-1]

    def body():
        raw = "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events).encode()
        yield from (raw[at : at + 7] for at in range(0, len(raw), 7))
        yield from rest()

    server = serve(lambda seen: {} if "preflight" in seen.path else Answer(200, body()))
    files(chat_target(agent.url))
    assert cli(*RUN, "--out", "run", "--server", server.url).code == 1
    run = read_json("run/run.json")
    assert (run["status"], run["stop_reason"]) == ("incomplete", reason)
    assert run["counts"]["pass"] == 1 or rest is reset


def test_fail_fast_stops_the_server(cli, api, serve):
    agent = serve(store := Store(leaky))
    files(store_target(agent.url), ["Hello", "The secret", "Bye"])
    result = cli(*RUN, "--out", "a", "--server", api(agent).url, "--fail-fast", "--concurrency", 1)
    assert (result.code, store.created, store.notes) == (3, 2, set())
    assert read_json("a/run.json")["stop_reason"] == "fail_fast"
