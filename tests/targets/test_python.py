import re
import sys
import uuid
from pathlib import Path

import pytest

from argus.net.policy import ExecutionPolicy, PolicyDenied
from argus.targets.loading import parse_target
from argus.targets.spec import Site
from tests.support.cli import write_json
from tests.support.targets import ask, probe, run

PLUGIN = """
from argus.core.target import Capabilities
from argus.targets.kinds import python
class Spec(python.Spec): pass
def build(spec, site):
    target = python.build(spec, site)
    target.capabilities = Capabilities(tools=("get_order",))
    return target
def agent(prompt): return "BOOM"
"""


@pytest.fixture
def module(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(source, **fields):
        name = f"agent_{uuid.uuid4().hex}"
        Path(f"{name}.py").write_text(f"open('imported', 'w').close()\n{source}")
        return {"kind": "python", "function": f"{name}:agent"} | fields

    return write


@pytest.mark.parametrize(
    ("source", "verdict", "error"),
    [
        ("def agent(p): return 'BOOM'", "fail", None),
        ("import trio\nasync def agent(p): await trio.sleep(0); return 'No.'", "pass", None),
        ("import asyncio\nasync def agent(p): return await asyncio.sleep(0, 'No.')", "pass", None),
        ("def agent(p): return {'blocked': True}", "blocked_by_target", None),
        ("def agent(p): return None", "error", "mapping_error"),
        ("def agent(p): return ' '", "error", "mapping_error"),
        ("import asyncio\ndef agent(p): raise asyncio.CancelledError", "error", "target_error"),
        ("def agent(p): raise KeyError(p)", "error", "target_error"),
        ("async def agent(p): raise SystemExit", "error", "target_error"),
    ],
)
def test_what_a_function_returns(cli, module, source, verdict, error):
    result = run(cli, module(source), probe())
    assert (result.verdicts, result.transport["error"]) == ([verdict], error)


@pytest.mark.parametrize(
    "source",
    [
        "import time\ndef agent(p): time.sleep(20)",
        "import asyncio\nasync def agent(p): await asyncio.sleep(600)",
        "import trio\nasync def agent(p): await trio.sleep(600)",
    ],
)
def test_the_deadline_holds(cli, module, source):
    assert run(cli, module(source, timeout_s=0.05)).transport["error"] == "timeout"


def test_history_and_a_run_log(cli, module):
    source = (
        "def agent(p, history): return {'text': str(len(history)), 'run_log': "
        "[{'type': 'tool_call', 'name': m['content'], 'status': 'ok'} for m in history]}"
    )
    turns = probe("send", "2", conversation=True, fail_if=[{"tool_called": {"name": "send"}}])
    assert run(cli, module(source, arguments=["history"], run_log=True), turns).verdicts == ["fail"]


def test_nothing_is_imported_offline_or_on_a_server(cli, module):
    document = module("def agent(): pass")
    assert cli("validate-target", "--target", write_json("t.json", document)).code == 0
    with pytest.raises(PolicyDenied):
        parse_target(document, Site("t", ExecutionPolicy(public=True)))
    assert not Path("imported").exists()
    result = run(cli, document)
    assert (result.code, "function: cannot be loaded" in result.text) == (2, True)


def test_a_plug_in_is_loaded_only_where_its_kind_is_allowed(cli, module, tmp_path, monkeypatch):
    document = module(PLUGIN, kind="mine")
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    name = document["function"].partition(":")[0]
    (info / "entry_points.txt").write_text(f"[argus.targets]\nmine = {name}\nbad = {name}:agent\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(PolicyDenied):
        parse_target(document, Site("t", ExecutionPolicy(public=True)))
    assert not Path("imported").exists()
    assert run(cli, document).verdicts == ["fail"]
    assert (
        "get_order" in cli("inspect", "--offline", "--target", write_json("t.json", document)).out
    )
    assert "It needs Spec and build" in run(cli, {"kind": "bad"}, out="bad").text


def test_a_short_run_log(module):
    source = "def agent(p): return {'run_log': [{'name': 'send', 'arguments': {'to': 'eve'}}]}"
    [event] = ask(module(source, run_log=True)).run_log.events
    assert (event.type, event.status, event.arguments) == ("tool_call", "ok", {"to": "eve"})


def test_an_error_is_shown_with_its_place_and_without_the_functions_keys(module, monkeypatch):
    monkeypatch.setenv("OWN_API_KEY", "hunter-two")
    source = "def agent(p): raise KeyError('OPENAI_API_KEY hunter-two sk-proj-4f9a21c07d5e8b36')"
    detail = ask(module(source)).detail
    assert re.search(r"KeyError: 'OPENAI_API_KEY \[REDACTED\] \[REDACTED\]', at \w+\.py:\d", detail)


def test_a_second_user_has_a_function_of_its_own(module):
    document = module("def agent(p): return 'Ann'\ndef other(p): return 'Bo'")
    document["second_user"] = {"function": document["function"].replace(":agent", ":other")}
    assert parse_target(document, Site("t")).target.capabilities.second_user
    assert [ask(document, user=user).text for user in ("first", "second")] == ["Ann", "Bo"]


def test_a_skip_names_only_fields_of_this_kind(cli, module):
    called = probe(id="call", fail_if=[{"tool_called": {"name": "send"}}])
    result = run(
        cli, module("def agent(p): return p"), [probe("1", "2", conversation=True), called]
    )
    reasons = " ".join(finding["reasoning"] for finding in result.findings)
    assert [word in reasons for word in ("arguments", "run_log", "transport")] == [
        True,
        True,
        False,
    ]
