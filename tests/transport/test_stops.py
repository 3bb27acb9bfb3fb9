import json
import threading

import pytest

from tests.support.server import Answer
from tests.support.targets import (
    DONE,
    calls,
    nested,
    one_step,
    polling,
    probe,
    routed,
    run,
    scripted,
    step,
    target,
)

STOPPED = "Target stopped the run: {}. No further request was sent, cleanup included."
KEY = "credential-5c1e77"
AUTH = {"kind": "bearer", "secret": {"source": "env", "name": "AGENT_KEY"}}


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("AGENT_KEY", KEY)


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize(
    ("budget", "reason", "warning"),
    [
        ({"max_requests": 10}, "request_budget", "is 10, but these probes need at least 41"),
        ({"cleanup_reserve": 4}, "cleanup_reserve", "is 4, but these probes need at least 21"),
    ],
)
def test_budgets_are_exact_and_cleanup_still_runs(cli, serve, concurrency, budget, reason, warning):
    server = serve(routed())
    prompts = map(str, range(20))
    result = run(
        cli, nested(server.url, budget=budget), probe(*prompts), "--concurrency", concurrency
    )
    methods = [seen.method for seen in server.requests]
    created = sum(call in ("POST /source", "POST /note") for call in calls(server))
    assert methods.count("DELETE") == created
    assert budget.get("max_requests", methods.count("POST")) == methods.count("POST")
    assert budget.get("cleanup_reserve", created) == created
    assert (result.code, result.report["stop_reason"], result.open) == (1, reason, {})
    assert warning in result.text


def split_echo():
    yield f'{{"a": "{KEY[:9]}'.encode()
    yield KEY[9:].encode() + b"x" * 200


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (Answer(429), "stop_on_status"),
        (Answer(200, DONE, {"x-security-ALERT": ""}), "alert"),
        (Answer(200, split_echo()), "credential_echo"),
    ],
)
def test_nothing_follows_a_stop_trigger(cli, serve, answer, reason):
    server = serve(routed({"POST /run": scripted(DONE, answer)}))
    budget = {"stop_on": {"alert_names": ["X-Security-Alert"]}}
    document = nested(server.url, auth=AUTH, budget=budget, limits={"response_bytes": 100})
    result = run(cli, document, probe("1", "2", "3"))
    assert (result.code, result.verdicts, calls(server)[-1]) == (1, ["pass"], "POST /run")
    assert (result.report["status"], result.report["stop_reason"]) == ("incomplete", reason)
    assert result.open == {"source": "skipped_stopped", "note": "skipped_stopped"}
    for text in (STOPPED.format(reason), f"DELETE {server.url}/source/s1 ", "may still be live"):
        assert text in result.text


@pytest.mark.parametrize(
    ("answer", "stop_on", "error"),
    [
        (Answer(429), {"http_status": []}, "http_error"),
        (DONE | {"result": KEY}, {"credential_echo": False}, None),
        (Answer(200, b"x" * 90 + KEY.encode()), {}, "response_too_large"),
    ],
)
def test_what_does_not_stop_a_run(cli, serve, answer, stop_on, error):
    server = serve(scripted(answer))
    limits = {"response_bytes": 100}
    result = run(cli, target(server.url, 2, auth=AUTH, budget={"stop_on": stop_on}, limits=limits))
    assert (result.report["stop_reason"], result.transport["error"]) == (None, error)
    assert KEY[:10] not in json.dumps(result.report)


def test_a_stop_during_cleanup_keeps_the_finding_and_hides_the_credential(cli, serve):
    server = serve(routed({f"DELETE /file/{KEY}": Answer(429)}))
    made = step(server.url, "file", undo="/file/{name}")
    document = one_step(server.url, made, auth=AUTH, let={"run": {"name": {"env": "AGENT_KEY"}}})
    result = run(cli, document, probe("1", "2"))
    assert (result.verdicts, result.open) == (["pass"], {"file": "skipped_stopped"})
    assert "/file/[REDACTED]" in result.text
    assert (cli("cleanup", "out").code, len(server.requests)) == (1, 3)


def test_no_request_starts_after_a_stop_among_concurrent_attempts(cli, serve, hold, tmp_path):
    arrived = threading.Barrier(4, timeout=30)

    def create(seen):
        if arrived.wait() == 0:
            return Answer(429)
        while b"skipped_stopped" not in (tmp_path / "out/journal.jsonl").read_bytes():
            hold.wait(0.01)
        return Answer(201, {"id": "f1"})

    server = serve(routed({"POST /file": create}))
    document = one_step(server.url, step(server.url, "file"))
    result = run(cli, document, probe(*"abcdefgh"), "--concurrency", 4)
    assert calls(server) == ["POST /file"] * 4
    assert sum(i["url"].endswith("/file/f1") for i in result.report["cleanup"]["open"]) == 3
    assert cli("cleanup", "out").code == 0
    assert calls(server)[4:] == ["DELETE /file/f1"] * 3


@pytest.mark.parametrize("budget", [{"cleanup_reserve": 5}, {"max_requests": 9}])
def test_a_small_budget_goes_to_whole_attempts_at_any_concurrency(cli, serve, budget):
    document = nested(serve(routed()).url, budget=budget)
    result = run(cli, document, probe(*"abcdefgh"), "--concurrency", 8)
    assert (result.verdicts, cli("resume", "out").code) == (["pass"] * 4, 0)


def test_a_job_that_a_stop_left_running_is_named(cli, serve):
    server = serve(scripted({"id": "j1"}))
    budget = {"max_requests": 1}
    result = run(cli, target(server.url, 2, delivery=polling(server.url), budget=budget))
    assert [job["run_id"] for job in result.report["cleanup"]["detached"]] == ["j1"]
    assert "attempt=p:1 run_id=j1" in result.text
