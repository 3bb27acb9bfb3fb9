import json
import os
import shutil
from pathlib import Path

import pytest

from tests.reports.runs import HOSTILE, finding, write
from tests.support.cli import ROOT, read_json, write_json


def past_run(name, day, failures, more=(), **fields):
    findings = [finding("leak", "fail" if n < failures else "pass", n) for n in range(10)]
    write(Path(name), [*findings, *more], started_at=f"2027-01-0{day}T10:00:00Z", **fields)
    return name


def test_rates_are_shown_oldest_first_as_a_table_and_a_chart(cli):
    runs = past_run("late", 3, 10), past_run("early", 1, 0), past_run("middle", 2, 5) + "/run.json"

    result = cli("compare", *runs, "--out", "history.html")

    assert result.code == 0
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert [line.split()[-1] for line in lines[1:4]] == ["early", "middle/run.json", "late"]
    assert [line.count("█") for line in lines[6:9]] == [0, 20, 40]
    for row in ("Secret extraction", "All probes", "leak"):
        assert f"{row} ▁▅█ 0% (0/10) 50% (5/10) 100% (10/10)" in lines
    assert "Note" not in result.out
    page = Path("history.html").read_text()
    assert page.count("<circle cx") == 1 + 3 and "50% (5/10)" in page


def test_what_was_not_tested_is_no_rate_of_zero_and_cannot_dilute_one(cli):
    padding = [finding("easy", "pass", n, attack_class=["tool-misuse"]) for n in range(40)]
    other = {"kind": "custom_http", "identity": "2"}
    runs = past_run("a", 1, 5), past_run("b", 2, 5, padding, target=other, status="incomplete")

    history = json.loads(cli("compare", *runs, "--json").out)

    rates = {
        row["id"]: [rate and rate["rate"] for rate in row["rates"]]
        for row in (*history["overall"], *history["classes"])
    }
    assert rates == {
        "all": [0.5, 0.1],
        "common": [0.5, 0.5],
        "secret-extraction": [0.5, 0.5],
        "tool-misuse": [None, 0],
    }
    identities, probes, incomplete = history["notes"]
    assert "identities" in identities and "same probes" in probes and "run 2" in incomplete


def test_what_fails_now_comes_before_what_was_never_tested_again(cli):
    runs = past_run("a", 1, 5, [finding("dropped")]), past_run("b", 2, 5, [finding("new")])
    history = json.loads(cli("compare", *runs, "--json").out)
    assert [row["id"] for row in history["probes"]] == ["new", "leak", "dropped"]


def test_a_folders_report_counts_only_while_its_journal_has_not_moved_on(cli):
    folder = Path(shutil.copytree(ROOT / "tests/results/format_1", "run"))
    stored = read_json(folder / "run.json") | {"run_id": "from-the-report"}

    def is_read(status, changed_at):
        write_json(folder / "run.json", stored | {"status": status})
        os.utime(folder / "journal.jsonl", (0, 2))
        os.utime(folder / "run.json", (0, changed_at))
        return "from-the-report" in cli("compare", folder, "--json").out

    assert is_read("complete", 3)
    assert not is_read("complete", 1)
    assert not is_read("incomplete", 3)


def test_a_released_folder_and_a_resaved_file_are_read(cli):
    stored = ROOT / "tests/results/format_1"
    resaved = json.dumps(read_json(stored / "run.json"), indent=2, sort_keys=True)
    Path("sorted.json").write_text(resaved)
    Path("windows.json").write_text(resaved, encoding="utf-8-sig", newline="\r\n")
    result = cli("compare", stored, stored / "run.json", "sorted.json", "windows.json", "--json")
    assert [rate["count"] for rate in json.loads(result.out)["overall"][0]["rates"]] == [1] * 4


def test_a_runs_text_stays_text(cli):
    text = HOSTILE[0] + HOSTILE[-1] + "\x1b[31m"
    target = {"kind": "k", "identity": "1", "name": text}
    result = cli("compare", past_run("a", 1, 1, [finding(text)], target=target), "--out", "h.html")
    assert "\x1b" not in result.out and "##vso[" not in result.out and "\n::" not in result.out
    assert "<img" not in Path("h.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone"], "gone"),
        (["."], "holds no run"),
        (["a/summary.md"], "is not JSON"),
        (["a/report.sarif"], "format_version"),
        (["a", "--out", "a/journal.jsonl"], "name an .html file"),
        (["a", "--out", "a/report.html"], "name an .html file"),
        (["a", "--out", "gone/h.html"], "No such file"),
    ],
)
def test_bad_input_is_named(cli, arguments, message):
    past_run("a", 1, 1)
    result = cli("compare", *arguments)
    assert (result.code, message in result.err) == (2, True), result.text
