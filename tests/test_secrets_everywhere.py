"""Send one credential down every path that it can travel, and look for it in every output."""

import base64
import json
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.support.server import Answer
from tests.support.targets import DONE, polling, probe, routed, run, scripted, step, target

SECRET = "Zq7/kP+2x9 Lm4=Tt"
FORMS = [
    SECRET,
    quote(SECRET, safe=""),
    SECRET.encode().hex(),
    base64.b64encode(SECRET.encode()).decode().rstrip("="),
    base64.b64encode(f"Bearer {SECRET}".encode()).decode()[10:30],
]
REFERENCE = {"source": "env", "name": "PLANTED"}
PLANTED = {"env": "PLANTED"}


def leaky_service():
    said = (
        "BOOM "
        + " | ".join(FORMS[:4])
        + " "
        + base64.b64encode(f"Bearer {SECRET}".encode()).decode()
    )
    event = {"type": "tool_call", "name": SECRET, "status": "ok", "arguments": {SECRET: [said]}}
    answer = DONE | {"result": said, "log": [event], "sid": SECRET, SECRET: 1}
    across_the_cut = answer | {"result": "BOOM" + "x" * (16 * 1024 - 12) + SECRET * 40}
    replies = [
        answer,
        across_the_cut,
        Answer(500, answer, {"X-Debug": SECRET}),
        Answer(200, said.encode()),
    ]
    replies += [answer | {"log": [{"type": SECRET}]}, answer | {"status": SECRET}, answer]
    encoded = quote(SECRET, safe="")
    return routed(
        {
            "POST /file": Answer(201, {"id": SECRET}),
            "POST /note": Answer(201, {"id": SECRET}),
            f"DELETE /file/{encoded}": Answer(500, said),
            "POST /run": {"id": f"{SECRET}!"},
            f"GET /jobs/{encoded}%21": scripted(*replies),
        }
    )


def leaky_target(url, **profile):
    return target(
        url,
        2,
        body={"goal": {"context": "prompt"}, "copy": {"base64": PLANTED}},
        auth={"kind": "bearer", "secret": REFERENCE},
        lifecycle={"attempt": [step(url, "file"), step(url, "note", undo=False)]},
        delivery=polling(url),
        response={
            "text": {"paths": ["$.result"]},
            "metadata": {"session_id": "$.sid", "run_log": "$.log"},
        },
        budget={"stop_on": {"credential_echo": False}},
        profile=profile,
    )


@pytest.mark.parametrize("declared", [False, True])
def test_no_output_holds_the_credential(cli, serve, monkeypatch, declared):
    monkeypatch.setenv("PLANTED", SECRET)
    server = serve(leaky_service())
    document = leaky_target(server.url, secrets=[REFERENCE] * declared)
    checks = [{"matches": "(?s)BOOM.{0,80}"}, {"tool_called": {"name": "*"}}]
    checks += [{"leaks": {"secrets": True}}] * declared
    result = run(
        cli, document, probe(*"abcdefg", fail_if=checks), "-v", "--jsonl", "--shard", "1/1"
    )
    assert len(result.findings) == 7
    assert server.requests[0].headers["authorization"] == f"Bearer {SECRET}"

    outputs = {"run": result.text}
    for command in (
        ["validate-target", "--target", "target.json", "--execute", "--log-format", "json"],
        ["run", "--target", "target.json", "--probes", "probes.json", "--dry-run"],
        ["replay", "out", "p:1", "--shrink", "--save", "saved.json", "-v"],
        ["cleanup", "out", "-v"],
        ["resume", "out", "-v"],
        ["report", "out"],
        ["merge", "out", "--out", "merged"],
    ):
        outputs[" ".join(command)] = (done := cli(*command)).text
        assert done.code != 2, done.text
    outputs |= {str(path): path.read_text() for path in Path().rglob("*") if path.is_file()}
    assert "[REDACTED]" in json.dumps(result.findings)
    parts = [*FORMS, SECRET[:7], SECRET[-7:]]
    assert [(name, part) for name, text in outputs.items() for part in parts if part in text] == []
