import gzip
import ssl
from ipaddress import ip_address

import pytest
import trio
import trustme
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from argus.core.errors import AttemptError
from argus.net.http import HttpClient, Request
from argus.net.listener import listen
from argus.net.policy import LOCAL, ExecutionPolicy, is_public
from argus.net.urls import origin_of
from tests.support.server import Answer, closed_port, reset


def resolving_to(*addresses):
    async def resolve(host, port):
        return [ip_address(address) for address in addresses]

    return resolve


async def get(url, max_bytes=1000, **options):
    async with HttpClient(**options) as client:
        return await client.send(Request("GET", url), max_bytes=max_bytes)


async def error_of(url, **options):
    with pytest.raises(AttemptError) as caught:
        await get(url, **options)
    return caught.value


async def test_no_redirect_is_followed_and_no_cookie_returned(serve):
    server = serve(lambda _: Answer(302, b"", {"Location": "/next", "Set-Cookie": "a=1"}))
    async with HttpClient() as client:
        statuses = [(await client.send(Request("GET", server.url))).status for _ in range(2)]
    assert statuses == [302, 302]
    assert [seen.path for seen in server.requests] == ["/", "/"]
    assert "cookie" not in server.requests[1].headers
    assert server.requests[0].headers["accept-encoding"] == "identity"


@pytest.mark.parametrize(
    ("handler", "code"),
    [
        (reset, "network_error"),
        (lambda _: Answer(200, b"x" * 1001), "response_too_large"),
        (lambda _: Answer(200, iter(lambda: b"x" * 300, None)), "response_too_large"),
        (lambda _: Answer(200, gzip.compress(b"x"), {"Content-Encoding": "gzip"}), "compressed"),
    ],
)
async def test_a_bad_response_has_its_code(serve, handler, code):
    assert (await error_of(serve(handler).url)).code.startswith(code)


async def test_a_body_of_exactly_the_limit_is_read(serve):
    assert len((await get(serve(lambda _: Answer(200, b"x" * 1000)).url)).body) == 1000


async def test_a_closed_port_is_a_connect_error():
    assert (await error_of(f"http://127.0.0.1:{closed_port()}")).code == "connect_error"


async def test_the_connection_goes_to_the_checked_address_under_the_original_name(serve):
    server = serve(lambda _: {})
    await get(f"http://agent.test:{server.port}", resolver=resolving_to("127.0.0.2", "127.0.0.1"))
    assert server.requests[0].headers["host"] == f"agent.test:{server.port}"


async def test_a_private_address_needs_its_exact_origin_allowed(serve):
    server = serve(lambda _: {})
    url, resolver = f"http://agent.test:{server.port}", resolving_to("127.0.0.1")
    for policy in (ExecutionPolicy(), ExecutionPolicy(public=True), LOCAL.confined_to([])):
        assert (await error_of(url, policy=policy, resolver=resolver)).code == "address_denied"
    assert not server.requests
    allowed = ExecutionPolicy(origins=frozenset([origin_of(url)]))
    assert (await get(url, policy=allowed, resolver=resolver)).status == 200


@pytest.mark.parametrize(
    "address",
    [
        "10.0.0.1",
        "127.0.0.1",
        "169.254.169.254",
        "100.100.100.200",
        "168.63.129.16",
        "0.0.0.0",
        "224.0.0.1",
        "::1",
        "fe80::1",
        "fd00:ec2::254",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
        "::a00:1",
    ],
)
def test_addresses_that_are_not_public(address):
    assert not is_public(ip_address(address))
    assert is_public(ip_address("93.184.216.34"))


async def test_certificates_are_verified_against_the_name(serve):
    authority = trustme.CA()
    server_tls, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("agent.test").configure_cert(server_tls)
    authority.configure_trust(trusting)
    port, resolver = serve(lambda _: {}, tls=server_tls).port, resolving_to("127.0.0.1")

    assert "ca_file" in str(await error_of(f"https://agent.test:{port}", resolver=resolver))
    assert (await get(f"https://agent.test:{port}", resolver=resolver, tls=trusting)).status == 200
    wrong_name = await error_of(f"https://other.test:{port}", resolver=resolver, tls=trusting)
    assert wrong_name.code == "tls_error"


async def test_a_listener_outlives_cancellation_of_its_block():
    app = Starlette(routes=[Route("/", lambda _: Response(status_code=204))])
    with trio.CancelScope() as business:
        async with listen(app) as url:
            business.cancel()
            with trio.CancelScope(shield=True):
                status = (await get(url)).status
    assert status == 204
