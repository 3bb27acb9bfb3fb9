"""The clients that are connected, each as one WebSocket that carries many attempts."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import NamedTuple

import trio
from starlette.websockets import WebSocket, WebSocketDisconnect

from argus.core.log import Log
from argus.core.tasks import Changes, open_tasks
from argus.remote import wire
from argus.server.refusals import Refusal

_GREETING_S = 10
_PROTOCOL_ERROR, _TRY_LATER = 1008, 1013


class Passed(NamedTuple):
    """A frame between a client and a run's worker, which the server passes on unread."""

    link: int
    attempt: str
    # Empty once the worker wants to hear no more of the attempt.
    frame: str


class Link:
    """One connection of a client. What its hello advertised holds for this connection alone."""

    def __init__(self, number: int, hello: wire.Hello, send: Callable[[Passed], None]) -> None:
        self.number, self.hello, self.send = number, hello, send
        self.name = hello.name
        self.lost = False
        self.changes = Changes()
        # Who hears of each open attempt, by its id.
        self.listeners: dict[str, Callable[[Passed], None]] = {}

    @contextmanager
    def listening(self, attempt: str, hear: Callable[[Passed], None]) -> Iterator[None]:
        self.listeners[attempt] = hear
        try:
            yield
        finally:
            del self.listeners[attempt]
            self.send(Passed(self.number, attempt, ""))

    def post(self, message: wire.Begin | wire.Ask | wire.Finish) -> None:
        self.send(Passed(self.number, message.id, wire.encode(message)))


class Bridge:
    """The server's has the sockets. Each worker's mirrors it."""

    def __init__(self, max_clients: int, log: Log, changes: Changes) -> None:
        self.links: dict[int, Link] = {}
        self.changes = changes
        self._numbers = count()
        self._max_clients = max_clients
        self._log = log

    def mirror(self, hellos: dict[int, wire.Hello], send: Callable[[Passed], None]) -> None:
        for number in self.links.keys() - hellos.keys():
            self._drop(number)
        for number, hello in hellos.items():
            self.links.setdefault(number, Link(number, hello, send))
        self.changes.notify()

    def take(self, passed: Passed) -> None:
        """From a client, for whoever has that attempt open."""
        if (link := self.links.get(passed.link)) and (hear := link.listeners.get(passed.attempt)):
            hear(passed)
            link.changes.notify()

    def give(self, passed: Passed, hear: Callable[[Passed], None]) -> None:
        """To a client, whose frames about that attempt then go to `hear`."""
        if link := self.links.get(passed.link):
            if passed.frame:
                link.listeners[passed.attempt] = hear
                link.send(passed)
            else:
                link.listeners.pop(passed.attempt, None)

    def forget(self, hear: Callable[[Passed], None]) -> None:
        """Its worker has ended, and has left attempts open if it crashed."""
        for link in self.links.values():
            for attempt in [name for name, own in link.listeners.items() if own == hear]:
                del link.listeners[attempt]
                link.post(wire.Finish(attempt))

    def newest(self, name: str) -> Link | None:
        """An older connection of that name may be dead without anyone knowing yet."""
        return next((link for link in reversed(self.links.values()) if link.name == name), None)

    def choose(self, name: str | None) -> Link:
        names = sorted({link.name for link in self.links.values()})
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
                hello = wire.decode(await _receive(socket))
            if not isinstance(hello, wire.Hello):
                raise ValueError("A client must begin with hello.")
            if len(self.links) < self._max_clients:
                await self._carry(socket, hello)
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

    async def _carry(self, socket: WebSocket, hello: wire.Hello) -> None:
        outbox, outgoing = trio.open_memory_channel[str](math.inf)

        async def write() -> None:
            # uvicorn raises RuntimeError for a send after the connection has closed.
            with suppress(WebSocketDisconnect, RuntimeError):
                async for frame in outgoing:
                    await socket.send_text(frame)

        number = next(self._numbers)
        outbox.send_nowait(wire.encode(wire.Welcome()))
        self.links[number] = Link(number, hello, lambda passed: outbox.send_nowait(passed.frame))
        self.changes.notify()
        versions = hello.transport_versions
        self._log("client_connected", client=hello.name, transport_versions=versions)
        async with open_tasks() as nursery:
            nursery.start_soon(write)
            try:
                while True:
                    frame = await _receive(socket)
                    self.take(Passed(number, wire.attempt_in(frame), frame))
            finally:
                self._drop(number)
                self._log("client_disconnected", client=hello.name)

    def _drop(self, number: int) -> None:
        link = self.links.pop(number)
        link.lost = True
        link.changes.notify()
        self.changes.notify()


async def _receive(socket: WebSocket) -> str:
    frame = await socket.receive()
    if frame["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    return frame.get("text") or (frame.get("bytes") or b"").decode()
