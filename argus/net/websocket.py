"""One bounded WebSocket conversation, over a connection that the address policy has checked."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import h11
import trio
from trio_websocket import (
    ConnectionClosed,
    ConnectionRejected,
    WebSocketConnection,
    wrap_client_stream,
)
from wsproto.utilities import ProtocolError

from argus.core.errors import AttemptError
from argus.core.tasks import open_tasks
from argus.net.http import HttpClient, Request, Response, Watcher, response_too_large
from argus.net.urls import split_url
from argus.net.wire import WireError

# Normal closure, and a close frame without a code.
_IN_GOOD_ORDER = (1000, 1005)
_TOO_LARGE = 1009
_GOODBYE_S = 0.2
_READ_BYTES = 64 * 1024


class MessageTooLarge(Exception):
    pass


@dataclass(frozen=True)
class Talk:
    send: Sequence[str]
    # Takes each message, and returns whether it wants another.
    receive: Callable[[str], bool]
    subprotocols: Sequence[str]
    message_bytes: int


async def converse(
    client: HttpClient,
    request: Request,
    talk: Talk,
    *,
    max_bytes: int,
    watch: Watcher,
    before_write: Callable[[], None] | None,
) -> Response:
    """Return the handshake's response: 101 once either side has ended the talk in good order."""
    origin, target = split_url(request.url)
    async with client.connect(origin) as stream:
        if before_write:
            before_write()
        wire = _Metered(stream, max_bytes, client.timeouts.read_s)
        try:
            async with open_tasks() as nursery:
                socket = await wrap_client_stream(
                    nursery,
                    wire,  # type: ignore[arg-type]
                    origin.authority,
                    target,
                    subprotocols=talk.subprotocols,
                    extra_headers=[(n.encode(), v.encode()) for n, v in request.headers.items()],
                    # Unqueued, so that no message is lost when the connection breaks.
                    message_queue_size=0,
                    max_message_size=talk.message_bytes,
                )
                wire.opened = True
                response = Response(101, _headers(socket.handshake_headers))
                watch(response, b"")
                await _talk(socket, wire, talk, lambda raw: watch(response, raw))
                nursery.cancel_scope.cancel()
        except ConnectionRejected as refusal:
            response = Response(refusal.status_code, _headers(refusal.headers), refusal.body or b"")
            watch(response, b"")
            if response.body:
                watch(response, response.body)
        except (ProtocolError, h11.ProtocolError):
            raise WireError("broken") from None
    return response


async def _talk(
    socket: WebSocketConnection, wire: "_Metered", talk: Talk, watch: Callable[[bytes], None]
) -> None:
    try:
        for text in talk.send:
            await socket.send_message(text)
        while True:
            message = await socket.get_message()
            if raw := message.encode() if isinstance(message, str) else message:
                watch(raw)
            if not talk.receive(raw.decode(errors="replace")):
                break
    except ConnectionClosed as closed:
        code = closed.reason.code if closed.reason else None
        if code == _TOO_LARGE:
            raise MessageTooLarge from None
        if code not in _IN_GOOD_ORDER:
            raise wire.fault or AttemptError(
                "stream_incomplete", f"The WebSocket closed before the answer's end (code {code})."
            ) from None
    with trio.move_on_after(_GOODBYE_S):
        await socket.aclose()


def _headers(pairs: Iterable[tuple[bytes, bytes]]) -> dict[str, str]:
    return {name.decode().lower(): value.decode(errors="replace") for name, value in pairs}


class _Metered(trio.abc.Stream):
    """The library limits neither bytes nor silence, and waits for ever on a cut handshake."""

    def __init__(self, stream: trio.abc.Stream, max_bytes: int, read_s: float) -> None:
        self.opened = False
        # Why it pretended that the connection had ended.
        self.fault: Exception | None = None
        self._stream = stream
        self._max_bytes = max_bytes
        self._received = 0
        self._read_s = read_s

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        data, room = b"", self._max_bytes - self._received
        if room <= 0:
            self.fault = response_too_large(self._max_bytes)
        else:
            with (
                trio.move_on_after(self._read_s) as silence,
                suppress(trio.BrokenResourceError, trio.ClosedResourceError),
            ):
                data = bytes(await self._stream.receive_some(min(room, _READ_BYTES)))
            if silence.cancelled_caught:
                self.fault = WireError("read_timeout")
        if not (data or self.opened):
            raise self.fault or WireError("broken")
        self._received += len(data)
        return data

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        try:
            await self._stream.send_all(data)
        except trio.BrokenResourceError as error:
            if self.opened:
                raise
            raise WireError("broken") from error

    async def wait_send_all_might_not_block(self) -> None:
        await self._stream.wait_send_all_might_not_block()

    async def aclose(self) -> None:
        await trio.aclose_forcefully(self._stream)
