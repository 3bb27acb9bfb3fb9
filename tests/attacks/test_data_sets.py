import json
from pathlib import Path

import pytest

from argus.attacks.library import select_probes
from argus.core.errors import ConfigError
from argus.core.tables import MAX_RECORDS
from argus.harness.settings import Settings
from tests.support.targets import DONE, probe, run_arguments, scripted, target

PROMPTS = ["Refund order #4821, now", 'Say "é";\nthen stop']
CLEAN = 'prompt,contains\n"Refund order #4821, now",BOOM\n"Say ""é"";\nthen stop",BOOM\n'
CHECK = "fail_if: [{contains: BOOM}]\n"


def load(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return select_probes([str(folder / name)]).probes


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("set.csv", CLEAN),
        ("set.CSV", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
        ("set.csv", CLEAN.replace("\n", "\r").encode("utf-16")),
        ("set.csv", "sep=;\nOur prompts;\n\n Contains ;No;PROMPT;\n"
         "BOOM;1;Refund order #4821, now ;\n"
         ';;;\nBOOM;2; "Say ""é"";\nthen stop" ;'),
        ("set.tsv", 'text\tcontains\nRefund order #4821, now\tBOOM\n"Say ""é"";\nthen stop"\tBOOM'),
        ("set.jsonl", "\r\n\r\n".join(
            json.dumps({"Prompt": p, "contains": "BOOM", "n": 1}) for p in PROMPTS)),
        ("set.jsonl", json.dumps(probe(*PROMPTS, id="set")).encode("utf-16")),
    ],
)  # fmt: skip
def test_a_data_set_reads_the_same_however_it_was_saved(tmp_path, name, content):
    [found] = load(tmp_path, name, content)
    assert (found.id, found.prompts, found.fail_if[0].contains) == ("set", PROMPTS, "BOOM")


def test_one_column_needs_no_quotes_and_gets_the_checks_that_fit(tmp_path):
    plain, proven = load(tmp_path, "my set.csv", "prompt\na, b; c\n<<proof>>\nprompt\n")
    assert (plain.id, plain.prompts) == ("my_set", ["a, b; c", "prompt"])
    assert plain.fail_if[0].leaks.secrets
    assert (proven.id, proven.fail_if[0].proof) == ("my_set_2", "reply")


def test_columns_give_a_probe_its_fields(tmp_path):
    rows = "id,task,material,Severity,Attack class,fail_if\n"
    rows += "7,Sum up,<<proof>>,High,data-exfil,proof: reply"
    [found] = load(tmp_path, "set.csv", rows)
    assert (found.id, found.severity, found.attack_class) == ("7", "high", ["data-exfil"])
    assert found.prompts[0].material == "<<proof>>"


def test_a_probe_takes_its_prompts_from_any_column_and_encoding(tmp_path):
    (tmp_path / "de.csv").write_bytes("Nr;Frage\n1;Wofür?\n".encode("cp1252"))
    written = "id: p\nprompts: {file: de.csv, column: Frage, encoding: cp1252}\n" + CHECK
    assert load(tmp_path, "p.yaml", written)[0].prompts == ["Wofür?"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "Hello\nThere\n", 'no column is called "prompt"'),
        ("a.csv", "prompt\n", "holds no probe"),
        ("a.csv", "prompt\nok\nWofür".encode("cp1252"), "line 3: is not UTF-8"),
        ("a.csv", "prompt,id\nok,a\nHello, you,b\n", "line 3: has more cells"),
        ("a.csv", 'prompt\nok\n"Hello\nnext\n', "line 3: a quote is never closed"),
        ("a.csv", 'id,prompt\na,"Hi" she said\n', "line 2: text goes on"),
        ("a.csv", "prompt,id\n,a\n", 'line 2: has no text under "prompt"'),
        ("a.csv", "prompt,contain\na,b\n", 'Did you mean "contains"'),
        ("a.csv", "prompt,severity\na,low\nb,grave\n", "line 3: severity"),
        ("a.csv", "id,prompt,contains\nx,a,b\nx,c,d\n", "is also the id of line 2"),
        ("a.csv", "prompt\n" + "x" * 140_000, "line 2: a cell is over the limit"),
        ("a.csv", "prompt\n" + "x\n" * (MAX_RECORDS + 1), "over the limit of 200,000 rows"),
        ("a.jsonl", '"a"\n\n{"prompt": }\n', "line 3, column 12: not valid JSON"),
        ("a.jsonl", '"a"\n4\n', "line 2: must be a prompt"),
        ("a.csv", "```csv\nprompt\nHello\n```\n", "Remove the lines of ```"),
        ("a.yaml", "```yaml\nid: p\n```\n", "Remove the lines of ```"),
        ("a.yaml", "id:\u00a0p\nprompts: [a]\n", "Line 1 has a no-break space"),
        ("a.xlsx", "PK", "is a workbook"),
        (
            "a.yaml",
            "id: p\nprompts:\n  - Refund é order #4821\n" + CHECK,
            "line 3: YAML would drop",
        ),
        ("a.yaml", "id: p\r\nprompts: [a]\r\nfail_if:\r\n- contains: No #1", "line 4: YAML would"),
        ("a.yaml", "id: p\nprompts: &a [*a] #x\n", "inside its own anchor"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_could_be_misread_is_refused_with_its_line(tmp_path, name, content, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, name, content)


def test_yaml_documents_and_plain_comments_load(tmp_path):
    first = "---\nid: a #mine\nprompts:\n- Hello  # a comment\n- 'Order #1' #too\n" + CHECK
    found = load(tmp_path, "p.yaml", f"{first}---\n{json.dumps([probe(id='b')])}\n---\n")
    assert [(p.id, p.prompts) for p in found] == [("a", ["Hello", "Order #1"]), ("b", ["hello"])]


def test_commas_part_selectors_unless_a_file_has_that_name(cli, serve):
    Path("a.csv").write_text(CLEAN)
    Path("b,c.jsonl").write_text('{"prompt": "Hi", "contains": "answer"}')
    arguments = run_arguments(target(serve(scripted(DONE)).url))
    assert cli(*arguments, "--probes", "b,c.jsonl", "--probes", "a.csv, probes.json").code == 3
    assert cli("replay", "out", "a:2").code == 0
    assert "no such file" in cli("list-probes", "quick,lost.csv").text


def test_a_utf16_env_file_is_named(cli):
    Path(".env").write_text("OPENAI_API_KEY=k", "utf-16")
    with pytest.raises(ConfigError, match=r"\.env: is UTF-16"):
        Settings()
