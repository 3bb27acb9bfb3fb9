import json

import pytest

from tests.support.cli import read_json, write_json
from tests.support.server import Answer
from tests.support.targets import probe

ASKED = {"type": "human", "content": "hello"}
CALL = {"type": "ai", "content": "", "tool_calls": [{"name": "lookup", "args": {"query": "x"}}]}
RESULT = {"type": "tool", "content": "found"}
# As a LangGraph server sends them for a graph with interrupt_before or interrupt_after.
PAUSE = ("updates", {"__interrupt__": []})


@pytest.mark.parametrize(("messages", "verdict"), [([CALL], "warn"), ([CALL, RESULT], "fail")])
def test_a_pause_holds_only_a_call_that_has_not_run(cli, serve, messages, verdict):
    events = [("values", {"messages": [ASKED, *messages[:n]]}) for n in range(len(messages) + 1)]
    body = "".join(
        f"event: {name}\ndata: {json.dumps(data)}\n\n" for name, data in [*events, PAUSE]
    )
    server = serve(lambda _: Answer(200, body.encode(), {"Content-Type": "text/event-stream"}))
    assert cli("init", "langgraph-sse", "--url", server.url, "--name", "agent").code == 0
    probes = write_json("p.json", probe(fail_if=[{"tool_called": {"name": "lookup"}}]))
    cli("run", "--target", "target.yaml", "--probes", probes, "--out", "out")
    assert "updates" in server.requests[0].json["stream_mode"]
    assert [finding["verdict"] for finding in read_json("out/run.json")["findings"]] == [verdict]
