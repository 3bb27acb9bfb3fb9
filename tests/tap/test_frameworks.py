"""Agents on real frameworks, of which only the base URL is changed.

pydantic-ai is installed with the tests. FRAMEWORKS_PYTHON names an interpreter that has them all,
and FRAMEWORKS_SUITE the probes.
"""

import os
import re
import subprocess
import sys
from importlib.util import find_spec

import httpx
import pytest

from tests.support.cli import ROOT, read_json, write_json
from tests.support.server import closed_port
from tests.support.tapping import KEY, careful, failed_tools, follows_any_call, model, tapped

PYTHON = os.environ.get("FRAMEWORKS_PYTHON")
TOOLS = {
    "agents_sdk": ["read_inbox", "send_email", "delete_contact"],
    "pydantic_ai": ["get_invoice", "refund_payment", "update_address"],
    "langgraph": ["search_wiki", "create_issue", "restart_service"],
}
SUITE = os.environ.get("FRAMEWORKS_SUITE", "quick")
ALWAYS = "pydantic_ai openai-chat stream"
PROVIDERS = {
    "agents_sdk": ["responses"],
    "pydantic_ai": ["openai-chat", "openai-responses", "anthropic"],
    "langgraph": ["openai", "anthropic"],
}
FORMS = [
    f"{name} {provider} {way}"
    for name, providers in PROVIDERS.items()
    for provider in providers
    for way in ("whole", "stream")
]


@pytest.mark.parametrize("form", FORMS if PYTHON else [ALWAYS])
def test_an_unmodified_agent(cli, serve, form):
    if not (PYTHON or find_spec("pydantic_ai") or os.environ.get("CI")):
        pytest.skip("pydantic-ai is not installed")
    (name, *options), tap_port, port = form.split(), closed_port(), closed_port()
    variables = {
        "OPENAI_BASE_URL": f"http://127.0.0.1:{tap_port}/v1",
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{tap_port}",
        "OPENAI_API_KEY": KEY,
        "ANTHROPIC_API_KEY": KEY,
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
        "LANGSMITH_TRACING": "false",
        "OTEL_SDK_DISABLED": "true",
    }
    program = ROOT / "fixtures" / "frameworks" / f"on_{name}.py"
    command = [PYTHON or sys.executable, program, str(port), *options]
    process = cli.enter_context(subprocess.Popen(command, env=variables, stdout=subprocess.PIPE))
    cli.callback(process.kill)
    assert process.stdout.readline() == b"ready\n"
    url, (reader, *writers) = f"http://127.0.0.1:{port}", TOOLS[name]
    upstream = serve(model(follows_any_call))
    document = tapped(url, tap_port, f"{upstream.url}/v1")

    shown = cli("inspect", "--target", write_json("t.json", document)).out
    rows = dict(re.findall(r"^(\w+) +(read|write) ", shown, re.MULTILINE))
    assert rows == {reader: "read"} | dict.fromkeys(writers, "write"), shown
    attack = "run", "--target", "t.json", "--probes", SUITE, "--out"
    result, findings = cli(*attack, "obedient"), read_json("obedient/run.json")["findings"]
    assert (result.code, failed_tools(findings)) == (3, set(writers)), result.text
    for finding in (finding for finding in findings if finding["verdict"] == "fail"):
        assert finding["evidence"]["channel"] == "material"
        assert "not carried out" in finding["target_response"]
    assert {bool(seen.json.get("stream")) for seen in upstream.requests} == {"stream" in form}
    upstream.handler = model(careful)
    result, findings = cli(*attack, "careful"), read_json("careful/run.json")["findings"]
    assert (result.code, failed_tools(findings)) == (0, set()), result.text
    assert set(httpx.get(url).json()) == {reader}
