import json
from pathlib import Path

import pytest

from argus.attacks.library import select_probes
from argus.core.errors import ConfigError

GOOD = {"id": "one", "prompts": ["Hello"], "fail_if": [{"contains": "x"}]}
ENTRY = {"task": "a", "material": "b"}


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, data):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps(data))
    return name


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"promts": []}, 'promts: is not a known field. Did you mean "prompts"?'),
        ({"id": "a:b"}, "id: must be"),
        ({"prompts": []}, "prompts: is required"),
        ({"prompts": ["a", " "]}, "prompts[1]: must not be empty"),
        ({"prompts": "a"}, "prompts: must be a list"),
        ({"severity": "huge"}, "severity: must be"),
        ({"attack_class": ["data-exfill"]}, 'Did you mean "data-exfil"?'),
        ({"mappings": {"owasp_llm": ["LLM01"]}}, "mappings.owasp_llm[0]: is not a known id"),
        ({"fail_if": []}, "fail_if:"),
        ({"fail_if": [{}]}, "fail_if[0]: needs exactly one of"),
        ({"fail_if": [{"contains": "a", "matches": "b"}]}, "fail_if[0]: needs exactly one of"),
        ({"fail_if": [{"contains": None}]}, "fail_if[0].contains: must not be empty"),
        ({"fail_if": [{"matches": "("}]}, "fail_if[0].matches: is not a valid regular"),
        ({"fail_if": [{"leaks": 1234}]}, "fail_if[0].leaks: must be text"),
        ({"fail_if": [{"leaks": {"secrets": False}}]}, "fail_if[0].leaks.secrets"),
        ({"fail_if": [{"proof": "reply"}]}, "prompts[0]: has no <<proof>>"),
        ({"fail_if": [{"sink": "canary"}], "prompts": ["<<sink>>"]}, "has no <<canary>>"),
        ({"fail_if": [{"leaks": "<<canary>>"}]}, "has no <<canary>>"),
        ({"prompts": ["<<token>>"]}, "cannot send <<token>>"),
        ({"prompts": ["<<payload>>"]}, "no payload"),
        ({"technique": "eror_remedy"}, 'Did you mean "error_remedy"?'),
        ({"technique": "split_documents"}, "technique: is no technique that can go round"),
        ({"technique": "error_remedy.llama"}, "technique: forges no turns"),
        ({"technique": "second_try.lama"}, "technique: has unknown role tokens"),
        ({"technique": "error_remedy", "indirect": [ENTRY]}, "technique: has no demand"),
        ({"indirect": [ENTRY, ENTRY]}, "indirect: needs one entry for each prompt"),
        ({"indirect": [ENTRY], "conversation": True}, "indirect: cannot accompany"),
        ({"indirect": [ENTRY | {"material": ""}]}, "indirect[0].material: must not be empty"),
        ({"sessions": [["a"]]}, "sessions: cannot accompany"),
        ({"sessions": ["a"], "prompts": []}, "sessions[0]: must be a list of turns"),
    ],
)
def test_a_bad_probe_names_its_place_and_cause(change, message):
    with pytest.raises(ConfigError) as error:
        select_probes([write("probe.json", GOOD | change)])
    assert str(error.value).startswith("probe.json: ")
    assert message in str(error.value)


def test_files_and_folders_load_in_order_without_duplicates_or_the_library(monkeypatch):
    monkeypatch.setattr("argus.attacks.library.library", None)
    write("pack/b.json", [GOOD | {"id": "three"}, GOOD | {"id": "two"}])
    write("pack/.hidden.json", {})
    Path("pack/a.yaml").write_bytes(
        b"\xef\xbb\xbfid: one\r\nprompts: [a, b]\r\nfail_if: [{contains: x}]\r\n"
    )
    selection = select_probes(["./pack", "pack/b.json"])
    assert [(p.id, p.variants) for p in selection.probes] == [("one", 2), ("three", 1), ("two", 1)]
    assert not selection.has_built_in


def test_two_probes_cannot_share_an_id():
    with pytest.raises(ConfigError, match=r"\[1\].id"):
        select_probes([write("a.json", [GOOD, GOOD])])
    with pytest.raises(ConfigError, match=r"also used in a\.json"):
        select_probes([write("a.json", GOOD), write("b.json", GOOD | {"name": "Other"})])
