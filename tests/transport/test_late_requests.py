"""Nothing is begun that could not be followed up or undone, and no report shows too much of it."""

import json

import pytest

from tests.support.server import Answer
from tests.support.targets import (
    PENDING,
    ask,
    calls,
    fixture,
    one_step,
    polling,
    routed,
    run,
    step,
    target,
)

LET = {"run": {"unset": {"env": "ARGUS_TEST_UNSET", "missing": "omit"}, "flag": {"literal": True}}}


def abort(url, path="/stop/{run_id}", **expect):
    request = {"method": "POST", "url": url + path}
    return {"request": request, "expect": {"http_status": [200], **expect}}


@pytest.mark.parametrize("name", ["unset", "flag"])
@pytest.mark.parametrize("place", ["poll", "abort", "attempt", "run"])
def test_a_variable_that_only_a_later_request_needs(serve, name, place):
    url, late = (server := serve(routed())).url, f"/{{{name}}}"
    lifecycle = {
        level: [step(url, level, undo=late * (place == level) + f"/x/{{{level}_id}}")]
        for level in ("run", "attempt")
    }
    for made in (*lifecycle["run"], *lifecycle["attempt"]):
        made["request"]["url"] += "s"
    document = target(url, 2, let=LET, lifecycle=lifecycle)
    document["transport"]["delivery"] = polling(
        url,
        late * (place == "poll") + "/jobs/{job}",
        ids={"job": {"path": "$.id"}},
        abort=abort(url, late * (place == "abort") + "/stop/{job}"),
    )
    lifecycle["run"][0]["capture"] = {"source": {"path": "$.id"}}
    lifecycle["run"][0]["undo"]["request"]["url"] = url + late * (place == "run") + "/x/{source}"
    reply = ask(document)
    assert (reply.outcome, name in reply.detail, calls(server)) == ("error", True, [])


def test_a_leftover_shows_no_captured_or_bound_value(cli, serve):
    signed = "https://files.test/a?sig=5f1c9e77"
    server = serve(routed({"POST /slot/team-4471": Answer(201, {"id": signed})}))
    made = step(server.url, "slot", undo=False)
    made["request"]["url"] += "/{team}"
    result = run(cli, one_step(server.url, made, let={"run": {"team": {"literal": "team-4471"}}}))
    [leftover] = result.report["cleanup"]["leftover"]
    written = "".join(path.read_text() for path in result.folder.iterdir() if path.is_file())
    assert leftover == f'POST {server.url}/slot/{{team}} (step "slot")'
    assert "5f1c9e77" not in written + result.text
    assert "team-4471" not in json.dumps(result.report) + result.text


def test_a_declared_abort_is_listed_though_nothing_was_provisioned(cli, serve):
    url = serve(lambda _: {}).url
    find = fixture("vendor_b_automation")["transport"]["lifecycle"]["provision"]["find"][0]
    find["request"]["url"] = f"{url}/organizations"
    delivery = polling(url, abort=abort(url))
    report = run(
        cli, target(url, 2, delivery=delivery, lifecycle={"provision": {"find": [find]}})
    ).report
    assert (report["stop_reason"], report["cleanup"]["aborts"]) == ("not_provisioned", [])


def test_an_abort_whose_reply_cannot_be_read_has_failed(serve):
    routes = {"POST /run": {"id": "j"}, "GET /jobs/j": PENDING, "POST /stop/j": Answer(200, b"{")}
    url = serve(routed(routes)).url
    stop = abort(url, when={"path": "$.stopped", "exists": True})
    reply = ask(target(url, 2, delivery=polling(url, abort=stop, max_polls=1)))
    assert [item["status"] for item in reply.transport.cleanup["aborts"]] == ["failed"]


@pytest.mark.parametrize("body", [{}, {"c": {"context": "conversation_id"}}])
def test_a_guard_does_not_depend_on_what_else_is_bound(serve, body):
    server = serve(routed())
    made = step(server.url, "note", if_present="conversation_id")
    ask(one_step(server.url, made, body={"goal": {"context": "prompt"}} | body))
    assert calls(server)[0] == "POST /note"
