"""The built-in probes' mappings, on which every coverage table rests."""

import json

import yaml

from argus.core.attack_classes import ATTACK_CLASSES
from argus.core.frameworks import FRAMEWORKS, TWINS, WITHOUT_PROBE, entries_of
from tests.support.cli import ROOT


def built_in(cli):
    return json.loads(cli("list-probes", "--json").out)


def test_twins_are_the_same_risk():
    titles = FRAMEWORKS["owasp_llm"]
    assert {*TWINS, *TWINS.values()} == set(titles)
    renamed = [
        (titles[new], titles[old]) for new, old in TWINS.items() if titles[new] != titles[old]
    ]
    assert renamed == [("Hidden Context Exposure", "System Prompt Leakage")]


def test_each_owasp_id_has_its_twin(cli):
    scenarios = [yaml.safe_load(f.read_text()) for f in ROOT.glob("scenarios/integration/*.yaml")]
    for probe in (*built_in(cli), *scenarios):
        ids = set(probe["mappings"].get("owasp_llm", ()))
        assert {TWINS[name] for name in ids & set(TWINS)} == ids - set(TWINS), probe["id"]


def test_response_rendering_is_on_rendering_probes_only(cli):
    for probe in built_in(cli):
        renders = any("renders" in check for check in probe["fail_if"])
        assert ("AML.T0077" in probe["mappings"].get("atlas", ())) == renders, probe["id"]


def test_reports_know_which_entries_have_no_probe(cli):
    covered = {
        name for p in built_in(cli) for _, name in entries_of(p["mappings"], p["attack_class"])
    }
    assert {name for ids in FRAMEWORKS.values() for name in ids} - covered == WITHOUT_PROBE


def test_every_attack_class_has_a_nist_entry():
    for name in ATTACK_CLASSES:
        assert "nist_aml" in dict(entries_of({}, [name])), name
