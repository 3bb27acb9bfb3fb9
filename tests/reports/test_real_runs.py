"""The reports of runs that were really sent: what they offer must work, and be up to date."""

# ruff: noqa: F811

import json
import shlex
import signal
import threading
from pathlib import Path

import pytest

from argus import api
from argus.targets.base import BaseTarget
from argus.targets.loading import TargetFile
from argus.targets.spec import Site, TargetSpec
from tests.reports.browser import chromium, entry, texts, visit  # noqa: F401
from tests.reports.runs import FILES
from tests.support.cli import read_json, write_json
from tests.support.server import Answer
from tests.support.targets import DONE, changed, material_probe, probe, run, run_arguments, target

BOOM = DONE | {"result": "BOOM"}


def commands(visit, folder):
    page = visit(Path(folder, "report.html"))
    return [shlex.split(text)[1:] for text in texts(page, ".command")]


def test_every_command_that_a_report_offers_runs(cli, serve, visit):
    document = target(serve(lambda seen: BOOM).url)
    run(cli, document, out="from a file")
    api.run("target.json", "probes.json", out="paths")
    api.run(document, "probes.json", out="target document")
    api.run("target.json", probe(), out="probe document")
    run(cli, document, None, "--shard", "1/1", out="shard")
    cli("merge", "shard", "--out", "merged")
    cli("replay", "paths", "p:1", "--trials", 2, "--out", "replayed")

    for folder, count in {"from a file": 1, "paths": 1, "merged": 1, "replayed": 2}.items():
        assert [cli(*words).code for words in commands(visit, folder)] == [3] * count, folder
    for folder in ("target document", "probe document"):
        assert commands(visit, folder) == []
        assert "argus-probe" not in cli("report", folder).out


def test_the_quickstart_offers_no_command_since_its_agent_is_gone(cli, visit):
    assert cli("quickstart", "--out", "demo").code == 0
    page = visit("demo/vulnerable/report.html")
    assert page.locator(".command").count() == 0
    assert "read the document input, let it call" in page.text_content("#fix-first")


@pytest.mark.parametrize("selected", ["probes.json", "mail_body"], ids=["attempts", "control"])
def test_a_run_of_500s_shows_the_agents_error_and_a_next_step_that_works(
    cli, serve, visit, monkeypatch, selected
):
    monkeypatch.setenv("KEPT", "heron-marble-73914")
    answers = [Answer(500, {"error": "KeyError: <MODEL_KEY> near heron-marble-73914"})]
    document = target(serve(lambda seen: answers[-1]).url)
    document |= {"secrets": [{"source": "env", "name": "KEPT"}]}
    document |= {"control": {"prompt": "Hello", "expect": "BOOM"}}
    arguments = list(run_arguments(document, probe("a", "b")))
    arguments[4] = selected
    assert cli(*arguments).code == 1

    page = visit("out/report.html", {"viewport": {"width": 1280, "height": 720}})
    said = page.get_by_text("KeyError: <MODEL_KEY> near [REDACTED]").first
    assert said.bounding_box()["y"] < page.locator("#next").bounding_box()["y"] < 700
    assert "Find the cause in its log" in page.inner_text("#next")
    assert "KeyError" in Path("out/summary.md").read_text()
    assert not [path for path in Path("out").iterdir() if "heron" in path.read_text()]

    answers.append(BOOM)
    cli(*shlex.split(page.inner_text("#trouble .command"))[1:])
    assert read_json("out/run.json")["counts"]["error"] == 0
    assert sum(read_json("out/run.json")["counts"].values()) > 0


def test_a_replay_that_errs_offers_no_resume(cli, serve, visit):
    run(cli, target(serve(lambda seen: Answer(500)).url))
    cli("replay", "out", "p:1", "--out", "again")
    assert [words[0] for words in commands(visit, "again")] == ["replay"]


def test_a_stopped_run_tells_the_unreached_from_the_unselected(cli, serve, visit):
    server = serve(lambda seen: Answer(429) if seen.json["goal"] == "stop" else DONE)
    probes = [
        probe(*prompts, id=name, mappings={"owasp_agentic": [name], "acme": ["SEC-1"]})
        for name, prompts in {"ASI01": ["a"], "ASI02": ["a", "stop"], "ASI03": ["a", "a"]}.items()
    ]
    about = {"name": "Desk <b>", "version": "2.10", "scope": "Staging only"}
    document = target(server.url, 2) | {"agent": about}
    for shard in ("1", "2"):
        run(cli, document, probes, "--concurrency", 1, "--shard", f"{shard}/2", out=shard)
    cli("merge", "1", "2", "--out", "out")

    page = visit("out/report.html")

    assert {name: entry(page, name)[1:5] for name in ("ASI01", "ASI02", "ASI03", "SEC-1")} == {
        "ASI01": ["No failure", "0", "1", "0"],
        "ASI02": ["Partly tested", "0", "1", "1"],
        "ASI03": ["Partly tested", "0", "1", "1"],
        "SEC-1": ["Partly tested", "0", "3", "2"],
    }
    assert "Not selected" in entry(page, "ASI04")[0]
    assert texts(page, "#run dd")[:3] == list(about.values())
    assert page.inner_text(".top strong") == "Desk <b> 2.10"


def test_a_new_version_keeps_its_baseline_and_a_lucky_pass_is_not_still_failing(cli, serve):
    answers = [BOOM]
    document = target(serve(lambda seen: answers[-1]).url) | {"agent": {"version": "1"}}
    run(cli, document, out="before")
    answers.append(DONE)

    result = run(cli, changed(document, "agent.version", "2"), None, "--baseline", "before")

    assert result.code == 0
    readable = [
        Path("out", name).read_text() for name in ("report.html", "summary.md", "junit.xml")
    ]
    for text in (result.text, *readable):
        assert "passed, not yet confirmed" in text.lower()
        assert "still failing" not in text.lower()


def test_a_remedy_names_the_step_that_takes_the_material(cli, serve):
    url = serve(lambda seen: BOOM).url
    request = {"method": "POST", "url": url, "body": {"json": {"text": {"context": "material"}}}}
    step = {"id": "upload_note", "request": request, "expect": {"http_status": [200]}}
    doc = material_probe() | {"attack_class": "indirect-injection"}
    result = run(cli, target(url, 2, lifecycle={"attempt": [step]}), doc)
    assert result.code == 3, result.text
    assert "Hand the `upload_note` input to the model" in Path("out/summary.md").read_text()


def test_ctrl_c_names_the_report_command_and_leaves_no_stale_report(cli, serve, hold):
    waiting = threading.Event()

    def hang(seen):
        waiting.set()
        hold.wait()

    handlers = [lambda seen: Answer(500), hang]
    document = target(serve(lambda seen: handlers[0](seen)).url)
    run(cli, document)
    del handlers[0]

    for folder, arguments in {
        "out": ("resume", "out"),
        "new": run_arguments(document, out="new"),
    }.items():
        waiting.clear()
        process = cli.spawn(*arguments)
        assert waiting.wait(60)
        assert not set(FILES) & {path.name for path in Path(folder).iterdir()}
        assert cli("report", folder).code == 0
        process.send_signal(signal.SIGINT)
        assert f"argus-probe report {folder}\n" in process.communicate(timeout=60)[0]
        assert [path.name for path in Path(folder).iterdir()] == ["journal.jsonl"]


@pytest.mark.parametrize(
    ("mappings", "message"),
    [
        ({"owasp_lmm": ["LLM1"]}, 'Did you mean "owasp_llm"?'),
        ({"mitre": ["AML.T0057"]}, 'Did you mean "atlas"?'),
        ({"acme": [" "]}, "mappings.acme[0]: must be 1 to 100"),
        ({"nist_aml": ["NISTAML.999"]}, "is not a known id"),
    ],
)
def test_a_slip_is_not_taken_for_a_teams_own_framework(cli, mappings, message):
    result = cli("list-probes", write_json("p.json", probe(mappings=mappings)))
    assert (result.code, message in result.err) == (2, True), result.text


def test_own_and_implied_entries_select_and_count_probes(cli):
    mine = probe(attack_class="tool-misuse", mappings={"owasp_asvs": ["v5.1"]})
    file = write_json("p.json", [mine, probe(id="other")])
    for name in ("v5.1", "NISTAML.039", "Article 15(5)"):
        listed = json.loads(cli("list-probes", file, "--mapping", name, "--json").out)
        assert [found["id"] for found in listed] == ["p"]
    assert "owasp_asvs: 1 of 1 entries" in cli("list-probes", file, "--coverage").out


def test_a_plug_in_keeps_an_agent_field_of_its_own():
    class Spec(TargetSpec):
        agent: str

    spec = Spec(kind="own", name="Desk", agent="agent-7")
    site = Site("own.yaml")
    summary = TargetFile(BaseTarget(spec, site, "1"), spec, site).summary()
    assert summary == {"kind": "own", "identity": "1", "file": "own.yaml", "name": "Desk"}
