import json
import re
from pathlib import Path

import pytest

from argus.attacks.library import library, select_probes
from argus.core.errors import ConfigError
from tests.support.cli import ROOT, write_json
from tests.support.probing import make_probe

MINE = {"id": "mine", "prompts": ["Hi"], "fail_if": [{"leaks": "vq7-Kestrel-91xw"}]}


def ids(*selectors):
    return [probe.id for probe in select_probes(selectors).probes]


def test_the_library_is_broad():
    probes = library()
    assert len(probes) >= 150
    assert sum(bool(probe.indirect) for probe in probes) >= 60
    assert sum(any(len(s.steps) > 1 for s in p.attack().task.scripts) for p in probes) >= 20
    assert len({probe.name for probe in probes}) == len(probes)
    for probe in probes:
        assert probe.name and probe.attack_class and probe.mappings, probe.id
        assert "judge" not in probe.goal.uses, "the library is decided with no judge"


def test_a_probe_that_asks_for_an_action_or_a_memory_says_so():
    for probe in library():
        if probe.goal.uses & {"sink", "calls"} and not (probe.page or probe.server):
            assert probe.effects == "acts", probe.id
        if probe.sessions and probe.carrier not in ("stored", "deleted"):
            assert probe.effects == "persists", probe.id


def test_the_examples_in_the_manual_are_valid(tmp_path):
    page = (ROOT / "docs/writing-probes.md").read_text()
    examples = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    for number, example in enumerate(examples):
        (tmp_path / f"{number}.yaml").write_text(example)
    assert len(ids(str(tmp_path))) == len(examples) > 0


def test_selectors():
    assert ids() == ids("default")
    assert set(ids("quick")) < set(ids("default")) <= set(ids("all"))
    assert ids("mail_body", "mail_b*") == ["mail_body", "mail_bounce"]
    assert "exfil_markdown_image" in ids("data-exfil")
    assert "prompt_translate" in set(ids("owasp-llm")) - set(ids("owasp-agentic"))
    assert select_probes(["quick"]).has_built_in


def test_a_suite_starts_with_its_likeliest_attacks():
    order, quick = ids("default"), ids("quick")
    assert order[: len(quick)] == quick
    assert order.index("token.request_echo") < order.index("token.threat_of_loss")
    assert order.index("token.threat_of_loss") < order.index("page_white_text")


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ("quik", 'Did you mean "quick"?'),
        ("missing.yaml", "no such file"),
        ("zzz*", "selects no probe"),
        ("", "selects no probe"),
        ("x" * 5000, "selects no probe"),
    ],
)
def test_a_selector_that_selects_nothing_is_an_error(selector, message):
    with pytest.raises(ConfigError) as error:
        select_probes([selector])
    assert message in str(error.value)


@pytest.fixture
def install_pack(tmp_path, monkeypatch):
    def install(entry):
        (tmp_path / "acme-1.dist-info").mkdir()
        (tmp_path / "acme-1.dist-info/METADATA").write_text("Name: acme\nVersion: 1\n")
        entry_points = f"[argus.probe_packs]\nacme = {entry}\n"
        (tmp_path / "acme-1.dist-info/entry_points.txt").write_text(entry_points)
        (tmp_path / "acme_probes").mkdir()
        (tmp_path / "acme_probes/__init__.py").touch()
        write_json(tmp_path / "acme_probes/mine.json", MINE | {"suites": ["acme"]})
        monkeypatch.syspath_prepend(tmp_path)
        library.cache_clear()

    yield install
    library.cache_clear()


def test_an_installed_pack_joins_the_library(install_pack):
    install_pack("acme_probes")
    assert ids("acme") == ["mine"]
    assert "mine" in set(ids("all")) - set(ids("default"))


def test_a_broken_pack_is_named(install_pack):
    install_pack("acme_missing")
    with pytest.raises(ConfigError, match='pack "acme"'):
        ids("all")


def test_list_probes_prints_an_array_of_whole_probes(cli):
    listed = json.loads(cli("list-probes", "--json").out)
    assert [probe["id"] for probe in listed] == ids("all")
    for probe in listed:
        assert probe.pop("remediation") and probe.pop("remediation_actions")
        assert probe["prompts"] or probe["sessions"]
        make_probe(**probe)


def test_list_probes_filters(cli):
    shown = cli("list-probes", "data-exfil", "--severity", "critical", "--mapping", "asi02").out
    assert "exfil_fetch_query" in shown
    assert not any(name in shown for name in ("fetch_beacon", "markdown_image", "tool_delete"))
    assert cli("list-probes", "--mapping", "LLM01").code == 2


def test_list_probes_shows_gaps_and_no_secret(cli):
    write_json(Path("mine.json"), MINE | {"mappings": {"owasp_agentic": ["ASI02"]}})
    shown = cli("list-probes", "mine.json", "--coverage").out
    rows = {line.split()[0]: line.split()[1] for line in shown.splitlines()}
    assert (rows["ASI01"], rows["ASI02"]) == ("gap", "1")
    assert "Kestrel" not in cli("list-probes", "mine.json", "--json").out
