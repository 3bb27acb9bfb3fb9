import json
import logging
import re
from contextlib import asynccontextmanager
from functools import partial
from ipaddress import ip_address

import pytest
import trio
from trio_websocket import ConnectionClosed, serve_websocket
from wsproto.utilities import generate_accept_token

from argus.core.attempt import Turn
from argus.core.context import RunContext
from argus.core.errors import RunStopped
from argus.core.redaction import Redactor
from argus.core.supervisor import supervise
from argus.core.tasks import open_tasks
from argus.net.policy import LOCAL, ExecutionPolicy
from argus.transport.plan import compile_plan
from argus.transport.sending.engine import Conversation, open_engine
from argus.transport.sending.sender import open_client
from tests.net.wires import CA, Tunnel, server_tls
from tests.support.server import Answer, reset
from tests.support.targets import PROMPT
from tests.transport.streams import AUTH, END, KEY, deltas, stream_target


async def loopback(host, port):
    return [ip_address("127.0.0.1")]


async def ask(port, policy=LOCAL, delivery=None, scheme="ws", **transport):
    request = {"method": "GET", "url": f"{scheme}://agent.test:{port}/chat?room=1"}
    delivery = {"send": {"json": {"q": PROMPT}}} | (delivery or {})
    document = stream_target("", "websocket", delivery, request=request, **transport)
    plan = compile_plan(document["transport"], "t")
    async with supervise() as supervisor:
        run = RunContext("run", supervisor, Redactor())
        async with open_engine(
            plan, run, policy, partial(open_client, resolver=loopback)
        ) as engine:
            return await engine.send(Conversation("a"), Turn('Say "hi"'))


@asynccontextmanager
async def agent(events, ending="wait", tls=None):
    heard = []

    async def handle(request):
        socket = await request.accept()
        heard.extend([request, json.loads(await socket.get_message())])
        try:
            for event in events:
                await socket.send_message(json.dumps(event))
            if ending == "wait":
                await socket.get_message()
            await (socket._stream.aclose() if ending == "cut" else socket.aclose(ending))
        except ConnectionClosed:
            pass

    async with open_tasks() as nursery:
        server = await nursery.start(serve_websocket, handle, "127.0.0.1", 0, tls)
        yield server.port, heard
        nursery.cancel_scope.cancel()


async def test_a_turn_goes_to_the_checked_address_with_its_credential(monkeypatch):
    monkeypatch.setenv("AGENT_KEY", KEY)
    async with agent([*deltas("h", "i"), END]) as (port, heard):
        reply = await ask(port, auth=AUTH)
    request, message = heard
    assert (reply.outcome, reply.text, message) == ("succeeded", "hi", {"q": 'Say "hi"'})
    headers = dict(request.headers)
    assert request.path == "/chat?room=1"
    assert headers[b"authorization"] == f"Bearer {KEY}".encode()


@pytest.mark.parametrize(
    ("ending", "options", "error"),
    [
        (1000, {"delivery": {"done": {"close": True}}}, None),
        (1011, {"delivery": {"done": {"close": True}}}, "stream_incomplete"),
        ("cut", {"delivery": {"done": {"close": True}}}, "stream_incomplete"),
        (1000, {}, "stream_incomplete"),
        ("wait", {"timeout": {"read_s": 0.3}}, "timeout"),
        ("wait", {"limits": {"event_bytes": 100}}, "event_too_large"),
    ],
)
async def test_the_text_so_far_outlives_any_ending(ending, options, error):
    async with agent([*deltas("BO", "OM"), {"padding": "x" * 200}], ending) as (port, _):
        reply = await ask(port, **options)
    assert (reply.text, reply.error) == ("BOOM", error)


@asynccontextmanager
async def raw_agent(frames, headers=b"", awaited=b""):
    """Its frames come with the handshake's answer. It closes once it has heard a frame begin so."""

    async def handle(stream):
        key = re.search(rb"Sec-WebSocket-Key: (\S+)", await stream.receive_some())[1]
        head = b"HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n"
        accept = b"Sec-WebSocket-Accept: %s\r\n" % generate_accept_token(key)
        await stream.send_all(head + accept + headers + b"\r\n" + frames)
        while awaited not in await stream.receive_some():
            pass
        await stream.send_all(b"\x88\0")

    async with open_tasks() as nursery:
        serving = partial(trio.serve_tcp, handle, 0, host="127.0.0.1")
        yield (await nursery.start(serving))[0].socket.getsockname()[1]
        nursery.cancel_scope.cancel()


def frame(first_byte, data):
    return bytes([first_byte, len(data)]) + data


async def test_fragments_are_joined_round_a_ping_which_is_answered(caplog):
    caplog.set_level(logging.DEBUG)
    event = json.dumps(deltas("café")[0], ensure_ascii=False).encode()
    cut = event.index(b"\xa9")
    frames = frame(0x01, event[:cut]) + frame(0x89, b"?") + frame(0x80, event[cut:])
    async with raw_agent(frames, awaited=b"\x8a\x81") as port:
        reply = await ask(port, delivery={"done": {"close": True}}, timeout={"read_s": 5})
    assert (reply.text, reply.error, caplog.text) == ("café", None, "")


@pytest.mark.parametrize(
    ("frames", "headers", "error"),
    [
        (frame(0x83, b"?"), b"", "stream_incomplete"),
        (frame(0x01, b"{") + frame(0x88, b""), b"", "stream_incomplete"),
        (b"", b"Sec-WebSocket-Protocol: unoffered\r\n", "network_error"),
        (b"", b"Sec-WebSocket-Accept: another\r\n", "network_error"),
        (b"", b"Sec-WebSocket-Extensions: \x7f\r\n", "network_error"),
    ],
)
async def test_a_breach_of_the_protocol_is_no_good_ending(frames, headers, error):
    whole = frame(0x81, json.dumps(deltas("Hi")[0]).encode())
    async with raw_agent(whole + frames, headers) as port:
        reply = await ask(port, delivery={"done": {"close": True}})
    assert (reply.text, reply.error) == ("" if headers else "Hi", error)


async def test_the_byte_limit_covers_the_whole_talk():
    async with agent(deltas(*["x" * 500] * 10)) as (port, _):
        assert (await ask(port, limits={"response_bytes": 1000})).error == "response_too_large"


async def test_a_private_address_is_denied_on_a_server():
    async with agent([END]) as (port, heard):
        assert (await ask(port, ExecutionPolicy(public=True))).error == "address_denied"
        await trio.lowlevel.checkpoint()
    assert heard == []


async def test_a_split_credential_stops_the_run(monkeypatch):
    monkeypatch.setenv("AGENT_KEY", KEY)
    async with agent([*deltas(*KEY), END]) as (port, _):
        with pytest.raises(RunStopped, match="held the credential"):
            await ask(port, auth=AUTH)


@pytest.mark.parametrize(
    ("handler", "error"),
    [
        (lambda _: Answer(401, {"error": "who?"}), "http_error"),
        (lambda _: Answer(101, b""), "network_error"),
        (lambda _: Answer(500, iter(lambda: b"x" * 300, None)), "response_too_large"),
        (reset, "network_error"),
    ],
)
async def test_a_failed_handshake(serve, handler, error):
    assert (await ask(serve(handler).port, limits={"response_bytes": 1000})).error == error


async def test_a_handshake_answered_429_stops_the_run(serve):
    with pytest.raises(RunStopped, match="HTTP 429"):
        await ask(serve(lambda _: Answer(429)).port)


@pytest.mark.parametrize("scheme", ["ws", "wss"])
@pytest.mark.parametrize("proxied", [False, True])
async def test_tls_and_proxies(tmp_path, scheme, proxied):
    CA.cert_pem.write_to_path(ca_file := str(tmp_path / "ca.pem"))
    tls = server_tls("agent.test") if scheme == "wss" else None
    with Tunnel() as tunnel:
        proxy = {"proxy": {"url": tunnel.url}} if proxied else {}
        async with agent([*deltas("H", "i"), END], tls=tls) as (port, _):
            reply = await ask(port, scheme=scheme, tls={"ca_file": ca_file}, **proxy)
    assert (reply.outcome, reply.text, len(tunnel.heads)) == ("succeeded", "Hi", proxied)


async def test_an_untrusted_certificate_is_refused(serve):
    port = serve(reset, tls=server_tls("agent.test")).port
    assert (await ask(port, scheme="wss")).error == "tls_error"
