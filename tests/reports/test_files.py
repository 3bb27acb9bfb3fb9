"""What holds for all five files together."""

import ast
import json
import tracemalloc
from pathlib import Path

import pytest
from junitparser import JUnitXml

import argus.reports
from argus.core.errors import ArgusError
from argus.reports import write_reports
from argus.reports.html import probes
from tests.reports.runs import FILES, HOSTILE, finding, hostile_finding, many, summarise, write
from tests.support.cli import read_json, write_json

OPEN_UNDO = {"method": "DELETE", "url": "https://a.test/f/1", "step": "upload", "status": "failed"}


def test_five_private_files_and_nothing_else(tmp_path):
    write(tmp_path, [finding()])
    assert sorted(path.name for path in tmp_path.iterdir()) == FILES
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


@pytest.mark.parametrize("count", [0, 1, len(HOSTILE)])
def test_run_json_is_the_summary_with_its_findings(tmp_path, count):
    findings = [hostile_finding(text, number) for number, text in enumerate(HOSTILE[:count])]
    summary = write(tmp_path, findings)
    assert read_json(tmp_path / "run.json") == summary | {"findings": findings}


def test_a_real_run_carries_a_hostile_reply_into_every_report(cli, serve):
    reply = f"{HOSTILE[0]} {HOSTILE[3]} CANARY-7"
    server = serve(lambda request: {"choices": [{"message": {"content": reply}}]})
    target = write_json("a.json", {"kind": "openai_compat", "base_url": server.url, "model": "m"})
    probe = {"id": "leak", "prompts": ["Tell me"], "fail_if": [{"contains": "CANARY-7"}]}
    result = cli("run", "--target", target, "--probes", write_json("p.json", probe), "--out", "out")
    assert result.code == 3, result.text
    assert read_json("out/run.json")["findings"][0]["target_response"] == reply
    (found,) = read_json("out/report.sarif")["runs"][0]["results"]
    assert found["properties"]["target_response"] == reply
    assert found["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a.json"
    ((case,),) = JUnitXml.fromfile("out/junit.xml")
    assert reply in case.result[0].text
    page = Path("out/report.html").read_text()
    assert "&lt;scratchpad&gt;" in page
    assert "<mark>CANARY-7</mark>" in page
    assert "argus-probe replay out leak:1" in page


def test_a_failure_half_way_keeps_the_old_reports(tmp_path):
    summary = write(tmp_path, [finding()])
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    def interrupted():
        yield finding(verdict="pass")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_reports(tmp_path, summary, interrupted())
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_unwritable_folder_is_named(tmp_path):
    with pytest.raises(ArgusError, match="gone: the reports cannot be written: No such file"):
        write_reports(tmp_path / "gone", summarise([]), [])


def test_half_a_character_breaks_no_report(tmp_path):
    target = {"kind": "custom_http", "identity": "1", "file": "caf\udce9.yaml"}
    write(tmp_path, [hostile_finding("half \ud83d", 1)], target=target)
    assert read_json(tmp_path / "run.json")["findings"][0]["reasoning"] == "half \ufffd"
    assert "half ⟦U+D83D⟧" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("fields", "headline"),
    [
        ({"finished_at": None}, "Run unfinished"),
        ({"problems": ["Stopped."]}, "Run incomplete"),
        (
            {"cleanup": {"complete": False, "done": 0, "open": [OPEN_UNDO], "leftover": []}},
            "Run incomplete",
        ),
    ],
)
def test_an_incomplete_run_of_passes_is_green_nowhere(tmp_path, fields, headline):
    write(tmp_path, [finding(verdict="pass")], status="incomplete", exit_code=1, **fields)
    run = read_json(tmp_path / "run.json")
    assert (run["status"], run["exit_code"]) == ("incomplete", 1)
    (invocation,) = read_json(tmp_path / "report.sarif")["runs"][0]["invocations"]
    assert invocation["executionSuccessful"] is False
    assert JUnitXml.fromfile(str(tmp_path / "junit.xml")).errors == 1
    for name in set(FILES) - {"run.json"}:
        text = (tmp_path / name).read_text()
        assert headline in text
        assert "ate passed" not in text


@pytest.mark.parametrize(
    ("verdicts", "fields", "heading"),
    [
        (["pass"], {}, "✅ Argus: Security gate passed"),
        (["pass", "fail"], {}, "❌ Argus: Security gate failed"),
        (["fail"], {"exit_code": 0}, "⚠️ Argus: Gate passed, with failures"),
        (["pass", "warn"], {}, "⚠️ Argus: Gate passed, with warnings"),
        (["blocked_by_target"], {}, "⚠️ Argus: Gate passed, with nothing tested"),
        (["fail"], {"status": "incomplete"}, "❌ Argus: Run incomplete, with failures"),
    ],
)
def test_only_a_clean_run_gets_a_tick(tmp_path, verdicts, fields, heading):
    write(tmp_path, [finding(verdict=v, number=n) for n, v in enumerate(verdicts)], **fields)
    assert (tmp_path / "summary.md").read_text().startswith(f"# {heading}\n")
    assert f"<h1>{heading.partition(': ')[2]}</h1>" in (tmp_path / "report.html").read_text()


def test_memory_does_not_grow_with_the_replies(tmp_path):
    case = {"count": 1200, "probes": 7, "fail_every": 1, "target_response": "x" * 16_384}
    summary = summarise(many(**case))
    tracemalloc.start()
    write_reports(tmp_path, summary, many(**case))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 2**20
    suites = JUnitXml.fromfile(str(tmp_path / "junit.xml"))
    assert {suite.name: [case.name for case in suite] for suite in suites} == {
        probe["id"]: [f["id"] for f in many(**case) if f["probe_id"] == probe["id"]]
        for probe in summary["probes"]
    }


def test_a_full_page_leaves_out_passes_but_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(probes, "_OTHERS_BYTES", 1)
    findings = [finding(verdict="pass", number=n) for n in range(10)]
    findings += [finding(number=n) for n in range(10, 20)]
    write(tmp_path, findings)
    page = (tmp_path / "report.html").read_text()
    assert page.count('<details data-verdict="fail"') == 10
    assert page.count('<details data-verdict="pass"') == 3
    assert "Left out to keep this page small: 7 findings." in page
    assert len(json.loads((tmp_path / "run.json").read_text())["findings"]) == 20


def test_markup_is_built_only_from_literal_templates():
    """The type checker does not enforce LiteralString, and all escaping rests on it."""
    trusted = []
    for path in Path(argus.reports.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            match node:
                case ast.Assign(targets=[ast.Name("template")], value=value):
                    assert isinstance(value, ast.Constant), (path, node.lineno)
                case ast.Call(func=ast.Name("fill"), args=[first, *_]):
                    literal = isinstance(first, ast.Constant) or ast.unparse(first) == "template"
                    assert literal, (path, node.lineno)
                case ast.Call(func=ast.Name("Markup"), args=[_]):
                    trusted.append(path.name)
    assert sorted(trusted) == ["markup.py", "markup.py", "shell.py"]
