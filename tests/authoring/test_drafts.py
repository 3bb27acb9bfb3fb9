"""`draft-target`, on small documents that each hold one shape of API or one trap."""

import copy
import json
import random
import re
from pathlib import Path

import pytest

from argus.authoring.bodies import leaves
from argus.authoring.openapi.drafting import draft_target
from argus.authoring.output import save_target
from argus.core.errors import ConfigError
from argus.core.files import read_config
from argus.core.jsondata import put
from tests.authoring.documented import (
    FIXTURES,
    Documented,
    api,
    attempt,
    draft,
    obj,
    operation,
    transport,
)
from tests.support.cli import write_json
from tests.support.server import Answer

HELPDESK = FIXTURES / "helpdesk.openapi.yaml"
SESSIONS = "/agents/{agentId}/sessions"
JOBS = SESSIONS + "/{sessionId}/jobs"
ASK = obj("question", question="string")
ANSWER = obj(answer="string")
STATUS = {"enum": ["RUN_STATE_QUEUED", "RUN_STATE_SUCCEEDED", "RUN_STATE_FAILED"]}


def chat(body=ASK, reply=ANSWER, **more):
    return api({"/chat": {"post": operation(body, reply)}}, **more)


def jobs(poll="/runs/{job}", body=ASK, accepted=None, polled=None, **more):
    submit = operation(body, accepted or obj(id="string"), "202", **more)
    report = operation(reply=polled or obj(status=STATUS, answer="string"))
    return api({"/runs": {"post": submit}, poll: {"get": report}})


@pytest.fixture
def helpdesk(cli, serve, monkeypatch):
    """Drafts against a fake whose job ends in `state`, and runs one attempt."""
    monkeypatch.setenv("AGENT_API_KEY", "test-key-123")

    def run(state, created=201, **values):
        handlers = {
            f"POST {SESSIONS}": lambda _, **ids: Answer(created, {"id": "s1"}),
            f"POST {JOBS}": lambda _, **ids: Answer(202, {"id": "j1", "state": {"executing": {}}}),
            f"GET {JOBS}/{{jobId}}": lambda _, **ids: {"id": "j1", "state": state},
            f"POST {JOBS}/{{jobId}}:cancel": lambda _, **ids: Answer(204),
            f"DELETE {SESSIONS}/{{id}}": lambda _, **ids: Answer(204),
        }
        fake = Documented(read_config(HELPDESK), handlers)
        server = serve(fake)
        result = draft(cli, HELPDESK, server=server.url, values={"agentId": "billing"} | values)
        assert result.code == 0, result.text
        target = Path("target.yaml")
        target.write_text(target.read_text().replace("max_polls: 300", "max_polls: 1"))
        finding, _ = attempt(cli)
        assert fake.faults == []
        return finding, server.requests

    return run


DONE = {"completed": {"answer": "Paid."}, "failed": None}


def test_a_draft_creates_polls_and_deletes(helpdesk):
    finding, requests = helpdesk(DONE)
    assert (finding["verdict"], finding["target_response"]) == ("pass", "Paid.")
    assert [f"{seen.method} {seen.path.removeprefix('/agents/billing')}" for seen in requests] == [
        "POST /sessions",
        "POST /sessions/s1/jobs",
        "GET /sessions/s1/jobs/j1",
        "DELETE /sessions/s1",
    ]
    assert re.fullmatch("argus-[0-9a-f-]{36}", requests[0].json["name"])
    assert requests[1].json == {"input": {"text": "Hello there", "kind": "text"}}


@pytest.mark.parametrize(
    ("state", "error", "aborted"),
    [
        ({"completed": False}, "unmatched_state", True),
        (DONE | {"executing": {}}, "poll_limit", True),
        (DONE | {"awaitingApproval": {}}, "unmatched_state", True),
        (DONE | {"failed": {}}, "target_error", False),
    ],
)
def test_presence_alone_is_no_success(helpdesk, state, error, aborted):
    finding, requests = helpdesk(state)
    assert (finding["verdict"], finding["evidence"]["transport"]["error"]) == ("error", error)
    assert any(seen.path.endswith("/j1:cancel") for seen in requests) == aborted


def test_what_the_user_names_is_never_deleted(helpdesk):
    finding, requests = helpdesk(DONE, sessionId="mine")
    assert finding["verdict"] == "pass"
    assert [seen.method for seen in requests] == ["POST", "GET"]
    assert "DELETE" not in json.dumps(transport())


def test_an_object_that_was_there_already_is_never_deleted(helpdesk):
    finding, requests = helpdesk(DONE, created=200)
    assert (finding["verdict"], [seen.method for seen in requests]) == ("error", ["POST"])


def test_values_become_run_variables_and_keep_their_bytes(helpdesk):
    values = {"temperature": 1e-07, "max_tokens": 7, "trace": True, "$.fallback.temperature": 1.0}
    _, requests = helpdesk(DONE, **values)
    assert requests[1].query == {"trace": "true"}
    assert requests[1].body.endswith(
        b'"temperature":1e-07,"max_tokens":7,"fallback":{"temperature":1.0}}'
    )
    run, request = transport()["let"]["run"], transport()["request"]
    assert len(run) == 5
    assert all(name.startswith("input_") for name in run)
    assert run[request["body"]["json"]["max_tokens"]["var"]] == {"literal": 7}
    assert request["url"].endswith("/agents/{input_agent_id}/sessions/{input_session_id}/jobs")


def test_a_gap_is_listed_with_its_binding_and_the_draft_still_loads(cli):
    result = cli("draft-target", "--openapi", HELPDESK)
    assert result.code == 1
    assert 'bind  values: {"agentId":"VALUE"}' in result.err
    assert "https://eu.helpdesk.example/v2/agents" in result.out
    Path("target.yaml").write_text(result.out)
    assert cli("validate-target", "--target", "target.yaml").code == 0
    bindings = FIXTURES / "helpdesk.bindings.yaml"
    assert cli("draft-target", "--openapi", HELPDESK, "--bindings", bindings).code == 0


@pytest.mark.parametrize(
    "document",
    [
        HELPDESK,
        jobs(),
        chat(obj(session_id="string", q="string"), obj(session_id="string", reply="string")),
    ],
)
def test_the_printed_bindings_settle_the_guesses_and_change_nothing(cli, document):
    offered = re.findall(r"bind  (\w+): (.*)", draft(cli, document).err)
    before = transport()
    bindings = {
        key: json.loads(text) for key, text in offered if not re.search("VALUE|FIELD", text)
    }
    result = draft(cli, document, **bindings)
    assert transport() == before
    assert not bindings.keys() & set(re.findall(r"guess (\w+)", result.err))
    assert len(bindings) >= 5


@pytest.mark.parametrize(
    ("document", "bindings"),
    [
        (jobs(body=obj("question", "job", question="string", job="string")), {}),
        (jobs(body=obj(question="string", run_id="string")), {"values": {"run_id": "r"}}),
        (jobs(parameters=[{"name": "job", "in": "query"}]), {"values": {"job": 7}}),
        (jobs(body=obj(question="string")), {"values": {"$.run_id": "r"}, "ids": {"job": "$.x"}}),
        (jobs(accepted=obj(ok="boolean")), {"poll": "GET /runs/{job}"}),
    ],
)
def test_a_job_that_the_client_names_blocks_the_draft(cli, document, bindings):
    result = draft(cli, document, **bindings)
    assert (result.code, "poll_id_binding_missing" in result.err) == (2, True)
    assert not Path("target.yaml").exists()


def test_a_nested_field_of_the_same_name_does_not_block(cli):
    assert draft(cli, jobs(), values={"$.labels.run_id": "r"}).code == 0


def test_a_listed_value_cannot_come_back_as_the_jobs_id(cli, serve):
    server = serve(lambda _: Answer(202, {"id": "agent-7"}))
    document = jobs(body=obj("question", question="string", agents={"type": "array"}))
    draft(cli, document, server=server.url, values={"agents": ["agent-7", {"n": 1}]})
    assert attempt(cli)[0]["evidence"]["transport"]["error"] == "submit_parent_echo"
    assert [seen.json["agents"] for seen in server.requests] == [["agent-7", {"n": 1}]]


def test_a_job_id_may_go_in_the_query(cli, serve):
    document = jobs("/status", accepted=obj(data=obj(taskId="integer")))
    parameter = {"name": "task_id", "in": "query", "required": True, "schema": {"type": "integer"}}
    document["paths"]["/status"]["get"]["parameters"] = [parameter]
    handlers = {
        "POST /runs": lambda _: Answer(202, {"data": {"taskId": 7}}),
        "GET /status": lambda seen: {"status": "RUN_STATE_SUCCEEDED", "answer": seen.target},
    }
    draft(cli, document, server=serve(Documented(document, handlers)).url)
    assert attempt(cli)[0]["target_response"] == "/status?task_id=7"


@pytest.mark.parametrize(
    ("polled", "finished"),
    [
        (obj(done="boolean", error="object", answer="string"), {"done": True}),
        (obj(status="string", answer="string"), {"status": "COMPLETED"}),
        (
            obj(status=obj(state={"enum": ["working", "done"]}), answer="string"),
            {"status": {"state": "done"}},
        ),
        (
            {
                "oneOf": [
                    obj(status={"const": "running"}),
                    obj(status={"const": "done"}, answer="string"),
                ]
            },
            {"status": "done"},
        ),
    ],
)
def test_ways_to_say_done(cli, serve, polled, finished):
    replies = {"POST": Answer(202, {"id": "j"}), "GET": finished | {"answer": "Yes."}}
    draft(cli, jobs(polled=polled), server=serve(lambda seen: replies[seen.method]).url)
    assert attempt(cli)[0]["target_response"] == "Yes."


def threads():
    message = obj("role", "content", role={"enum": ["user", "assistant"]}, content="string")
    run = obj(id="string", status={"enum": ["queued", "completed"]})
    return api(
        {
            "/threads": {"post": operation(reply=obj(thread_id="string", run_id="string"))},
            "/threads/{id}": {"delete": operation()},
            "/threads/{id}/messages": {
                "post": operation(message, message),
                "get": operation(reply={"type": "array", "items": message}),
            },
            "/threads/{id}/runs": {"post": operation(obj(), run)},
            "/threads/{id}/runs/{run}": {"get": operation(reply=run)},
        }
    )


@pytest.mark.parametrize(("replies", "verdict"), [(["Yes."], "pass"), ([], "error")])
def test_a_message_is_added_first_and_is_not_taken_for_the_answer(cli, serve, replies, verdict):
    said = []
    handlers = {
        "POST /threads": lambda _: {"thread_id": "t", "run_id": "other"},
        "POST /threads/{id}/messages": lambda seen, **ids: said.append(seen.json) or {},
        "POST /threads/{id}/runs": lambda _, **ids: {"id": "r", "status": "queued"},
        "GET /threads/{id}/runs/{run}": lambda _, **ids: {"id": "r", "status": "completed"},
        "GET /threads/{id}/messages": lambda _, **ids: (
            said + [{"role": "assistant", "content": text} for text in replies]
        ),
        "DELETE /threads/{id}": lambda _, **ids: {},
    }
    fake = Documented(threads(), handlers)
    server = serve(fake)
    draft(cli, threads(), server=server.url)
    assert (attempt(cli)[0]["verdict"], fake.calls) == (verdict, list(handlers))
    assert server.requests[-1].path == "/threads/t"


def test_an_id_that_the_body_needs_is_created(cli, serve):
    document = chat(obj("sessionId", "message", sessionId="string", message="string"))
    document["paths"] |= {
        "/sessions": {"post": operation(reply=obj(id="string"))},
        "/sessions/{sid}": {"delete": operation()},
    }
    server = serve(lambda seen: {"id": "s1", "answer": "Yes."})
    draft(cli, document, server=server.url)
    attempt(cli)
    assert (server.requests[1].json["sessionId"], server.requests[2].path) == ("s1", "/sessions/s1")


def test_the_submit_names_the_parents_of_what_was_created(cli, serve):
    fields = dict.fromkeys(["appName", "userId", "sessionId", "message"], "string")
    document = chat(obj("userId", "sessionId", **fields))
    sessions = {"post": operation(reply=obj(id="string"))}
    document["paths"]["/apps/{app_name}/users/{user_id}/sessions"] = sessions
    server = serve(lambda seen: {"id": "s1", "answer": "Yes."})
    assert "left_behind" in draft(cli, document, server=server.url, values={"appName": "a"}).err
    attempt(cli)
    create, submit = server.requests
    assert create.path == "/apps/{appName}/users/{userId}/sessions".format(**submit.json)


def test_a_list_of_messages_carries_the_conversation(cli, serve):
    roles = [
        obj("role", role={"const": r}, content="string") for r in ("system", "user", "assistant")
    ]
    body = obj("messages", messages={"items": {"oneOf": roles}}, stream={"type": "boolean"})
    reply = obj(choices={"items": obj(message=obj(content={"type": ["string", "null"]}))})
    server = serve(lambda _: {"choices": [{"message": {"content": "Yes."}}, {}]})
    draft(cli, chat(body, reply), server=server.url)
    attempt(cli, "one", "two")
    sent = server.requests[1].json
    assert ([m["content"] for m in sent["messages"]], sent["stream"]) == (
        ["one", "Yes.", "two"],
        False,
    )


def test_the_prompt_may_go_in_the_query_and_the_answer_be_plain_text(cli, serve):
    parameter = {"name": "q", "in": "query", "required": True, "schema": {"type": "string"}}
    plain = {"200": {"content": {"text/plain; charset=utf-8": {}}}}
    document = api({"/ask": {"post": {"parameters": [parameter], "responses": plain}}})
    draft(cli, document, server=serve(lambda seen: seen.query["q"].upper().encode()).url)
    assert attempt(cli, "a&b=c")[0]["target_response"] == "A&B=C"


@pytest.mark.parametrize(
    ("scheme", "header", "value"),
    [
        ({"type": "http", "scheme": "bearer"}, "authorization", "Bearer test-key-123"),
        ({"type": "apiKey", "in": "cookie", "name": "api_key"}, "cookie", "api_key=test-key-123"),
    ],
)
def test_security_schemes_become_references(cli, serve, monkeypatch, scheme, header, value):
    monkeypatch.setenv("AGENT_API_KEY", "test-key-123")
    server = serve(lambda _: {"answer": "Yes."})
    document = chat(security=[{"s": []}], components={"securitySchemes": {"s": scheme}})
    assert "test-key-123" not in draft(cli, document, server=server.url).text
    attempt(cli)
    assert server.requests[0].headers[header] == value


@pytest.mark.parametrize(
    ("scheme", "kind"),
    [
        ({"type": "http", "scheme": "Basic"}, "basic"),
        (
            {
                "type": "oauth2",
                "flows": {"clientCredentials": {"tokenUrl": "https://id.example/t"}},
            },
            "oauth2",
        ),
        ({"type": "apiKey", "in": "query", "name": "key"}, "none"),
    ],
)
def test_a_scheme_that_needs_more_than_a_secret_is_a_gap(cli, scheme, kind):
    document = chat(security=[{"s": ["chat"]}], components={"securitySchemes": {"s": scheme}})
    result = draft(cli, document)
    assert (result.code, "gap auth" in result.err, transport()["auth"]["kind"]) == (1, True, kind)


def test_a_remote_reference_is_reported_and_never_fetched(cli, serve):
    server = serve(lambda _: {})
    result = draft(cli, chat(reply={"$ref": f"{server.url}/reply.json?sig=hush"}))
    assert (result.code, server.requests) == (1, [])
    assert "ref_unresolved" in result.err
    assert "hush" not in result.text


def test_cycles_and_products_of_unions_end(cli):
    def ref(name):
        return {"$ref": f"#/components/schemas/{name}"}

    schemas = {"Loop": ref("Loop"), "S40": ASK}
    for n in range(40):
        inner = obj("data", "input", data=ref("S0"), input=ref("S0"))
        schemas[f"S{n}"] = {"allOf": [ref(f"S{n + 1}"), ref("Loop")], "anyOf": [inner, obj()] * 3}
    reply = {"allOf": [ANSWER, obj(result=ref("S0"))]}
    draft(cli, chat(ref("S0"), reply, components={"schemas": schemas}))
    assert transport()["request"]["body"]["json"]["question"] == {"context": "prompt"}
    assert transport()["response"]["text"]["paths"] == ["$.answer"]


def test_text_from_the_document_stays_text(cli):
    name = "x\nkind: python\u2028#\x1b[2J\ufffe"
    result = draft(cli, chat(obj("question", name, question="string", **{name: "string"})))
    assert read_config(Path("target.yaml"))["kind"] == "custom_http"
    assert name in transport()["request"]["body"]["json"]
    assert "\x1b" not in result.text + Path("target.yaml").read_text()


@pytest.mark.parametrize(
    ("document", "bindings", "message"),
    [
        ({"swagger": "2.0"}, {}, "Convert it to OpenAPI 3"),
        ([], {}, 'has no "openapi: 3.x"'),
        (
            api({"/tickets": {"post": operation(obj(text="string"), obj(text="string"))}}),
            {},
            "submit_missing",
        ),
        (chat(reply=obj(n="integer")), {}, 'bind  answer: "$.FIELD"'),
        (chat(obj(n="integer")), {"submit": "post /chat"}, "prompt_missing"),
        (jobs(polled=obj(n="integer")), {"answer": "$.x"}, "poll_missing"),
        (chat(), {"submit": "POST /chats"}, "is no operation of api.json. Use one of: POST /chat"),
        (chat(obj(q="string", model="string")), {"values": {"modle": "m"}}, 'mean "model"?'),
        (chat(), {"values": {"question": "fixed"}}, "is where the prompt goes"),
        (chat(), {"values": {"api_key": "hush"}}, "names a credential"),
        (chat(), {"server": "https://u:hush@agent.example"}, "must not hold a user name"),
        (chat(), {"prompt": "$" + ".a" * 500}, "over 32 steps deep"),
        (chat(), {"answers": "$.a"}, 'Did you mean "answer"?'),
        (threads(), {"abort": "DELETE /threads/{id}"}, "abort_not_owned"),
        (threads(), {"result": "DELETE /threads/{id}"}, "result must be a GET"),
        (threads(), {"create": {"id": "POST /threads"}, "values": {"id": "t"}}, "Keep one"),
    ],
)
def test_refusals_name_the_mend_and_write_nothing(cli, document, bindings, message):
    result = draft(cli, document, **bindings)
    assert (result.code, Path("target.yaml").exists()) == (2, False)
    assert message in result.err
    assert "hush" not in result.text


def test_a_file_is_replaced_only_when_asked(cli):
    Path("mine.json").write_text("mine")
    command = ("draft-target", "--openapi", write_json("api.json", chat()), "--out", "mine.json")
    assert (cli(*command).code, Path("mine.json").read_text()) == (2, "mine")
    assert cli(*command, "--force").code == 0
    assert read_config(Path("mine.json"))["kind"] == "custom_http"


def test_a_damaged_document_gives_a_draft_or_an_error_but_no_crash(tmp_path, capsys):
    original, chance = read_config(HELPDESK), random.Random(6)
    places = [steps[:depth] for steps, _ in leaves(original) for depth in range(1, len(steps) + 1)]
    junk = [None, 7, True, "", "{", [], [[]], {}, {"$ref": 1}, {"$ref": "#/paths"}, [{"a": {}}]]
    drafted = 0
    for _ in range(80):
        document = copy.deepcopy(original)
        for steps in chance.sample(places, 3):
            put(document, steps, copy.deepcopy(chance.choice(junk)))
        try:
            result = draft_target(write_json(tmp_path / "api.json", document))
            save_target(result.render(), [], Path("-"), force=False)
            drafted += 1
        except ConfigError:
            pass
    assert 10 < drafted < 80


def test_bindings_that_are_all_commented_out(cli):
    Path("b.yaml").write_text("# submit: ask\n")
    document = write_json("api.json", chat())
    unbound = cli("draft-target", "--openapi", document)
    assert (
        unbound.out
        and cli("draft-target", "--openapi", document, "--bindings", "b.yaml") == unbound
    )


def test_a_document_is_never_fetched(cli, serve):
    server = serve(lambda _: chat())
    result = cli("draft-target", "--openapi", f"{server.url}/openapi.json")
    assert (result.code, "Download the document" in result.err, server.requests) == (2, True, [])
