"""Drafts from documents that give an example, or "any object", in place of a schema."""

from pathlib import Path

import pytest

from argus.core.files import read_config
from tests.authoring.documented import FIXTURES, api, attempt, draft, obj, operation, transport
from tests.support.server import Answer

EXAMPLE = {
    "question": "What is the refund rule?",
    "session_id": "abc",
    "user_id": "a-real-user",
    "stream": True,
    "options": {"top_k": 3, "collections": ["faq"]},
    "history": ["an earlier turn"],
}
TOKENS = {"type": "array", "items": {"type": "string"}}


def exchange(body, reply):
    content = {"application/json": body}, {"application/json": reply}
    post = {"requestBody": {"content": content[0]}, "responses": {"200": {"content": content[1]}}}
    return api({"/ask": {"post": post}})


@pytest.mark.parametrize(
    "show",
    [
        lambda value: {"example": value},
        lambda value: {"schema": {"type": "object"}, "examples": {"usual": {"value": value}}},
        lambda value: {"schema": {"type": "object", "example": value}},
        lambda value: {"schema": {"examples": [value]}},
    ],
)
def test_an_example_stands_in_for_properties(cli, serve, show):
    server = serve(lambda _: {"data": {"answer": "Yes."}})
    document = exchange(show(EXAMPLE), show({"data": {"answer": "It is 30 days."}}))
    result = draft(cli, document, server=server.url)
    assert result.code == 0, result.text
    assert attempt(cli, "one", "two")[0]["target_response"] == "Yes."
    first, second = (seen.json for seen in server.requests[-2:])
    fresh = {name: first[name] for name in ("session_id", "user_id")}
    assert second == EXAMPLE | fresh | {"question": "two", "stream": False, "history": []}
    assert not set(fresh.values()) & {"abc", "a-real-user"}


def test_an_example_gives_away_no_credential_and_no_id(cli):
    example = {"prompt": "Hi", "api_key": "opensesame", "auth": {"value": "opensesame"}}
    example |= {"token": ["opensesame"], "agent_id": "opensesame"}
    result = draft(cli, exchange({"example": example}, {"example": {"reply": "Hello"}}))
    assert (result.code, "opensesame" in result.text + str(transport())) == (1, False)


def test_a_draft_that_undoes_has_retry_and_a_reserve_for_any_run(cli):
    draft(cli, FIXTURES / "helpdesk.openapi.yaml")
    assert transport()["budget"]["cleanup_reserve"] >= 1_000_000
    assert read_config(Path("target.yaml"))["retry"]["attempts"] > 1


def test_a_chat_in_an_example_is_replayed_and_its_session_continued(cli, serve):
    server = serve(lambda _: {"reply": "Yes.", "thread_id": "t1"})
    chat = {"messages": [{"role": "user", "content": "Hi"}]}
    draft(cli, exchange({"example": chat}, {"example": {"reply": "A"}}), server=server.url)
    attempt(cli, "one", "two")
    assert [m["content"] for m in server.requests[-1].json["messages"]] == ["one", "Yes.", "two"]
    sent, reply = {"text": "Hi", "thread_id": "t0"}, {"reply": "A", "thread_id": "t0"}
    draft(cli, exchange({"example": sent}, {"example": reply}), server=server.url)
    attempt(cli, "one", "two")
    bodies = [seen.json for seen in server.requests[-2:]]
    assert bodies == [{"text": "one"}, {"text": "two", "thread_id": "t1"}]


@pytest.mark.parametrize(
    ("things", "given", "states", "field"),
    [
        ("predictions", {}, {"enum": ["starting", "processing", "succeeded", "failed"]}, "prompt"),
        ("jobs", {}, {}, "prompt"),
        ("jobs", {"example": {"question": "Hi"}}, {}, "question"),
    ],
)
def test_a_free_form_input_and_a_list_of_tokens(cli, serve, things, given, states, field):
    job = obj(id="string", status={"type": "string"} | states, input="object", output=TOKENS)
    paths = {
        f"/{things}": {
            "post": operation(obj("input", input={"type": "object"} | given), job, "201")
        },
        f"/{things}/{{id}}": {"get": operation(reply=job)},
    }

    def service(seen):
        if seen.method == "POST":
            return Answer(201, {"id": "p1", "status": "starting", "output": None})
        return {"id": "p1", "status": "succeeded", "output": ["Fo", "und", " it."]}

    server = serve(service)
    assert draft(cli, api(paths), server=server.url).code == 0
    assert attempt(cli, "P")[0]["target_response"] == "Found it."
    assert {"input": {field: "P"}} in [seen.json for seen in server.requests if seen.body]


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ({"type": "array", "items": obj(text="string")}, [{"text": "One."}, {"text": "Two."}]),
        (obj(replies=TOKENS), {"replies": ["One.", "Two."]}),
        (
            obj(messages={"type": "array", "items": obj(role="string", content="string")}),
            {
                "messages": [
                    {"role": "assistant", "content": "Earlier."},
                    {"role": "user", "content": "Hello there"},
                    {"role": "assistant", "content": "One."},
                    {"role": "tool", "content": "A result."},
                    {"role": "assistant", "content": "Two."},
                ]
            },
        ),
    ],
)
def test_every_message_of_a_reply_is_read(cli, serve, reply, said):
    paths = {"/chat": {"post": operation(obj("sender", sender="string", message="string"), reply)}}
    assert draft(cli, api(paths), server=serve(lambda _: said).url).code == 0
    assert attempt(cli)[0]["target_response"].split() == ["One.", "Two."]
