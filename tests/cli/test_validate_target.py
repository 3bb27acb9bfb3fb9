from pathlib import Path

import pytest

from tests.support.cli import write_json
from tests.support.server import Answer, closed_port
from tests.support.targets import DONE, PENDING, calls, polling, scripted, target

URL = "https://agent.example"
AUTH = {"kind": "bearer", "secret": {"source": "env", "name": "AGENT_KEY"}}


def validate(cli, document, *flags):
    return cli("validate-target", "--target", write_json("t.json", document), *flags)


def test_offline_is_the_default_and_reads_no_secret(cli, serve):
    server = serve(scripted(DONE))
    result = validate(cli, target(server.url, auth=AUTH))
    assert (result.code, server.requests, "method=POST" in result.out) == (0, [], True)
    assert validate(cli, target(server.url, auth=AUTH), "--execute").code == 2


@pytest.mark.parametrize(
    ("sample", "code", "said"),
    [
        ('\ufeff{"status": "done", "result": "private"}\r\n', 0, "rule=completed"),
        ('{"status": "refused"}', 0, "outcome=blocked"),
        ('{"status": "done", "data": {"text": "private"}}', 1, "Text is at: $.status, $.data.text"),
        ("private", 1, "not valid JSON"),
    ],
)
def test_a_sample_checks_rules_and_paths(cli, sample, code, said):
    Path("sample.json").write_text(sample)
    result = validate(cli, target(URL), "--offline", "--sample-response", "sample.json")
    assert (result.code, said in result.out, "private" in result.text) == (code, True, False)


def test_execute_sends_one_ping_and_shows_no_answer(cli, serve, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", "key-51d2aa")
    server = serve(scripted(DONE | {"result": "private", "key-51d2aa": 1, "a@b.example": 2}))
    result = validate(
        cli, target(URL, auth=AUTH), "--execute", "--endpoint-override", f"{server.url}/other"
    )
    assert (result.code, calls(server), server.requests[0].json) == (
        0,
        ["POST /other"],
        {"goal": "ping"},
    )
    assert server.requests[0].headers["authorization"] == "Bearer key-51d2aa"
    assert all(
        text in result.out for text in ("status=200", "answer_path=$.result", "keys=status,result")
    )
    assert not any(
        text in result.text for text in ("private", "key-51d2aa", "a@b", "requests.setup")
    )


def test_an_override_keeps_the_poll_path_and_polls_at_most_100_times(cli, serve):
    server = serve(scripted({"id": "j1"}, PENDING))
    document = target(URL, delivery=polling(URL, max_polls=500))
    result = validate(cli, document, "--execute", "--endpoint-override", f"{server.url}/other")
    assert (result.code, calls(server)) == (1, ["POST /other"] + ["GET /jobs/j1"] * 100)
    assert "requests.submission=1 requests.poll=100 requests.retry=0" in result.out


@pytest.mark.parametrize(
    ("status", "advice"), [(None, "Is it running"), (401, "credential"), (429, "stopped")]
)
def test_a_failure_says_what_to_try(cli, serve, status, advice):
    url = serve(scripted(Answer(status))).url if status else f"http://127.0.0.1:{closed_port()}"
    result = validate(cli, target(url, 2), "--execute")
    assert (result.code, advice in result.out) == (1, True)


@pytest.mark.parametrize(
    "flags",
    [
        ["--offline", "--execute"],
        ["--sample-response", "t.json"],
        *[["--endpoint-override", f"http://127.0.0.1:1{rest}"] for rest in ("/run", "?a=1", "#a")],
    ],
)
def test_what_version_2_refuses(cli, flags):
    assert validate(cli, target(URL, 2), *flags).code == 2
