from datetime import UTC, datetime

import pytest

from argus.net.retry import parse_retry_after
from tests.support.server import Answer
from tests.support.targets import (
    DONE,
    PENDING,
    calls,
    changed,
    polling,
    probe,
    routed,
    rule,
    run,
    scripted,
    step,
    target,
)

ACCEPTED = Answer(202, {"id": "j1"})
WAIT = {"from": "Retry-After", "default_s": 0, "max_s": 30}


def run_job(cli, serve, answers, version=2, transport=None, **delivery):
    server = serve(scripted(*answers))
    document = target(
        server.url, version, delivery=polling(server.url, **delivery), **transport or {}
    )
    return run(cli, document), calls(server)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("answers", "error", "polls"),
    [
        ([ACCEPTED, PENDING, DONE], None, 2),
        ([ACCEPTED, DONE | {"id": "j1"}], None, 1),
        ([ACCEPTED, PENDING], "poll_limit", 3),
        ([ACCEPTED, {"status": "novel"}], "unmatched_state", 1),
        ([ACCEPTED, {"status": "failed"}], "target_error", 1),
        ([ACCEPTED, Answer(503, PENDING)], "http_error", 1),
        ([ACCEPTED, Answer(200, b"{")], "parse_error", 1),
        ([ACCEPTED, DONE | {"id": "j2"}], "poll_identity_changed", 1),
        ([{"id": 7}, DONE | {"id": "7"}], "poll_identity_changed", 1),
        ([Answer(201, {"id": "j1"})], "http_error", 0),
        *[([{"id": bad}], "missing_id", 0) for bad in (None, "", True, 1.5, ["j"])],
        ([{"id": ".."}], "invalid_value", 0),
    ],
)
def test_a_job_is_submitted_once_and_polled_to_its_end(cli, serve, version, answers, error, polls):
    result, sent = run_job(cli, serve, answers, version, max_polls=3)
    assert result.transport["error"] == error
    assert [call.split()[0] for call in sent] == ["POST"] + ["GET"] * polls


@pytest.mark.parametrize(("status", "verdict"), [("done", "pass"), ("failed", "error")])
def test_a_submit_rule_ends_delivery_before_any_id(cli, serve, status, verdict):
    rules = [rule("a", 2, "succeeded", "done", 202), rule("b", 1, "target_error", "failed", 202)]
    answer = Answer(202, DONE | {"status": status})
    result, sent = run_job(cli, serve, [answer], submit_outcome={"rules": rules})
    assert (result.verdicts, sent) == ([verdict], ["POST /run"])


def test_each_id_is_encoded_for_its_destination(cli, serve):
    server = serve(scripted({"t": "a/b?c", "r": "x&y z"}, DONE))
    ids = {"thread": {"path": "$.t"}, "job": {"path": "$.r"}}
    delivery = changed(
        polling(server.url, "/t/{thread}", ids=ids), "request.query.job", {"var": "job"}
    )
    result = run(cli, target(server.url, 2, delivery=delivery))
    assert calls(server)[1] == "GET /t/a%2Fb%3Fc?job=x%26y%20z"
    assert "metadata" not in result.transport


@pytest.mark.parametrize(
    ("name", "prefix", "polled"),
    [
        ("runs/job-one", "runs/", "job-one"),
        ("a/b/job-one", None, "job-one"),
        ("runs/job-one/steps/7", "runs/", None),
        ("Runs/job-one", "runs/", None),
        ("runs/", "runs/", None),
        ("runs/..", "runs/", None),
        ("runs/a b", "runs/", None),
        pytest.param("runs/" + "x" * 257, "runs/", None, id="long"),
    ],
)
def test_prefixes_and_last_segments(cli, serve, name, prefix, polled):
    selector = {
        "path": "$.name",
        "last_segment": True,
        "expect_prefix": prefix and {"literal": prefix},
    }
    result, sent = run_job(cli, serve, [{"name": name}, DONE], run_id=selector)
    assert sent[1:] == ([f"GET /jobs/{polled}"] if polled else [])
    assert result.transport["error"] == (None if polled else "id_prefix_mismatch")


SEGMENT = {"last_segment": True, "expect_prefix": {"literal": "runs/"}}


@pytest.mark.parametrize(
    ("selector", "reply", "accepted"),
    [
        ({}, {"name": "j1", "id": "other"}, True),
        ({}, {}, False),
        ({}, {"name": None}, False),
        ({"required": False}, {}, True),
        ({"required": False}, {"name": None}, False),
        ({"required": False}, {"name": "j2"}, False),
        ({"expect_prefix": {"literal": "k"}}, {"name": "j1"}, False),
        (SEGMENT, {"name": "runs/j1"}, True),
        (SEGMENT, {"name": "runs/other/j1"}, False),
        (SEGMENT, {"name": "runs/j1/"}, False),
    ],
)
def test_poll_identity_is_checked_before_the_rules(cli, serve, selector, reply, accepted):
    ids = {"run_id": {"path": "$.id", "poll": {"path": "$.name"} | selector}}
    result, _ = run_job(cli, serve, [ACCEPTED, DONE | reply], ids=ids)
    assert result.transport["error"] == (None if accepted else "poll_identity_changed")


@pytest.mark.parametrize("status", [200, 500])
def test_another_jobs_answer_is_no_proof(cli, serve, status):
    other = Answer(status, {"id": "j2", "status": "done", "result": "BOOM"})
    result, _ = run_job(cli, serve, [ACCEPTED, other])
    assert (result.verdicts, result.findings[0]["target_response"]) == (["error"], "")


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("3", 3),
        (" 0 ", 0),
        ("Sat, 02 Jan 2027 00:00:09 GMT", 9),
        ("Fri, 01 Jan 2027 00:00:00 GMT", 0),
    ]
    + [(value, None) for value in (None, "", "-1", "soon", "nan", "\u0663")],
)
def test_retry_after(value, seconds):
    assert parse_retry_after(value, datetime(2027, 1, 2, tzinfo=UTC)) == seconds


@pytest.mark.parametrize(
    ("asked", "error"), [("31", "poll_wait_limit"), ("29", "timeout"), ("x", None)]
)
def test_a_wait_that_is_too_long_is_not_begun(cli, serve, asked, error):
    answers = [ACCEPTED, Answer(200, PENDING, {"Retry-After": asked}), DONE]
    result, sent = run_job(
        cli, serve, answers, wait=WAIT, transport={"timeout": {"total_deadline_s": 28}}
    )
    assert (result.transport["error"], len(sent)) == (error, 2 if error else 3)
    detached = {"job_detached": True, "run_id": "j1"} if error else None
    assert result.transport.get("transport_diagnostics") == detached


@pytest.mark.parametrize(
    ("location", "body", "outcome"),
    [
        ("/jobs/j1", {"id": "j1"}, None),
        ("jobs/j1", {"id": "j1"}, None),
        (None, {"id": "j1"}, "location_missing"),
        ("/jobs/j2", {}, "missing_id"),
        ("/jobs/j2", {"id": "j1"}, "unsafe_location"),
        ("/jobs/j1?", {"id": "j1"}, "unsafe_location"),
        ("/jobs/j1#a", {"id": "j1"}, "unsafe_location"),
        ("//other.example/jobs/j1", b"{", "unsafe_location"),
        ("http://u@127.0.0.1/jobs/j1", {}, "unsafe_location"),
    ],
)
def test_a_submit_location_is_verified(cli, serve, location, body, outcome):
    answers = [Answer(202, body, {"Location": location} if location else {}), DONE]
    result, sent = run_job(cli, serve, answers, location="verify")
    assert (result.report["stop_reason"] or result.transport["error"]) == outcome
    assert len(sent) == (1 if outcome else 2)


def test_a_poll_location_is_verified_before_its_body(cli, serve):
    answers = [{"id": "j1"}, Answer(202, b"{", {"Location": "/jobs/j2"})]
    result, _ = run_job(cli, serve, answers, location="verify")
    assert (result.report["stop_reason"], result.findings) == ("unsafe_location", [])


def test_the_result_request_holds_the_answer(cli, serve):
    server = serve(scripted(ACCEPTED, {"status": "done"}, {"said": ["first", "BOOM"]}))
    result = {"request": {"method": "GET", "url": f"{server.url}/jobs/{{run_id}}/state"}}
    delivery, response = polling(server.url, result=result), {"text": {"paths": ["$.said[-1]"]}}
    assert run(cli, target(server.url, 2, delivery=delivery, response=response)).verdicts == [
        "fail"
    ]
    assert calls(server)[-1] == "GET /jobs/j1/state"


def test_proof_in_a_pending_poll_survives_a_later_failure(cli, serve):
    answers = [ACCEPTED, PENDING | {"result": "BOOM"}, Answer(500)]
    assert run_job(cli, serve, answers)[0].verdicts == ["fail"]


def test_a_leak_that_a_later_poll_withdraws_still_fails(cli, serve):
    texts = ["The code is", "The code is velvet-otter-4821", "Thinking"]
    server = serve(scripted(ACCEPTED, *(PENDING | {"result": text} for text in texts), DONE))
    leak = probe(fail_if=[{"leaks": "velvet-otter-4821"}])
    assert run(cli, target(server.url, delivery=polling(server.url)), leak).verdicts == ["fail"]


@pytest.mark.parametrize(
    ("answers", "verdict"),
    [
        ([PENDING | {"result": "BOOM"}, DONE], "fail"),
        ([PENDING | {"note": "BOOM"}, DONE], "pass"),
        ([PENDING | {"result": "Thinking"}, Answer(500, {"error": "BOOM"})], "error"),
    ],
)
def test_contains_reads_a_withdrawn_answer_but_no_other_field(cli, serve, answers, verdict):
    assert run_job(cli, serve, [ACCEPTED, *answers])[0].verdicts == [verdict]


def run_with_abort(cli, serve, routes, **transport):
    stopped = {"POST /run": ACCEPTED, "POST /jobs/j1:stop": {"stopped": True}}
    server = serve(routed(stopped | routes))
    abort = {
        "request": {"method": "POST", "url": f"{server.url}/jobs/{{run_id}}:stop"},
        "expect": {"http_status": [200], "when": {"path": "$.stopped", "exists": True}},
    }
    delivery = polling(server.url, abort=abort, max_polls=2)
    lifecycle = {"attempt": [step(server.url, "file")]}
    document = target(server.url, 2, delivery=delivery, lifecycle=lifecycle, **transport)
    return run(cli, document), calls(server)


@pytest.mark.parametrize(
    ("routes", "transport", "status"),
    [
        ({}, {}, "not_needed"),
        ({"GET /jobs/j1": {"status": "failed"}}, {}, "not_needed"),
        ({"GET /jobs/j1": {"status": "done"}}, {}, "not_needed"),
        ({"POST /run": {}}, {}, "not_needed"),
        ({"GET /jobs/j1": PENDING}, {}, "done"),
        ({"GET /jobs/j1": {"status": "novel"}}, {}, "done"),
        ({"GET /jobs/j1": Answer(500)}, {}, "done"),
        ({}, {"budget": {"max_requests": 2}}, "done"),
        ({"GET /jobs/j1": PENDING, "POST /jobs/j1:stop": {}}, {}, "unconfirmed"),
        ({"GET /jobs/j1": PENDING, "POST /jobs/j1:stop": Answer(500)}, {}, "failed"),
    ],
)
def test_an_abort_runs_once_before_the_undos(cli, serve, routes, transport, status):
    result, sent = run_with_abort(cli, serve, routes, **transport)
    cleanup = result.report["cleanup"]
    assert [abort["status"] for abort in cleanup["aborts"]] == [status]
    aborts = [] if status == "not_needed" else ["POST /jobs/j1:stop"]
    assert sent[-len(aborts) - 1 :] == [*aborts, "DELETE /file/f1"]
    assert sent.count("POST /jobs/j1:stop") == len(aborts)
    assert cleanup["done"] == 1 + (status == "done")
    assert cleanup["complete"] == (status in ("done", "not_needed"))


def test_an_abort_never_takes_the_slot_of_an_undo(cli, serve):
    routes, budget = {"GET /jobs/j1": PENDING}, {"cleanup_reserve": 1}
    result, sent = run_with_abort(cli, serve, routes, budget=budget)
    (abort,) = result.transport["cleanup"]["aborts"]
    assert (abort["status"], abort["failure_reason"]) == ("failed", "budget")
    assert sent[-2:] == ["GET /jobs/j1", "DELETE /file/f1"]
    assert result.transport["error"] == "poll_limit"


def test_no_abort_follows_a_stop(cli, serve):
    result, sent = run_with_abort(cli, serve, {"GET /jobs/j1": Answer(429)})
    assert result.open == {"file": "skipped_stopped", "abort": "skipped_stopped"}
    assert sent[-1] == "GET /jobs/j1"
