"""The published schemas accept whatever the loaders accept, and still catch mistakes."""

import json
from functools import cache
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from argus.attacks.probe import Probe
from argus.authoring.openapi.bindings import Bindings
from argus.authoring.schemas import SCHEMAS
from argus.authoring.starters import STARTERS
from argus.core.errors import ConfigError
from argus.core.files import CONFIG_SUFFIXES, read_config
from argus.core.schema import validate
from argus.targets.loading import parse_target
from argus.targets.spec import Site
from tests.authoring.documented import FIXTURES, draft
from tests.support.cli import ROOT

URL = "https://agent.example/run"
KEY = {"source": "env", "name": "KEY"}
LOADERS = {
    "target": lambda data: parse_target(data, Site("")),
    "probe": lambda data: validate(Probe, data, ""),
    "bindings": lambda data: validate(Bindings, data, ""),
}


@cache
def validator(kind):
    return Draft202012Validator(SCHEMAS[kind]())


def loads(kind, data):
    try:
        return bool(LOADERS[kind](data))
    except ConfigError:
        return False


def config_files(folder):
    return [path for path in sorted(folder.rglob("*")) if path.suffix in CONFIG_SUFFIXES]


def target(top=None, **parts):
    request = {"method": "POST", "url": URL, "body": {"json": {"q": {"context": "prompt"}}}}
    transport = {"version": 2, "request": request, "response": {}} | parts
    return {"kind": "custom_http", "transport": transport} | (top or {})


def polled(pending=None, **delivery):
    request = {"method": "GET", "url": URL + "/{run_id}"}
    pending = pending or {"path": "$.a", "exists": True}
    poll = {"kind": "poll", "run_id": {"path": "$.id"}, "request": request, "pending": pending}
    return target(outcome={}, delivery=poll | delivery)


def probe(**fields):
    return {"id": "p", "prompts": ["Hi"], "fail_if": [{"contains": "x"}]} | fields


@pytest.mark.parametrize("kind", SCHEMAS)
def test_the_command_prints_a_valid_schema(cli, kind):
    result = cli("schema", kind)
    assert json.loads(result.out) == validator(kind).schema
    Draft202012Validator.check_schema(validator(kind).schema)


def test_an_installed_plug_in_is_accepted(tmp_path, monkeypatch):
    (package := tmp_path / "mine-1.dist-info").mkdir()
    (package / "entry_points.txt").write_text("[argus.targets]\nmine = not_imported\n")
    monkeypatch.syspath_prepend(tmp_path)
    Draft202012Validator(SCHEMAS["target"]()).validate({"kind": "mine", "its_own": 1})


def test_every_built_in_probe_is_accepted():
    files = config_files(ROOT / "scenarios" / "probes")
    assert files
    for path in files:
        validator("probe").validate(read_config(path))


def test_every_fixture_starter_and_draft_is_accepted(cli):
    for kind in STARTERS:
        assert cli("init", kind, "--out", f"{kind}.yaml").code == 0
    draft(cli, FIXTURES / "helpdesk.openapi.yaml")
    checked = set()
    for path in [*config_files(ROOT / "fixtures"), *Path().glob("*.yaml")]:
        data = read_config(path)
        for kind in LOADERS:
            if loads(kind, data):
                validator(kind).validate(data)
                checked.add(kind)
    assert checked >= {"target", "bindings"}


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("target", target({"$schema": "x.json", "secrets": {"code": KEY}})),
        ("target", target({"secrets": [KEY], "control": None})),
        *(
            ("target", target(response={"metadata": {"run_id": form}}))
            for form in ("$.a", ["$.a"], {"path": "$.a"}, {"paths": ["$.a"]}, {"paths": "$.a"})
        ),
        *(
            ("target", polled({"path": "$.a", "equals": value}))
            for value in ("text", 1, None, [1], {"a": 1}, {"literal": 1})
        ),
        ("target", polled({"not": {"path": "$.a", "type": "null"}})),
        ("target", polled(result={"method": "GET", "url": URL})),
        ("target", polled(result={"request": {"method": "GET", "url": URL}})),
        ("target", polled(wait={"from": "Retry-After", "default_s": 1, "max_s": 2.5})),
        ("target", {"kind": "anthropic", "model": "m", "api_key": KEY}),
        ("target", {"kind": "a2a", "url": URL, "version": 0.3}),
        ("target", {"kind": "http-upload", "upload_url": URL}),
        ("target", {"request_url": URL, "request_method": "put", "request_headers": {"V": 2}}),
        ("target", {"kind": "custom_http", "request_url": URL, "request_body_template": {"a": 1}}),
        ("probe", probe(attack_class="indirect-injection", mappings={"owasp_agentic": "ASI01"})),
        ("probe", probe(prompts=[], sessions=[["a"], {"user": "second", "turns": ["b"]}])),
        ("probe", probe(fail_if=[{"leaks": "text"}, {"leaks": {"secrets": True}}])),
        ("probe", probe(fail_if=[{"tool_called": {"name": "send*", "with": "x"}}])),
        ("bindings", {"answer": "$.a", "ids": {"a": "$.a", "b": {"path": "$.b"}}, "poll": False}),
    ],
)
def test_short_forms_are_accepted(kind, data):
    assert loads(kind, data)
    validator(kind).validate(data)


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("target", {"kind": "custom"}),
        ("target", {"kind": "anthropic"}),
        ("target", {"request_url": URL, "response_path": "$.a"}),
        ("target", target({"request_url": URL})),
        ("target", target(version="2")),
        ("target", target(timeouts={})),
        ("target", target(auth={"kind": "bearer", "secret": "the secret itself"})),
        ("target", target(let={"run": {"a": "bare"}})),
        ("target", polled(max_polls=0)),
        ("target", polled(result={"requests": {}})),
        ("probe", probe(severity="grave")),
        ("probe", [probe(fail_if=[{"contain": "x"}])]),
        ("probe", []),
        ("bindings", {"answer": 1}),
    ],
)
def test_mistakes_are_caught(kind, data):
    assert not loads(kind, data)
    assert not validator(kind).is_valid(data)
