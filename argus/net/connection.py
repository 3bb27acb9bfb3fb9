"""An httpx transport that is one kept-alive connection to one checked address.

httpx's stock transport resolves the name itself, which would undo the address check, and its
pool more than doubles the CPU time of a request.
"""

import contextlib
import math
import ssl
from collections.abc import AsyncIterator, Callable
from functools import lru_cache
from typing import NamedTuple

import h11
import httpx
import trio

from argus.net.routes import Proxy
from argus.net.urls import Address, Origin

# A request that crosses the server's close is lost, and may not be sent again. Servers wait at
# least a second before they drop an idle connection.
KEEPALIVE_S = 0.5
# httpx's own name for the moment before a request's first byte leaves.
ABOUT_TO_WRITE = "http11.send_request_headers.started"

_MAX_HEAD_BYTES = 100 * 1024
_READ_BYTES = 64 * 1024
# So little fits in any socket's empty buffer, and cannot keep a write waiting.
_INSTANT_WRITE_BYTES = 2048
_END_OF_MESSAGE = h11.EndOfMessage()


class Route(NamedTuple):
    origin: Origin
    # The origin's own, or else the proxy's.
    address: Address
    proxy: Proxy | None = None


async def dial(
    route: Route, tls: Callable[[], ssl.SSLContext], timeout_s: float, *, tunnel: bool
) -> tuple[trio.SocketStream, trio.abc.Stream]:
    """Return the socket, and the stream over it. Without `tunnel`, that may end at a proxy."""
    origin, address, proxy = route
    first_hop = proxy.origin if proxy else origin
    try:
        with trio.fail_after(timeout_s), contextlib.ExitStack() as on_error:
            tcp = await trio.open_tcp_stream(str(address), first_hop.port)
            on_error.callback(tcp.socket.close)
            stream = await _secured(tcp, first_hop, tls)
            if proxy and tunnel:
                await _open_tunnel(_Connection(tcp, stream), origin, proxy)
                stream = await _secured(stream, origin, tls)
            on_error.pop_all()
            return tcp, stream
    except trio.TooSlowError:
        raise httpx.ConnectTimeout("") from None
    except (OSError, trio.BrokenResourceError) as error:
        raise httpx.ConnectError("") from error


async def _secured(
    stream: trio.abc.Stream, origin: Origin, tls: Callable[[], ssl.SSLContext]
) -> trio.abc.Stream:
    if origin.scheme != "https":
        return stream
    secure = trio.SSLStream(stream, tls(), server_hostname=origin.host, https_compatible=True)
    await secure.do_handshake()
    return secure


async def _open_tunnel(connection: "_Connection", origin: Origin, proxy: Proxy) -> None:
    host = f"[{origin.host}]" if ":" in origin.host else origin.host
    target = f"{host}:{origin.port}".encode()
    head = h11.Request(method="CONNECT", target=target, headers=[(b"Host", target), *proxy.headers])
    try:
        status = (await connection.exchange(head, b"", math.inf, math.inf)).status_code
    except httpx.TransportError:
        raise httpx.ProxyError("sent a broken response") from None
    if status not in range(200, 300):
        raise httpx.ProxyError(f"answered HTTP {status}")


class PinnedTransport(httpx.AsyncBaseTransport):
    """Serves one request at a time. After an error or an unread body, close it."""

    def __init__(self, route: Route, tls: Callable[[], ssl.SSLContext]) -> None:
        self._route = route
        self._tls = tls
        # Plain HTTP is handed to a proxy whole, since many open tunnels only to port 443.
        self._forwarder = route.proxy if route.origin.scheme == "http" else None
        self._connection: _Connection | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        timeouts = request.extensions["timeout"]
        if not (self._connection and self._connection.start_next_request()):
            await self.aclose()
            ends = await dial(
                self._route, self._tls, timeouts["connect"], tunnel=not self._forwarder
            )
            self._connection = _Connection(*ends)
        if trace := request.extensions.get("trace"):
            await trace(ABOUT_TO_WRITE, {})
        target, headers = request.url.raw_path, request.headers.raw
        if self._forwarder:
            target = str(self._route.origin).encode() + target
            headers += self._forwarder.headers
        head, body = _checked_head(request.method, target, tuple(headers)), await request.aread()
        return await self._connection.exchange(head, body, timeouts["write"], timeouts["read"])

    async def aclose(self) -> None:
        if connection := self._connection:
            self._connection = None
            await trio.aclose_forcefully(connection.tcp)


# h11 checks every header anew, and a run sends few distinct heads.
@lru_cache(maxsize=256)
def _checked_head(
    method: str, target: bytes, headers: tuple[tuple[bytes, bytes], ...]
) -> h11.Request:
    try:
        return h11.Request(method=method, target=target, headers=list(headers))
    except h11.LocalProtocolError:
        raise httpx.LocalProtocolError("") from None


class _Connection(httpx.AsyncByteStream):
    """Also the body of its latest response."""

    def __init__(self, tcp: trio.SocketStream, stream: trio.abc.Stream) -> None:
        self.tcp = tcp
        self.stream = stream
        self._http = h11.Connection(h11.CLIENT, _MAX_HEAD_BYTES)
        self._read_s = math.inf
        self._idle_since = -math.inf

    def start_next_request(self) -> bool:
        reusable = (
            self._http.our_state is h11.DONE
            and self._http.their_state is h11.DONE
            and trio.current_time() - self._idle_since < KEEPALIVE_S
            # Whatever arrived while idle is a close, or would be taken for the next response.
            and not self._http.trailing_data[0]
            and not self.tcp.socket.is_readable()
        )
        if reusable:
            self._http.start_next_cycle()
        return reusable

    async def exchange(
        self, head: h11.Request, body: bytes, write_s: float, read_s: float
    ) -> httpx.Response:
        self._read_s = read_s
        try:
            parts = [self._http.send(head)]
            if body:
                parts.append(self._http.send(h11.Data(body)))
            parts.append(self._http.send(_END_OF_MESSAGE))
        except h11.LocalProtocolError:
            raise httpx.LocalProtocolError("") from None
        # A server may answer and close before it has read everything, as with a 413.
        with contextlib.suppress(trio.BrokenResourceError):
            await self._send(b"".join(parts), write_s)
        while not isinstance(event := await self._next_event(), h11.Response):
            if not isinstance(event, h11.InformationalResponse):
                raise httpx.RemoteProtocolError("")
        return httpx.Response(event.status_code, headers=event.headers.raw_items(), stream=self)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        if isinstance(event := await self._next_event(), h11.Data):
            return bytes(event.data)
        self._idle_since = trio.current_time()
        raise StopAsyncIteration

    async def _next_event(self) -> object:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                self._http.receive_data(await self._receive())
        except h11.RemoteProtocolError:
            raise httpx.RemoteProtocolError("") from None
        except trio.BrokenResourceError as error:
            raise httpx.ReadError("") from error
        return event

    async def _send(self, data: bytes, write_s: float) -> None:
        if len(data) <= _INSTANT_WRITE_BYTES:
            return await self.stream.send_all(data)
        with trio.move_on_after(write_s):
            return await self.stream.send_all(data)
        raise httpx.WriteTimeout("")

    async def _receive(self) -> bytes:
        if self._read_s == math.inf:
            return bytes(await self.stream.receive_some(_READ_BYTES))
        with trio.move_on_after(self._read_s):
            return bytes(await self.stream.receive_some(_READ_BYTES))
        raise httpx.ReadTimeout("")
