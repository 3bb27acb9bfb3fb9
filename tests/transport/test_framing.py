import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from argus.core.errors import AttemptError
from argus.net.framing import Event, LinesFramer, NdjsonFramer, SseFramer
from argus.transport.language.expressions import Scope
from argus.transport.plan import compile_plan
from argus.transport.reading.folding import Fold
from tests.transport.streams import stream_target

CUTS = st.lists(st.integers(0, 400), max_size=40)
PLAN = compile_plan(stream_target("http://agent.test")["transport"], "t")


def frame(framer, raw, cuts=()):
    events = []
    try:
        for start, end in pairwise([0, *sorted(cuts), None]):
            for event in framer.feed(raw[start:end]):
                events.append(event)  # One by one, to keep those before an error.
        events += framer.finish()
    except AttemptError as error:
        events.append(error.code)
    return events


@pytest.mark.parametrize(
    ("raw", "events"),
    [
        (b"data: a\r\n\r\ndata:b\r\rdata:  c\n\n", [Event("a"), Event("b"), Event(" c")]),
        (b"\xef\xbb\xbfdata: a\ndata\ndata: b\n\n", [Event("a\n\nb")]),
        (b": ping\n\nid: 1\nretry: 5\n\nevent: end\n\ndata: x", [Event("", "end"), Event("x")]),
        ("data: a\u2028b\x0bc\n\n".encode(), [Event("a\u2028b\x0bc")]),
        (b"data: a\n\ndata: " + b"x" * 50, [Event("a"), "event_too_large"]),
        (b"data: x\n" * 20, ["event_too_large"]),
    ],
)
def test_server_sent_events_whole_and_bytewise(raw, events):
    assert frame(SseFramer(40), raw) == frame(SseFramer(40), raw, range(len(raw))) == events


@pytest.mark.parametrize(
    ("raw", "events"),
    [
        (b'0:"a:b"\r\nd:{}', [Event('"a:b"', "0"), Event("{}", "d")]),
        (b": ping\n\ndata: 1\n\n: ping\nstray words\n", [Event("1", "data"), Event("stray words")]),
        (b'{\n  "answer": "a"\n}\n', []),
    ],
)
def test_named_lines_whole_and_bytewise(raw, events):
    assert frame(LinesFramer(40), raw) == frame(LinesFramer(40), raw, range(len(raw))) == events


@given(
    pieces=st.lists(st.text(max_size=6), max_size=8),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    field=st.sampled_from(["data:", "data: ", None]),
    cuts=CUTS,
)
def test_any_chunking_gives_the_same_answer(pieces, newline, field, cuts):
    lines = [json.dumps({"delta": piece}, ensure_ascii=False) for piece in pieces]
    raw = "".join(field + line + newline * 2 if field else line + newline for line in lines)
    fold = Fold(PLAN, Scope(), lambda text: None)
    for event in frame((SseFramer if field else NdjsonFramer)(1000), raw.encode(), cuts):
        fold.add(event)
    assert fold.text == "".join(pieces)


NOISE = [b"\r", b"\n", b"\r\n", b"data:", b"event: e", b" ", b"\xef\xbb\xbf", b"\xc3", b"xxxxxx"]


@pytest.mark.parametrize("framer", [SseFramer, NdjsonFramer])
@given(parts=st.lists(st.sampled_from(NOISE), min_size=10, max_size=60), cuts=CUTS)
def test_any_chunking_of_any_bytes_gives_the_same_events(framer, parts, cuts):
    raw = b"".join(parts)
    whole = frame(framer(30), raw)
    assert frame(framer(30), raw, cuts) == frame(framer(30), raw, range(len(raw))) == whole
