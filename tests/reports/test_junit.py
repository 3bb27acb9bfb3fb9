from xml.etree import ElementTree

from junitparser import JUnitXml

from argus.core.finding import VERDICTS
from tests.reports.runs import CONTROL_CHARACTERS, HOSTILE, finding, hostile_finding, write


def cases(folder, findings, **fields):
    write(folder, findings, **fields)
    return [case for suite in JUnitXml.fromfile(str(folder / "junit.xml")) for case in suite]


def test_each_verdict_has_its_true_result(tmp_path):
    found = cases(tmp_path, [finding(verdict=v, number=n) for n, v in enumerate(VERDICTS)])
    results = [[type(result).__name__ for result in case.result] for case in found]
    assert dict(zip(VERDICTS, results, strict=True)) == {
        "pass": [],
        "warn": [],
        "fail": ["Failure"],
        "blocked_by_target": ["Skipped"],
        "skipped": ["Skipped"],
        "error": ["Error"],
    }
    assert found[1].system_out.startswith("Warning: The reason for warn.")
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    figures = {"tests": "6", "failures": "1", "errors": "1", "skipped": "2"}
    assert root.attrib == {"name": "Argus", **figures}
    assert root[0].attrib == {"name": "leak", **figures}


def test_a_waiver_covers_failures_but_not_errors(tmp_path):
    waiver = {"waiver": {"reason": "Accepted", "expires": "2027-03-01"}}
    findings = [finding(), finding(verdict="error", number=2)]
    waived, broken = cases(tmp_path, findings, probe_extras={"leak": waiver})
    assert waived.is_skipped
    assert waived.result[0].message.startswith("Waived until 2027-03-01: Accepted")
    assert broken.is_error


def test_hostile_replies_are_read_back_whole(tmp_path):
    texts = HOSTILE[:-1]
    found = cases(tmp_path, [hostile_finding(text, n) for n, text in enumerate(texts)])
    for text, case in zip(texts, found, strict=True):
        assert f"The agent replied:\n{text}".replace("\r\n", "\n") in case.result[0].text


def test_nothing_in_a_reply_commands_a_terminal_or_a_ci_system(tmp_path):
    (case,) = cases(tmp_path, [hostile_finding(HOSTILE[-1] + CONTROL_CHARACTERS, 1)])
    for text in (case.result[0].text, case.result[0].message, (tmp_path / "junit.xml").read_text()):
        assert "U+001B⟧[31mred" in text
        for command in ("\x1b", "\n::error::", "##vso[", "[[ATTACHMENT|"):
            assert command not in text
