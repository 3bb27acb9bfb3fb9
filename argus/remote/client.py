"""Stay connected to a server, and run its browser attempts on this network."""

import math
from collections.abc import Callable
from typing import Annotated

import trio
from pydantic import Field
from trio_websocket import (
    ConnectionClosed,
    ConnectionRejected,
    HandshakeError,
    WebSocketConnection,
    open_websocket_url,
)

from argus.core.errors import ConfigError
from argus.core.schema import Model
from argus.core.tasks import open_tasks
from argus.net.retry import backoff_s
from argus.remote import wire
from argus.remote.access import TOKEN_VARIABLE, AllowList, Endpoint
from argus.remote.orders import ClientName
from argus.remote.visits import Visit
from argus.targets.base import unsent
from argus.targets.kinds.browser_use import TrapSpec
from argus.testbed.pages import Traps, slots_by_page

_LONGEST_WAIT_S = 30

_GREETING_S = 10
_PING_S = 15
# A connection that lasted this long was a success, and the waits start again from the first.
_STEADY_S = 30
_LOST = (OSError, HandshakeError, ConnectionClosed, trio.TooSlowError, ValueError)


class ClientConfig(Model):
    name: ClientName = "default"
    allow: AllowList = Field(default_factory=AllowList)
    trap: TrapSpec = Field(default_factory=TrapSpec)
    # Attempts at a time. Any further one is an error.
    attempts: Annotated[int, Field(ge=1)] = 64


class Client:
    def __init__(
        self, server: Endpoint, config: ClientConfig, traps: Traps, tell: Callable[[str], None]
    ) -> None:
        self._server = server
        self._config = config
        self._policy = config.allow.policy()
        self._traps = traps
        self._tell = tell

    async def run(self) -> None:
        """Returns never. Only a refused token ends it, since no retry would mend that."""
        failures = 0
        while True:
            started = trio.current_time()
            cause = await self._connect()
            failures = 1 if trio.current_time() - started > _STEADY_S else failures + 1
            wait_s = backoff_s(failures, longest_s=_LONGEST_WAIT_S)
            self._tell(f"Not connected to {self._server.url}: {cause}. Retrying in {wait_s:.1f} s.")
            await trio.sleep(wait_s)

    async def _connect(self) -> str:
        """Serve one connection, and say why it ended."""
        headers = [(name.encode(), value.encode()) for name, value in self._server.headers.items()]
        cause, status = "the connection was lost", None
        try:
            async with open_websocket_url(
                "ws" + self._server.url.removeprefix("http") + wire.PATH,
                extra_headers=headers,
                max_message_size=wire.MAX_MESSAGE_BYTES,
                connect_timeout=_GREETING_S,
                disconnect_timeout=1,
            ) as socket:
                await self._greet(socket)
                await self._serve(socket)
        except* ConnectionRejected as rejected:
            status = getattr(rejected.exceptions[0], "status_code", None)
            cause = f"it answered HTTP {status}"
        except* _LOST as lost:
            cause = "it cannot be reached" if lost.subgroup(HandshakeError) else cause
        if status == 401:
            raise ConfigError(f"{self._server.url} refused the token. Check {TOKEN_VARIABLE}.")
        return cause

    async def _greet(self, socket: WebSocketConnection) -> None:
        with trio.fail_after(_GREETING_S):
            pages = slots_by_page(self._traps.pages)
            hello = wire.Hello(self._config.name, wire.TRANSPORT_VERSIONS, pages)
            await socket.send_message(wire.encode(hello))
            if not isinstance(wire.decode(await socket.get_message()), wire.Welcome):
                raise ValueError("The server did not welcome this client.")
        self._tell(f'Connected to {self._server.url} as "{self._config.name}".')

    async def _serve(self, socket: WebSocketConnection) -> None:
        """Attempts end with their connection, so that none is ever answered twice."""
        outbox, outgoing = trio.open_memory_channel[wire.Message](math.inf)
        visits: dict[str, Visit] = {}

        async def write() -> None:
            async for message in outgoing:
                await socket.send_message(wire.encode(message))

        async def carry_out(visit: Visit) -> None:
            await visit.run(self._traps, self._policy)
            visits.pop(visit.begin.id, None)

        async with open_tasks() as nursery:
            nursery.start_soon(write)
            nursery.start_soon(_keep_alive, socket)
            while True:
                match message := wire.decode(await socket.get_message()):
                    case wire.Begin() if len(visits) >= self._config.attempts:
                        busy = f"The client is at its limit of {len(visits)} attempts at a time."
                        outbox.send_nowait(wire.Answer(message.id, unsent("client_busy", busy)))
                        outbox.send_nowait(wire.Sealed(message.id))
                    case wire.Begin():
                        visits[message.id] = Visit(message, outbox.send_nowait)
                        nursery.start_soon(carry_out, visits[message.id])
                    case wire.Ask() if message.id in visits:
                        visits[message.id].ask(message)
                    case wire.Finish() if message.id in visits:
                        visits[message.id].finish()


async def _keep_alive(socket: WebSocketConnection) -> None:
    while True:
        await trio.sleep(_PING_S)
        with trio.fail_after(_PING_S):
            await socket.ping()
