"""`init --url`: the server's own pages choose the file, and no request runs its agent."""

import socket
import threading
from pathlib import Path

import pytest

from argus.core.files import read_config
from tests.authoring import servers
from tests.authoring.documented import api, attempt, obj, operation
from tests.support.server import Answer, reset

MODELS = {"object": "list", "data": [{"id": "text-embedding-3"}, {"id": "mine"}]}
CARD = {"skills": [], "supportedInterfaces": [{"url": "/rpc", "protocolBinding": "JSONRPC"}]}
CARD["supportedInterfaces"][0]["protocolVersion"] = "1.0"
DOCUMENT = api({"/ask": {"post": operation(obj(question="string"), obj(answer="string"))}})
LANGGRAPH = {"/info": {"version": "1", "flags": {}}, "/assistants/search": [{"graph_id": "mine"}]}
OLLAMA = {"/api/version": {"version": "1"}, "/api/tags": {"models": [{"name": "mine"}]}}
DIFY = Answer(401, {"code": "unauthorized", "message": "No key.", "status": 401})
ANTHROPIC = {"data": [{"type": "model", "id": "mine"}]}


@pytest.fixture
def init(cli, serve):
    def run(pages, *options, path="", other=lambda seen: Answer(404, {})):
        server = serve(lambda seen: pages[seen.path] if seen.path in pages else other(seen))
        return server, cli("init", "--url", server.url + path, *options)

    return run


def written():
    return read_config(Path("target.yaml"))


@pytest.mark.parametrize(
    ("pages", "path", "service", "sign"),
    [
        ({"/v1/models": MODELS}, "", servers.Models, "kind: openai_compat"),
        ({"/v1/models": MODELS}, "/v1/chat/completions", servers.Models, "kind: openai_compat"),
        ({"/v1/models": MODELS}, "/v1/responses", servers.Models, "kind: openai_responses"),
        ({"/v1/models": ANTHROPIC}, "/v1/messages", servers.Models, "kind: anthropic"),
        (OLLAMA | {"/v1/models": MODELS}, "/api/chat", servers.Models, "in Ollama"),
        (LANGGRAPH | {"/openapi.json": DOCUMENT}, "/docs", servers.LangGraph, "/threads"),
        ({"/list-apps": ["mine"]}, "/", servers.Adk, "/run_sse"),
        ({"/v1/info": DIFY}, "/v1", servers.Dify, "DIFY_API_KEY"),
        ({"/.well-known/agent-card.json": CARD}, "", servers.A2a, '/rpc"'),
        ({}, "", servers.Vercel, "guess kind"),
        ({"/openapi.json": DOCUMENT}, "", lambda: lambda _: {"answer": "Found it."}, "/ask"),
    ],
)
def test_a_known_server_gets_a_file_that_runs(cli, init, monkeypatch, pages, path, service, sign):
    for name in ("ANTHROPIC_API_KEY", "DIFY_API_KEY", "AGENT_API_KEY"):
        monkeypatch.setenv(name, "test-key-123")
    pages = {"/api/chat": Answer(405)} | pages
    server, result = init(pages, path=path)
    assert result.code == 0, result.text
    assert sign in Path("target.yaml").read_text()
    assert {seen.path for seen in server.requests if seen.method != "GET"} <= {"/assistants/search"}
    assert not any("test-key" in str(seen.headers) for seen in server.requests)
    server.handler = service()
    assert attempt(cli)[0]["target_response"] == "Found it."


def test_a_locked_model_api_gets_a_key_and_needs_a_name(init):
    pages = {"/v1/models": Answer(401, {"error": {"message": "No key.", "type": "invalid"}})}
    _, result = init(pages)
    assert (result.code, "gap name" in result.err, "api_key" in written()) == (1, True, True)
    _, result = init(pages, "--model", "mine", "--force")
    assert (result.code, written()["model"]) == (0, "mine")


def test_names_from_a_server_stay_text(init):
    odd = 'a"\\ <URL> #: é'
    names = [{"id": name} for name in ("\x1b[2Jx", "b\nkind: python", 7, odd, "second")]
    _, result = init({"/models": {"object": "list", "data": names}})
    assert (written()["kind"], written()["model"]) == ("openai_compat", odd)
    assert ("Next: second" in result.err, "\x1b" in result.text) == (True, False)


def test_a_card_cannot_send_probes_to_another_host(init):
    card = {"skills": [], "url": "https://other.example//rpc", "protocolVersion": "0.3.0"}
    server, result = init({"/.well-known/agent.json": card | {"security": [{"bearer": []}]}})
    target = written()
    assert (target["url"], target["version"]) == (f"{server.url}//rpc", "0.3")
    assert ("guess url" in result.err, target["auth"]["kind"]) == (True, "bearer")


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda _: b"<html>An app's page, at every path.</html>", "is no known server"),
        (lambda _: Answer(405, {"detail": "Method Not Allowed"}), "is no known server"),
        (lambda _: Answer(302, b"", {"Location": "/v1/models"}), "is no known server"),
        (lambda _: Answer(401, {"detail": "Log in."}), "wants a credential"),
        (reset, "closed the connection"),
    ],
)
def test_an_unknown_server_gets_no_file(init, other, message):
    _, result = init({}, other=other)
    assert (result.code, list(Path().iterdir())) == (2, [])
    assert message in result.err


def test_a_page_that_hangs_does_not_hide_the_others(init, monkeypatch):
    monkeypatch.setattr("argus.authoring.recognition.DEADLINE_S", 1)
    done = threading.Event()
    _, result = init({"/list-apps": ["mine"]}, other=lambda _: done.wait(30))
    done.set()
    assert result.code == 0, result.text


def test_a_closed_port_is_named(cli):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = cli("init", "--url", f"http://127.0.0.1:{unused.getsockname()[1]}")
    assert (result.code, "Is it running on that port?" in result.err) == (2, True)
