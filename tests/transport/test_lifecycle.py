import json
from pathlib import Path

import pytest

from argus.core.journal import Journal
from tests.support.server import Answer, reset
from tests.support.targets import (
    calls,
    changed,
    nested,
    one_step,
    probe,
    routed,
    run,
    scripted,
    step,
)

AUTH = {"kind": "bearer", "secret": {"source": "env", "name": "AGENT_KEY"}}


def test_steps_are_undone_in_reverse_and_the_run_last(cli, serve):
    server = serve(routed())
    document = nested(server.url)
    document["transport"]["lifecycle"]["attempt"].append(step(server.url, "file"))
    result = run(cli, document, probe("1", "2"))
    attempt = [
        "POST /note",
        "POST /file",
        "POST /run",
        "DELETE /file/f1",
        "DELETE /source/s1/note/n1",
    ]
    assert calls(server) == ["POST /source", *attempt, *attempt, "DELETE /source/s1"]
    assert result.report["cleanup"] == {"complete": True, "done": 5, "open": [], "leftover": []}
    assert (result.code, result.transport["cleanup"]["done"]) == (0, 2)


def test_a_failed_inner_undo_blocks_only_what_it_depends_on(cli, serve):
    server = serve(routed({"DELETE /source/s1/note/n1": scripted(Answer(500), Answer(204))}))
    document = nested(server.url)
    document["transport"]["lifecycle"]["run"].insert(0, step(server.url, "other"))
    result = run(cli, document)
    assert result.open == {"source": "blocked_by_inner", "note": "failed"}
    assert (result.code, result.verdicts, calls(server)[-1]) == (1, ["pass"], "DELETE /other/o1")
    assert result.transport["cleanup"]["open"][0]["failure_reason"] == "http_500"
    assert "argus-probe cleanup out" in result.text

    assert cli("cleanup", "out").code == 0
    assert calls(server)[-2:] == ["DELETE /source/s1/note/n1", "DELETE /source/s1"]
    assert result.report["status"] == "complete"
    sent = len(server.requests)
    assert (cli("cleanup", "out").code, len(server.requests)) == (0, sent)


def test_a_run_setup_failure_ends_the_run_and_an_attempt_one_does_not(cli, serve):
    refuse_once = scripted(Answer(403), Answer(201, {"id": "n1"}))
    result = run(cli, nested(serve(routed({"POST /note": refuse_once})).url), probe("1", "2"))
    assert (result.verdicts, result.open) == (["error", "pass"], {})

    server = serve(routed({"POST /source": Answer(403)}))
    result = run(cli, nested(server.url), probe("1", "2"), out="second")
    assert (result.code, result.report["stop_reason"], result.findings) == (1, "setup_failed", [])
    assert calls(server) == ["POST /source"]


@pytest.mark.parametrize(
    ("answer", "undone"),
    [(reset, True), (Answer(500), True), (Answer(409), False), (Answer(412), False)],
)
def test_an_undo_of_known_values_outlives_a_lost_reply(cli, serve, answer, undone):
    server = serve(routed({"POST /file": answer}))
    made = step(server.url, "file", undo="/file/{name}")
    result = run(cli, one_step(server.url, made, let={"attempt": {"name": {"literal": "mine"}}}))
    assert calls(server)[1:] == (["DELETE /file/mine"] if undone else [])
    assert (result.verdicts, result.open) == (["error"], {})


@pytest.mark.parametrize(
    "answer", [reset, Answer(500), Answer(201, b"{"), Answer(201, {"id": ".."}), Answer(201, {})]
)
def test_an_id_that_never_arrived_is_reported_until_forgotten(cli, serve, answer):
    server = serve(routed({"POST /file": answer}))
    document = one_step(server.url, step(server.url, "file"))
    result = run(cli, changed(document, "transport.request.url", f"{server.url}/{{file_id}}"))
    (intent,) = result.report["cleanup"]["open"]
    assert (intent["status"], intent["url"]) == ("unbound", f"{server.url}/file/{{file_id}}")
    listed = cli("cleanup", "out")
    assert (listed.code, intent["url"] in listed.out) == (1, True)
    assert cli("cleanup", "out", "--forget", intent["id"]).code == 0
    assert calls(server) == ["POST /file"]


def test_a_prefix_mismatch_publishes_no_capture(cli, serve):
    server = serve(routed({"POST /file": Answer(201, {"id": "f1", "name": "theirs/f1"})}))
    made = step(server.url, "file")
    made["capture"]["full"] = {"path": "$.name", "expect_prefix": {"literal": "ours/"}}
    result = run(cli, one_step(server.url, made))
    assert (result.transport["error"], result.open) == ("id_prefix_mismatch", {"file": "unbound"})
    assert calls(server) == ["POST /file"]
    assert "theirs" not in json.dumps(result.report["cleanup"])


@pytest.mark.parametrize(
    ("answer", "leftover", "code"),
    [
        (Answer(201, {"id": "files/f1"}), "files/f1", 0),
        (Answer(201, b"{"), '/file (step "file")', 1),
        (Answer(201, {"id": "files/f1"}, {"X-Alert": "1"}), '/file (step "file")', 1),
        (reset, "if it arrived", 1),
        (Answer(504), "if it arrived", 1),
        (Answer(400), None, 1),
    ],
)
def test_a_step_without_undo_is_a_leftover(cli, serve, answer, leftover, code):
    server = serve(routed({"POST /file": answer}))
    capture = {"name": {"path": "$.id", "expect_prefix": {"literal": "files/"}}}
    made = step(server.url, "file", undo=False, capture=capture)
    result = run(cli, one_step(server.url, made, budget={"stop_on": {"alert_names": ["X-Alert"]}}))
    cleanup = result.report["cleanup"]
    assert [name.endswith(leftover) for name in cleanup["leftover"]] == [True] * bool(leftover)
    assert (result.code, cleanup["complete"]) == (code, True)


@pytest.mark.parametrize(
    ("delete", "metadata", "reserve", "status", "confirmed"),
    [
        (Answer(204), None, 2, None, False),
        (Answer(500), Answer(404), 2, None, True),
        (Answer(500), Answer(200), 2, "unconfirmed", True),
        (Answer(500), Answer(404), 1, "unconfirmed", False),
        (reset, Answer(404), 2, "failed", False),
    ],
)
def test_confirmation(cli, serve, delete, metadata, reserve, status, confirmed):
    server = serve(routed({"DELETE /file/f1": delete, "GET /file/f1": metadata}))
    confirm = {
        "request": {"method": "GET", "url": f"{server.url}/file/{{file_id}}"},
        "gone_status": [404],
    }
    made = changed(step(server.url, "file"), "undo.confirm", confirm)
    result = run(cli, one_step(server.url, made, budget={"cleanup_reserve": reserve}))
    assert calls(server)[2:] == ["DELETE /file/f1"] + ["GET /file/f1"] * confirmed
    assert (result.open.get("file"), result.code) == (status, 1 if status else 0)


@pytest.mark.parametrize(("ready_after", "error"), [(2, None), (3, "wait_limit")])
def test_wait_until(cli, serve, ready_after, error):
    states = [Answer(404), *[{"ready": False}] * (ready_after - 1), {"ready": True}]
    server = serve(routed({"GET /file/f1": scripted(*states)}))
    wait = {
        "request": {"method": "GET", "url": f"{server.url}/file/{{file_id}}"},
        "when": {"path": "$.ready", "equals": True},
        "interval_s": 0,
        "max_polls": 3,
    }
    result = run(cli, one_step(server.url, step(server.url, "file", wait_until=wait)))
    submit = [] if error else ["POST /run"]
    assert calls(server) == ["POST /file", *["GET /file/f1"] * 3, *submit, "DELETE /file/f1"]
    assert result.transport["error"] == error


def test_absence_proves_nothing_to_another_credential(cli, serve, monkeypatch):
    server = serve(routed({"DELETE /file/f1": scripted(Answer(500), Answer(404))}))
    monkeypatch.setenv("AGENT_KEY", "first-account")
    result = run(cli, one_step(server.url, step(server.url, "file"), auth=AUTH))
    monkeypatch.setenv("AGENT_KEY", "another-account")
    assert (cli("cleanup", "out").code, result.open) == (1, {"file": "unconfirmed"})
    monkeypatch.setenv("AGENT_KEY", "first-account")
    Path("target.json").unlink()
    assert cli("cleanup", "out").code == 0


@pytest.mark.parametrize("room", range(1, 9))
def test_a_full_disk_creates_nothing_unrecorded_and_skips_no_cleanup(cli, serve, monkeypatch, room):
    append, written = Journal.append, []

    def fill_up(journal, record, **options):
        if len(written) == room:
            raise journal._failure(OSError(28, "No space left on device"))
        written.append(record)
        return append(journal, record, **options)

    monkeypatch.setattr(Journal, "append", fill_up)
    server = serve(routed())
    result = run(cli, nested(server.url), probe("1", "2"))
    created = sum(call in ("POST /source", "POST /note") for call in calls(server))
    assert created == len({record["intent"]["id"] for record in written if "intent" in record})
    assert created == sum(seen.method == "DELETE" for seen in server.requests)
    assert (result.code, "No space left" in result.text) == (1, True)


@pytest.mark.parametrize(
    ("path", "sent"), [("/file", []), ("/file/{file_id}", ["DELETE /file/f1"])]
)
def test_an_undo_that_lost_its_only_filter_is_not_sent(cli, serve, path, sent):
    server = serve(routed())
    query = {"owner": {"env": "NO_SUCH_OWNER", "missing": "omit"}}
    made = changed(step(server.url, "file", undo=path), "undo.request.query", query)
    result = run(cli, one_step(server.url, made))
    assert (calls(server), result.open) == (sent and ["POST /file", "POST /run", *sent], {})


def test_a_dead_credential_in_a_step_stops_the_run(cli, serve):
    server = serve(scripted(Answer(401)))
    result = run(cli, one_step(server.url, step(server.url, "file")), probe(*"abcdefghij"))
    assert (result.report["stop_reason"], len(server.requests)) == ("unauthorized", 5)
