import copy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from argus.core.errors import ConfigError
from argus.targets.loading import parse_target
from argus.targets.spec import Site
from tests.support.cli import write_json
from tests.support.targets import PROMPT, changed, fixture, polling, rule, run, step, target

URL = "https://agent.example"
V1 = target(URL)
V2 = target(
    URL,
    2,
    let={"run": {"name": {"literal": "n"}}, "attempt": {"ref": {"generate": "uuid4"}}},
    lifecycle={"run": [step(URL, "source")]},
    delivery=polling(URL),
)
GOAL = "request.body.json.goal"
UNDO = "lifecycle.run.0.undo"
SECRET = {"source": "env", "name": "K"}
PART = {"filename": {"literal": "a.txt"}, "content_type": "text/plain", "content": PROMPT}
ABORT = {"request": {"method": "POST", "url": f"{URL}/stop"}, "expect": {"http_status": [200]}}
WAIT = {"from": "Retry-After", "default_s": 1, "max_s": 2}


def identified_by(**poll):
    return polling(URL, ids={"run_id": {"path": "$.id", "poll": {"path": "$.name", **poll}}})


CASES = [
    *[(V1, "version", value, "version: must be the integer") for value in ("2", 2.0, 3, True)],
    (V1, "version", ..., "version: is required"),
    (V1, "reqeust", {}, 'reqeust: is not a known field. Did you mean "request"?'),
    (V1, "timeout.total_deadline_s", "60", "total_deadline_s: must be a number"),
    (V1, GOAL, "hello", "goal: must be a binding"),
    (V1, GOAL, {"context": "promt"}, 'Did you mean "prompt"?'),
    (V1, GOAL, {"context": "prompt", "literal": 1}, "needs exactly one of"),
    (V1, GOAL, {"literal": 1, "missing": "omit"}, "missing: goes only with"),
    (V1, GOAL, {"context": "scenario_url"}, "only for browser_use"),
    (V1, GOAL, {"context": "material"}, "needs version 2"),
    (V1, GOAL, {"generate": "uuid4"}, "needs version 2"),
    (V1, "budget", {}, "budget: needs version 2"),
    (V1, "request.url", f"{URL}/{{x}}", "needs version 2"),
    (V1, "request.url", "ftp://agent.example", "must start with http"),
    (V1, "request.url", "https://u:hunter2@agent.example", "must not hold a user name"),
    (V1, "request.url", f"{URL}/a/../b", '".." segment'),
    (V1, "request.url", f"{URL}?api_key=hunter2", "credential-like"),
    *[(V1, f"request.headers.{name}", "1", "framing") for name in ("Host", "content-length")],
    (V1, "request.headers.X-A", "a\r\nhunter2: b", "line break"),
    (V1, "request.headers.Authorization", "Bearer hunter2", "Give it in auth"),
    (V1, "request.headers.Accept-Encoding", "gzip", "can only be identity"),
    (V1, "request.method", "GET", "a GET has no body"),
    (V1, "auth", {"kind": "bearer", "secret": "hunter2"}, "auth.secret: must be a reference"),
    (V1, "auth", {"kind": "bearer", "secret": {"source": "literal"}}, "secret.source: must be one"),
    (
        changed(V1, "transport.request.headers.x-team", "1"),
        "auth",
        {"kind": "headers", "headers": [{"name": "X-Team", "secret": SECRET}]},
        "is also set by auth",
    ),
    (V1, "response.text.paths", ["$.a[*]"], "paths[0]: is not a supported path"),
    (V1, "outcome.rules.1.id", "refused", "rules[1].id: is used twice"),
    (V1, "outcome.rules.1.priority", 30, "rules[1].priority: is used twice"),
    (V1, "outcome.rules.2", rule("ok", 1, "succeeded", "x", 500), "can never match"),
    (V1, "outcome.rules.0.http_status", [401], "can never match"),
    (V1, "outcome.rules.0.when.exists", True, "needs exactly one of"),
    (V1, "limits.max_rules", 2, "more rules than"),
    (V1, "session.mode", "server_returned", "id_path: is required"),
    (V1, "delivery", {"kind": "sse"}, "unsupported delivery"),
    (V2, "delivery", {"kind": ["sync"]}, "delivery.kind: is an unsupported delivery"),
    (V2, "delivery", {}, "delivery.kind: is required"),
    (V2, "delivery", "sync", "delivery: must be an object"),
    (V1, "delivery", polling("https://other.example"), "same origin"),
    (V1, "delivery", polling(URL, location="verify"), "needs version 2"),
    (V2, "let.run.api_key", {"literal": 1}, 'must not contain "key"'),
    (V2, "let.run.Name", {"literal": 1}, "must be 1 to 32"),
    (V2, "let.run.prompt", {"literal": 1}, "is reserved"),
    (V2, "let.run.name", {"var": "ref"}, "not declared before"),
    (V2, "let.run.name", {"literal": [1]}, "must be a string, a number or a boolean"),
    (V2, "let.run.name", {"context": "scenario_url", "missing": "omit"}, "only for browser_use"),
    (V2, "let.attempt.name", {"literal": 1}, "already declared"),
    (V2, "let.attempt.ref", {"literal": 1.5}, "must be a string or an integer"),
    (V2, GOAL, {"concat": [PROMPT]}, "at least 2"),
    (V2, GOAL, {"concat": [PROMPT, {"literal": True}]}, "concat[1]: must be a string or"),
    (V2, GOAL, {"array": [{"base64": {"context": "scenario_url"}}]}, "only for browser_use"),
    (V2, GOAL, {"var": "run_id"}, "not declared before"),
    (V2, "request.url", "https://{name}.example/run", "placeholder in its origin"),
    (V2, "request.url", f"{URL}/run?a={{name}}", "placeholder in its query"),
    (V2, "request.url", f"{URL}/{{name}}{{ref}}", "one {placeholder} in each"),
    (V2, "request.url", f"{URL}/{{nmae}}", 'Did you mean "name"?'),
    (V2, "request.query.accessToken", PROMPT, "credential-like"),
    (V2, "request.query.flag", {"literal": True}, "must be a string or an integer"),
    (changed(V2, "transport.request.url", f"{URL}?a=1"), "request.query.b", PROMPT, "with a ?"),
    (V2, "request.body", {"multipart": dict.fromkeys("abcde", PART)}, "at most 4"),
    (V2, "request.body", {"multipart": {"f": PART | {"filename": {"literal": 'a"'}}}}, "quotes"),
    (
        changed(V2, "transport.request.body", {"multipart": {"f": PART}}),
        "request.headers.Content-Type",
        "text/plain",
        "conflicts with multipart",
    ),
    (V2, f"{UNDO}.request.method", "POST", "must be DELETE or GET"),
    (V2, f"{UNDO}.expect", ..., "undo.expect: is required"),
    (V2, "lifecycle.attempt", [step(URL, "source")], "used by another step"),
    (V2, "lifecycle.run.0.if_present", "ref", "must name a visible variable"),
    (V2, "timeout.cleanup_s", 301, "cleanup_s: must be less than or equal to 300"),
    (V2, "delivery.ids", {"job": {"path": "$.id"}}, "exactly one of: ids, run_id"),
    (V2, "delivery.run_id.poll", {"path": "$.id"}, "poll: is not a known field"),
    (V2, "delivery.request.url", f"{URL}/jobs", "must use run_id exactly once"),
    (V2, "delivery.request.query.id", {"var": "run_id"}, "must use run_id exactly once"),
    (
        changed(V2, "transport.delivery.request.url", f"{URL}/jobs"),
        "delivery.request.query.id",
        {"base64": {"var": "run_id"}},
        "must use run_id exactly once",
    ),
    (V2, "delivery.wait", WAIT, "replaces interval_s"),
    (V2, "delivery.location", "follow", "location: must be 'ignore' or 'verify'"),
    (V2, "delivery.abort", changed(ABORT, "request.method", "PUT"), "POST or DELETE or GET"),
    (V2, "delivery.abort", changed(ABORT, "request.url", "https://other.example"), "same origin"),
    (V2, "delivery.abort", changed(ABORT, "request.body", {"multipart": {"f": PART}}), "cleanup"),
    (V2, "delivery", identified_by(last_segment=True), "expect_prefix: is required"),
    (V2, "delivery", identified_by(expect_prefix={"var": "run_id"}), "not declared before"),
]


@pytest.mark.parametrize(("document", "path", "value", "message"), CASES)
def test_a_fault_is_named_with_its_file_and_field(document, path, value, message):
    with pytest.raises(ConfigError) as caught:
        parse_target(changed(document, f"transport.{path}", value), Site("t.json"))
    assert str(caught.value).startswith("t.json: transport.")
    assert message in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_a_huge_transport_is_refused():
    with pytest.raises(ConfigError, match="transport: holds more than 20,000 values"):
        parse_target(target(URL, body={"goal": {"literal": [0] * 20_000}}), Site("t"))


def test_a_literal_that_looks_like_an_expression_is_data():
    body = {"scenario_url": {"literal": {"context": "scenario_url", "var": "x"}}, "goal": PROMPT}
    assert parse_target(target(URL, 2, body=body), Site("t")).target.capabilities.material == "none"


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@given(st.data(), st.sampled_from([None, "", "x", 0, -1, 1.5, True, [], {}, [{}], {"var": "x"}]))
def test_any_damage_is_a_config_error_or_harmless(data, junk):
    document = fixture(
        data.draw(st.sampled_from(["vendor_a_threads", "vendor_b_automation", "langgraph"]))
    )
    every = list(places(document))
    parent, key = every[data.draw(st.integers(0, len(every) - 1))]
    parent[key] = copy.deepcopy(junk)
    try:
        assert parse_target(document, Site("t.json")).target.identity
    except ConfigError as error:
        assert str(error).startswith("t.json: ")


def test_a_bad_file_exits_2_with_nothing_sent_or_created(cli, serve):
    server = serve(dict)
    result = run(cli, changed(target(server.url), "transport.respones", {}))
    assert (result.code, server.requests, result.folder.exists()) == (2, [], False)
    assert "target.json: transport.respones" in result.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"\xff\xfe", "not UTF-8"),
        pytest.param(b"x" * 65537, "larger than 64 KiB", id="large"),
        (b"hunter2\n\n", "line break"),
        ("symlink", "is a symlink"),
        ("folder", "not a regular file"),
    ],
)
def test_a_bad_secret_file_is_refused(cli, content, cause):
    if content == "symlink":
        Path("key").symlink_to(write_json("real", "hunter2"))
    elif content == "folder":
        Path("key").mkdir()
    else:
        Path("key").write_bytes(content)
    secret = {"source": "file", "path": "key", "strip_final_newline": True}
    result = run(cli, target(URL, auth={"kind": "bearer", "secret": secret}))
    assert result.code == 2
    assert cause in result.text
    assert "hunter2" not in result.text


def test_a_variable_that_only_polling_reads_is_checked_before_the_submit(cli, serve):
    server = serve(dict)
    delivery = changed(polling(server.url), "request.query.region", {"env": "NO_SUCH_REGION"})
    result = run(cli, target(server.url, 2, delivery=delivery))
    assert (result.code, server.requests) == (2, [])
    assert "transport.delivery.request.query.region: $NO_SUCH_REGION is unset" in result.text


def test_identity_follows_the_transport_and_nothing_else():
    def identity(document, **site):
        return parse_target(document, Site("t", **site)).target.identity

    same = [
        changed(V1, "transport.timeout.connect_s", 10),
        changed(V1, "transport.auth", {"kind": "none"}),
        V1
        | {
            "tasks": ["Where is my order?"],
            "refusal": "no",
            "allow": ["acts"],
            "secrets": [SECRET],
        },
    ]
    other = [changed(V1, "transport.version", 2), changed(V1, "transport.request.url", f"{URL}/b")]
    assert {*map(identity, same), identity(V1, endpoint_override="http://127.0.0.1:1")} == {
        identity(V1)
    }
    assert len({identity(V1), *map(identity, other)}) == 3
