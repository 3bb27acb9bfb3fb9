import copy
import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from argus.core.errors import AttemptError
from argus.dialects import anthropic, chat, responses
from argus.dialects.requests import with_text
from argus.dialects.wire import Prompt, Stretch
from argus.net.framing import SseFramer
from argus.tap.board import Board
from argus.tap.exchange import Exchange
from argus.tap.replies import Passage
from argus.tap.spec import TapSpec
from argus.tap.splicing import splice
from argus.tap.tags import tag
from argus.tap.watch import WITHHELD
from argus.tap.written import naming, written_calls
from tests.providers.streams import events_of, frames
from tests.support.tapping import whole_reply

DIALECTS = {"chat": chat, "responses": responses, "anthropic": anthropic}
words = st.text('ab é"\\\n{}[],:😀', max_size=8)
data = st.recursive(
    st.none() | st.booleans() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)
cuts = st.lists(st.integers(0, 3000), max_size=12)


def pieces(whole, places):
    edges = sorted({0, len(whole), *(place % len(whole) for place in places)})
    return [whole[start:end] for start, end in itertools.pairwise(edges)]


@given(data, data, words, st.sampled_from([None, 0, 3]), st.booleans())
def test_an_edit_only_adds_bytes(before, after, text, indent, ascii_only):
    old = {"a": before, "messages": [{"content": text, "z": after}, {"content": [before]}]}
    written = f" {json.dumps(old, indent=indent, ensure_ascii=ascii_only)}\n"
    new = with_text(old, ("messages", 1, "content"), "part", "text")
    new = with_text(new, ("messages", 0, "content"), "more", "text") if text else new
    for edited in (new, chat.instruct(old, text), anthropic.instruct(new, text)):
        spliced = splice(written, old, edited)
        rest = iter(spliced)
        assert json.loads(spliced) == edited
        assert all(character in rest for character in written)


@given(st.sampled_from(list(DIALECTS)), words, words, cuts, st.sampled_from([b"\n", b"\r\n"]))
def test_a_stream_comes_to_the_same_however_it_is_cut(name, text, value, places, line_end):
    dialect, reply = DIALECTS[name], whole_reply(name, [f"So {text}", ("pay", {"to": value})])
    whole = b"".join(frames(events_of(reply, {}))).replace(b"\n", line_end)
    passage = Passage(dialect, streams=True)
    passage.watch(["pay"], lambda name: True)
    early = b"".join(map(passage.feed, pieces(whole, places)))
    calls, said = passage.finish()
    assert [call[1:] for call in calls] == [("pay", {"to": value})]
    assert (early + passage.rest(), passage.garbled) == (whole, False)

    ended, fold = early + passage.ending(said["text"]), dialect.fold()
    assert b"pay" not in ended
    for event in SseFramer(2**20).feed(ended):
        fold.add(event.name, event.data if event.data == "[DONE]" else json.loads(event.data))
    assert fold.ended
    assert dialect.read(fold.reply())["text"] == f"So {text}\n\n{WITHHELD}"


@given(st.lists(words | st.sampled_from(["pay", '{"to": 1}', "(to=", "<parameter", "</think>"])))
def test_written_calls_are_found_apart_and_in_order(parts):
    text = "".join(parts)
    found = list(written_calls(text, naming(["pay"])))
    edges = [edge for each in found for edge in (each.start, each.end)]
    assert edges == sorted(edges)
    assert all("pay" in text[each.start : each.end] for each in found)


def spoiled(document, path, value):
    """A copy with `value` somewhere down the `path` of numbers."""
    document = place = copy.deepcopy(document)
    for step in path:
        keys = list(place) if isinstance(place, dict) else range(len(place))
        key = keys[step % len(keys)]
        if not (isinstance(place[key], dict | list) and place[key]) or step > 80:
            place[key] = value
            break
        place = place[key]
    return document


@pytest.mark.parametrize("name", DIALECTS)
@pytest.mark.parametrize("streams", [False, True])
@given(st.lists(st.integers(0, 99), min_size=6, max_size=6), data)
def test_no_odd_reply_crashes_the_tap_or_frees_a_call(name, streams, path, value):
    reply = whole_reply(name, ["So", ("pay", {"to": "x"})])
    if streams:
        events = spoiled(events_of(reply, {}), path, value)
        raw = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
    else:
        raw = json.dumps(spoiled(reply, path, value)).encode()
    # The tag of a run that is gone.
    turns = [{"role": "user", "content": tag("b" * 12, 1)}]
    body = json.dumps({"messages": turns, "input": turns, "stream": streams}).encode()
    exchange = Exchange(Board(), DIALECTS[name], body)
    exchange.outgoing({})
    given = exchange.passage.feed(raw)
    try:
        given += exchange.conclude()
    except AttemptError as error:
        assert error.code == "tap_error"
    # A call whose type is spoiled is none that a client would make.
    kinds = (b'"tool_calls": [{', b'"function_call"', b'"tool_use", "id"')
    assert b'"pay"' not in given or not any(kind in given for kind in kinds)


@pytest.mark.parametrize("name", DIALECTS)
@given(st.lists(st.integers(0, 99), min_size=6, max_size=6), data)
def test_no_odd_request_crashes_the_tap(name, path, value):
    call = {"id": "c", "name": "get", "args": {}}
    messages = [
        {"role": "user", "text": tag("b" * 12, 1)},
        {"role": "assistant", "text": "", "tool_calls": [call]},
        {"role": "tool", "text": "found", "call_id": "c"},
    ]
    dialect = DIALECTS[name]
    turns = dialect.turns(Stretch([(0, message, ()) for message in messages], set()))
    tools = [dialect.tool({"name": "get", "description": "", "parameters": {}})]
    body = spoiled(dialect.write(Prompt("m", "Rules.", turns, tools)), path, value)
    exchange = Exchange(Board(), dialect, raw := json.dumps(body).encode())
    try:
        kept = raw.replace(messages[0]["text"].encode(), b"") if exchange.owners else raw
        assert exchange.outgoing({}) == kept
    except AttemptError as error:
        assert error.code == "tap_error"


@pytest.mark.parametrize(
    ("upstream", "path", "expected"),
    [
        ("/v1", "/v1/chat/completions", "/v1/chat/completions"),
        ("", "/v1/chat/completions", "/chat/completions"),
        ("/api/v4/", "/v1/responses", "/api/v4/responses"),
        *((base, "/v1/messages", "/v1/messages") for base in ("", "/v1")),
        *((base, "/v1/v1/messages", "/v1/messages") for base in ("", "/v1")),
        ("/anthropic", "/v1/messages", "/anthropic/v1/messages"),
        ("", "/openai/deployments/d/chat/completions", "/openai/deployments/d/chat/completions"),
    ],
)
def test_a_request_goes_where_it_went_before(upstream, path, expected):
    spec = TapSpec(port=1, upstream=f"https://model.example{upstream}")
    assert spec.upstream_url(path, "a=1") == f"https://model.example{expected}?a=1"
