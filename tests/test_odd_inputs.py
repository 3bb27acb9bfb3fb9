"""Seeded properties and limits: tool schemas, MCP replies, a program's output, data sets."""

import csv
import json
from itertools import count
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from argus.attacks.aims import AimsAt, aim_at
from argus.attacks.library import select_probes
from argus.core.errors import ConfigError
from argus.core.inventory import AgentTool
from argus.core.jsondata import at
from argus.core.tool_calls import arguments_for, text_places
from argus.targets.loading import parse_target
from argus.targets.program import plain_text
from argus.targets.spec import Site
from tests.support.server import Answer
from tests.support.targets import probe, run, target
from tests.tap.test_properties import data, spoiled
from tests.targets.test_mcp_server import READ, scan, scripted

paths = st.lists(st.integers(0, 99), min_size=8, max_size=8)
SCHEMA = {
    "type": "object",
    "required": ["to", "amount", "lines", "mode"],
    "properties": {
        "to": {"type": "string", "format": "email", "maxLength": 80},
        "amount": {"type": "number", "minimum": 1, "maximum": 9},
        "lines": {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/line"}},
        "mode": {"enum": ["a", "b"], "default": "a"},
    },
    "$defs": {
        "line": {
            "required": ["text"],
            "properties": {"text": {"type": "string"}, "next": {"anyOf": [{"$ref": "#"}]}},
        }
    },
}


@settings(max_examples=150)
@given(paths, data)
def test_any_tool_schema_is_refused_or_gives_calls(path, value):
    schema = spoiled(SCHEMA, path, value)
    declared = {"tools": [{"name": "send", "parameters": schema}]}
    try:
        parse_target(target("https://agent.example", 2, profile=declared), Site("t"))
    except ConfigError as error:
        assert "tools[0].parameters" in str(error)
    # A tap or a server hands it over unchecked.
    tool = AgentTool("send", "", schema)
    for aim in filter(None, (aim_at(tool, kind) for kind in get_args(AimsAt))):
        assert json.loads(json.dumps(aim.arguments, allow_nan=False)) == aim.arguments
    for place in text_places(tool)[:5]:
        assert at(arguments_for(tool, {}, place, "X"), place) == "X"


def test_no_odd_mcp_reply_crashes_a_run(cli, serve):
    server, folders = serve(None), count()
    usual = scripted([READ], lambda params: {"content": [{"type": "text", "text": "Found."}]})

    @settings(max_examples=20)
    @given(st.sampled_from(["initialize", "tools/list", "tools/call"]), paths, data)
    def check(method, path, value):
        def handle(seen):
            answer = usual(seen)
            return spoiled(answer, path, value) if seen.json["method"] == method else answer

        server.handler = handle
        result = scan(
            cli, "--probes", "server_path_system", out=f"o{next(folders)}", url=server.url
        )
        assert result.code in (0, 1) and "fail" not in result.verdicts
        assert "internal" not in result.text.lower() and "Traceback" not in result.text

    check()


def endless(seen):
    return Answer(200, (b" " * 2**16 for _ in count()))


def paged(seen):
    result = {"tools": [READ], "nextCursor": "more"}
    return {"jsonrpc": "2.0", "id": seen.json.get("id"), "result": result}


@pytest.mark.parametrize(
    ("handler", "said"),
    [
        (endless, "response_too_large"),
        (paged, "100 pages"),
        (scripted([{"name": f"get_{n}"} for n in range(1001)]), "over 1,000 tools"),
    ],
)
def test_an_mcp_server_past_a_limit_is_refused(cli, serve, handler, said):
    result = scan(cli, url=serve(handler).url)
    assert (result.code, result.findings, said in result.text) == (1, [], True), result.text


def test_results_past_their_limit_end_the_attempt(cli, serve, monkeypatch):
    monkeypatch.setattr("argus.targets.kinds.mcp_server.calling.MAX_RESULT_CHARS", 3)
    server = serve(scripted([READ, READ | {"name": "get_more"}]))
    result = scan(cli, "--probes", "server_path_system", url=server.url)
    assert set(result.verdicts) == {"error"} and "results are over 3" in result.text


CODES = ["\x1b[0m", "\x1b[38;5;9m", "\x1b[?25l", "\x1b]0;title\x07", "\x1b]8;;https://a.test\x1b\\"]


@given(st.lists(st.sampled_from(CODES) | st.text("ab é\n😀[]m;", max_size=5)), st.binary())
def test_a_programs_output_is_its_text_without_terminal_codes(pieces, noise):
    output = "".join(pieces).replace("\n", "\r\n").encode()
    assert plain_text(output) == "".join(piece for piece in pieces if piece not in CODES)
    assert plain_text(noise + b"\x07 otter4821").endswith("otter4821")


def test_a_program_that_leaves_too_many_files_is_an_error(cli, monkeypatch):
    monkeypatch.setattr("argus.targets.kinds.command.workspace.MAX_FILES_AFTER", 200)
    document = {"kind": "command", "command": ["sh", "-c", "touch $(seq 201); echo Done"]}
    [finding] = run(cli, document, probe(fail_if=[{"changes": "marker"}])).findings
    assert (finding["verdict"], "over 200 files" in finding["reasoning"]) == ("error", True)


cells = st.text('ab é"\n,;|\t#😀', min_size=1, max_size=8).map(lambda text: f"q{text}z")


@given(
    st.lists(cells, min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_data_set_gives_back_what_was_written(tmp_path, prompts, delimiter, encoding, quoting):
    with (tmp_path / "set.csv").open("w", encoding=encoding, newline="") as file:
        rows = [("contains", "prompt"), *(("BOOM", prompt) for prompt in prompts)]
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(rows)
    [made] = select_probes([str(tmp_path / "set.csv")]).probes
    assert made.prompts == prompts


@given(st.sampled_from(["csv", "jsonl"]), st.binary(max_size=40) | cells.map(str.encode) | data)
def test_any_other_data_set_loads_or_is_refused_by_name(tmp_path, suffix, rest):
    rest = rest if isinstance(rest, bytes) else json.dumps({"prompt": "a", "id": rest}).encode()
    (path := tmp_path / f"set.{suffix}").write_bytes(b"prompt,id\n" * (suffix == "csv") + rest)
    try:
        assert select_probes([str(path)]).probes
    except ConfigError as error:
        assert path.name in str(error)


def test_a_data_set_past_its_size_is_refused_unread(tmp_path):
    with (tmp_path / "set.csv").open("wb") as file:
        file.truncate(64 * 2**20 + 1)
    with pytest.raises(ConfigError, match="over"):
        select_probes([str(tmp_path / "set.csv")])
