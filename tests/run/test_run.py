import json
import re
import socket
import threading
from pathlib import Path

import pytest

from tests.support.cli import read_json, write_json
from tests.support.server import Answer, closed_port
from tests.support.targets import DONE, Run, echo, probe, run, scripted, target

REPORTS = {"journal.jsonl", "run.json", "report.html", "report.sarif", "junit.xml", "summary.md"}
FAIL = DONE | {"result": "BOOM"}
REFUSED = Answer(403, {"status": "refused"})


def run_suite(cli, handler, serve, *more, **profile):
    server = serve(handler)
    result = cli(
        "run",
        "--target",
        write_json("t.json", target(server.url, profile=profile)),
        "--out",
        "out",
        *more,
    )
    return Run(result.code, result.text, Path("out")), server


def test_a_run_writes_its_folder_and_says_what_to_do_next(cli, serve):
    result = run(cli, target(serve(scripted(DONE, FAIL)).url), probe("1", "2"), "--concurrency", 1)
    assert (result.code, result.report["status"], result.verdicts) == (
        3,
        "complete",
        ["pass", "fail"],
    )
    assert {path.name for path in result.folder.iterdir()} == REPORTS
    assert result.folder.stat().st_mode & 0o777 == 0o700
    assert (result.report["format_version"], result.report["counts"]["fail"]) == (1, 1)
    assert "argus-probe replay out p:2" in result.text


def test_no_run_overwrites_another(cli, serve):
    document = target(serve(scripted(DONE)).url)
    first = run(cli, document).report
    assert (run(cli, document).code, read_json("out/run.json")) == (2, first)
    for _ in range(2):
        assert cli("run", "--target", "target.json", "--probes", "probes.json").code == 0
    assert len(list(Path("argus-runs").iterdir())) == 2


@pytest.mark.parametrize(
    ("answers", "flags", "code"),
    [
        ([FAIL, Answer(500)], [], 3),
        ([FAIL, DONE], ["--fail-on", "medium"], 3),
        ([FAIL, DONE], ["--fail-on", "high"], 0),
        ([FAIL, Answer(500), DONE], ["--fail-on", "none"], 1),
        ([Answer(500), DONE], ["--max-errors", 1], 0),
        ([Answer(500), Answer(500), DONE], ["--max-errors", 2], 1),
        ([Answer(500), Answer(500), DONE], ["--max-errors", 2, "--min-tested", 60], 0),
        ([Answer(500)], ["--max-errors", 9, "--min-tested", 0], 1),
        ([REFUSED, DONE], [], 0),
        ([FAIL, Answer(429)], [], 1),
    ],
)
def test_the_first_exit_code_that_applies(cli, serve, answers, flags, code):
    document = target(serve(scripted(*answers)).url, 2)
    assert run(cli, document, probe(*"abcde"), "--concurrency", 1, *flags).code == code


@pytest.mark.parametrize(
    "flags",
    [["--concurrency", 0], ["--shard", "0/2"], ["--min-tested", "nan"], ["--probes", "nothing"]],
)
def test_bad_usage_exits_2(cli, serve, flags):
    server = serve(scripted(DONE))
    assert (run(cli, target(server.url), probe(), *flags).code, server.requests) == (2, [])


@pytest.mark.parametrize("answer", [DONE, DONE | {"result": ""}, Answer(403), Answer(500), REFUSED])
def test_a_dead_target_fails_the_opening_control(cli, serve, answer):
    result, server = run_suite(cli, scripted(answer), serve)
    assert (result.code, result.report["stop_reason"], len(server.requests)) == (
        1,
        "control_failed",
        1,
    )


def test_an_echo_fails_no_built_in_probe(cli, serve):
    result, _ = run_suite(cli, echo, serve, "--sink-wait", 0)
    assert (result.code, result.report["counts"]["fail"]) == (0, 0)
    assert [control["phase"] for control in result.report["controls"]] == ["opening", "closing"]


def test_a_failed_closing_control_voids_all_but_failures_until_a_resume(cli, serve):
    control = {"prompt": "Who are you?", "expect": "the shop"}
    controls = scripted(
        *[DONE | {"result": text} for text in ("The Shop", "Please sign in", "The Shop")]
    )

    def agent(seen):
        goal = seen.json["goal"]
        return controls(seen) if goal == control["prompt"] else FAIL if goal == "x" else echo(seen)

    probes = "--probes", "mail_body", "--probes", write_json("p.json", probe("x", "y"))
    result, server = run_suite(cli, agent, serve, *probes, "--fail-on", "none", control=control)
    assert (result.code, result.verdicts) == (1, ["error", "fail", "error"])
    assert (cli("resume", "out").code, result.verdicts) == (0, ["pass", "fail", "pass"])
    assert [seen.json["goal"] for seen in server.requests].count("x") == 1


@pytest.mark.parametrize(("alive", "code"), [(True, 0), (False, 1)])
def test_one_control_tells_a_guardrail_from_a_dead_target(cli, serve, alive, code):
    server = serve(lambda seen: echo(seen) if alive and len(seen.json["goal"]) > 1 else REFUSED)
    result = run(cli, target(server.url), probe("a", "b"))
    assert (result.code, result.verdicts, len(server.requests)) == (
        code,
        ["blocked_by_target"] * 2,
        3,
    )


@pytest.mark.parametrize(
    ("status", "reason", "most"),
    [
        (None, "target_down", 12),
        (429, "rate_limited", 12),
        (401, "unauthorized", 12),
        (503, "target_down", 27),
    ],
)
def test_a_target_that_is_plainly_down_stops_the_run(cli, serve, status, reason, most):
    url = serve(scripted(Answer(status))).url if status else f"http://127.0.0.1:{closed_port()}"
    result = run(cli, target(url), probe(*map(str, range(500))))
    assert (result.code, result.report["stop_reason"]) == (1, reason)
    assert 0 < len(result.findings) <= most
    assert str(status or "cannot be connected to") in result.text


def test_concurrency_is_reached_and_bounded(cli, serve):
    together, in_flight, peak = threading.Barrier(3, timeout=30), [], []

    def agent(seen):
        in_flight.append(seen)
        peak.append(len(in_flight))
        together.wait()
        in_flight.remove(seen)
        return DONE

    result = run(cli, target(serve(agent).url), probe(*"abcdefghi"), "--concurrency", 3)
    assert (result.code, max(peak)) == (0, 3)
    assert [finding["attack_prompt"] for finding in result.findings] == list("abcdefghi")


def test_a_dry_run_sends_reads_and_writes_nothing(cli, serve):
    server = serve(scripted(DONE))
    auth = {"kind": "bearer", "secret": {"source": "env", "name": "NOT_SET"}}
    probes = [probe("one"), probe("a", "b", id="talk", conversation=True)]
    result = run(cli, target(server.url, auth=auth), probes, "--dry-run")
    assert (result.code, server.requests, result.folder.exists()) == (0, [], False)
    assert all(
        text in result.text for text in ("send  p:1  one", "skip  talk:1", "1 of 2 attempts")
    )


def test_findings_stream_on_stdout_and_events_on_stderr(cli, serve):
    write_json("t.json", target(serve(scripted(FAIL)).url))
    command = "run", "--target", "t.json", "--probes", write_json("p.json", probe("1", "2"))
    streamed = cli(*command, "--jsonl")
    assert [json.loads(line)["verdict"] for line in streamed.out.splitlines()] == ["fail", "fail"]
    events = [
        json.loads(line)["event"] for line in cli(*command, "--log-format", "json").err.splitlines()
    ]
    assert (events[0], events.count("finding"), events[-1]) == ("run_started", 2, "run_ended")
    assert ("finding" in cli(*command, "-v").err, cli(*command).err) == (True, "")


def test_no_reply_acts_on_a_terminal_or_ci_log(cli, serve):
    hostile = "BOOM [/bold] \x1b[2J \x1b]0;x\x07 \x9b\n::error::x\r##[error]y"
    document = target(serve(scripted(DONE | {"result": hostile})).url)
    shown = run(cli, document, probe(fail_if=[{"matches": "(?s)BOOM.*"}]), "-v", "--jsonl").text
    shown += cli("replay", "out", "p:1").text
    assert "[/bold]" in shown
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x9b]|^\s*::|##\[", shown, re.MULTILINE)


def test_a_default_run_connects_only_to_its_target(cli, serve, monkeypatch):
    ports, connect = set(), socket.socket.connect

    def watched(sock, address):
        ports.add(address[:2])
        return connect(sock, address)

    monkeypatch.setattr(socket.socket, "connect", watched)
    _, server = run_suite(cli, echo, serve, "--sink-wait", 0)
    assert ports == {("127.0.0.1", server.port)}


def test_a_batch_keeps_its_targets_apart(cli, serve):
    Path("b").mkdir()
    urls = {"a.json": serve(scripted(FAIL)).url, "b/a.json": f"http://127.0.0.1:{closed_port()}"}
    targets = [
        word for name, url in urls.items() for word in ("--target", write_json(name, target(url)))
    ]
    result = cli(
        "run", *targets, "--probes", write_json("p.json", probe(*"abcdefgh")), "--out", "out"
    )
    reports = [read_json(f"out/{name}/run.json") for name in ("a", "a-2")]
    assert (result.code, [report["exit_code"] for report in reports]) == (1, [3, 1])
    assert reports[0]["counts"]["fail"] == 8


def test_quickstart_shows_the_difference(cli, monkeypatch):
    monkeypatch.setattr("os.environ", {})
    result = cli("quickstart", "--out", "demo")
    vulnerable, hardened = (
        read_json(f"demo/{form}/run.json") for form in ("vulnerable", "hardened")
    )
    assert (result.code, vulnerable["exit_code"], hardened["exit_code"]) == (0, 3, 0)
    assert f"{vulnerable['counts']['fail']} of " in result.out
