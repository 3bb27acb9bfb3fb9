from itertools import count

import pytest

from tests.support.server import Answer
from tests.support.targets import DONE, converse, polling, routed, scripted, target

TEXT = {"context": "text"}


@pytest.mark.parametrize(
    ("field", "given", "sent"),
    [
        ({"id_header": "X-Session"}, ("x-session", "s{}"), ("x-session", "s{}")),
        (
            {"id_cookie": "sid"},
            ("Set-Cookie", "xsid=no; Expires=Wed, 21 Oct 2037 07:28:00 GMT, sid=s{}; HttpOnly"),
            ("cookie", "sid=s{}"),
        ),
    ],
)
def test_an_id_goes_back_the_way_it_came_in_its_own_conversation(serve, field, given, sent):
    numbers = count(1)

    def submit(seen):
        fresh = {} if sent[0] in seen.headers else {given[0]: given[1].format(next(numbers))}
        return Answer(200, {"id": "j"}, fresh)

    server = serve(routed({"POST /run": submit}))
    session = {"mode": "server_returned", **field}
    converse(
        target(server.url, 2, session=session, delivery=polling(server.url)), "1", "2", None, "3"
    )
    one, two = sent[1].format(1), sent[1].format(2)
    assert [seen.headers.get(sent[0]) for seen in server.requests] == [
        None,
        one,
        one,
        one,
        None,
        two,
    ]


def test_a_session_cookie_joins_a_login_cookie(serve, monkeypatch):
    monkeypatch.setenv("LOGIN", "login=5c1e77aa")
    header = {"name": "Cookie", "secret": {"source": "env", "name": "LOGIN"}}
    server = serve(scripted(Answer(200, DONE, {"Set-Cookie": "sid=s1"})))
    session = {"mode": "server_returned", "id_cookie": "sid"}
    document = target(server.url, session=session, auth={"kind": "headers", "headers": [header]})
    replies = converse(document, "1", "2")
    assert server.requests[1].headers["cookie"] == "login=5c1e77aa; sid=s1"
    assert "metadata" not in replies[1].transport_evidence()


def test_history_in_an_apis_own_form(serve):
    def form(role):
        parts = {"array": [{"object": {"text": TEXT}}]}
        return {"object": {"id": {"generate": "uuid4"}, "role": {"literal": role}, "parts": parts}}

    shape = {"user": form("user"), "assistant": form("model"), "before": [{"literal": "rules"}]}
    body = {name: {"context": name} for name in ("history", "messages")}
    server = serve(scripted(DONE, Answer(500), DONE))
    session = {"mode": "client_generated", "shape": shape}
    converse(target(server.url, 2, body=body, session=session), "1", "lost", "2")
    first, _, last = (seen.json for seen in server.requests)
    said = [(m["role"], m["parts"][0]["text"]) for m in last["messages"][1:]]
    assert said == [("user", "1"), ("model", "An answer."), ("user", "2")]
    assert (first["history"], last["history"]) == (["rules"], last["messages"][:-1])
    assert last["messages"][:2] == first["messages"]
