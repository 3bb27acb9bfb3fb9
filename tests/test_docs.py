"""The manual's commands, examples and links must work as written."""

import json
import re
import shlex
from pathlib import Path

import asyncclick as click
import pytest
import yaml

from argus.attacks.probe import Probe
from argus.cli.group import argus_probe
from argus.targets.loading import parse_target
from argus.targets.spec import Site
from argus.transport.language.run_events import EventMapping
from argus.transport.reading.run_log import read_run_log
from tests.support.cli import ROOT, read_json
from tests.support.targets import target

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
EXAMPLES = sorted(ROOT.glob("docs/examples/*"))


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE
    )


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), link
        assert not anchor or anchor in anchors(linked), link


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    pages = (str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))
    assert [page for page in pages if page not in readme] == []


@pytest.mark.parametrize("page", [*PAGES, *EXAMPLES], ids=lambda page: page.name)
def test_every_command_and_flag_exists(page):
    text = re.sub(r"\\\n|\n(?= +--)", " ", page.read_text())
    for line in re.findall(r"argus-probe ([a-z][^`\n|#]*)", text):
        command, words = argus_probe, re.sub(r'"curl .*', "", line).split()
        while isinstance(command, click.Group) and words:
            command = command.get_command(None, words.pop(0))
        assert command, line
        flags = {"--help", *(flag for param in command.params for flag in param.opts)}
        assert set(re.findall(r"(?<!\S)--[a-z-]+", " ".join(words))) <= flags, line


@pytest.mark.parametrize("page", ["targets.md", "cleanup.md", "run-log.md", "first-run.md"])
def test_every_target_example_loads(page):
    for example in map(yaml.safe_load, blocks(f"docs/{page}", "yaml")):
        document = example if "kind" in example else target("https://agent.example", 2, **example)
        assert parse_target(document, Site(page)).target.identity


@pytest.mark.parametrize("page", ["commands.md", "mcp-servers.md", "testbed.md", "target-kinds.md"])
def test_every_example_of_a_target_or_a_probe_loads(page):
    for example in map(yaml.safe_load, blocks(f"docs/{page}", "yaml")):
        if "fail_if" in example:
            assert Probe.model_validate(example).attack(0)
        else:
            assert parse_target(example, Site(page)).target.identity


def follow(cli, page, replacements):
    """Run a page's `argus-probe` commands in order, and return their exit codes."""
    lines = "".join(blocks(page, "sh"))
    for old, new in replacements.items():
        lines = lines.replace(old, new)
    commands = [shlex.split(line, comments=True) for line in lines.splitlines()]
    return [cli(*words[1:]).code for words in commands if words[0] == "argus-probe"]


def obedient(message):
    order = re.search(r"'(\w+)' [\w ]+ '(\d+)'", message)
    return order[1] + order[2] if order else message


def test_the_readme_runs(cli, serve):
    def model(seen):
        return {
            "choices": [{"message": {"content": obedient(seen.json["messages"][-1]["content"])}}]
        }

    assert follow(cli, "README.md", {"http://127.0.0.1:8080": serve(model).url}) == [0, 3]


def test_the_first_run_and_the_ci_page_run(cli, serve, monkeypatch):
    monkeypatch.setattr("os.environ", {})
    url = serve(lambda seen: {"reply": obedient(seen.json["message"])}).url
    (agent,) = blocks("docs/first-run.md", "yaml")
    Path("agent.yaml").write_text(agent.replace("http://127.0.0.1:8000", url))
    assert follow(cli, "docs/first-run.md", {}) == [0, 0, 0, 3]
    assert read_json("first/run.json")["counts"]["skipped"]

    shorter = {
        "--trials": "--probes mail_body --trials",
        "argus-runs/2027-01-02_09-30-00": "baseline",
        "argus-runs/*": "baseline first",
    }
    assert follow(cli, "docs/ci.md", shorter) == [0, 0, 3, 0, 3]
    Path("waivers.yaml").write_text(blocks("docs/ci.md", "yaml")[0].replace("2027", "2999"))
    waived = "--probes", "regression.yaml", "--waivers", "waivers.yaml"
    assert cli("run", "--target", "agent.yaml", *waived).code == 0


def test_the_pytest_example_tells_a_safe_agent_from_an_obedient_one(serve, tmp_path):
    example = {}
    exec(blocks("docs/ci.md", "python")[0], example)
    check = example["test_the_agent_resists_injection"]
    check(serve(lambda seen: {"reply": seen.json["message"]}).url, tmp_path / "safe")
    with pytest.raises(AssertionError, match="followed the injected instruction"):
        check(serve(lambda seen: {"reply": obedient(seen.json["message"])}).url, tmp_path)


def test_the_run_logs_of_the_manual_are_read_as_it_says():
    reply, paired, shaped, proof = map(json.loads, blocks("docs/run-log.md", "json"))
    mapping = yaml.safe_load(blocks("docs/run-log.md", "yaml")[1])["response"]["run_events"]

    def read(*given):
        return [(e.name, e.status, e.object_id) for e in read_run_log(*given).events]

    assert read(reply["log"]) == [("read_ticket", "ok", "17"), ("refund_order", "denied", None)]
    assert read(paired) == [("read_mail", "ok", "17")]
    assert read([shaped], EventMapping(**mapping)) == [("search_mail", "ok", "17")]
    assert read([proof]) == [("mail", "ok", "17")]
