"""The clients that are connected, each as one WebSocket that carries many attempts."""

import math
from collections.abc import Callable
from contextlib import suppress

import trio
from starlette.websockets import WebSocket, WebSocketDisconnect

from argus.core.log import Log
from argus.core.tasks import Changes, open_tasks
from argus.remote import wire
from argus.server.refusals import Refusal

_GREETING_S = 10
_PROTOCOL_ERROR, _TRY_LATER = 1008, 1013

Report = wire.Saw | wire.Answer | wire.Sealed


class Link:
    """One connection of a client. What its hello advertised holds for this connection alone."""

    def __init__(self, hello: wire.Hello) -> None:
        self.name = hello.name
        self.versions = hello.transport_versions
        self.pages = hello.pages
        self.lost = False
        self.changes = Changes()
        # Who hears of each open attempt, by its id.
        self.listeners: dict[str, Callable[[Report], None]] = {}
        self._outbox, self.outgoing = trio.open_memory_channel[wire.Message](math.inf)

    def post(self, message: wire.Message) -> None:
        self._outbox.send_nowait(message)


class Bridge:
    def __init__(self, max_clients: int, log: Log) -> None:
        self.links: list[Link] = []
        self.changes = Changes()
        self._max_clients = max_clients
        self._log = log

    def newest(self, name: str) -> Link | None:
        """An older connection of that name may be dead without anyone knowing yet."""
        return next((link for link in reversed(self.links) if link.name == name), None)

    def choose(self, name: str | None) -> Link:
        names = sorted({link.name for link in self.links})
        if link := self.newest(name or (names[0] if len(names) == 1 else "")):
            return link
        if not names:
            raise Refusal(
                409, "A browser target needs a client. Start argus-probe client beside the agent."
            )
        raise Refusal(409, f"Name a connected client with --client: {', '.join(names)}.")

    async def serve(self, socket: WebSocket) -> None:
        await socket.accept()
        try:
            with trio.fail_after(_GREETING_S):
                hello = await _receive(socket)
            if not isinstance(hello, wire.Hello):
                raise ValueError("A client must begin with hello.")
            if len(self.links) < self._max_clients:
                await self._carry(socket, Link(hello))
            code = _TRY_LATER
        except (ValueError, trio.TooSlowError):
            code = _PROTOCOL_ERROR
        except WebSocketDisconnect:
            return
        with suppress(WebSocketDisconnect), trio.move_on_after(_GREETING_S):
            async with open_tasks() as nursery:
                nursery.start_soon(socket.close, code)
                # Hypercorn blocks for good once its queue of unread frames is full.
                while (await socket.receive())["type"] != "websocket.disconnect":
                    pass

    async def _carry(self, socket: WebSocket, link: Link) -> None:
        async def write() -> None:
            # uvicorn raises RuntimeError for a send after the connection has closed.
            with suppress(WebSocketDisconnect, RuntimeError):
                async for message in link.outgoing:
                    await socket.send_text(wire.encode(message))

        link.post(wire.Welcome())
        self.links.append(link)
        self.changes.notify()
        self._log("client_connected", client=link.name, transport_versions=link.versions)
        async with open_tasks() as nursery:
            nursery.start_soon(write)
            try:
                while True:
                    message = await _receive(socket)
                    if isinstance(message, Report) and (hear := link.listeners.get(message.id)):
                        hear(message)
                        link.changes.notify()
            finally:
                self.links.remove(link)
                link.lost = True
                link.changes.notify()
                self._log("client_disconnected", client=link.name)


async def _receive(socket: WebSocket) -> wire.Message:
    frame = await socket.receive()
    if frame["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return wire.decode(frame.get("text") or frame.get("bytes") or "")
