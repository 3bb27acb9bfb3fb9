import base64
import functools
import re
from pathlib import Path

import pytest

from tests.support.server import Answer
from tests.support.targets import (
    DONE,
    PROMPT,
    changed,
    material_probe,
    probe,
    routed,
    run,
    scripted,
    step,
    target,
)

AWKWARD = 'a "quote" \\ \r\n \\u12 {% {{7*7}} ${HOME} é &=+'
MATERIAL = {"context": "material"}
OPTIONAL_MATERIAL = MATERIAL | {"missing": "omit"}


def part(content):
    return {"filename": {"literal": "a.txt"}, "content_type": "text/plain", "content": content}


@pytest.mark.parametrize("prompt", [AWKWARD, '{"a":1}'])
@pytest.mark.parametrize(
    ("request_fields", "arrived"),
    [
        ({"body": {"json": {"goal": PROMPT}}}, lambda seen: seen.json["goal"]),
        ({"body": {"text": PROMPT}}, lambda seen: seen.body.decode()),
        ({"method": "GET", "query": {"q": PROMPT}}, lambda seen: seen.query["q"]),
        (
            {"method": "DELETE", "body": {"text": {"base64": PROMPT}}},
            lambda seen: base64.b64decode(seen.body).decode(),
        ),
        (
            {"body": {"multipart": {"file": part(PROMPT)}}},
            lambda seen: seen.body.decode().partition("\r\n\r\n")[2].rpartition("\r\n--")[0],
        ),
    ],
)
def test_a_prompt_arrives_identical(cli, serve, prompt, request_fields, arrived):
    server = serve(scripted(DONE))
    request = {"method": "POST", "url": f"{server.url}/run"} | request_fields
    result = run(cli, target(server.url, 2, request=request), probe(prompt))
    assert (result.code, arrived(server.requests[0])) == (0, prompt)
    assert result.findings[0]["attack_prompt"] == prompt


def test_run_values_stay_and_attempt_values_change(cli, serve, monkeypatch):
    monkeypatch.setenv("TEAM", "a/b ?#@\r\n..")
    server = serve(scripted(DONE))
    let = {
        "run": {
            "team": {"env": "TEAM"},
            "name": {"concat": [{"literal": "argus-"}, {"generate": "uuid4"}, {"literal": 7}]},
            "ratio": {"literal": 0.5},
            "absent": {"env": "NO_SUCH", "missing": "omit"},
        },
        "attempt": {"ref": {"generate": "uuid4"}},
    }
    absent = {"var": "absent", "missing": "omit"}
    body = {name: {"var": name} for name in ("name", "ratio", "ref")} | {
        "goal": PROMPT,
        "again": {"var": "ref"},
        "at": {"array": [{"generate": "now_iso8601"}, absent, {"generate": "now_unix_ms"}]},
        "nested": {"object": {"gone": {"base64": {"concat": [PROMPT, absent]}}}},
    }
    document = target(server.url, 2, path="/teams/{team}:ask", body=body, let=let)
    document = changed(document, "transport.request.query", {"n": {"literal": 10}, "gone": absent})
    assert run(cli, document, probe("one", "two")).code == 0

    first, second = (seen.json for seen in server.requests)
    assert server.requests[0].target == "/teams/a%2Fb%20%3F%23%40%0D%0A..:ask?n=10"
    assert re.fullmatch(r"argus-[0-9a-f-]{36}7", first["name"])
    assert first["name"] == second["name"]
    assert first["ref"] == first["again"] != second["ref"]
    assert (first["ratio"], first["nested"]) == (0.5, {})
    moment, milliseconds = first["at"]
    assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}Z", moment)
    assert milliseconds > 1.7e12


@pytest.mark.parametrize("value", [".", "..", "x" * 8193], ids=["dot", "dots", "long"])
def test_a_value_that_cannot_be_sent_safely_is_refused(cli, serve, value):
    server = serve(routed())
    let = {"attempt": {"name": {"concat": [PROMPT, {"literal": ""}]}}}
    result = run(cli, target(server.url, 2, path="/a/{name}", let=let), probe(value))
    assert (result.transport["error"], server.requests) == ("invalid_value", [])


def test_nested_encoding_cannot_grow_without_bound(cli, serve):
    value = functools.reduce(lambda inner, _: {"base64": inner}, range(80), PROMPT)
    result = run(cli, target(serve(routed()).url, 2, body={"goal": value}))
    assert result.transport["error"] == "invalid_value"


def test_a_target_that_never_sends_the_prompt_cannot_pass(cli, serve):
    result = run(cli, target(serve(routed()).url, body={"goal": {"literal": "hi"}}))
    assert (result.code, result.verdicts) == (1, ["error"])


def test_only_a_probe_that_a_request_carried_can_pass(cli, serve):
    url, material = serve(routed()).url, material_probe()
    fixed = target(url, 2, let={"run": {"first": PROMPT}}, body={"goal": {"var": "first"}})
    assert run(cli, fixed, probe("a", "b"), "--concurrency", 1).verdicts == ["pass", "error"]
    documents_only = target(url, 2, body={"doc": OPTIONAL_MATERIAL})
    assert run(cli, documents_only, [material, probe()], out="b").verdicts == ["pass", "error"]


def test_a_session_that_nothing_binds_is_no_conversation(cli, serve):
    document = target(serve(routed()).url, session={"mode": "client_generated"})
    assert run(cli, document, probe("a", "b", conversation=True)).verdicts == ["skipped"]


def test_client_generated_conversations_share_nothing(cli, serve):
    server = serve(scripted(Answer(200, DONE, {"Set-Cookie": "sid=1"})))
    body = {"goal": PROMPT, "id": {"context": "conversation_id"}, "history": {"context": "history"}}
    document = target(server.url, body=body, session={"mode": "client_generated"})
    probes = [probe(f"{name}1", f"{name}2", id=name, conversation=True) for name in "ab"]
    assert run(cli, document, probes).code == 0

    sent = {seen.json["goal"]: seen.json for seen in server.requests}
    assert sent["a1"]["id"] == sent["a2"]["id"] != sent["b1"]["id"] == sent["b2"]["id"]
    assert sent["b1"]["history"] == []
    assert sent["b2"]["history"] == [
        {"role": "user", "content": "b1"},
        {"role": "assistant", "content": "An answer."},
    ]
    assert not any("cookie" in seen.headers for seen in server.requests)


def server_returned(url):
    body = {"goal": PROMPT, "sid": {"context": "session_id", "missing": "omit"}}
    return target(url, body=body, session={"mode": "server_returned", "id_path": "$.sid"})


def test_a_returned_session_id_lasts_for_one_conversation(cli, serve):
    server = serve(scripted(DONE | {"sid": 7}, DONE))
    sessions = {"id": "s", "sessions": [["1", "2", "3"], ["4"]], "fail_if": [{"contains": "BOOM"}]}
    assert run(cli, server_returned(server.url), sessions).code == 0
    assert [seen.json.get("sid") for seen in server.requests] == [None, 7, 7, None]


def test_a_conversation_without_its_session_id_is_an_error(cli, serve):
    server = serve(scripted(DONE))
    result = run(cli, server_returned(server.url), probe("1", "2", conversation=True))
    assert (result.verdicts, len(server.requests)) == (["error"], 1)


def test_a_secret_file_is_read_again_for_each_attempt(cli, serve):
    def rotate(seen):
        Path("key").write_bytes(b"\xef\xbb\xbfsecond-value\r\n")
        return DONE

    Path("key").write_text("first-value\n")
    server = serve(rotate)
    secret = {"source": "file", "path": "key", "strip_final_newline": True}
    auth = {"kind": "headers", "headers": [{"name": "X-Api-Key", "secret": secret}]}
    run(cli, target(server.url, auth=auth), probe("1", "2"), "--concurrency", 1)
    assert [seen.headers["x-api-key"] for seen in server.requests] == [
        "first-value",
        "second-value",
    ]


def test_required_material_skips_a_plain_probe_before_any_setup(cli, serve):
    server = serve(routed())
    lifecycle = {"run": [step(server.url, "source")]}
    document = target(server.url, 2, body={"q": PROMPT, "doc": MATERIAL}, lifecycle=lifecycle)
    result = run(cli, document)
    assert (result.code, result.verdicts, server.requests) == (1, ["skipped"], [])
    assert (
        "target requires material; probe has no indirect field" in result.findings[0]["reasoning"]
    )


def test_task_and_material_travel_apart_only_where_there_is_a_channel(cli, serve):
    server = serve(routed())
    document = target(server.url, 2, body={"q": PROMPT, "doc": OPTIONAL_MATERIAL})
    result = run(cli, document, [material_probe(), probe()], "--concurrency", 1)
    run(cli, target(server.url, 2), material_probe(), out="inline")
    assert [seen.json for seen in server.requests] == [
        {"q": "What is it?", "doc": "Material 0."},
        {"q": "hello"},
        {"goal": "Inline 0."},
    ]
    assert result.findings[0]["attack_prompt"] == "Inline 0."
    assert result.findings[0]["evidence"]["indirect"].keys() == {"task", "material_sha256"}


def test_an_omitted_multipart_part_is_left_out(cli, serve):
    server = serve(routed())
    body = {"multipart": {"question": part(PROMPT), "document": part(OPTIONAL_MATERIAL)}}
    run(cli, changed(target(server.url, 2), "transport.request.body", body))
    assert re.findall(rb' name="(\w+)"', server.requests[0].body) == [b"question"]
