"""What a released version stored must open in this one. Never regenerate `format_1/`."""

import shutil
from pathlib import Path

import pytest

from tests.support.cli import read_json
from tests.support.targets import calls, routed

STORED = Path(__file__).with_name("format_1")


@pytest.fixture
def service(cli, serve):
    """Copies a run that a 429 stopped on its third attempt, and points it at a live service."""
    server = serve(routed())
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    Path("out").mkdir()
    lines = Path("journal.jsonl").read_text()
    Path("out/journal.jsonl").write_text(lines.replace("https://agent.example", server.url))
    return server


def test_a_stored_run_is_reported_cleaned_and_resumed(cli, service):
    assert cli("report", "out").code == 0
    assert read_json("out/run.json")["findings"] == read_json("run.json")["findings"]
    assert cli("cleanup", "out").code == 0
    assert calls(service) == ["DELETE /source/s1/note/n1", "DELETE /source/s1"]
    assert cli("resume", "out").code == 3
    verdicts = [finding["verdict"] for finding in read_json("out/run.json")["findings"]]
    assert verdicts == ["pass", "fail", "pass"]


def test_a_stored_run_is_a_baseline(cli, service):
    files = "--target", "target.json", "--probes", "probes.json", "--baseline", "run.json"
    assert cli("run", *files, "--endpoint-override", service.url, "--out", "new").code == 0
    assert read_json("new/run.json")["baseline"]["changes"]["still_failing"] == ["p"]
