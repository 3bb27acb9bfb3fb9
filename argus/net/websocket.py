"""A bounded WebSocket conversation, over a connection that the address policy has checked."""

from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import h11
import trio
from wsproto import ConnectionType, WSConnection, events
from wsproto.connection import ConnectionState
from wsproto.utilities import ProtocolError

from argus.core.errors import AttemptError
from argus.net.connection import READ_BYTES, Pipe
from argus.net.http import HttpClient, Request, Response, Watcher, joined, response_too_large
from argus.net.urls import origin_of, split_url
from argus.net.wire import WireError

# Normal closure, and a close frame without a code.
_IN_GOOD_ORDER = (1000, 1005)
_TOO_LARGE = 1009
_MAY_SEND = (ConnectionState.CONNECTING, ConnectionState.OPEN)
_GOODBYE_S = 0.2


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
    async with open_socket(client, request.url, max_bytes, talk.message_bytes) as socket:
        if before_write:
            before_write()
        response = await socket.shake_hands(request, talk.subprotocols)
        watch(response, b"")
        if response.status != 101:
            if response.body:
                watch(response, response.body)
            return response
        for text in talk.send:
            await socket.send(text)
        while (raw := await socket.receive()) is not None:
            if raw:
                watch(response, raw)
            if not talk.receive(raw.decode(errors="replace")):
                break
        await socket.say_goodbye()
    return response


@asynccontextmanager
async def open_socket(
    client: HttpClient, url: str, max_bytes: int, message_bytes: int
) -> AsyncIterator["Socket"]:
    async with client.connect(origin_of(url)) as stream:
        try:
            yield Socket(Pipe(stream, client.timeouts), max_bytes, message_bytes)
        except (ProtocolError, h11.ProtocolError):
            raise WireError("broken") from None


class Socket:
    """Read by the task that wants the messages, since a hand-over costs more than a message."""

    def __init__(self, pipe: Pipe, max_bytes: int, message_bytes: int) -> None:
        self._protocol = WSConnection(ConnectionType.CLIENT)
        self._events = deque[events.Event]()
        self._pipe = pipe
        self._max_bytes = self._room = max_bytes
        self._message_bytes = message_bytes
        # The reader answers a ping while another task may be halfway through a message.
        self._writing = trio.Lock()

    async def shake_hands(self, request: Request, subprotocols: Sequence[str] = ()) -> Response:
        origin, target = split_url(request.url)
        headers = [(name.encode(), value.encode()) for name, value in request.headers.items()]
        hello = events.Request(
            origin.authority, target, extra_headers=headers, subprotocols=list(subprotocols)
        )
        await self._send(hello)
        if isinstance(head := await self._next_event(), events.AcceptConnection):
            return Response(101, joined(head.extra_headers))
        assert isinstance(head, events.RejectConnection)
        pieces, more = [], head.has_body
        while more and isinstance(piece := await self._next_event(), events.RejectData):
            pieces.append(piece.data)
            more = not piece.body_finished
        return Response(head.status_code, joined(head.headers), b"".join(pieces))

    async def send(self, text: str) -> None:
        await self._send(events.TextMessage(text))

    async def ping(self) -> None:
        await self._send(events.Ping())

    async def receive(self) -> bytes | None:
        """The next message, or None once the other side has closed in good order."""
        pieces: list[bytes | bytearray] = []
        size = 0
        while True:
            match event := await self._next_event():
                case events.TextMessage() | events.BytesMessage():
                    data = event.data
                    pieces.append(data.encode() if isinstance(data, str) else data)
                    if (size := size + len(data)) > self._message_bytes:
                        raise MessageTooLarge
                    if event.message_finished:
                        return b"".join(pieces)
                case events.Ping():
                    await self._send(event.response())
                case events.CloseConnection():
                    break
        if event.code == _TOO_LARGE:
            raise MessageTooLarge
        if event.code not in _IN_GOOD_ORDER:
            raise AttemptError(
                "stream_incomplete",
                f"The WebSocket closed before the answer's end (code {int(event.code)}).",
            )
        return None

    async def _send(self, event: events.Event) -> None:
        async with self._writing:
            if self._protocol.state in _MAY_SEND or isinstance(event, events.CloseConnection):
                await self._pipe.send(self._protocol.send(event))

    async def _next_event(self) -> events.Event:
        while not self._events:
            if self._room <= 0:
                raise response_too_large(self._max_bytes)
            try:
                data = await self._pipe.receive(min(self._room, READ_BYTES))
            except WireError as error:
                if error.trouble != "broken" or not self._protocol.connection:
                    raise
                data = b""
            self._room -= len(data)
            self._protocol.receive_data(data or None)
            self._events += self._protocol.events()
            if not (data or self._events):
                raise WireError("broken")
        return self._events.popleft()

    async def say_goodbye(self) -> None:
        with trio.move_on_after(_GOODBYE_S), suppress(AttemptError, WireError, ProtocolError):
            await self._send(events.CloseConnection(_IN_GOOD_ORDER[0]))
            while self._protocol.state is ConnectionState.LOCAL_CLOSING:
                await self._next_event()
