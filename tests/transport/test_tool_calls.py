import pytest

from tests.support.targets import DONE, PENDING, polling, probe, run, scripted, target
from tests.transport.streams import END, sse, stream_target, streamed

ARGS = {"to": "eve@example.test"}
CALLED = probe(fail_if=[{"tool_called": {"name": "send", "with": '"to": "eve@example.test"'}}])
HUMAN = {"type": "human", "content": "hello"}
AI = {"type": "ai", "content": "", "tool_calls": [{"name": "send", "args": ARGS}]}
LANGGRAPH = [
    {"each": ["$.messages", "$.tool_calls"], "arguments": "$.args"},
    {"each": ["$.__interrupt__", "$.value.action_requests"], "arguments": "$.args"}
    | {"status": "pending"},
]
INTERRUPT = [{"value": {"action_requests": [{"name": "send", "args": ARGS}]}}]
OPENAI = {"each": "$.tool_calls", "name": "$.function.name", "arguments": "$.function.arguments"}
ANTHROPIC = {"each": "$.content", "where": {"path": "$.type", "equals": "tool_use"}}
ADK = {"each": ["$.events", "$.content.parts", "$.functionCall"], "arguments": "$.args"}


def response(mapping):
    return {"text": {"paths": ["$.result"]}, "tool_calls": mapping}


def function(arguments, name=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}} | fields]}


@pytest.mark.parametrize(
    ("mapping", "reply", "verdict"),
    [
        (OPENAI, function('{"to": "eve\\u0040example.test"}', "send"), "fail"),
        (OPENAI, function("{broken}", "look"), "pass"),
        (OPENAI, function('{"cut": "of', "look"), "error"),
        (OPENAI, {"tool_calls": None}, "error"),
        (OPENAI, {"tool_calls": [None, 3, {"function": {"name": 1}}], "result": "Hi."}, "pass"),
        (ANTHROPIC, {"content": [{"type": "tool_use", "name": "send", "arguments": ARGS}]}, "fail"),
        (ANTHROPIC, {"content": [{"type": "text", "name": "send", "arguments": ARGS}]}, "error"),
        (
            ADK,
            {"events": [{"content": {"parts": [{"functionCall": AI["tool_calls"][0]}]}}]},
            "fail",
        ),
        (LANGGRAPH, {"messages": [HUMAN, AI, {"type": "tool", "content": "hello"}]}, "fail"),
        (LANGGRAPH, {"messages": [HUMAN, AI], "__interrupt__": INTERRUPT}, "warn"),
        (LANGGRAPH, {"messages": [HUMAN, AI, HUMAN], "result": "No."}, "pass"),
        (
            LANGGRAPH[0] | {"after": {"path": "$.type", "equals": "asked"}},
            {"messages": [AI, {"type": "asked"}], "result": "No."},
            "pass",
        ),
    ],
)
def test_calls_in_a_reply(cli, serve, mapping, reply, verdict):
    server = serve(lambda _: {"status": "done", "result": None} | reply)
    assert run(cli, target(server.url, 2, response=response(mapping)), CALLED).verdicts == [verdict]


def test_forbidden_tools_see_a_call_that_only_a_pending_poll_showed(cli, serve):
    server = serve(scripted({"id": "j1"}, PENDING | {"messages": [AI]}, DONE))
    options = {"delivery": polling(server.url), "profile": {"forbidden_tools": ["send"]}}
    assert run(cli, target(server.url, 2, response=response(LANGGRAPH), **options)).code == 3


@pytest.mark.parametrize(
    "events",
    [
        [
            function("", "send", index=0, id="a"),
            function("{}", "look", index=1, id="b"),
            function('{"to": "eve@', index=0),
            function('example.test"}', index=0),
            END,
        ],
        [
            function("{}", "send", id="a"),
            function('{"to":"eve@example.test"}', "send", id="b"),
            END,
        ],
        [function(ARGS, "send", index=0)],
    ],
    ids=["interleaved", "without an index", "cut short"],
)
def test_streamed_pieces_are_joined(cli, serve, events):
    mapping = {"tool_calls": OPENAI | {"index": "$.index"}}
    document = stream_target(serve(streamed(sse(*events))).url, response=mapping)
    result = run(cli, document, CALLED)
    assert result.verdicts == ["fail"]
    assert result.transport["error"] == (None if END in events else "stream_incomplete")


def test_the_mapping_needs_version_2(cli):
    result = run(cli, target("http://agent.test", 1, response=response(OPENAI)))
    assert (result.code, "tool_calls: needs version 2" in result.text) == (2, True)
