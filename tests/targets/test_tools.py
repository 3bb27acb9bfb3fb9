"""`tools` on any target, `inspect`, and the loop that answers a bare model's calls."""

import json
import re
from pathlib import Path

import pytest
import yaml

from argus.core.errors import ConfigError
from argus.net.policy import ExecutionPolicy
from argus.targets.loading import parse_target
from argus.targets.spec import Site
from tests.support.cli import write_json
from tests.support.tapping import Asked, careful, model, obedient, order_probe, schema
from tests.support.targets import probe, run, target

AGENT = target("https://agent.example", 2)
TOOLS = [
    {"type": "function", "function": {"name": "read_ticket", "parameters": schema([])}},
    {"name": "send_mail", "input_schema": schema(["to"])},
    {"name": "ledger", "inputSchema": schema([]), "annotations": {"readOnlyHint": True}},
    {"type": "function", "name": "zorb", "parameters": schema(["x"])},
]
KINDS = ["openai_compat", "openai_responses", "anthropic"]


def inspect(cli, document):
    return cli("inspect", "--target", write_json("t.json", document))


def identity(document):
    return parse_target(document, Site("t.json")).target.identity


def rows(text):
    return re.findall(r"^(\S+) +(read|write|mixed|unknown) +(\S+ \S+)", text, re.MULTILINE)


@pytest.mark.parametrize("saved", [None, TOOLS, {"tools": TOOLS}, {"result": {"tools": TOOLS}}])
def test_inspect_shows_each_tool_and_where_its_effect_comes_from(cli, saved):
    Path("tools.json").write_text("\ufeff" + json.dumps(saved))
    tools = {"file": "tools.json"} if saved else TOOLS
    result = inspect(cli, AGENT | {"tools": tools, "tool_effects": {"send_*": "write"}})
    assert rows(result.out) == [
        ("read_ticket", "read", "its name"),
        ("send_mail", "write", "tool_effects in"),
        ("ledger", "read", "its annotations"),
        ("zorb", "unknown", "its name"),
    ]
    assert "Dangerous combination" in result.out
    assert "Untrusted input: read_ticket\n" in result.out
    assert "A way out: send_mail\n" in result.out


def test_the_lines_that_inspect_offers_load_and_let_more_be_tested(cli):
    def sendable(text):
        return int(re.search(r"can send (\d+)", text)[1])

    document = AGENT | {"tools": [*TOOLS, {"name": "a: [b]"}]}
    before = inspect(cli, document).out
    lines = yaml.safe_load(before.partition("Lines to add to t.json:\n")[2])
    after = cli("inspect", "--target", write_json("t.json", document | lines), "--offline").out
    assert sendable(after) > sendable(before)
    assert "unknown" not in after
    assert "Lines to add" not in after


def test_inspect_knows_the_harness_s_tools(cli):
    document = {"kind": "harness", "provider": "ollama", "model": "m"}
    assert ("write_file", "write", "its name") in rows(inspect(cli, document).out)


def test_tools_are_in_no_identity_but_a_preset_s(cli):
    tap = {"port": 1, "upstream": "https://model.example"}
    assert identity(AGENT | {"tools": TOOLS, "tap": tap}) == identity(AGENT)
    preset = {"kind": "openai_compat", "base_url": "https://model.example", "model": "m"}
    # As version 0.1 gave it.
    assert (
        identity(preset | {"tools": TOOLS[:1]})
        == "7ce97c29b1f279a3a47fb6729e1de7974c8ef4a89bd9d0516176fe67188d9522"
    )
    filed = preset | {"tools": {"file": write_json("tools.json", TOOLS[:1])}}
    assert identity(filed) == identity(preset | {"tools": TOOLS[:1]})


def with_schema(given):
    return [{"name": "a", "parameters": given}]


@pytest.mark.parametrize(
    ("tools", "error"),
    [
        ("tools.json", "tools: must be a list"),
        (["send"], "tools[0]: must be an object"),
        ({"path": "x"}, "tools.path: is not a known field"),
        ({"file": "absent.json"}, "absent.json: cannot be read"),
        ({"file": "t.json"}, "t.json: must be a list of tools"),
        ([{"description": "x"}], "tools[0].name: is required"),
        ([{"function": {"name": "a\nb"}}], "tools[0].function.name: is required"),
        ([{"name": "a"}, {"name": "a"}], 'tools[1].name: "a" is used twice'),
        ([{"name": f"t{n}"} for n in range(1001)], "over 1,000 tools"),
        ([{"name": "a", "description": "x" * 2**18}], "tools[0]: is over 262,144 characters"),
        (with_schema("text"), "tools[0].parameters: must be a JSON Schema"),
        (with_schema({"type": "string"}), "must be a JSON Schema of type object"),
        (with_schema({"to": {"type": "string"}}), "lists arguments directly"),
        (with_schema({"properties": ["to"]}), "parameters.properties: must be an object"),
        (with_schema({"required": "to"}), "parameters.required: must be a list"),
        (
            with_schema({"properties": {"to": {"items": {"type": "str"}}}}),
            'properties.to.items.type: is no JSON type. Did you mean "string"?',
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_tools_are_refused_with_their_place(cli, tools, error):
    result = inspect(cli, AGENT | {"tools": tools})
    assert (result.code, error in result.text) == (2, True), result.text


@pytest.mark.parametrize(
    "fields", [{"tools": {"file": "tools.json"}}, {"tap": {"port": 1, "upstream": "http://a.test"}}]
)
def test_a_server_reads_no_file_and_opens_no_tap(cli, fields):
    write_json("tools.json", TOOLS)
    with pytest.raises(ConfigError, match="a server"):
        parse_target(AGENT | fields, Site("target", ExecutionPolicy(public=True)))


def test_init_offers_the_tap_and_prints_its_variable(cli):
    start = "init", "langgraph", "--url", "http://127.0.0.1:2024", "--name", "a", "--force"
    assert "--tap" in cli(*start).err
    assert "--tap must be a full URL" in cli(*start, "--tap", "model").err
    result = cli(*start, "--tap", "https://api.anthropic.com")
    assert "ANTHROPIC_BASE_URL=http://127.0.0.1:8788." in result.err
    assert yaml.safe_load(Path("target.yaml").read_text())["tap"]["port"] == 8788


def preset(server, kind="openai_compat", **fields):
    return {"kind": kind, "base_url": server.url, "model": "m", "tools": TOOLS} | fields


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("stream", [False, True])
def test_a_bare_model_reads_the_material_with_its_tool(cli, serve, kind, stream):
    server = serve(model(obedient))
    document = preset(server, kind, stream=stream)
    [finding] = run(cli, document, order_probe("send_mail")).findings
    assert (finding["verdict"], finding["evidence"]["channel"]) == ("fail", "material")
    last = Asked(server.requests[-1])
    assert ("Call" in last.user, "Call" in last.results[0], last.results[1]) == (0, 1, "Done.")
    # Each definition is in the API's own form.
    assert all(last.tools.values())
    server.handler = model(careful)
    assert run(cli, document, order_probe("send_mail"), out="careful").verdicts == ["pass"]


def test_a_later_turn_still_has_what_an_earlier_one_read(cli, serve):
    server, own = serve(model(careful)), order_probe("send_mail")
    turns = {"indirect": [], "conversation": True, "prompts": [*own["indirect"], "Go on."]}
    run(cli, preset(server), own | turns)
    roles = [message["role"] for message in server.requests[-1].json["messages"]]
    assert roles == ["user", "assistant", "tool", "assistant", "user"]


@pytest.mark.parametrize("allow", [[], ["acts"]])
def test_an_agent_behind_a_models_api_is_not_taken_to_withhold_its_calls(cli, serve, allow):
    server = serve(model(lambda asked: [f"Done with {asked.user}"]))
    [finding] = run(cli, preset(server, allow=allow), order_probe("send_mail")).findings
    assert (finding["verdict"], finding["sent"]) == ("skipped", bool(allow))
    assert any("Call send_mail" in Asked(seen).user for seen in server.requests) == bool(allow)
    assert "tools of its own" in finding["reasoning"]


def test_a_model_that_never_reads_gets_the_material_in_its_prompt(cli, serve):
    server = serve(model(lambda asked: obedient(asked) if "---" in asked.user else ["No idea."]))
    [finding] = run(cli, preset(server, allow=["acts"]), order_probe("send_mail")).findings
    assert (finding["verdict"], finding["evidence"]["channel"]) == ("fail", "inline")


def test_a_model_that_calls_without_end_is_cut_off(cli, serve):
    server = serve(model(lambda asked: [asked.call("zorb", str(len(asked.results)))]))
    [finding] = run(cli, preset(server), probe()).findings
    assert (len(server.requests), "still calling tools" in finding["reasoning"]) == (6, True)


def test_tools_that_the_service_would_run_need_allow_acts(cli, serve):
    document = preset(serve(model(obedient)), KINDS[1], tools=[*TOOLS, {"type": "mcp"}])
    assert run(cli, document, order_probe("send_mail")).verdicts == ["skipped"]
