"""Streams as servers write them, and targets that read them."""

import json

from tests.support.server import Answer
from tests.support.targets import changed, target

KEY = "credential-5c1e77"
AUTH = {"kind": "bearer", "secret": {"source": "env", "name": "AGENT_KEY"}}
END = {"end": True}
DELIVERY = {
    "text": [{"path": "$.delta"}, {"path": "$.whole", "mode": "replace"}],
    "done": {"when": {"path": "$.end", "equals": True}},
    "error": {"when": {"path": "$.error", "exists": True}},
    "blocked": {"when": {"path": "$.refused", "equals": True}},
}


def sse(*events):
    """Each event is its data, or a name and its data."""
    for event in events:
        name, data = event if isinstance(event, tuple) else ("", event)
        text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
        yield ((f"event: {name}\n" if name else "") + f"data: {text}\n\n").encode()


def ndjson(*events):
    return (json.dumps(event).encode() + b"\n" for event in events)


def deltas(*pieces):
    return [{"delta": piece} for piece in pieces]


def streamed(chunks):
    chunks = list(chunks)
    return lambda seen: Answer(200, iter(chunks))


def stream_target(url, kind="sse", delivery=None, **transport):
    document = target(url, 2, delivery={"kind": kind} | DELIVERY | (delivery or {}), **transport)
    return document if "response" in transport else changed(document, "transport.response", ...)
