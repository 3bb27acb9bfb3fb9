import pytest

from tests.support.targets import DONE, PROMPT, changed, polling, run, scripted, step, target

CHANGED, ECHO, OK = "submit_parent_changed", "submit_parent_echo", None
VALUE = {"var": "value"}


@pytest.fixture
def submit(cli, serve):
    """Submit, capture `ids` from the reply, and return the attempt's error."""

    def check(path, poll, ids, *, let=None, body=None, query=None, first=(), **transport):
        server = serve(scripted(*first, ids, DONE))
        poll_path, _, poll_query = poll.partition("?")
        delivery = polling(server.url, poll_path, ids={name: {"path": f"$.{name}"} for name in ids})
        if poll_query:
            key, name = poll_query.split("=")
            delivery["request"]["query"] = {key: {"var": name}}
        if first:
            parent = step(server.url, "parent", undo=False, expect={"http_status": [200]})
            transport["lifecycle"] = {"run": [parent]}
        values = {k: v if isinstance(v, dict) else {"literal": v} for k, v in (let or {}).items()}
        transport["let"] = {"run": values, "attempt": transport.pop("attempt", {})}
        body = {"goal": PROMPT, **(body or {})}
        document = target(server.url, 2, path=path, body=body, delivery=delivery, **transport)
        if query:
            document = changed(document, "transport.request.query", query)
        error = run(cli, document).transport["error"]
        assert (server.requests[-1].method == "GET") == (error is None)
        return error

    return check


@pytest.mark.parametrize(
    ("path", "let", "poll", "ids", "expected"),
    [
        ("/agents/{a}", {"a": 7}, "/v2/agents/{renamed}", {"renamed": "7"}, OK),
        ("/agents/{a}", {"a": 7}, "/agents/{renamed}", {"renamed": 8}, CHANGED),
        ("/agents/{a}", {"a": 7}, "/sessions/{job}", {"job": 12}, OK),
        ("/agents/{a}", {"a": 7}, "/sessions/{job}", {"job": "7"}, ECHO),
        ("/runs/{agent_id}", {"agent_id": "a"}, "/runs/{run_id}", {"run_id": "r"}, CHANGED),
        ("/jobs/{kind}", {"kind": "chat"}, "/jobs/{job_id}", {"job_id": "j"}, CHANGED),
        ("/x/agent-{a}", {"a": 7}, "/x/run-{job}", {"job": 8}, OK),
        ("/x/{a}:invoke", {"a": 7}, "/x/{job}", {"job": 8}, CHANGED),
        ("/agents/{a}", {"a": "p/q"}, "/runs/{job}", {"job": "p/q"}, ECHO),
        ("/agents/{a}", {"a": "p/q"}, "/runs/{job}", {"job": "q"}, OK),
        ("/o/{o}/a/{a}", {"o": 7, "a": 7}, "/a/{parent}/r/{job}", {"parent": 7, "job": 9}, OK),
        ("/o/{o}/a/{a}", {"o": 9, "a": 7}, "/a/{parent}/r/{job}", {"parent": 7, "job": 9}, ECHO),
        ("/a/{input_agent}", {"input_agent": 7}, "/r?agent=got", {"got": 7}, OK),
        ("/a/{input_agent}", {"input_agent": 7}, "/r?agent=got", {"got": 8}, CHANGED),
        ("/a/{input_agent_id}", {"input_agent_id": 7}, "/r?Agent-ID=got", {"got": 8}, OK),
        ("/a/{input_agent_id}", {"input_agent_id": 7}, "/r?AGENT_ID=got", {"got": 7}, ECHO),
    ],
)
def test_path_values(submit, path, let, poll, ids, expected):
    assert submit(path, poll, ids, let=let) == expected


@pytest.mark.parametrize(("last_segment", "expected"), [(True, ECHO), (False, OK)])
def test_a_resource_name_compares_as_it_is_sent(cli, serve, last_segment, expected):
    server = serve(scripted({"id": "runs/7"}, DONE))
    delivery = polling(server.url, run_id={"path": "$.id", "last_segment": last_segment})
    document = target(
        server.url, 2, path="/a/{a}", let={"run": {"a": {"literal": 7}}}, delivery=delivery
    )
    assert run(cli, document).transport["error"] == expected


@pytest.mark.parametrize(
    ("sent", "captured", "expected"),
    [
        (7, "7", ECHO),
        ("7", 7, ECHO),
        (7, "7.0", OK),
        ("7.0", 7, OK),
        (True, "true", ECHO),
        (True, 1, OK),
        *[(7.0, captured, ECHO) for captured in (7, "7", "7e0", "0.7E+1")],
        *[(7.0, captured, OK) for captured in ("07", " 7", "0_7", "+7", "\u0667", "NaN", "7.")],
        (0.1, "0.1", ECHO),
        (0.1, "0.1000000000000000055511151231257827", OK),
        (-0.0, 0, ECHO),
        (0.0, "0e9999999999999999999", OK),
    ],
)
def test_sent_values_compare_by_their_json_spelling(submit, sent, captured, expected):
    let, body = {"value": sent}, {"field": VALUE}
    assert submit("/run", "/runs/{job}", {"job": captured}, let=let, body=body) == expected


MORE_THAN_PROMPT = {"concat": [PROMPT, {"literal": "!"}]}
JOINED = {"concat": [{"literal": "x-"}, VALUE]}


@pytest.mark.parametrize(
    ("options", "captured", "expected"),
    [
        ({"query": {"q": VALUE}}, "v", ECHO),
        ({"body": {"a": {"object": {"b": {"array": [VALUE]}}}}}, "v", ECHO),
        ({"body": {"a": {"env": "TEAM"}}}, "blue", ECHO),
        ({"body": {"a": {"var": "parent_id"}}, "first": [{"id": "p1"}]}, "p1", ECHO),
        ({"body": {"a": VALUE}, "let": {"value": MORE_THAN_PROMPT}}, "hello!", ECHO),
        ({"body": {"a": JOINED}}, "x-v", ECHO),
        ({"body": {"a": {"base64": VALUE}}}, "dg==", ECHO),
        ({"body": {"a": JOINED}}, "v", OK),
        ({}, "v", OK),
        ({}, "hello", OK),
        ({"first": [{"id": "p1"}]}, "p1", OK),
        ({"body": {"a": {"literal": "constant"}}}, "constant", OK),
        ({"body": {"a": VALUE}, "let": {"value": PROMPT}}, "hello", OK),
        ({"body": {"a": {"var": "ref"}}, "attempt": {"ref": {"literal": "r"}}}, "r", OK),
    ],
)
def test_only_run_inputs_that_were_sent_count(submit, monkeypatch, options, captured, expected):
    monkeypatch.setenv("TEAM", "blue")
    options = {"let": {"value": "v"}} | options
    assert submit("/run", "/runs/{job}", {"job": captured}, **options) == expected


THREAD = "/threads/{thread_id}/runs/{run_id}"
ECHOED_THREAD = {"thread_id": "v", "run_id": "r"}


@pytest.mark.parametrize(
    ("options", "poll", "ids", "expected"),
    [
        ({"body": {"thread_id": VALUE}}, THREAD, ECHOED_THREAD, OK),
        ({"query": {"thread_id": VALUE}}, THREAD, ECHOED_THREAD, OK),
        ({"body": {"thread_id": VALUE}}, THREAD, {"thread_id": "new", "run_id": "r"}, CHANGED),
        ({"body": {"thread_id": VALUE}}, THREAD, {"thread_id": "v", "run_id": "v"}, ECHO),
        ({"body": {"thread_id": VALUE, "copy": VALUE}}, THREAD, ECHOED_THREAD, OK),
        (
            {"body": {"thread_id": JOINED}, "query": {"thread_id": VALUE}},
            THREAD,
            ECHOED_THREAD,
            CHANGED,
        ),
        ({"body": {"a": {"object": {"job": VALUE}}}}, "/runs/{job}", {"job": "v"}, ECHO),
        ({"body": {"job": {"array": [VALUE]}}}, "/runs/{job}", {"job": "v"}, ECHO),
        ({"body": {"agent_id": VALUE}}, "/agents/{agent}", {"agent": "v"}, ECHO),
        ({"body": {"input_job": VALUE}}, "/runs/{job}", {"job": "v"}, ECHO),
        ({"body": {"run_id": VALUE}}, "/runs/{run_id}", {"run_id": "v"}, OK),
        ({"body": {"Job-ID": VALUE}}, "/runs?Job-ID=job", {"job": "v"}, OK),
        ({"body": {"job": VALUE}}, "/runs?id=job", {"job": "v"}, ECHO),
    ],
)
def test_agreement_by_name(submit, options, poll, ids, expected):
    assert submit("/run", poll, ids, let={"value": "v"}, **options) == expected
