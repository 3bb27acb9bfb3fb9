"""Listing, fetching, attaching and pruning."""

import json
import os
import time
from contextlib import contextmanager

from tests.support.api import PROBE, Store, chat_target, eventually, findings_in, store_target
from tests.support.cli import read_json
from tests.support.server import Answer

TWO = [PROBE | {"prompts": ["Hello", "LEAK"]}]


def leaking(hold=None):
    def answer(seen):
        leaks = seen.json["prompt"] == "LEAK"
        return "LEAKED" if leaks and (not hold or hold.wait()) else "Fine."

    return Store(answer)


@contextmanager
def attach(server, run_id):
    with server.http.stream("GET", f"/redteam/run/{run_id}/events") as response:
        yield (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def listed(server):
    return server.http.get("/redteam/runs").json()


def test_a_run_is_listed_and_fetched_even_after_a_restart(api, serve, cli):
    agent = serve(leaking())
    first = api(agent)
    events = first.run(chat_target(agent.url), TWO, concurrency=1, waived=["other"])
    first.close()
    server, run_id = api(agent), events[0]["run_id"]
    where = ("--server", server.url)

    (entry,) = json.loads(cli("runs", "list", *where, "--json").out)

    assert (entry["run_id"], entry["status"], entry["exit_code"]) == (run_id, "complete", 3)
    assert run_id in cli("runs", "list", *where).out
    assert cli("runs", "fetch", run_id, *where, "--out", "got.json").code == 0
    assert read_json("got.json")["findings"] == findings_in(events)
    assert cli("runs", "attach", run_id, *where).code == 3
    for action in ("fetch", "attach"):
        unknown = cli("runs", action, "no-such-run", *where)
        assert unknown.code == 2 and "no run with this id" in unknown.err
    assert cli("runs", "fetch", "../probes", *where).code == 2
    assert server.http.get("/redteam/runs?limit=0").status_code == 422


def test_whoever_attaches_gets_every_event_and_may_leave(api, serve, hold):
    agent = serve(store := leaking(hold))
    server = api(agent, heartbeat_s=0.02)
    with server.stream(store_target(agent.url), TWO) as own:
        eventually(lambda: len(store.asked) == 2)
        (entry,) = listed(server)
        assert (entry["status"], entry["counts"]["pass"]) == ("running", 1)
        assert server.http.get(f"/redteam/run/{entry['run_id']}").status_code == 409
        with attach(server, entry["run_id"]) as leaver:
            assert any(event["type"] == "heartbeat" for event in leaver)
        with attach(server, entry["run_id"]) as late:
            hold.set()
            ours, theirs = ([e for e in s if e["type"] != "heartbeat"] for s in (own, late))

    assert ours == theirs and ours[-1]["summary"]["exit_code"] == 3


def test_a_detached_run_outlives_its_caller(api, serve, hold):
    agent = serve(store := leaking(hold))
    server = api(agent)
    with server.stream(store_target(agent.url), TWO, detach=True) as events:
        run_id = next(events)["run_id"]
        eventually(lambda: len(store.asked) == 2)
    server.expire_connections()

    with attach(server, run_id) as events:
        hold.set()
        end = list(events)[-1]

    assert (end["stop"], end["summary"]["exit_code"], store.notes) == (None, 3, set())


def test_old_folders_go_only_once_their_cleanup_is_complete(api, serve, cli, tmp_path):
    store, broken = Store(), []
    agent = serve(lambda seen: Answer(500) if seen.method == "DELETE" and broken else store(seen))
    server, home = api(agent), tmp_path / "server-runs"
    server.run(store_target(agent.url))
    broken.append(True)
    server.run(store_target(agent.url))
    broken.clear()
    (unfinished,) = server.service.archive.unfinished()
    for name, text in {"notes": "{}\n", "records-damaged": "?\n"}.items():
        (home / name).mkdir()
        (home / name / "journal.jsonl").write_text(text)

    def age_and_restart():
        for journal in home.glob("*/journal.jsonl"):
            os.utime(journal, (0, time.time() - 8 * 86_400))
        return api(agent)

    age_and_restart()
    eventually(lambda: len(list(home.iterdir())) == 3)
    assert [entry["cleanup_complete"] for entry in listed(server)] == [False]
    assert cli("cleanup", unfinished).code == 0
    age_and_restart()
    eventually(lambda: {path.name for path in home.iterdir()} == {"notes", "records-damaged"})


def test_only_the_latest_are_kept(api, serve):
    agent = serve(Store())
    server = api(agent, keep={"runs": 2})

    ids = [server.run(chat_target(agent.url))[0]["run_id"] for _ in range(3)]

    eventually(lambda: [entry["run_id"] for entry in listed(server)] == ids[:0:-1])


def test_a_folder_of_the_first_release_goes_only_by_the_operators_word(api, serve, tmp_path):
    agent, home = serve(Store()), tmp_path / "server-runs"
    first = api(agent)
    old, _ = (home / first.run(chat_target(agent.url))[-1]["folder"] for _ in range(2))
    first.close()
    (old / "events.sse").unlink()
    for journal in home.glob("*/journal.jsonl"):
        os.utime(journal, (0, 1))

    second = api(agent)
    eventually(lambda: len(list(home.iterdir())) < 2)
    second.close()

    assert list(home.iterdir()) == [old]
    api(agent, keep={"days": 7})
    eventually(lambda: not old.exists())
