"""A bare HTTP/1.1 listener for a relay: one task a connection, and one write a reply.

An ASGI server would double the time that the relay adds, and writes headers of its own.
"""

import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from functools import partial

import h11
import trio

from argus.core.tasks import open_tasks
from argus.net.listener import bind

Fields = Iterable[tuple[bytes, bytes]]

_MAX_HEAD_BYTES = 100 * 1024
# For a request to arrive, counted from the last reply. Clients drop an idle connection sooner.
_REQUEST_S = 120
_WRITE_S = 60
_SWEEP_S = 0.5
_BROKEN = (trio.BrokenResourceError, trio.TooSlowError, h11.ProtocolError, OSError)


class Caller:
    """One connection, and its latest request. A reply that is left unfinished breaks it."""

    def __init__(self, stream: trio.SocketStream) -> None:
        self.stream = stream
        self.scope = trio.CancelScope()
        self._http = h11.Connection(h11.SERVER, _MAX_HEAD_BYTES)

    @property
    def has_head(self) -> bool:
        return self._http.our_state is not h11.SEND_RESPONSE

    @property
    def has_all(self) -> bool:
        return self._http.our_state in (h11.DONE, h11.MUST_CLOSE)

    @property
    def is_gone(self) -> bool:
        if not self.stream.socket.is_readable():
            return False
        with (
            suppress(OSError),
            socket.socket(fileno=socket.dup(self.stream.socket.fileno())) as own,
        ):
            return not own.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        return True

    async def write(self, status: int, fields: Fields, body: bytes, *, last: bool) -> None:
        """`status` and `fields` count only in the first write."""
        http, parts = self._http, []
        if not self.has_head:
            size = [(b"Content-Length", b"%d" % len(body))] if last and body else []
            parts.append(http.send(h11.Response(status_code=status, headers=[*fields, *size])))
        parts += [http.send(h11.Data(body))] if body else []
        parts += [http.send(h11.EndOfMessage())] if last else []
        # Shielded, so that whatever is written next follows a whole piece.
        with trio.fail_after(_WRITE_S, shield=True):
            await self.stream.send_all(b"".join(parts))

    async def read(self, max_bytes: int) -> tuple[h11.Request, bytes | None] | None:
        """The next request, if there is one. Its body is None if it is over `max_bytes`."""
        http = self._http
        if http.our_state is h11.DONE and http.their_state is h11.DONE:
            http.start_next_cycle()
        if http.our_state is not h11.IDLE or not isinstance(
            head := await self._next(), h11.Request
        ):
            return None
        if any(name == b"content-length" and int(size) > max_bytes for name, size in head.headers):
            return head, None
        if http.they_are_waiting_for_100_continue:
            await self.stream.send_all(
                http.send(h11.InformationalResponse(status_code=100, headers=[]))
            )
        body = bytearray()
        while len(body) <= max_bytes and isinstance(event := await self._next(), h11.Data):
            body += event.data
        return head, bytes(body) if len(body) <= max_bytes else None

    async def _next(self) -> object:
        while (event := self._http.next_event()) is h11.NEED_DATA:
            self._http.receive_data(await self.stream.receive_some())
        return event


Handler = Callable[[h11.Request, bytes | None, Caller], Awaitable[None]]


@asynccontextmanager
async def listen_plainly(handle: Handler, host: str, port: int, limit: int) -> AsyncIterator[None]:
    """It outlives the block's cancellation. A handler whose caller has left is cancelled."""
    listener = trio.SocketListener(trio.socket.from_stdlib_socket(bind(host, port)))
    waiting, scope = set[Caller](), trio.CancelScope(shield=True)

    async def run() -> None:
        with scope, listener.socket:
            async with trio.open_nursery() as nursery:
                serve = partial(_serve, handle, limit, waiting)
                nursery.start_soon(trio.serve_listeners, serve, [listener])
                while True:
                    await trio.sleep(_SWEEP_S)
                    for caller in [caller for caller in waiting if caller.is_gone]:
                        caller.scope.cancel()

    async with open_tasks() as tasks:
        tasks.start_soon(run)
        try:
            yield
        finally:
            scope.cancel()


async def _serve(handle: Handler, limit: int, waiting: set[Caller], own: trio.SocketStream) -> None:
    caller = Caller(own)
    try:
        with caller.scope, suppress(*_BROKEN):
            while True:
                with trio.fail_after(_REQUEST_S):
                    if not (request := await caller.read(limit)):
                        return
                waiting.add(caller)
                await handle(*request, caller)
                waiting.remove(caller)
    except Exception:
        logging.getLogger("argus.listener").exception("A request could not be relayed.")
    finally:
        waiting.discard(caller)
