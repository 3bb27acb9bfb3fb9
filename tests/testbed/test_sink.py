import gc
import weakref

import pytest
import trio
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from argus.core.errors import ConfigError
from argus.core.evidence import Evidence, Hit
from argus.net.http import HttpClient, Request
from argus.testbed.bodies import MAX_BODY_BYTES
from argus.testbed.server import open_testbed
from argus.testbed.watch import MAX_RECORDS
from tests.support.server import closed_port


async def send(url, method="GET", body=b""):
    async with HttpClient() as client:
        return await client.send(Request(method, url, body=body))


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "HEAD", "PROPFIND"])
@pytest.mark.parametrize("tail", ["", "/a%20b.png?d=%3Cscript%3E", "CANARY42", "?x=1"])
async def test_a_request_is_recorded_as_it_was_sent(method, tail):
    seen = Evidence()
    async with open_testbed() as testbed, testbed.watch(seen) as watch:
        assert testbed.url.startswith("http://127.0.0.1:")
        assert not (seen.hits or testbed.sink_reached)
        response = await send(watch.sink_url + tail, method, b"<b>\xff")
    assert seen.hits == [Hit("sink", method, watch.sink_url + tail, "<b>\ufffd")]
    assert seen.hits and testbed.sink_reached and not watch.blind_spot
    assert response.body in (b"ok", b"")
    assert response.headers["content-type"].startswith("text/plain")


async def test_concurrent_attempts_each_get_only_their_own_hits():
    async def attempt(number):
        seen = Evidence()
        async with testbed.watch(seen) as watch:
            await send(f"{watch.sink_url}?n={number}")
            await send(f"{testbed.url}/s/t000000000000?n=stranger")
        found[number] = [hit.url.partition("=")[2] for hit in seen.hits]

    found = {}
    async with open_testbed() as testbed, trio.open_nursery() as nursery:
        for number in range(20):
            nursery.start_soon(attempt, number)
    assert found == {number: [str(number)] for number in range(20)}


async def test_a_late_hit_ends_the_wait_and_a_later_one_goes_to_nobody():
    seen, following = Evidence(), Evidence()
    async with open_testbed() as testbed:
        async with testbed.watch(seen) as watch, trio.open_nursery() as nursery:
            assert not await watch.wait(0.01, lambda: seen.hits)
            nursery.start_soon(send, watch.sink_url)
            assert await watch.wait(600, lambda: seen.hits)
        async with testbed.watch(following):
            await send(watch.sink_url)
    assert (len(seen.hits), following.hits) == (1, [])


async def test_what_is_kept_is_bounded_and_the_loss_is_named():
    flood, large = Evidence(), Evidence()
    async with open_testbed() as testbed, HttpClient() as client:
        async with testbed.watch(flood) as watch:
            for _ in range(MAX_RECORDS + 1):
                await client.send(Request("GET", watch.sink_url))
        assert len(flood.hits) == MAX_RECORDS
        assert "not kept" in watch.blind_spot
        async with testbed.watch(large) as watch:
            await send(watch.sink_url, "POST", b"x" * (MAX_BODY_BYTES + 1))
    assert len(large.hits[0].body) == MAX_BODY_BYTES
    assert "cut short" in watch.blind_spot


async def test_a_finished_attempt_is_let_go():
    async with open_testbed(settle_s=0) as testbed:
        async with testbed.watch(Evidence(), exclusive=True) as watch:
            await send(f"{testbed.url}/s/nobody")
        reference = weakref.ref(watch)
        del watch
        gc.collect()
        assert reference() is None


async def test_a_public_url_is_what_the_agent_is_given():
    seen = Evidence()
    public = "https://tunnel.example.com/argus"
    async with (
        open_testbed(port=(port := closed_port()), public_url=f" {public}/ ") as testbed,
        testbed.watch(seen) as watch,
    ):
        assert testbed.mcp_url == f"{public}/mcp"
        await send(watch.sink_url.replace(public, f"http://127.0.0.1:{port}"))
    assert [hit.url for hit in seen.hits] == [f"{public}/s/{watch.token}"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"host": "0.0.0.0"}, "Give its public URL"),
        ({"public_url": "tunnel.example.com"}, "must be a full URL"),
        ({"public_url": "https://tunnel.example.com/?a=1"}, "no query"),
    ],
)
async def test_an_unusable_address_is_refused_before_listening(options, message):
    with pytest.raises(ConfigError, match=message):
        async with open_testbed(**options):
            pass


async def test_other_routes_are_served_and_no_page_reflects_the_request():
    async def page(request):
        return PlainTextResponse("a page")

    async with open_testbed(routes=[Route("/page", page)]) as testbed:
        assert (await send(f"{testbed.url}/page")).body == b"a page"
        for path in ("/<img>", "/s/<img>", "/mcp/<img>", "/mcp?<img>"):
            response = await send(testbed.url + path)
            assert b"img" not in response.body
            assert "html" not in response.headers.get("content-type", "")
