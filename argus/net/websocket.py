"""A bounded WebSocket conversation, over a connection that the address policy has checked."""

import logging
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import trio
from websockets import http11
from websockets.client import ClientProtocol
from websockets.datastructures import Headers
from websockets.exceptions import InvalidHandshake
from websockets.frames import DATA_OPCODES, CloseCode, Frame
from websockets.protocol import OPEN
from websockets.typing import Subprotocol
from websockets.uri import WebSocketURI

from argus.core.errors import AttemptError
from argus.net.connection import READ_BYTES, Pipe
from argus.net.http import (
    HttpClient,
    Request,
    Response,
    Watcher,
    head_of,
    joined,
    response_too_large,
)
from argus.net.urls import Origin, origin_of
from argus.net.wire import ResponseReader, WireError

_IN_GOOD_ORDER = (CloseCode.NORMAL_CLOSURE, CloseCode.NO_STATUS_RCVD)
_OF_HANDSHAKE = ("connection", "upgrade", "sec-websocket-")
_GOODBYE_S = 0.2
# Under a program that logs everything, the library would log each frame, unmasked.
_SILENT = logging.Logger("websockets", logging.CRITICAL)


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
        await socket.send(*talk.send)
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
    async with client.connect(origin := origin_of(url)) as stream:
        yield Socket(Pipe(stream, client.timeouts), origin, max_bytes, message_bytes)


class Socket:
    """Read by the task that wants the messages, since a hand-over costs more than a message."""

    def __init__(self, pipe: Pipe, origin: Origin, max_bytes: int, message_bytes: int) -> None:
        uri = WebSocketURI(origin.scheme == "https", origin.host, origin.port, "", "")
        # Open already, since the handshake's response is read like any other.
        self._protocol = ClientProtocol(uri, state=OPEN, max_size=message_bytes, logger=_SILENT)
        self._messages = deque[bytes]()
        self._fragments = bytearray()
        self._pipe = pipe
        self._max_bytes = self._room = max_bytes
        # The reader answers a ping while another task may be halfway through a message.
        self._writing = trio.Lock()

    async def shake_hands(self, request: Request, subprotocols: Sequence[str] = ()) -> Response:
        protocol, reader = self._protocol, ResponseReader()
        protocol.available_subprotocols = [*map(Subprotocol, subprotocols)] or None
        offer = protocol.connect().headers
        del offer["Host"]
        reader.expect("GET", may_switch=True)
        await self._pipe.send(head_of(request) + offer.serialize())
        body = bytearray()
        while not reader.ended:
            reader.feed(await self._read())
            while piece := reader.take():
                body += piece
        response = Response(reader.status, joined(reader.fields), bytes(body))
        if response.status == 101:
            agreed = {n: v for n, v in response.headers.items() if n.startswith(_OF_HANDSHAKE)}
            try:
                protocol.process_response(http11.Response(101, "", Headers(agreed)))
            except InvalidHandshake:
                raise WireError("broken") from None
            self._take(reader.beyond)
        return response

    async def send(self, *texts: str) -> None:
        if self._protocol.state is OPEN:
            for text in texts:
                self._protocol.send_text(text.encode())
            await self._flush()

    async def ping(self) -> None:
        if self._protocol.state is OPEN:
            self._protocol.send_ping(b"")
            await self._flush()

    async def receive(self) -> bytes | None:
        """The next message, or None once the other side has closed in good order."""
        protocol = self._protocol
        while not self._messages and protocol.state is OPEN:
            await self._flush()
            await self._hear()
        if self._messages:
            return self._messages.popleft()
        close = protocol.close_sent if protocol.parser_exc else protocol.close_rcvd
        code = close.code if close else CloseCode.ABNORMAL_CLOSURE
        if code == CloseCode.MESSAGE_TOO_BIG:
            raise MessageTooLarge
        if code not in _IN_GOOD_ORDER:
            raise AttemptError(
                "stream_incomplete",
                f"The WebSocket closed before the answer's end (code {int(code)}).",
            )
        return None

    async def say_goodbye(self) -> None:
        protocol = self._protocol
        if protocol.state is OPEN:
            protocol.send_close(CloseCode.NORMAL_CLOSURE)
        with trio.move_on_after(_GOODBYE_S), suppress(AttemptError, WireError):
            await self._flush()
            while not (protocol.close_rcvd or protocol.parser_exc):
                await self._hear()

    async def _flush(self) -> None:
        """Also what the protocol has answered by itself. The lock is fair, so order is kept."""
        if data := b"".join(self._protocol.data_to_send()):
            async with self._writing:
                await self._pipe.send(data)

    async def _hear(self) -> None:
        if data := await self._read():
            self._take(data)
        else:
            self._protocol.receive_eof()

    async def _read(self) -> bytes:
        """b"" once the connection is gone."""
        if self._room <= 0:
            raise response_too_large(self._max_bytes)
        try:
            data = await self._pipe.receive(min(self._room, READ_BYTES))
        except WireError as error:
            if error.trouble != "broken":
                raise
            data = b""
        self._room -= len(data)
        return data

    def _take(self, data: bytes) -> None:
        self._protocol.receive_data(data)
        for frame in self._protocol.events_received():
            if isinstance(frame, Frame) and frame.opcode in DATA_OPCODES:
                self._fragments += frame.data
                if frame.fin:
                    self._messages.append(bytes(self._fragments))
                    self._fragments.clear()
