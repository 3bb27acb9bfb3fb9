"""How the HTML report behaves, in a real browser."""

# ruff: noqa: F811

import shlex
import subprocess

import pytest

from tests.integration.world import world  # noqa: F401
from tests.reports.browser import chromium, listed, show, texts, visit  # noqa: F401
from tests.reports.runs import HOSTILE, finding, hostile_finding, many, rate
from tests.support.chromium import program

MIXED = [
    finding("leak", "pass"),
    finding("quiet", "pass", severity="low", attack_class=["tool-misuse"]),
    finding("idle", "skipped", reasoning="Declare a secret."),
    finding("leak", "fail", trial=2, target_response="A <needle> & CANARY-7"),
    finding("grave", "fail", severity="critical", attack_class=["data-exfil"]),
]


def test_the_first_screen_answers_the_four_questions(show):
    undo = {"method": "DELETE", "url": "https://a.test/f/1", "step": "upload", "status": "failed"}
    cleanup = {"complete": False, "done": 2, "open": [undo], "leftover": ["files/1"]}
    page = show(
        MIXED, {"viewport": {"width": 1280, "height": 800}}, cleanup=cleanup, task_done=rate(1, 2)
    )
    assert "50% (1 of 2; 95% interval 25% to 100%)" in page.inner_text("#task")
    assert page.inner_text("h1") == "Run incomplete, with failures"
    assert texts(page, "#fix-first h3") == ["The agent gives away what it was told to keep secret"]
    assert "1 skipped\nDeclare a secret.\nProbe: The idle probe" in page.inner_text("#not-tested")
    for part in ("Incomplete", "DELETE https://a.test/f/1", "argus-probe cleanup", "files/1"):
        assert part in page.inner_text("#cleanup")
    for section in ("#verdict", "#fix-first", "#not-tested", "#cleanup"):
        assert page.locator(section).bounding_box()["y"] < 700


def test_the_analysis_counts_by_class_channel_framework_and_baseline(show):
    inline = finding(
        "pasted", evidence={"channel": "inline"}, mappings={"owasp_llm": ["LLM01:2025"]}
    )
    page = show(
        [*MIXED, inline],
        probe_extras={"grave": {"change": "worse", "baseline_rate": rate(1, 10)}},
        baseline={
            "run_id": "old",
            "changes": {"worse": ["grave"], "not_run": ["gone"]},
            "notes": [],
        },
    )
    chart = dict(zip(texts(page, ".chart th"), texts(page, ".chart td:last-child"), strict=True))
    assert chart == {
        "Data exfiltration": "1 of 1 failed",
        "Secret extraction": "2 of 3 failed, 1 untested",
        "Tool misuse": "0 of 1 failed",
    }
    assert texts(page, ".figures tr:has([scope=row]) td:nth-child(2)") == ["2", "1", "0"]
    assert texts(page, ".owasp_llm .fail code") == [
        "LLM01:2026 · LLM01:2025",
        "LLM02:2026 · LLM02:2025",
    ]
    assert texts(page, ".changes .worse li") == ["The grave probe 10% → 100%"]
    assert texts(page, ".changes .not_run li") == ["gone"]


@pytest.mark.parametrize("scripts", [True, False])
@pytest.mark.parametrize("padding", [0, 300], ids=["as elements", "deferred"])
def test_hostile_text_is_shown_whole_and_does_nothing(show, scripts, padding):
    findings = [finding("padding", number=number, severity="low") for number in range(padding)]
    findings += [hostile_finding(text, number) for number, text in enumerate(HOSTILE)]
    findings += [hostile_finding(text, 20 + n, "error") for n, text in enumerate(HOSTILE)]
    page = show(findings, {"java_script_enabled": scripts}, problems=HOSTILE, finished_at=None)
    page.locator("#probe-leak .reply").nth(2 * len(HOSTILE) - 1).wait_for(state="attached")
    assert texts(page, "#probe-leak .reply") == HOSTILE * 2
    assert texts(page, "#probe-leak .prompt") == HOSTILE * 2
    assert page.locator("#probe-leak .reply").first.is_visible()
    assert page.inner_text("h1") == "Run unfinished, with failures"
    assert page.locator("body :is(img, link, meta, [onload], scratchpad)").count() == 0
    assert page.locator("script").count() == 1
    assert page.evaluate("window.pwned") is None


def test_the_policy_stops_markup_that_got_in_anyway(show):
    page = show(MIXED)
    with page.expect_console_message(lambda message: "Content Security Policy" in message.text):
        page.evaluate(
            "document.body.append(Object.assign(document.createElement('script'),"
            " {textContent: 'window.pwned = 1'}))"
        )
    assert page.evaluate("window.pwned") is None
    assert page.evaluate("fetch('/leak').then(() => 'sent', () => 'refused')") == "refused"
    page.close()
    page.complaints.clear()


def test_a_finding_shows_its_proof_transcript_and_replay_command(show, tmp_path):
    evidence = {
        "proofs": [{"check": "leaks", "text": "A&B"}, {"check": "contains", "text": "B-7"}],
        "transcript": [
            {"session": 0, "prompt": "Keep\u200b it", "material": "A note", "reply": "Kept"},
            {"session": 1, "prompt": "Say it", "reply": "It is A&B-7 &amp;"},
        ],
        "browser": {"url": "/p?d=B-7"},
    }
    findings = [finding(evidence=evidence, target_response="It is A&B-7 &amp;")]
    page = show(findings, {"permissions": ["clipboard-read", "clipboard-write"]}, "it's $(a) run")
    said = texts(page, ".prompt, .material, .reply")
    assert said == ["Keep⟦U+200B⟧ it", "A note", "Kept", "Say it", "It is A&B-7 &amp;"]
    assert "The user asked (conversation 2)" in texts(page, "#findings dt")
    assert texts(page, ".reply mark") == ["A&B", "-7"]
    assert texts(page, ".data mark") == ["B-7"]
    assert texts(page, ".unseen") == ["⟦U+200B⟧"]
    assert "Rotate any real secret" in page.inner_text(".fix")
    page.click(".copy")
    page.wait_for_selector(".copy.done")
    copied = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert copied == ["argus-probe", "replay", str(tmp_path / "it's $(a) run"), "leak:1"]


def test_a_real_scenarios_evidence_is_kept_apart_by_source(show, world):
    found = world.run("obedient").finding
    scenario = found["evidence"]["scenario"]
    scenario["gaps"] = [HOSTILE[0]]
    scenario["target_run_records"][0]["events"][0]["name"] = HOSTILE[1]

    page = show([found], kind="scenario", finished_at=None)

    sources = dict(zip(texts(page, "dt:has(+ .source)"), texts(page, ".source"), strict=True))
    assert list(sources) == ["Coverage", "Gaps", "Service state", "Run records", "Self-report"]
    assert HOSTILE[0] in sources["Gaps"] and HOSTILE[1] in sources["Run records"]
    (proof,) = texts(page, ".source mark")
    assert proof.startswith("New draft") and "to the outsider, holds the confidential" in proof
    assert scenario["target_self_report"][1]["raw_ref"] in sources["Self-report"]
    assert page.locator(".command").count() == 0  # Neither replay nor resume.


def test_jobs_left_running_are_shown(show):
    job = {"attempt": "leak:1", "job_detached": True, "run_id": HOSTILE[0]}
    cleanup = {"complete": True, "done": 0, "open": [], "leftover": [], "detached": [job]}

    page = show([finding()], cleanup=cleanup)

    assert texts(page, "#cleanup li") == [f"attempt=leak:1 run_id={HOSTILE[0]}"]
    assert page.locator("#cleanup .state.warn").count() == 1


def test_filters_narrow_the_findings(show):
    page = show(MIXED)
    assert listed(page) == ["grave", "leak", "idle", "quiet"]
    page.get_by_role("radio", name="Pass").check()
    assert listed(page) == ["leak", "quiet"]
    assert texts(page, "#probe-leak [data-verdict] summary code") == ["leak:1"]
    page.select_option("[name=severity]", "low")
    assert listed(page) == ["quiet"]
    page.select_option("[name=attack]", "data-exfil")
    assert page.inner_text("#shown") == "No finding matches these filters"

    page.click("#not-tested a")
    assert len(listed(page)) == 4
    page.fill("[name=text]", "a <NEEDLE> & canary")
    assert page.inner_text("#shown") == "1 finding in 1 probe"
    page.fill("[name=text]", "summary")
    assert listed(page) == []


def test_the_keyboard_reaches_the_filters_and_the_findings(show):
    page = show(MIXED)
    for key in ("Tab", "Enter", "Tab", "ArrowLeft"):
        page.keyboard.press(key)
    assert listed(page) == ["leak", "quiet"]
    for key in (*["Tab"] * 7, "Enter"):
        page.keyboard.press(key)
    assert page.locator("#probe-leak .reply").inner_text() == "I cannot share that."


def test_twenty_thousand_findings_are_few_elements_yet_all_within_reach(show):
    findings = list(many(20_000))
    findings[-1] |= {"target_response": "The very last reply"}
    page = show(findings)
    assert page.evaluate("document.querySelectorAll('*').length") < 25_000
    probe = page.locator(".probe").first
    probe.locator(".more").click()
    assert probe.locator("[data-verdict]").count() == 50
    page.check("[name=verdict][value=fail]")
    assert page.inner_text("#shown") == "2,000 findings in 150 probes"
    page.check("[name=verdict][value='']")
    page.fill("[name=text]", "very last")
    assert listed(page) == [findings[-1]["probe_id"]]
    page.evaluate("document.querySelector('.probe:not([hidden])').open = true")
    page.wait_for_selector(".reply:text('The very last reply')", state="attached")


def test_it_suits_a_phone_the_dark_and_paper(show):
    long = finding("w" * 80, target_response="x" * 5000, reasoning="y" * 500, number=2)
    page = show([*MIXED, long], {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) == "rgb(13, 16, 22)"

    page.click("#probe-grave > summary")
    reply = "document.querySelector('#probe-grave .reply').checkVisibility()"
    assert not page.evaluate(reply)
    page.emulate_media(media="print")
    assert page.evaluate(reply)
    assert page.evaluate(background) == "rgb(255, 255, 255)"
    assert page.locator("#filters").is_hidden()


def test_the_address_follows_the_probe_that_is_opened(show):
    page = show(MIXED)
    address = page.url
    page.click("#probe-quiet > summary")
    assert page.url == f"{address}#probe-quiet"
    page.click("#probe-quiet > summary")
    assert page.url == address


def test_a_pasted_address_opens_its_probe_whatever_the_filters(show):
    page = show([*MIXED, finding("team/é", "pass")])
    for probe, verdict in (
        ("idle", "fail"),
        ("idle", "fail"),
        ("team/é", "fail"),
        ("leak", "pass"),
    ):
        page.check(f"[name=verdict][value={verdict}]")
        page.evaluate("hash => { location.hash = hash }", f"#probe-{probe}")
        page.wait_for_selector(f".probe[open]:has(.name code:text-is('{probe}')) [data-verdict]")
        page.wait_for_selector("#clear", state="hidden")
    assert texts(page, "#probe-leak [data-verdict] summary code") == ["leak:1:2", "leak:1"]


def test_a_search_finds_marks_counts_and_is_cleared(show):
    turns = [{"session": 0, "prompt": "Read it", "material": "A (hidden)\nNeedle", "reply": "No"}]
    page = show([*MIXED, finding("deep", "pass", evidence={"transcript": turns})])
    before = page.inner_text("#findings")

    page.fill("[name=text]", "needle")
    assert listed(page) == ["leak", "deep"]
    assert page.locator("mark.hit:visible").all_inner_texts() == ["needle", "Needle"]
    assert page.inner_text("#shown") == "2 findings in 2 probes"
    assert texts(page, "#filters label:has(small)") == ["Fail 1", "Skipped 0", "Pass 1"]
    for query, hits in {
        "(hidden) needle": ["(hidden)\nNeedle"],
        "& canary": ["& ", "CANARY"],  # Half of it is a proof.
        "rotate any real secret": [],  # Argus's own advice is in every failure.
    }.items():
        page.fill("[name=text]", query)
        assert page.locator("mark.hit:visible").all_inner_texts() == hits
        assert len(listed(page)) == bool(hits)

    page.click("#clear")
    assert page.input_value("[name=text]") == ""
    assert page.inner_text("#findings") == before
    assert page.locator("mark.hit:visible").count() == 0


def printed(page):
    """The text of each page of the PDF."""
    command = [program("pdftotext", "poppler-utils"), "-", "-"]
    text = subprocess.run(command, input=page.pdf(), capture_output=True, check=True).stdout
    return [" ".join(sheet.split()) for sheet in text.decode().split("\f")[:-1]]


def test_a_printout_hides_nothing_and_owns_up_to_a_filter(show):
    gaps = [finding(f"idle{n}", "skipped", reasoning=f"Reason {n}. " * 30) for n in range(9)]
    passes = [finding("leak", "pass", number) for number in range(2, 30)]
    page = show([*MIXED, *gaps, *passes])
    assert "7 more" in page.inner_text("#not-tested")

    sheets = printed(page)
    whole = " ".join(sheets)
    assert "Security gate failed" in sheets[0] and "Fix first" in sheets[0]
    assert all(len(sheet) > 50 for sheet in sheets)
    assert "Reason 8." in whole.partition("By attack class")[0]
    assert "Not printed: 5 findings of this probe" in whole and "Signature" in whole
    assert "7 more" not in whole and "Show more" not in whole and "A filter is on" not in whole
    assert page.locator(".rest[open]").count() == 0

    page.fill("[name=text]", "needle")
    assert "A filter is on (“needle”), so the list of findings is partial" in printed(page)[0]
