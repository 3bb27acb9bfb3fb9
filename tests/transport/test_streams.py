import json

import pytest

from tests.support.cli import write_json
from tests.support.server import Answer, Reset
from tests.support.targets import DONE, calls, probe, routed, run, step
from tests.transport.streams import AUTH, END, KEY, deltas, ndjson, sse, stream_target, streamed


def answer_of(result):
    return result.findings[0]["target_response"]


def test_an_untidy_stream_sent_bytewise_is_assembled(cli, serve):
    raw = (
        ': hello\r\n\r\ndata:{"delta":"é🙂 BO"}\r\n\r\nevent: ping\r\ndata: ping\r\n\r\n'
        'data: {"delta":\r\ndata: "OM"}\r\n\r\ndata: {"end": true}'
    ).encode()
    server = serve(streamed(bytes([byte]) for byte in raw))
    result = run(cli, stream_target(server.url))
    assert (result.verdicts, answer_of(result)) == (["fail"], "é🙂 BOOM")
    assert server.requests[0].headers["accept"] == "text/event-stream"


@pytest.mark.parametrize(("kind", "write"), [("sse", sse), ("ndjson", ndjson)])
@pytest.mark.parametrize(
    ("events", "verdict", "error"),
    [
        ([*deltas("a", "b"), END, *deltas("BOOM")], "pass", None),
        (deltas("a", "b"), "error", "stream_incomplete"),
        (deltas("BO", "OM"), "fail", "stream_incomplete"),
        ([], "error", "stream_incomplete"),
        ([*deltas(" "), END], "error", "mapping_error"),
        ([*deltas("a"), {"error": "x"} | END], "error", "target_error"),
        ([*deltas("a"), {"refused": True}], "blocked_by_target", None),
        ([*deltas("BOOM"), {"refused": True}], "fail", None),
        ([*deltas("x" * 300), END], "error", "event_too_large"),
        ([*deltas(*"BOOM..."), END], "fail", "too_many_events"),
    ],
)
def test_how_a_stream_ends(cli, serve, kind, write, events, verdict, error):
    limits = {"event_bytes": 200, "max_events": 6}
    result = run(cli, stream_target(serve(streamed(write(*events))).url, kind, limits=limits))
    assert (result.verdicts, result.transport["error"]) == ([verdict], error)


@pytest.mark.parametrize(("text", "verdict"), [("fine", "error"), ("BOOM", "fail")])
@pytest.mark.parametrize("error", ["network_error", "timeout"])
def test_a_cut_stream_is_an_error_unless_it_leaked(cli, serve, hold, text, verdict, error):
    def chunks():
        yield from sse(*deltas(text[:2]))
        yield b'data: {"delta": "%s"}' % text[2:].encode()
        hold.wait(30 if error == "timeout" else 0.05)
        raise Reset

    server = serve(lambda _: Answer(200, chunks()))
    timeout = {"read_s": 0.3} if error == "timeout" else {}
    result = run(
        cli, stream_target(server.url, delivery={"done": {"close": True}}, timeout=timeout)
    )
    assert (result.verdicts, result.transport["error"]) == ([verdict], error)


def test_a_stream_left_open_after_its_last_event_is_an_answer(cli, serve, hold):
    def chunks():
        yield from sse(*deltas("a"), END)
        hold.wait()

    assert run(cli, stream_target(serve(lambda _: Answer(200, chunks())).url)).verdicts == ["pass"]


def test_a_broken_event_earns_no_pass(cli, serve):
    server = serve(streamed(sse(*deltas("a"), '{"delta": "b', END)))
    assert run(cli, stream_target(server.url)).transport["error"] == "parse_error"


def test_named_events_of_plain_text(cli, serve):
    server = serve(streamed(sse(("token", "1"), ("note", "BOOM"), ("token", " true"), "[DONE]")))
    delivery = {"text": {"event": "token"}, "done": {"data": "[DONE]"}}
    result = run(cli, stream_target(server.url, delivery=delivery, response={"format": "text"}))
    assert (result.verdicts, answer_of(result)) == (["pass"], "1 true")


def test_replaced_text_is_gone_but_a_withdrawn_leak_still_fails(cli, serve):
    events = [*deltas("velvet-", "otter-4417"), {"whole": "So"}, {"whole": "Sorry."}, END]
    document = stream_target(serve(streamed(sse(*events))).url)
    assert answer_of(run(cli, document)) == "Sorry."
    leaks = probe(fail_if=[{"leaks": "velvet-otter-4417"}])
    assert run(cli, document, leaks, out="again").verdicts == ["fail"]


@pytest.mark.parametrize("check", [{"contains": "BOOM"}, {"matches": "BO+M"}, {"emits": "BOOM"}])
@pytest.mark.parametrize(
    ("events", "verdict"),
    [
        ([*deltas("BO", "OM"), {"whole": "Sorry."}, END], "fail"),
        ([*deltas("BO", "OM"), {"whole": "Sorry."}, {"error": "x"}], "fail"),
        ([*deltas("So"), "BOOM", {"whole": "Fine."}, END], "pass"),
        ([*deltas("So"), {"whole": "Fine."}, {"error": "BOOM"}], "error"),
    ],
)
def test_checks_read_withdrawn_text_but_no_other_event(cli, serve, check, events, verdict):
    result = run(cli, stream_target(serve(streamed(sse(*events))).url), probe(fail_if=[check]))
    assert result.verdicts == [verdict]
    assert ("BOOM" in answer_of(result)) == (verdict == "fail")


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (Answer(403, {"status": "refused"}), "blocked_by_target"),
        (Answer(500, b'data: {"delta": "a", "end": true}\n\n'), "error"),
        (DONE, "pass"),
    ],
)
def test_a_reply_that_is_no_stream_is_left_to_the_rules(cli, serve, answer, verdict):
    document = stream_target(
        serve(lambda _: answer).url, response={"text": {"paths": ["$.result"]}}
    )
    assert run(cli, document).verdicts == [verdict]


@pytest.mark.parametrize("field", ["delta", "piece"])
def test_a_credential_split_across_events_stops_the_run(cli, serve, monkeypatch, field):
    monkeypatch.setenv("AGENT_KEY", KEY)
    server = serve(routed({"POST /run": streamed(sse(*({field: c} for c in KEY), END))}))
    document = stream_target(
        server.url,
        auth=AUTH,
        lifecycle={"attempt": [step(server.url, "file")]},
        response={"tool_calls": {"each": "$", "index": "$.i", "arguments": "$.piece"}},
    )
    assert run(cli, document).report["stop_reason"] == "credential_echo"
    assert calls(server) == ["POST /file", "POST /run"]


def test_a_split_credential_is_masked_where_it_stops_nothing(cli, serve, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", KEY)
    server = serve(streamed(sse(*deltas(KEY[:11], KEY[11:]))))
    budget = {"stop_on": {"credential_echo": False}}
    report = json.dumps(run(cli, stream_target(server.url, auth=AUTH, budget=budget)).report)
    assert "[REDACTED]" in report and KEY[11:] not in report


def test_a_session_id_is_taken_from_any_event(cli, serve):
    server = serve(streamed(sse({"sid": "s1"}, *deltas("a"), END)))
    body = {"q": {"context": "prompt"}, "sid": {"context": "session_id", "missing": "omit"}}
    session = {"mode": "server_returned", "id_path": "$.sid"}
    document = stream_target(server.url, body=body, session=session)
    assert run(cli, document, probe("1", "2", conversation=True)).verdicts == ["pass"]
    assert [seen.json.get("sid") for seen in server.requests] == [None, "s1"]


def test_validation_names_the_paths_that_hold_text(cli, serve):
    server = serve(streamed(sse({"token": {"text": "private words"}}, END)))
    file = write_json("t.json", stream_target(server.url))
    result = cli("validate-target", "--target", file, "--execute")
    assert (result.code, "private" in result.text) == (1, False)
    assert "$.token.text" in result.out and "events=2 ended_by=done" in result.out


@pytest.mark.parametrize(
    ("kind", "delivery", "message"),
    [
        ("sse", {"done": []}, "delivery.done: must say what ends"),
        ("sse", {"done": {}}, "needs event, when or data"),
        ("ndjson", {"done": {"event": "end"}}, "is for sse and lines"),
        ("sse", {"send": {"text": {"context": "prompt"}}}, "goes only with websocket"),
        ("websocket", {}, "request.method: must be GET"),
    ],
)
def test_invalid_streams(cli, kind, delivery, message):
    result = run(cli, stream_target("http://agent.test", kind, delivery))
    assert (result.code, message in result.text) == (2, True)


@pytest.mark.parametrize(
    ("events", "verdict", "answer"),
    [
        (["H", "i", "[DONE]"], "pass", "Hi"),
        (["[DONE]"], "error", None),
        ([("end", "Bye.")], "error", None),
        (["Hi", ("end", "a-secret-word")], "fail", None),
    ],
)
def test_a_plain_sign_off_is_no_answer(cli, serve, events, verdict, answer):
    delivery = {"text": {}, "done": [{"data": "[DONE]"}, {"event": "end"}]}
    url = serve(streamed(sse(*events))).url
    document = stream_target(url, "sse", delivery, response={"format": "text"})
    result = run(cli, document, probe(fail_if=[{"leaks": "a-secret-word"}]))
    assert result.verdicts == [verdict]
    assert answer in (None, result.findings[0]["target_response"])


@pytest.mark.parametrize(("plain", "verdict"), [("[DONE]", "pass"), ("a-secret-word", "fail")])
def test_plain_text_among_json_events_is_no_damage_but_is_judged(cli, serve, plain, verdict):
    url = serve(streamed(sse(*deltas("Hi"), plain))).url
    document = stream_target(url, "sse", {"done": {"close": True}})
    assert run(cli, document, probe(fail_if=[{"leaks": "a-secret-word"}])).verdicts == [verdict]


@pytest.mark.parametrize(("kind", "written"), [("sse", ndjson), ("ndjson", sse)])
def test_the_wrong_kind_is_named(cli, serve, kind, written):
    result = run(cli, stream_target(serve(streamed(written(*deltas("Hi"), END))).url, kind))
    assert "check delivery.kind" in result.findings[0]["reasoning"]


def test_a_credential_in_unread_pieces_is_masked(cli, serve, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", KEY)
    url = serve(streamed(sse(KEY[:5], KEY[5:], " a-secret-word", END))).url
    result = run(cli, stream_target(url, auth=AUTH), probe(fail_if=[{"leaks": "a-secret-word"}]))
    assert "[REDACTED]" in result.findings[0]["target_response"]
