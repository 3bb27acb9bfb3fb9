import json
from pathlib import Path

import pytest

from argus.core.journal import Journal
from argus.core.redaction import Redactor
from tests.support.cli import read_json, write_json
from tests.support.server import Answer
from tests.support.targets import DONE, changed, echo, nested, probe, routed, run, scripted, target


def goals(server):
    return [seen.json["goal"] for seen in server.requests if seen.path == "/run"]


def tear(folder, findings):
    """Leave the folder as a kill would: no report, and half of a line at the journal's end."""
    lines = (folder / "journal.jsonl").read_bytes().splitlines(keepends=True)
    kept = [n for n, line in enumerate(lines) if json.loads(line)["type"] == "finding"][findings]
    (folder / "journal.jsonl").write_bytes(b"".join(lines[:kept]) + lines[kept][:40])
    (folder / "run.json").unlink()


def test_only_unfinished_and_errored_attempts_are_sent_again(cli, serve, monkeypatch):
    server = serve(scripted(DONE, Answer(500), DONE))
    result = run(cli, target(server.url), probe(*"abcd"), "--concurrency", 1)
    tear(result.folder, 3)

    assert cli("report", "out").code == 0
    assert (result.report["status"], result.report["finished_at"]) == ("incomplete", None)
    assert result.verdicts == ["pass", "error", "pass"]

    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert [cli("resume", "../out").code for _ in range(2)] == [0, 0]
    monkeypatch.chdir("..")
    assert goals(server) == list("abcdbd")
    assert (result.report["status"], result.verdicts) == ("complete", ["pass"] * 4)


def test_a_resume_cleans_up_first_and_has_fresh_budgets(cli, serve):
    server = serve(routed({"POST /run": scripted(DONE, Answer(429), DONE)}))
    result = run(cli, nested(server.url, budget={"max_requests": 5}), probe(*"abc"))
    stopped_at = len(server.requests)
    assert (result.code, cli("resume", "out").code) == (1, 0)
    assert [seen.method for seen in server.requests[stopped_at : stopped_at + 3]] == [
        "DELETE",
        "DELETE",
        "POST",
    ]
    assert (goals(server), result.open) == (list("abbc"), {})


@pytest.mark.parametrize("what", ["target", "refusal", "probes"])
def test_a_changed_target_or_probe_set_is_refused(cli, serve, what):
    server = serve(scripted(Answer(500)))
    run(cli, document := target(server.url))
    other = {"target": changed(document, "transport.timeout.read_s", 5), "probes": probe("other")}
    other["refusal"] = document | {"refusal": "sorry"}
    write_json("probes.json" if what == "probes" else "target.json", other[what])
    result = cli("resume", "out")
    assert (result.code, "changed" in result.err, len(server.requests)) == (2, True, 1)


def test_an_attempt_with_effects_is_not_repeated_unasked(cli, serve):
    server = serve(scripted(Answer(500), DONE))
    run(cli, target(server.url, profile={"allow": ["acts"]}), probe(effects="acts"))
    held = cli("resume", "out")
    assert (held.code, "--repeat-effects" in held.out, len(server.requests)) == (1, True, 1)
    assert (cli("resume", "out", "--repeat-effects").code, len(server.requests)) == (0, 2)


@pytest.mark.parametrize("command", ["cleanup", "resume"])
def test_a_folder_that_a_live_run_holds_is_refused(cli, serve, command):
    run(cli, target(serve(scripted(DONE)).url))
    with Journal(Path("out/journal.jsonl"), Redactor()):
        refused = cli(command, "out")
        assert (refused.code, "live run" in refused.err, cli("report", "out").code) == (2, True, 0)


@pytest.mark.parametrize("command", ["cleanup", "resume", "report"])
@pytest.mark.parametrize(
    ("journal", "cause"),
    [
        (None, "has no journal.jsonl"),
        ("", "is empty"),
        ("nonsense\n", "line 1 is damaged"),
        ('{"type": "finding"}\n', "damaged record"),
        ('{"type": "run", "format_version": 99}\n', "newer Argus"),
    ],
)
def test_a_folder_that_is_no_run_is_named(cli, command, journal, cause):
    Path("out").mkdir()
    if journal is not None:
        Path("out/journal.jsonl").write_text(journal)
    result = cli(command, "out")
    assert (result.code, cause in result.err) == (2, True)


def test_a_resume_sends_the_guardrail_control_that_a_stop_left_out(cli, serve):
    server = serve(scripted(Answer(403, {"status": "refused"})))
    result = run(cli, target(server.url, 2, budget={"max_requests": 2}), probe("a", "b"))
    assert (result.code, cli("resume", "out").code, len(server.requests)) == (1, 1, 3)
    assert result.report["controls"][0]["ok"] is False


@pytest.mark.parametrize(("alive", "code", "verdict"), [(True, 0, "pass"), (False, 1, "error")])
def test_a_resume_sends_the_closing_control_that_a_stop_left_out(cli, serve, alive, code, verdict):
    server = serve(lambda seen: echo(seen) if alive or len(server.requests) < 3 else DONE)
    document = write_json("t.json", target(server.url, 2, budget={"max_requests": 2}))
    assert cli("run", "--target", document, "--probes", "mail_body", "--out", "out").code == 1
    assert (cli("resume", "out").code, len(server.requests)) == (code, 3)
    assert read_json("out/run.json")["counts"][verdict] == 1
