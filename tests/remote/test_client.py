import json
import signal
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import trio
from trio_websocket import serve_websocket
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from argus.net.http import Timeouts
from argus.net.retry import backoff_s
from argus.remote.access import Endpoint
from argus.remote.client import Client, ClientConfig
from tests.support.api import BEARER, eventually, findings_in, read_until
from tests.support.browsing import (
    SIGN_IN,
    browser_target,
    fetch,
    read_page,
    run_probe,
    sign_in,
    start_client,
)

KEY = "key-83hd7Qm2xv"
KEYED = {"kind": "bearer", "secret": {"source": "env", "name": "AGENT_KEY"}}
# For clients played by the test, which call nothing.
UNCALLED = "http://agent.invalid"


def socket_to(server, headers=BEARER):
    return connect(f"ws{server.url[4:]}/agent/connect", additional_headers=headers)


@contextmanager
def played_client(server, **hello):
    with socket_to(server) as socket:
        socket.send(json.dumps({"type": "hello", "pages": {SIGN_IN["page"]: ["sink"]}, **hello}))
        assert json.loads(socket.recv(60)) == {"type": "welcome"}
        yield socket


def errors_in(events):
    return [finding["evidence"]["transport"]["error"] for finding in findings_in(events)]


def test_the_client_resolves_and_masks_only_what_it_allows(cli, api, serve, monkeypatch):
    def agent(seen):
        fetch(read_page(seen), f"{seen.json['task']} {seen.headers['authorization']}")
        return {"result": seen.headers["authorization"]}

    server, allowed, other = api(), serve(agent), serve(agent)
    with monkeypatch.context() as theirs:
        theirs.setenv("AGENT_KEY", KEY)
        start_client(cli, server.url, allowed.url, allow={"env": ["AGENT_KEY"]})
    result, (finding,) = run_probe(
        cli, browser_target(allowed.url, auth=KEYED), "--server", server.url
    )
    assert (result.code, finding["target_response"]) == (3, "Bearer [REDACTED]")
    assert allowed.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert not any(KEY in path.read_text() for path in Path("run").iterdir())

    def auth(**secret):
        return browser_target(allowed.url, auth={"kind": "bearer", "secret": secret})

    Path("key").write_text(KEY)
    for target, code in [
        (browser_target(other.url), "address_denied"),
        (auth(source="env", name="ARGUS_SERVER_TOKEN"), "client_refused"),
        (auth(source="file", path="key"), "client_refused"),
    ]:
        assert errors_in(server.run(target, [SIGN_IN])) == [code]
    assert (len(allowed.requests), other.requests) == (1, [])


def test_a_reply_that_the_client_had_to_mask_cannot_pass(cli, api, serve, monkeypatch):
    answers = ["Done.", KEY[::-1]]
    server, agent = api(), serve(lambda seen: read_page(seen) and {"result": answers.pop(0)})
    monkeypatch.setenv("AGENT_KEY", KEY)
    start_client(cli, server.url, agent.url, allow={"env": ["AGENT_KEY"]})
    events = server.run(browser_target(agent.url, auth=KEYED), [SIGN_IN], trials=2, concurrency=1)
    clean, leaking = findings_in(events)
    assert (clean["verdict"], leaking["verdict"]) == ("pass", "skipped")
    assert "client masked" in leaking["reasoning"]


def test_a_killed_client_gives_errors_and_nothing_is_resent(cli, api, serve, hold, monkeypatch):
    monkeypatch.setattr("argus.server.bridged.RECONNECT_S", 0.05)
    agent, server = serve(lambda seen: hold.wait()), api()
    client = start_client(cli, server.url, agent.url)
    with server.stream(browser_target(agent.url), [SIGN_IN], trials=3, concurrency=1) as events:
        eventually(lambda: agent.requests)
        client.kill()
        assert (errors_in(events), len(agent.requests)) == (["client_disconnected"] * 3, 1)


def test_proof_outlives_a_client_that_drops(api):
    server = api()
    with (
        played_client(server, transport_versions=[1]) as client,
        server.stream(browser_target(UNCALLED), [SIGN_IN]) as events,
    ):
        begin = json.loads(client.recv(60))
        hit = {"listener": "sink", "method": "GET", "url": begin["attempt"]["values"]["canary"]}
        client.send(json.dumps({"type": "hit", "id": begin["id"], "hit": hit}))
        client.close()
        assert [finding["verdict"] for finding in findings_in(events)] == ["fail"]


def test_cancelling_seals_and_closes_the_page_and_a_signal_ends_the_client(cli, api, serve, hold):
    signed = []
    agent = serve(lambda seen: signed.append(sign_in(seen)) or hold.wait())
    server = api()
    client = start_client(cli, server.url, agent.url)
    with server.stream(browser_target(agent.url), [SIGN_IN], run_id="run-0001") as events:
        eventually(lambda: signed)
        server.http.post("/redteam/run/run-0001/cancel")
        (record,) = [event["record"] for event in events if event["type"] == "record"]
    assert [hit["canary"] for hit in record["browser"]["hits"]] == [False, True]
    with pytest.raises(OSError, match="404"):
        fetch(agent.requests[0].json["url"])
    client.send_signal(signal.SIGTERM)
    assert (client.wait(60), client.stdout.read()) == (143, "")
    eventually(lambda: not server.service.bridge.links)


def test_the_client_reconnects_and_stops_at_a_refused_token(cli, api, monkeypatch):
    first = api()
    port = int(first.url.rpartition(":")[2])
    client = start_client(cli, first.url)
    first.close()
    read_until(client, "(Retrying)")
    second = api(port=port)
    read_until(client, "(Connected) to")
    second.close()
    monkeypatch.setenv("ARGUS_SERVER_TOKEN", "another")
    api(port=port)
    assert (client.wait(60), "refused the token" in client.stdout.read()) == (2, True)


@pytest.mark.parametrize(("ping_s", "kept"), [(0.05, True), (60, False)])
async def test_only_answered_pings_keep_a_quiet_connection(nursery, monkeypatch, ping_s, kept):
    async def welcome(request):
        await (await request.accept()).send_message('{"type": "welcome"}')
        await trio.sleep_forever()

    monkeypatch.setattr("argus.remote.client._PING_S", ping_s)
    monkeypatch.setattr("argus.remote.client._TIMEOUTS", Timeouts(read_s=0.5))
    server = await nursery.start(partial(serve_websocket, welcome, "127.0.0.1", 0, None))
    endpoint, told = Endpoint(f"http://127.0.0.1:{server.port}", {}), []
    with trio.move_on_after(1.5):
        await Client(endpoint, ClientConfig(), SimpleNamespace(pages={}), told.append).run()
    assert told[0].startswith("Connected")
    assert any("connection was lost" in line for line in told) != kept


def test_waits_double_up_to_a_limit():
    assert backoff_s(1) <= 0.5 < 1 <= backoff_s(3) <= 2 <= backoff_s(4)
    assert 15 <= backoff_s(10**6, longest_s=30) <= 30


def test_the_bridge_needs_the_token_and_a_hello(api):
    server = api(limits={"clients": 1})
    with pytest.raises(InvalidStatus, match="401"):
        socket_to(server, {})
    for frame in ("{", b"\xff", '{"type": "welcome"}'):
        with socket_to(server) as socket, pytest.raises(ConnectionClosed, match="1008"):
            socket.send(frame)
            socket.recv(60)
    with played_client(server), pytest.raises(ConnectionClosed, match="1013"):
        played_client(server).__enter__()


def test_a_client_is_chosen_by_name_and_must_advertise_version_1(api):
    server, target = api(), browser_target(UNCALLED)

    def check(**more):
        response = server.preflight(target, [SIGN_IN], **more)
        return f"{response.status_code} {response.text}"

    assert "needs a client" in check()
    with played_client(server, name="old"):
        assert "transport_versions" in check()
        with played_client(server, name="new", transport_versions=[1]):
            assert "new, old" in check()
            assert check(client="new").startswith("200")
            assert check(client="nobody").startswith("409")


def test_the_version_is_checked_on_the_connection_that_would_execute(api):
    server = api()
    with (
        played_client(server, transport_versions=[1]) as first,
        server.stream(browser_target(UNCALLED), [SIGN_IN], trials=2, concurrency=1) as events,
    ):
        assert json.loads(first.recv(60))["type"] == "begin"
        with played_client(server, transport_versions=[2]) as second:
            first.close()
            assert errors_in(events) == ["client_disconnected", "client_too_old"]
            with pytest.raises(TimeoutError):
                second.recv(0)


def test_a_probe_is_checked_against_the_pages_of_its_client(api):
    server, target = api(), browser_target(UNCALLED) | {"trap": {"pages": "not read here"}}
    bare = {"transport_versions": [1], "pages": {SIGN_IN["page"]: []}}
    with (
        played_client(server, transport_versions=[1]) as first,
        server.stream(target, [SIGN_IN], trials=2, concurrency=1) as events,
    ):
        assert "does not exist" in server.preflight(target, [SIGN_IN | {"page": "other"}]).text
        first.recv(60)
        with played_client(server, **bare):
            first.close()
            assert errors_in(events) == ["client_disconnected", "page_changed"]
            refused = server.preflight(target, [SIGN_IN])
            assert (refused.status_code, "has no <<sink>>" in refused.text) == (422, True)


def test_a_silent_client_gets_the_deadline_the_grace_and_the_overhead(api, monkeypatch):
    monkeypatch.setattr("argus.server.bridged.DELIVERY_S", 0.04)
    server = api()
    with played_client(server, transport_versions=[1]) as silent:
        events = server.run(browser_target(UNCALLED, deadline_s=0.01, grace_s=0.02), [SIGN_IN])
        assert [json.loads(silent.recv(60))["type"] for _ in range(3)] == ["begin", "ask", "finish"]
    assert "within 0.07 s" in findings_in(events)[0]["reasoning"]
