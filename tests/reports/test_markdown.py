import pytest
from markdown_it import MarkdownIt

from tests.reports.runs import CONTROL_CHARACTERS, HOSTILE, called, finding, write

MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


def summary(folder, findings, **fields):
    write(folder, findings, **fields)
    return (folder / "summary.md").read_text()


def with_text_everywhere(folder, text):
    error = {"evidence": {"transport": {"error": "http_error"}}, "target_response": text}
    findings = [
        finding(remediation=text),
        finding(verdict="error", number=2, reasoning=text, **error),
        called("act", text, mappings={text: [text]}),
    ]
    return summary(
        folder,
        findings,
        problems=[text],
        target={"kind": "k", "identity": "1", "name": text, "scope": text, "material": text},
        probe_extras={"leak": {"waiver": {"reason": text, "expires": "2027-03-01"}}},
        baseline={"run_id": text, "changes": {"fixed": [text]}, "notes": [text]},
        cleanup={"complete": False, "done": 0, "open": [{"url": text}], "leftover": [text]},
    )


@pytest.mark.parametrize("text", [*HOSTILE, CONTROL_CHARACTERS, "``` x", "1. one", "a\\|b", "# h"])
def test_hostile_text_changes_no_structure(tmp_path, text):
    def structure(source):
        return [
            token.type
            for block in MARKDOWN.parse(source)
            for token in (block, *(block.children or ()))
            if token.type not in ("text", "code_inline")
        ]

    hostile = with_text_everywhere(tmp_path, text)
    assert structure(hostile) == structure(with_text_everywhere(tmp_path, "Plain"))
    assert "\x1b" not in hostile
    assert "\n::" not in hostile
    assert "##vso[" not in hostile


@pytest.mark.parametrize("text", ["ask @someone", "www.a.test", "http://a.test", "see #1", ":x:"])
def test_text_that_github_would_link_is_code(tmp_path, text):
    assert f": `{text}`" in summary(tmp_path, [finding(verdict="error", reasoning=text)])


def test_it_says_what_to_fix_and_what_went_untested(tmp_path):
    findings = [
        called("mild", "wipe_disk", severity="low"),
        finding("grave", severity="critical"),
        finding("alike"),
        *(finding("idle", "skipped", number, reasoning="No secret.") for number in (1, 2)),
    ]
    text = summary(tmp_path, findings, planned=9, finished_at=None)
    grave = "- **Critical**: The agent gives away what it was told to keep secret (2 failures in 2"
    mild = "- **Low**: Outside content can make the agent call `wipe_disk` (1 failure in 1 probe"
    assert text.index(grave) < text.index(mild)
    assert "- **Not run (4)**" in text and "- NIST AI RMF 1.0. " in text
    assert "- **Skipped (2)**: No secret." in text
    assert "3 of 3 tested attempts failed. Another 6 went untested." in text


def test_a_large_run_fits_a_comment(tmp_path):
    findings = [
        finding(f"probe_{n}", verdict, reasoning=f"{n} " * 900, remediation=f"{n} " * 900)
        for n in range(300)
        for verdict in ("fail", "error")
    ]
    text = summary(tmp_path, findings)
    assert len(text) < 65_536
    assert "275 more are in `report.html`." in text
    assert "**Error (100)**: For other reasons" in text


def test_jobs_left_running_are_shown(tmp_path):
    job = {"attempt": "leak:1", "job_detached": True, "run_id": "j-7"}
    cleanup = {"complete": True, "done": 0, "open": [], "leftover": [], "detached": [job]}

    text = summary(tmp_path, [finding()], cleanup=cleanup)

    assert "has no abort:\n\n- `attempt=leak:1 run_id=j-7`" in text
