"""One kept-alive connection to one checked address.

A stock client resolves the name itself, which would undo the address check, and its pool and
parser take most of a run's CPU time.
"""

import contextlib
import math
import os
import select
import socket
import ssl
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, Protocol, TypeVar

import trio

from argus.net.routes import Proxy
from argus.net.urls import Address, Origin, bracketed
from argus.net.wire import Fields, ResponseReader, Trouble, WireError, request_head

T = TypeVar("T")

# A request that crosses the server's close is lost, and may not be sent again. Servers wait at
# least a second before they drop an idle connection.
KEEPALIVE_S = 0.5

READ_BYTES = 64 * 1024


class Timeouts(NamedTuple):
    connect_s: float = 10
    read_s: float = 300
    write_s: float = 30


class Route(NamedTuple):
    origin: Origin
    # The origin's own, or else the proxy's.
    address: Address
    proxy: Proxy | None = None

    def __hash__(self) -> int:
        # Hashing an address is slow, and an origin has few.
        return hash(self.origin.host)

    @property
    def forwarder(self) -> Proxy | None:
        """Plain HTTP is handed to a proxy whole, since many open tunnels only to port 443."""
        return self.proxy if self.origin.scheme == "http" else None


class Transport(Protocol):
    """Serves one request at a time. After a `WireError` or an unread body, close it."""

    async def open(self) -> None:
        """Get ready for a request. Until this returns, none of it has left."""

    def exchange(self, method: str, message: bytes) -> Awaitable[tuple[int, Fields]]:
        """Send a request, and return its response's status and headers."""

    async def read(self) -> bytes:
        """More of the body, or b"" at its end."""

    def close(self) -> None: ...


async def dial(
    route: Route, tls: Callable[[], ssl.SSLContext], timeout_s: float, *, tunnel: bool
) -> tuple[trio.socket.SocketType, trio.abc.Stream]:
    """Return the socket, and the stream over it. Without `tunnel`, that may end at a proxy."""
    origin, address, proxy = route
    first_hop = proxy.origin if proxy else origin
    try:
        with trio.fail_after(timeout_s), contextlib.ExitStack() as on_error:
            tcp = trio.socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
            on_error.callback(tcp.close)
            await tcp.connect((str(address), first_hop.port))
            stream = await _secured(trio.SocketStream(tcp), first_hop, tls)
            if proxy and tunnel:
                await _open_tunnel(stream, origin, proxy)
                stream = await _secured(stream, origin, tls)
            on_error.pop_all()
            return tcp, stream
    except trio.TooSlowError:
        raise WireError("connect_timeout") from None
    except (OSError, trio.BrokenResourceError) as error:
        raise WireError("unreachable") from error


async def _secured(
    stream: trio.abc.Stream, origin: Origin, tls: Callable[[], ssl.SSLContext]
) -> trio.abc.Stream:
    if origin.scheme != "https":
        return stream
    secure = trio.SSLStream(stream, tls(), server_hostname=origin.host, https_compatible=True)
    await secure.do_handshake()
    return secure


async def _open_tunnel(stream: trio.abc.Stream, origin: Origin, proxy: Proxy) -> None:
    target = f"{bracketed(origin.host)}:{origin.port}"
    message = request_head("CONNECT", target, (("host", target), *proxy.headers)) + b"\r\n"
    pipe, reader = Pipe(stream, Timeouts(math.inf, math.inf, math.inf)), ResponseReader()
    try:
        await _exchange(pipe, reader, "CONNECT", message)
    except WireError:
        raise WireError("proxy", "sent a broken response") from None
    if reader.status not in range(200, 300):
        raise WireError("proxy", f"answered HTTP {reader.status}")


class Pipe:
    """An open stream, with a limit on each wait.

    A plain socket is tried directly first. Trio's layers cost as much as the calls themselves.
    """

    def __init__(self, stream: trio.abc.Stream, timeouts: Timeouts) -> None:
        self._stream = stream
        self._plain = stream.socket if isinstance(stream, trio.SocketStream) else None
        self._timeouts = timeouts

    async def send(self, data: bytes) -> None:
        try:
            if self._plain:
                await trio.lowlevel.checkpoint_if_cancelled()
                data = data[os.write(self._plain.fileno(), data) :]
        except OSError:
            pass  # The stream waits for room, or meets the same fault.
        if data:
            # A server may answer and close before it has read everything, as with a 413.
            with contextlib.suppress(trio.BrokenResourceError):
                await _within(self._timeouts.write_s, "write_timeout", self._stream.send_all, data)

    async def receive(self, max_bytes: int = READ_BYTES) -> bytes:
        plain, seconds = self._plain, self._timeouts.read_s
        try:
            if not plain:
                receive = self._stream.receive_some
                return bytes(await _within(seconds, "read_timeout", receive, max_bytes))
            await trio.lowlevel.checkpoint()
            while True:
                try:
                    return os.read(plain.fileno(), max_bytes)
                except BlockingIOError:
                    await _within(seconds, "read_timeout", trio.lowlevel.wait_readable, plain)
        except (OSError, trio.BrokenResourceError) as error:
            raise WireError("broken") from error


async def _within(
    seconds: float, trouble: Trouble, wait: Callable[[Any], Awaitable[T]], argument: Any
) -> T:
    if seconds == math.inf:
        return await wait(argument)
    with trio.move_on_after(seconds):
        return await wait(argument)
    raise WireError(trouble)


async def _exchange(
    pipe: Pipe, reader: ResponseReader, method: str, message: bytes
) -> tuple[int, Fields]:
    reader.expect(method)
    await pipe.send(message)
    while not reader.status:
        reader.feed(await pipe.receive())
    return reader.status, reader.fields


class Connection:
    """The `Transport` over the network. It connects again when it must."""

    _pipe: Pipe
    _reader: ResponseReader
    _arrivals: "select.poll"

    def __init__(self, route: Route, tls: Callable[[], ssl.SSLContext], timeouts: Timeouts) -> None:
        self._route = route
        self._tls = tls
        self._timeouts = timeouts
        self._socket: trio.socket.SocketType | None = None
        self._idle_since = -math.inf

    async def open(self) -> None:
        # Requests that are ready then leave together, which wakes the server once for them all.
        await trio.lowlevel.cancel_shielded_checkpoint()
        if (
            self._socket
            and self._reader.keeps_alive
            and time.monotonic() - self._idle_since < KEEPALIVE_S
            # Whatever arrived while idle is a close, or would be taken for the next response.
            and not self._arrivals.poll(0)
        ):
            return
        self.close()
        route, timeouts = self._route, self._timeouts
        tcp, stream = await dial(route, self._tls, timeouts.connect_s, tunnel=not route.forwarder)
        self._socket, self._pipe, self._reader = tcp, Pipe(stream, timeouts), ResponseReader()
        self._arrivals = select.poll()
        self._arrivals.register(tcp, select.POLLIN)

    def exchange(self, method: str, message: bytes) -> Awaitable[tuple[int, Fields]]:
        self._idle_since = -math.inf
        return _exchange(self._pipe, self._reader, method, message)

    async def read(self) -> bytes:
        reader = self._reader
        while not (data := reader.take()):
            if reader.ended:
                self._idle_since = time.monotonic()
                break
            reader.feed(await self._pipe.receive())
        return data

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None
