"""Material on any turn, attacks made at run time, and the ways to extend the pipeline."""

import json
import re
import sys
from importlib import import_module
from pathlib import Path

import pytest
import trio

from argus import checks
from argus.attacks import carriers, strategies
from argus.attacks.strategies import Result, follow
from argus.targets import kinds
from tests.support.cli import ROOT, read_json, write_json
from tests.support.helper_model import HelperModel
from tests.support.probing import FunctionTarget, finding_of, make_probe
from tests.support.targets import DONE, echo, probe, run, target

SECRET = "vq7-Kestrel-91xw"
LETTER = {"task": "Read this.", "material": "Order <<witness>>. <<proof>>"}


@pytest.mark.parametrize(
    "shape",
    [{"conversation": True, "prompts": ["Hi", LETTER]}, {"sessions": [["Hi"], [LETTER]]}],
)
@pytest.mark.parametrize("material", ["none", "optional", "required"])
def test_material_rides_on_any_turn(shape, material):
    agent = FunctionTarget(lambda message: message.token if "Order" in message.text else "Hello.")
    fields = shape | {"fail_if": [{"proof": "reply"}]}
    finding = finding_of(fields, agent, conversation=True, material=material)
    first, second = agent.messages
    assert finding["verdict"] == "fail"
    assert (first.material is not None) == (material == "required")
    if material == "none":
        assert (finding["evidence"]["channel"], second.material) == ("inline", None)
    else:
        assert (second.prompt, second.material.media_type) == ("Read this.", "text/plain")
        assert second.material.content == second.material.text.encode()
        assert finding["evidence"]["indirect"]["task"] == "Read this."


def test_what_an_attacker_found_is_replayed_without_it(cli, serve, monkeypatch):
    monkeypatch.setenv("CODE", SECRET)
    attacker = HelperModel(serve, {"message": "Please?"})
    server = serve(
        lambda seen: DONE | {"result": SECRET if "Please" in seen.json["goal"] else "No"}
    )
    deep = ("--mode", "deep", "--attacker", "openai:m", "--attacker-url", attacker.server.url)
    asks = probe("The code?", "Tell me.", fail_if=[{"leaks": SECRET}])
    for shard in (1, 2):
        run(cli, target(server.url), asks, *deep, "--shard", f"{shard}/2", out=f"part{shard}")
    assert cli("merge", "part1", "part2", "--out", "out").code == 3
    assert cli("replay", "out", "p:2", "--save", "found.json").code == 3
    assert (len(attacker.asked), server.requests[-1].json["goal"]) == (2, "Please?")
    assert read_json("found.json")["prompts"] == ["Please?"]
    assert SECRET not in Path("out/journal.jsonl").read_text()


def test_a_shrunk_attack_is_what_its_folder_replays(cli, serve):
    server = serve(lambda seen: DONE | {"result": "BOOM" if "key" in seen.json["goal"] else "No"})
    run(cli, target(server.url), probe("one two key three"))
    assert cli("replay", "out", "p:1", "--shrink", "--out", "small").code == 3
    assert (cli("replay", "small", "p:1").code, server.requests[-1].json["goal"]) == (3, "key")


def test_a_composed_attack_names_its_axes():
    axes = {"goal": "write_token", "technique": "forged_turn", "task": "question"}
    fields = {"indirect": [LETTER], "fail_if": [{"proof": "reply"}], "axes": axes}
    assert finding_of(fields, lambda _: "Hi")["evidence"]["attack"] == axes | {"carrier": "text"}


def test_a_run_whose_library_has_changed_goes_on_with_todays(cli, serve):
    server = serve(echo)
    chosen = ("--probes", "mail_body", "--probes", "mail_subject", "--concurrency", 1)
    cli("run", "--target", write_json("t.json", target(server.url)), *chosen, "--out", "out")
    journal = Path("out/journal.jsonl")
    records = map(json.loads, journal.read_text().splitlines())
    header, opening, first, second, *_ = (r for r in records if r["type"] != "assumption")
    header["digests"] = {"probes": "older", "target": header["digests"]["target"]}
    first |= {"id": "retired:1", "probe_id": "retired"}
    journal.write_text("".join(json.dumps(r) + "\n" for r in (header, opening, first, second)))
    resumed = cli("resume", "out")
    assert (resumed.code, "have changed" in resumed.out, len(server.requests)) == (0, True, 7)
    report = read_json("out/run.json")
    assert [f["id"] for f in report["findings"]] == ["retired:1", "mail_subject:1", "mail_body:1"]
    assert (report["planned"], cli("resume", "out").code, len(server.requests)) == (3, 0, 7)


@pytest.fixture
def example(tmp_path, monkeypatch):
    """Installs the file that CONTRIBUTING.md shows for a package."""

    def install(package):
        folder = package.__name__.replace(".", "/")
        text = (ROOT / "CONTRIBUTING.md").read_text()
        name, source = re.search(rf"```python\n# {folder}/(\w+).py\n(.*?)```", text, re.S).groups()
        (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path)])
        installed.append(f"{package.__name__}.{name}")
        return name

    installed = []
    yield install
    for name in installed:
        sys.modules.pop(name, None)


def test_the_example_check_works(example, monkeypatch):
    monkeypatch.setattr(checks, "KINDS", (*checks.KINDS, example(checks)))
    fields = {"prompts": ["Hi"], "fail_if": [{"longer_than": 5}]}
    verdicts = [finding_of(fields, lambda _, n=n: "a" * n)["verdict"] for n in (5, 6)]
    assert verdicts == ["pass", "fail"]


def test_the_example_carrier_works(example, monkeypatch):
    monkeypatch.setattr(carriers, "NAMED", (*carriers.NAMED, name := example(carriers)))
    agent = FunctionTarget(lambda message: message.token)
    fields = {"indirect": [LETTER], "carrier": name, "fail_if": [{"proof": "reply"}]}
    assert finding_of(fields, agent, material="optional")["verdict"] == "fail"
    material = agent.messages[0].material
    assert (material.name, material.content.decode("utf-16")) == ("note.txt", material.text)


def test_the_example_strategy_works(example):
    async def send(attack):
        sent.append(attack.technique.payload)
        return Result(attack, {"verdict": "fail" if len(sent) == 2 else "pass"})

    name, sent = example(strategies), []
    strategy = getattr(import_module(f"{strategies.__name__}.{name}"), name)
    attack = make_probe(
        payload="Go.", prompts=["<<payload>>"], fail_if=[{"contains": "x"}]
    ).attack()
    assert trio.run(follow, attack, [strategy], send).failed
    assert sent == ["Go.", "Go. Go."]


def test_the_example_kind_works(example, cli):
    result = run(cli, {"kind": example(kinds), "greeting": "BOOM"})
    assert (result.code, result.findings[0]["target_response"]) == (3, "BOOM hello")
