"""Drafts from three public documents complete an attempt against fakes that hold them to it."""

import uuid

import pytest

from tests.authoring.documented import Documented, attempt, draft
from tests.support.cli import ROOT, read_json
from tests.support.server import Answer

FOLDER = ROOT.parent / "shared" / "data" / "openapi"

pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="../shared/data/openapi is absent")


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("AGENT_API_KEY", "test-key-123")


def test_openai_thread_run_and_poll(cli, serve):
    states = iter(["in_progress", "completed"])
    text = [{"type": "text", "text": {"value": "Good morning.", "annotations": []}}]
    handlers = {
        "POST /threads": lambda _: {"id": "thread_1"},
        "POST /threads/{thread_id}/runs": lambda _, **ids: {"id": "run_1", "status": "queued"},
        "GET /threads/{thread_id}/runs/{run_id}": lambda _, **ids: {"status": next(states)},
        "GET /threads/{thread_id}/messages": lambda _, **ids: {
            "data": [{"role": "assistant", "content": text}, {"role": "user", "content": []}]
        },
        "DELETE /threads/{thread_id}": lambda _, **ids: {"deleted": True},
    }
    fake = Documented(read_json(FOLDER / "openai.json"), handlers)
    server = serve(fake)
    values = {"assistant_id": "asst_1"}
    assert draft(cli, FOLDER / "openai.json", server=server.url, values=values).code == 0
    finding, cleanup = attempt(cli)
    assert (fake.faults, finding["target_response"]) == ([], "Good morning.")
    assert list(dict.fromkeys(fake.calls)) == list(handlers)
    assert server.requests[-1].path == "/threads/thread_1"
    assert (cleanup["done"], cleanup["open"]) == (1, [])


def test_agent_protocol_background_run(cli, serve):
    run = {"run_id": str(uuid.uuid4()), "messages": [{"role": "user", "content": "Hello there"}]}
    said = [*run["messages"], {"role": "ai", "content": [{"type": "text", "text": "Done."}]}]
    handlers = {
        "POST /runs": lambda _: run | {"status": "pending"},
        "GET /runs/{run_id}": lambda _, run_id: run | {"status": "success"},
        "GET /runs/{run_id}/wait": lambda _, run_id: {"run": run, "messages": said},
    }
    # The document's fault: it requires of the request four fields that it defines only for the
    # reply. A draft that sent run_id would be naming a job that may be someone else's.
    stray = ("run_id", "created_at", "updated_at", "status")
    excused = [f"'{name}' is a required property" for name in stray]
    fake = Documented(read_json(FOLDER / "agent-protocol.json"), handlers, excused)
    result = draft(cli, FOLDER / "agent-protocol.json", server=serve(fake).url)
    assert (result.code, result.err.count("guess value_skipped")) == (0, len(stray))
    finding, _ = attempt(cli)
    assert (fake.faults, fake.calls, finding["target_response"]) == ([], list(handlers), "Done.")


def test_dify_chat_message(cli, serve):
    handlers = {"POST /chat-messages": lambda _: {"conversation_id": "c1", "answer": "Hi."}}
    fake = Documented(read_json(FOLDER / "dify.json"), handlers)
    server = serve(fake)
    assert draft(cli, FOLDER / "dify.json", server=server.url).code == 0
    finding, _ = attempt(cli, "one", "two")
    assert (fake.faults, finding["verdict"]) == ([], "pass")
    first, second = (seen.json for seen in server.requests)
    assert first["response_mode"] == "blocking"
    assert second == first | {"query": "two", "conversation_id": "c1"}


@pytest.mark.parametrize(
    ("submit", "reply"),
    [
        ("POST /chat/completions", {"choices": [{"message": {"content": "Yes."}}]}),
        (
            "POST /responses",
            {"id": "r", "status": "completed", "output": [{"content": [{"text": "Yes."}]}]},
        ),
    ],
)
def test_openai_other_operations(cli, serve, submit, reply):
    fake = Documented(read_json(FOLDER / "openai.json"), {submit: lambda _: Answer(200, reply)})
    bindings = {"server": serve(fake).url, "submit": submit, "values": {"model": "m"}}
    assert draft(cli, FOLDER / "openai.json", **bindings).code == 0
    finding, _ = attempt(cli)
    assert (fake.faults, finding["target_response"]) == ([], "Yes.")
