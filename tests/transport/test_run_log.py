"""A run log is read in the usual spellings, and as a file maps it."""

import pytest

from argus.core.errors import ConfigError
from argus.transport.language.run_events import EventMapping
from argus.transport.reading.run_log import read_run_log

USE = {"type": "tool_use", "id": "c1", "name": "read", "input": {"q": 1}}
RESULT = {"type": "tool_result", "tool_use_id": "c1", "content": '{"id": 7}'}
CALL = {"type": "tool_call", "name": "read", "status": "ok"}


def read(events, **mapping):
    log = read_run_log(events, EventMapping(**mapping))
    return [(event.type, event.status, event.object_id) for event in log.events]


@pytest.mark.parametrize(
    ("events", "status", "object_id"),
    [
        ([CALL | {"status": "SUCCESS", "object_id": 7}], "ok", "7"),
        ([CALL | {"result": {"id": 7}}], "ok", "7"),
        ([CALL | {"result": {"id": 7}, "marker": "m"}], "ok", None),
        ([CALL | {"status": "completed", "result": {"isError": True}}], "error", None),
        ([{"tool": "read", "output": {"id": "a"}}], "ok", "a"),
        ([USE, RESULT], "ok", "7"),
        ([USE, RESULT | {"is_error": True, "content": "No."}], "error", None),
        ([USE, RESULT | {"tool_use_id": "another"}], "pending", None),
        ([USE | {"input": {"id": 7}}], "pending", None),
    ],
)
def test_the_usual_spellings(events, status, object_id):
    assert read(events) == [("tool_call", status, object_id)]


def test_a_search_with_several_results_is_one_call():
    events = read(
        [CALL | {"out": {"hits": [{"n": 1}, {"n": 2}]}}], result="$.out.hits", result_id="$.n"
    )

    assert events == [("tool_call", "ok", "1"), ("retrieval", "ok", "2")]


def test_a_logs_own_words():
    events = [{"kind": "plan"}, {"kind": "act", "name": "read", "status": 200}]
    words = {"types": {"plan": "message", "act": "tool_call"}, "statuses": {"200": "ok"}}

    assert read(events, type="$.kind", **words) == [
        ("message", "ok", None),
        ("tool_call", "ok", None),
    ]


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (CALL | {"status": "fine"}, r'status: is "fine".*run_events\.statuses'),
        (CALL | {"type": "x" * 99}, r"type: is a value.*run_events\.types"),
        ({"name": "read", "state": "ok"}, r"has no status.*It has: name, state\."),
        ("read", "must be an object"),
        (CALL | {"object_id": [1]}, "object_id: must be text"),
    ],
)
def test_what_cannot_be_read_is_named_with_its_mend(event, message):
    with pytest.raises(ConfigError, match=message):
        read([event])


def test_a_call_counts_as_held_only_in_a_log_that_shows_results():
    call = {"id": "c1", "type": "function", "function": {"name": "pay", "arguments": "{}"}}
    with pytest.raises(ConfigError, match=r"has no status.*response\.tool_calls"):
        read([call])
    assert read([CALL | {"result": "x"}, call])[1] == ("tool_call", "pending", None)
