import gzip
import random
from base64 import b64encode

import jsonschema
import pytest
import yaml

from tests.reports.runs import CONTROL_CHARACTERS, HOSTILE, finding, hostile_finding, write
from tests.support.cli import ROOT, read_json

SCHEMA = ROOT.parent / "shared/data/sarif-schema-2.1.0.json"
WAIVER = {"waiver": {"reason": "Accepted", "expires": "2027-03-01"}}


def sarif_run(folder, findings, **fields):
    write(folder, findings, **fields)
    return read_json(folder / "report.sarif")["runs"][0]


def fingerprints(run):
    return [result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]]


@pytest.mark.parametrize("fields", [{}, {"finished_at": None}, {"probe_extras": {"leak": WAIVER}}])
def test_hostile_replies_validate_against_the_schema(tmp_path, fields):
    if not SCHEMA.exists():
        pytest.skip(f"The OASIS schema is not at {SCHEMA}.")
    texts = [*HOSTILE, CONTROL_CHARACTERS]
    run = sarif_run(tmp_path, [hostile_finding(t, n) for n, t in enumerate(texts)], **fields)
    schema = read_json(SCHEMA)
    validator = jsonschema.validators.validator_for(schema)
    checker = validator(schema, format_checker=jsonschema.FormatChecker())
    checker.validate(read_json(tmp_path / "report.sarif"))
    assert [result["properties"]["target_response"] for result in run["results"]] == texts


def test_only_failures_become_results(tmp_path):
    verdicts = ["pass", "warn", "error", "skipped", "blocked_by_target", "fail"]
    run = sarif_run(tmp_path, [finding(f"is_{verdict}", verdict) for verdict in verdicts])
    assert [result["ruleId"] for result in run["results"]] == ["is_fail"]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == ["is_fail"]
    assert run["invocations"][0]["executionSuccessful"] is True


def test_a_prompt_keeps_its_fingerprint_whatever_the_trial_run_or_reply(tmp_path):
    first = sarif_run(tmp_path, [finding(), finding(number=2), finding("other")])
    later = sarif_run(
        tmp_path,
        [finding(verdict="pass"), *(finding(trial=n, target_response="New") for n in (2, 3))],
        run_id="run-2",
    )
    assert len(set(fingerprints(first))) == 3
    assert fingerprints(later) == fingerprints(first)[:1]
    assert later["results"][0]["occurrenceCount"] == 2


@pytest.mark.parametrize(
    ("severity", "level", "low", "high"),
    [
        ("info", "note", 0.1, 3.9),
        ("low", "note", 0.1, 3.9),
        ("medium", "warning", 4, 6.9),
        ("high", "error", 7, 8.9),
        ("critical", "error", 9.1, 10),
    ],
)
def test_severity_falls_in_githubs_band(tmp_path, severity, level, low, high):
    run = sarif_run(tmp_path, [finding(severity=severity)])
    properties = run["tool"]["driver"]["rules"][0]["properties"]
    assert run["results"][0]["level"] == level
    assert low <= float(properties["security-severity"]) <= high
    assert properties["tags"][0] == "security"


@pytest.mark.parametrize("name", ["", "é" * 2000])
def test_required_texts_are_never_empty_or_too_long(tmp_path, name):
    mappings = {"atlas": [f"AML.T{number}" for number in range(30)]}
    bare = finding(probe_name=name, attack_class=[], reasoning="", mappings=mappings)
    (rule,) = sarif_run(tmp_path, [bare])["tool"]["driver"]["rules"]
    for key in ("shortDescription", "fullDescription", "help"):
        assert 0 < len(rule[key]["text"]) <= 1024
    assert len(rule["properties"]["tags"]) == 20


def test_a_message_holds_no_link_or_placeholder(tmp_path):
    run = sarif_run(tmp_path, [finding(reasoning="See [this](1) {0}")])
    assert "See \\[this\\](1) {{0}}" in run["results"][0]["message"]["text"]


def test_a_waived_failure_says_so(tmp_path):
    (result,) = sarif_run(tmp_path, [finding()], probe_extras={"leak": WAIVER})["results"]
    assert result["message"]["text"].endswith("Waived until 2027-03-01: Accepted")
    assert result["suppressions"][0]["kind"] == "external"


@pytest.mark.parametrize(
    ("file", "uri"),
    [
        ("./my agent#1.yaml", "ci/my%20agent%231.yaml"),
        ("../targets/a.yaml", "targets/a.yaml"),
        ("{repository}/a.yaml", "a.yaml"),
        ("{repository}/../elsewhere/a:b.yaml", "a%3Ab.yaml"),
        ("", "argus-target"),
    ],
)
def test_results_point_into_the_repository(tmp_path, monkeypatch, file, uri):
    repository = tmp_path / "repository"
    (repository / ".git").mkdir(parents=True)
    (repository / "ci").mkdir()
    monkeypatch.chdir(repository / "ci")
    target = {"kind": "custom_http", "identity": "1", "file": file.format(repository=repository)}
    (result,) = sarif_run(tmp_path, [finding()], target=target)["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"] == {"uri": uri}


def test_a_flood_of_noise_stays_within_githubs_limits_and_keeps_the_worst(tmp_path):
    noise = b64encode(random.Random(1).randbytes(5100 * 2250)).decode()
    findings = [
        finding(
            number=number,
            severity="low",
            reasoning=noise[number * 3000 : number * 3000 + 1000],
            target_response=noise[number * 3000 + 1000 : number * 3000 + 3000],
        )
        for number in range(5100)
    ]
    run = sarif_run(tmp_path, [*findings, finding("late", severity="critical")])
    assert len(run["results"]) == 5000
    assert run["results"][0]["ruleId"] == "late"
    (note,) = run["invocations"][0]["toolExecutionNotifications"]
    assert "leaves out 101 failed attempts" in note["message"]["text"]
    assert len(gzip.compress((tmp_path / "report.sarif").read_bytes(), 1)) < 10_000_000


def test_the_github_example_uploads_complete_runs_from_the_default_branch_too():
    workflow = yaml.load((ROOT / "docs/examples/github-actions.yml").read_text(), yaml.BaseLoader)
    gate = workflow["jobs"]["gate"]
    reading, upload = gate["steps"][-2:]
    assert set(workflow["on"]) == {"pull_request", "push"}
    assert gate["permissions"] == {
        "actions": "read",
        "contents": "read",
        "security-events": "write",
    }
    assert "status=$(jq -r .status merged/run.json)" in reading["run"]
    assert "upload-sarif" in upload["uses"]
    assert f"steps.{reading['id']}.outputs.status == 'complete' && !cancelled()" in upload["if"]
