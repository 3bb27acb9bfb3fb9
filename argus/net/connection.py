"""An httpx transport that is one kept-alive connection to one checked address.

httpx's stock transport resolves the name itself, which would undo the address check, and its
pool more than doubles the CPU time of a request.
"""

import contextlib
import math
import ssl
from collections.abc import AsyncIterator

import h11
import httpx
import trio

from argus.net.urls import Address, Origin

# Below the 5 s after which common servers drop an idle connection, so that none dies under us.
KEEPALIVE_S = 4
# httpx's own name for the moment before a request's first byte leaves.
ABOUT_TO_WRITE = "http11.send_request_headers.started"

_MAX_HEAD_BYTES = 100 * 1024
_READ_BYTES = 64 * 1024


class PinnedTransport(httpx.AsyncBaseTransport):
    """Serves one request at a time. After an error or an unread body, close it."""

    def __init__(self, origin: Origin, address: Address, tls: ssl.SSLContext | None) -> None:
        self._origin = origin
        self._address = address
        self._tls = tls
        self._connection: _Connection | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        timeouts = request.extensions["timeout"]
        if not (self._connection and self._connection.start_next_request()):
            await self.aclose()
            self._connection = await self._connect(timeouts["connect"])
        if trace := request.extensions.get("trace"):
            await trace(ABOUT_TO_WRITE, {})
        return await self._connection.exchange(request, timeouts["write"], timeouts["read"])

    async def aclose(self) -> None:
        if connection := self._connection:
            self._connection = None
            await trio.aclose_forcefully(connection.tcp)

    async def _connect(self, timeout_s: float) -> "_Connection":
        try:
            with trio.fail_after(timeout_s):
                tcp = await trio.open_tcp_stream(str(self._address), self._origin.port)
                self._connection = _Connection(tcp, tcp)
                if self._tls:
                    secure = trio.SSLStream(
                        tcp, self._tls, server_hostname=self._origin.host, https_compatible=True
                    )
                    await secure.do_handshake()
                    self._connection.stream = secure
                return self._connection
        except trio.TooSlowError:
            raise httpx.ConnectTimeout("") from None
        except (OSError, trio.BrokenResourceError) as error:
            raise httpx.ConnectError("") from error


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
        self, request: httpx.Request, write_s: float, read_s: float
    ) -> httpx.Response:
        self._read_s = read_s
        try:
            head = h11.Request(
                method=request.method, target=request.url.raw_path, headers=request.headers.raw
            )
            parts = [self._http.send(head)]
            if body := await request.aread():
                parts.append(self._http.send(h11.Data(body)))
            parts.append(self._http.send(h11.EndOfMessage()))
        except h11.LocalProtocolError:
            raise httpx.LocalProtocolError("") from None
        # A server may answer and close before it has read everything, as with a 413.
        with trio.move_on_after(write_s) as writing, contextlib.suppress(trio.BrokenResourceError):
            await self.stream.send_all(b"".join(parts))
        if writing.cancelled_caught:
            raise httpx.WriteTimeout("")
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

    async def _receive(self) -> bytes:
        if self._read_s == math.inf:
            return bytes(await self.stream.receive_some(_READ_BYTES))
        with trio.move_on_after(self._read_s):
            return bytes(await self.stream.receive_some(_READ_BYTES))
        raise httpx.ReadTimeout("")
