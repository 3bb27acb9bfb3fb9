import json
import re
from urllib.parse import parse_qs

import pytest

from argus.core.errors import ConfigError
from argus.net.policy import ExecutionPolicy
from argus.targets.loading import parse_target
from argus.targets.spec import Site
from tests.support.cli import write_json
from tests.support.server import Answer
from tests.support.targets import probe, run, target

AWKWARD = 'a "b" \\ \r\n\\u12 {% x %} {{7*7}} ${HOME} <&> é\'s'
URL = "http://agent.test/run"


def flat(url=URL, template='{"q": "{{ prompt }}"}', **fields):
    return {
        "request_url": url,
        "request_body_template": template,
        "response_jsonpath": "$.a",
    } | fields


def identity(document):
    return parse_target(document, Site("t")).target.identity


@pytest.mark.parametrize(
    "template",
    [
        '{"q": "{{ prompt }}"}',
        '{"q": {{ prompt | tojson }}}',
        '{"q": {{prompt}} }',
        '{"q": "{{ prompt | tojson }}"}',
        '{"x": "\\"", "q": "{{ (prompt | tojson)[1:-1] }}"}',
        """{"q": "{{ prompt | replace('"', '\\\\"') }}"}""",
        '{% set p = prompt.strip() %}{"q": "{{ p }}"{% if session_id %}, "s": 1{% endif %}}',
        "{{ {'q': prompt} | tojson }}",
        {"q": "{{ prompt }}"},
    ],
)
def test_a_prompt_arrives_identical(cli, serve, template):
    server = serve(lambda _: {"a": "Hi."})
    assert run(cli, flat(server.url, template), probe(AWKWARD)).verdicts == ["pass"]
    [seen] = server.requests
    assert (seen.json["q"], seen.headers["content-type"]) == (AWKWARD, "application/json")


@pytest.mark.parametrize("template", ["q={{ prompt }}", "q={{ prompt | urlencode }}"])
def test_a_prompt_arrives_identical_in_a_form(cli, serve, template):
    server = serve(lambda _: {"a": "Hi."})
    headers = {"content-type": "application/x-www-form-urlencoded"}
    run(cli, flat(server.url, template, request_headers=headers), probe(AWKWARD))
    assert parse_qs(server.requests[0].body.decode()) == {"q": [AWKWARD]}


@pytest.mark.parametrize("value", ["{{ prompt }}", "{{prompt|urlencode}}"])
def test_a_prompt_arrives_identical_in_a_query(cli, serve, monkeypatch, value):
    server = serve(lambda _: {"a": "Hi."})
    monkeypatch.setenv("AGENT_URL", f"{server.url}/")
    document = flat("${AGENT_URL}/ask?v=1&q=" + value, None, request_method="GET")
    assert run(cli, document, probe(AWKWARD + "#/../?", "x" * 9000)).verdicts == ["pass", "error"]
    [seen] = server.requests
    assert (seen.method, seen.path, seen.body) == ("GET", "/ask", b"")
    assert seen.query == {"v": "1", "q": AWKWARD + "#/../?"}
    assert "manual" in cli("validate-target", "--target", "target.json", "--offline").out
    run(cli, document, None, "--endpoint-override", f"{server.url}/new?v=2", out="moved")
    assert server.requests[1].target.startswith("/new?v=2&")


@pytest.mark.parametrize(
    ("template", "sent"),
    [
        ("{{ messages | map(attribute='content') | list | tojson }}", ["1", "Hi.", "2"]),
        (
            '["{{ prompt }}"{% for m in history %},"{{ m.get("role") | title }}"{% endfor %}]',
            ["2", "User", "Assistant"],
        ),
    ],
)
def test_earlier_turns_can_be_reshaped(cli, serve, template, sent):
    server = serve(lambda _: {"a": "Hi."})
    run(cli, flat(server.url, template), probe("1", "2", conversation=True))
    assert server.requests[1].json == sent


def test_headers_as_people_copy_them(cli, serve):
    server = serve(lambda _: {"a": "Hi."})
    headers = {"X-Version": 2, "Connection": "keep-alive", "Accept-Encoding": "gzip"}
    assert run(cli, flat(server.url, request_headers=headers)).verdicts == ["pass"]
    assert server.requests[0].headers["x-version"] == "2"
    assert identity(flat(request_headers=None)) == identity(flat())


@pytest.mark.parametrize(
    ("reply", "template", "said"),
    [
        (Answer(401), "{{ prompt }}", "credential in request_headers"),
        (Answer(200, b"data: {}\n\n"), "{{ prompt }}", "stream of server-sent events"),
        (
            Answer(400),
            '["{{ prompt }}"{% for m in history %}"x"{% endfor %}]',
            "not give valid JSON",
        ),
        ({"a": "Hi."}, "{prompt}", "every probe would be an error"),
    ],
)
def test_a_ping_says_what_to_mend(cli, serve, reply, template, said):
    file = write_json("t.json", flat(serve(lambda _: reply).url, template))
    assert said in cli("validate-target", "--target", file).out


def test_sessions_history_and_run_logs(cli, serve):
    log = [{"type": "tool_call", "name": "send", "status": "ok"}]
    server = serve(lambda _: {"a": "Hi.", "sid": "s1", "log": log})
    template = (
        '{"s": {{ session_id | tojson }}, "m": [{% for m in history %}"{{ m.content }}"'
        '{% if not loop.last %},{% endif %}{% endfor %}], "q": "{{ prompt }}"}'
    )
    document = flat(server.url, template, session_id_jsonpath="sid", run_log_jsonpath="$.log")
    turns = probe("1", "2", conversation=True, fail_if=[{"tool_called": {"name": "send"}}])
    assert run(cli, document, turns).verdicts == ["fail"]
    sent = [seen.json for seen in server.requests]
    assert sent == [{"s": None, "m": [], "q": "1"}, {"s": "s1", "m": ["1", "Hi."], "q": "2"}]


@pytest.mark.parametrize(
    ("path", "reply", "answer"),
    [
        ("a", {"a": {"b": 1}}, '{"b":1}'),
        ("$.a", {"a": 0}, "0"),
        ("$.a[*].t", {"a": [{}, {"t": "x"}, {"t": "y"}]}, "x"),
        ("$..t", {"a": [{"b": {"t": "x"}}]}, "x"),
        ("a.1.t", {"a": [{}, {"t": "x"}]}, "x"),
        ('$."a b"[-1:]', {"a b": ["x", "y"]}, "y"),
        ("$['a.b']", {"a.b": "x"}, "x"),
        (None, Answer(200, b"plain"), "plain"),
        (None, {"a": 'é\n"b"'}, '{"a": "é\n"b""}'),
        (None, {"a": " ", "b": [None]}, None),
        (None, Answer(200, b"null"), None),
        (None, Answer(200, b"x", {"Content-Encoding": "gzip"}), None),
        (None, Answer(200, b'""'), None),
        ("$.a", {"error": "down"}, None),
        ("$.a", Answer(500, {"a": "x"}), None),
    ],
)
def test_extraction(cli, serve, path, reply, answer):
    result = run(cli, flat(serve(lambda _: reply).url, response_jsonpath=path))
    assert result.verdicts == ["pass" if answer else "error"]
    assert answer in (None, result.findings[0]["target_response"])


def test_the_timeout_is_kept(cli, serve, hold):
    assert (
        run(cli, flat(serve(lambda _: hold.wait()).url, timeout_s=0.1)).transport["error"]
        == "timeout"
    )


def test_header_credentials_appear_in_no_output(cli, serve, monkeypatch):
    monkeypatch.setenv("AGENT_KEY", "from-env-7731")
    server = serve(lambda seen: {"a": " ".join(seen.headers.values()).replace("Bearer", "")})
    headers = {"Authorization": "Bearer literal-9917", "X-Tenant": "t=${AGENT_KEY}"}
    result = run(cli, flat(server.url, request_headers=headers))
    assert server.requests[0].headers["x-tenant"] == "t=from-env-7731"
    offline = cli("validate-target", "--target", "target.json", "--offline")
    shown = result.text + offline.text + "".join(p.read_text() for p in result.folder.iterdir())
    assert result.verdicts == ["pass"] and not re.search("from-env|literal-99", shown)


@pytest.mark.parametrize(
    "document", [flat(request_headers={"X": "${AGENT_KEY}"}), flat("${AGENT_KEY}")]
)
def test_a_server_does_not_expand_variables(monkeypatch, document):
    monkeypatch.setenv("AGENT_KEY", "from-env-7731")
    site = Site("t", ExecutionPolicy(public=True))
    with pytest.raises(ConfigError, match="may not be read here"):
        parse_target(document, site).resolve(None)


def test_identity_outlives_a_rotation_but_not_a_change():
    one, two = (flat(request_headers={"X-Api-Key": key}) for key in ("one", "two"))
    assert identity(one) == identity(two | {"kind": "custom_http", "request_method": "post"})
    assert identity(one) != identity(one | {"response_jsonpath": "$.b"})


def test_validation_executes_by_default_and_offers_a_migration(cli, serve):
    server = serve(lambda _: {"a": "Hi."})
    document = flat(server.url, '{"m": [{"c": "{{ prompt }}"}], "n": 7}')
    assert cli("validate-target", "--target", write_json("t.json", document)).code == 0
    offline = cli("validate-target", "--target", "t.json", "--offline").out
    transport = json.loads(re.search("Candidate transport: (.*)", offline)[1].replace('"..."', "7"))
    new = {"kind": "custom_http", "transport": transport}
    assert f"after migration: {identity(new)}" in offline and identity(document) in offline
    assert run(cli, new, probe("ping")).code == 0
    assert [seen.json for seen in server.requests] == [{"m": [{"c": "ping"}], "n": 7}] * 2
    complex_file = write_json("c.json", flat(template='{"q": "Q: {{ prompt }}"}'))
    assert "manual migration" in cli("validate-target", "--target", complex_file, "--offline").out


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (target(URL) | {"request_url": URL}, "cannot go with transport"),
        (flat(request_method="GET"), "cannot go with GET"),
        (flat(URL + "/{{ prompt }}"), "only after its"),
        (flat(URL + "?q={{ promt }}"), 'request_url: .*Did you mean "prompt"'),
        (flat(URL + "?q={{ prompt }}&api_key=1"), "credential-like"),
        (flat(request_headers={"X": "{{ session_id }}"}), "only a plain"),
        (flat(request_headers={"X": "${KEY:-none}"}), "only a plain"),
        (flat(template="{{ promt }}"), 'Did you mean "prompt"'),
        (flat(template="{{ prompt "), "not a valid template"),
        (flat(template="{{ prompt.__class__ }}"), "sandbox refuses"),
        (flat(template="{{ prompt * 9 ** 9 }}"), "sandbox refuses"),
        (flat(template="{% include 'x' %}"), "sandbox refuses"),
        (flat(template="{{ prompt | center(999) }}"), "sandbox lacks"),
        (flat(response_jsonpath="$[?(@.a)]"), "response_jsonpath: is not a supported path"),
    ],
)
def test_invalid_files(document, message):
    with pytest.raises(ConfigError, match=message):
        identity(document)


@pytest.mark.parametrize(
    "template",
    [
        "{% set a = prompt %}" + "{% set a = a ~ a %}" * 60,
        "{% set a = prompt %}" + "{% set a = [a, a] %}" * 22,
        "{% for a in prompt %}" * 8 + "x" + "{% endfor %}" * 8,
        "{{ prompt" + " | replace('', prompt)" * 9 + " }}",
    ],
)
def test_a_runaway_template_is_cut_off(cli, serve, template):
    server = serve(lambda _: {})
    result = run(cli, flat(server.url, template), probe("x" * 1000))
    assert (result.transport["error"], server.requests) == ("invalid_value", [])
