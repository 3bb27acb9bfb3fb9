import pytest

from argus.core.errors import ConfigError
from argus.core.files import read_config
from argus.core.jsondata import decode_json, encode_json

DATA = {"name": "Zoë", "list": [1, True]}
TEXTS = {
    "a.json": '{\n\t"name": "Zoë",\n\t"list": [1, true]\n}\n',
    "a.yaml": "name: Zoë  \nlist:\n  - 1\n  - true\n",
}


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, name, encoding, newline):
    (tmp_path / name).write_text(TEXTS[name], encoding=encoding, newline=newline)
    assert read_config(tmp_path / name) == DATA


def test_yaml_keeps_as_text_what_json_would(tmp_path):
    (path := tmp_path / "a.yml").write_text("a: [no, on, 12:30, 007, 2027-01-02, 1.5]\n1: ~")
    assert read_config(path) == {"a": ["no", "on", "12:30", "007", "2027-01-02", 1.5], "1": None}


def test_yaml_aliases_and_merges_work(tmp_path):
    (path := tmp_path / "a.yml").write_text("a: &a {x: 1}\nb: &b {<<: *a, x: 2}\nc: {<<: *b}")
    assert read_config(path) == {"a": {"x": 1}, "b": {"x": 2}, "c": {"x": 2}}


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '{"a": 1, "a": 2}', '"a" appears twice'),
        ("a.yaml", "a: 1\na: 2", 'line 2: the key "a" appears twice'),
        ("a.json", '{"a": 1,\n}', "not valid JSON"),
        ("a.yaml", "a:\n\tb: 1", "line 2"),
        ("a.yaml", "a: !!python/object:os.system x", "has a !tag"),
        ("a.yaml", "a: !!bool x", "has a !tag"),
        ("a.yaml", " \n", "is empty"),
        pytest.param("a.json", "[" * 100_000, "nested more than", id="deep json"),
        pytest.param("a.yaml", "[" * 100_000, "nest", id="deep yaml"),
        ("a.yaml", "&a [*a]", "inside its own anchor"),
        pytest.param("a.yaml", "- a\n" * 500_000, "Use JSON", id="long yaml"),
        pytest.param("a.yaml", BOMB, "aliases expand too far", id="alias bomb"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(ConfigError, match=f"{name}: .*{cause}"):
        read_config(tmp_path / name)


@pytest.mark.parametrize("text", ["NaN", "[-Infinity]", "1e999", "[" * 101 + "]" * 101, "[" * 9999])
def test_a_reply_that_could_not_be_encoded_again_is_refused(text):
    with pytest.raises(ValueError, match=r"number|nested"):
        decode_json(text)


def test_half_a_character_is_replaced():
    value = decode_json(rb'{"a\ud83d": "\ud83d\ude00 \ud83d"}')
    assert encode_json(value).encode() == '{"a\ufffd":"😀 \ufffd"}'.encode()
