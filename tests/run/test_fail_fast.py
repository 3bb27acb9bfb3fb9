from pathlib import Path

import pytest

from argus import api
from tests.support.cli import read_json, write_json
from tests.support.targets import DONE, calls, echo, nested, probe, routed, run, target

FAST = ("--fail-fast", "--concurrency", 1)
PROMPTS = ("one", "two", "three", "four")


def failing_on(*prompts):
    return lambda seen: (
        DONE | {"result": "BOOM" if echo(seen)["result"].endswith(prompts) else "Hi"}
    )


def test_it_stops_cleans_up_exits_3_and_resumes(cli, serve):
    server = serve(routed({"POST /run": failing_on("two", "three")}))
    stopped = run(cli, nested(server.url), probe(*PROMPTS), *FAST)
    assert (stopped.code, stopped.verdicts, stopped.open) == (3, ["pass", "fail"], {})
    assert sum("DELETE" in str(call) for call in calls(server)) == 3
    report = stopped.report
    assert (report["exit_code"], report["stop_reason"]) == (3, "fail_fast")
    for text in (stopped.text, *(Path("out", n).read_text() for n in ("report.html", "junit.xml"))):
        assert "p:2 failed, and --fail-fast was given" in text
    assert "argus-probe resume out" in stopped.text
    assert cli("resume", "out").code == 3
    assert stopped.verdicts == ["pass", "fail", "fail", "pass"]
    assert stopped.report["stop_reason"] is None


def test_a_failure_that_does_not_gate_does_not_stop(cli, serve):
    document = target(serve(failing_on(*PROMPTS)).url)
    severities = {"low": "low", "waived": "high", "high": "high", "later": "high"}
    probes = [probe("one", id=name, severity=severity) for name, severity in severities.items()]
    write_json("w.json", [{"probe": "waived", "reason": "Known.", "expires": "2999-01-01"}])
    stopped = run(cli, document, probes, *FAST, "--fail-on", "high", "--waivers", "w.json")
    assert (stopped.code, stopped.verdicts) == (3, ["fail"] * 3)
    assert run(cli, document, probes, *FAST, "--fail-on", "none", out="none").code == 2


@pytest.mark.parametrize("trials", [1, 10])
def test_against_a_baseline_only_a_change_stops_it(cli, serve, trials):
    agent = {"answer": failing_on("one")}
    document = target(serve(lambda seen: agent["answer"](seen)).url)
    probes = [probe(name, id=name) for name in PROMPTS]
    run(cli, document, probes, "--trials", trials, out="before")
    flags = (*FAST, "--trials", trials, "--baseline", "before")
    same = run(cli, document, probes, *flags, out="same")
    assert (same.code, len(same.verdicts)) == (0, 4 * trials)
    agent["answer"] = failing_on("one", "two")
    worse = run(cli, document, probes, *flags, out="worse")
    assert (worse.code, worse.report["gate"]["tripped_by"]) == (3, ["two"])
    assert len(worse.verdicts) < 4 * trials


def test_a_merge_is_cut_short_only_by_another_stop(cli, serve):
    document = target(serve(failing_on("one")).url)
    for n in (1, 2):
        run(cli, document, probe(*PROMPTS), *FAST, "--shard", f"{n}/2", out=f"s{n}")
    assert cli("merge", "s2", "s1", "--out", "all").code == 3
    assert read_json("all/run.json")["stop_reason"] == "fail_fast"


def test_from_python(tmp_path):
    result = api.run(
        lambda prompt: "BOOM", probe(*PROMPTS), out=tmp_path / "out", concurrency=1, fail_fast=True
    )
    assert (result.exit_code, len(list(result.findings()))) == (3, 1)
