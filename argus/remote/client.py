"""Stay connected to a server, and run its browser attempts on this network."""

import math
import sys
from collections.abc import Callable
from typing import Annotated

import trio
from pydantic import Field

from argus.core.errors import AttemptError, ConfigError
from argus.core.redaction import Redactor
from argus.core.schema import Model
from argus.core.tasks import open_tasks
from argus.net.http import HttpClient, Request, Timeouts
from argus.net.retry import backoff_s
from argus.net.websocket import MessageTooLarge, Socket, open_socket
from argus.net.wire import WireError
from argus.remote import wire
from argus.remote.access import TOKEN_VARIABLE, AllowList, Endpoint, server_token
from argus.remote.orders import ClientName
from argus.remote.visits import Visit
from argus.targets.base import unsent
from argus.targets.kinds.browser_use import TrapSpec
from argus.testbed.pages import Traps, slots_by_page

_LONGEST_WAIT_S = 30

_GREETING_S = 10
_PING_S = 15
# The server answers each ping, so a longer silence means that it has gone.
_TIMEOUTS = Timeouts(connect_s=_GREETING_S, read_s=2 * _PING_S)
# A connection that lasted this long was a success, and the waits start again from the first.
_STEADY_S = 30
_LOST = (AttemptError, WireError, MessageTooLarge, trio.TooSlowError, ValueError)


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
        request = Request("GET", self._server.url + wire.PATH, self._server.headers)
        client, status = HttpClient(timeouts=_TIMEOUTS), None
        try:
            async with open_socket(
                client, request.url, sys.maxsize, wire.MAX_MESSAGE_BYTES
            ) as socket:
                with trio.fail_after(_GREETING_S):
                    status = (await socket.shake_hands(request)).status
                if status == 101:
                    await self._greet(socket)
                    await self._serve(socket)
        except* _LOST:
            pass
        if status == 401:
            raise ConfigError(f"{self._server.url} refused the token. Check {TOKEN_VARIABLE}.")
        causes = {None: "it cannot be reached", 101: "the connection was lost"}
        return causes.get(status, f"it answered HTTP {status}")

    async def _greet(self, socket: Socket) -> None:
        with trio.fail_after(_GREETING_S):
            pages = slots_by_page(self._traps.pages)
            hello = wire.Hello(self._config.name, wire.TRANSPORT_VERSIONS, pages)
            await socket.send(wire.encode(hello))
            if not isinstance(wire.decode(await socket.receive() or b""), wire.Welcome):
                raise ValueError("The server did not welcome this client.")
        self._tell(f'Connected to {self._server.url} as "{self._config.name}".')

    async def _serve(self, socket: Socket) -> None:
        """Attempts end with their connection, so that none is ever answered twice."""
        outbox, outgoing = trio.open_memory_channel[str](math.inf)
        visits: dict[str, Visit] = {}
        redactor = Redactor([server_token()])

        async def write() -> None:
            async for frame in outgoing:
                waiting = range(outgoing.statistics().current_buffer_used)
                await socket.send(frame, *(outgoing.receive_nowait() for _ in waiting))

        async def carry_out(visit: Visit) -> None:
            await visit.run(self._traps, self._policy)
            visits.pop(visit.begin.id, None)

        async with open_tasks() as nursery:
            nursery.start_soon(write)
            nursery.start_soon(_keep_alive, socket)
            while (frame := await socket.receive()) is not None:
                match message := wire.decode(frame):
                    case wire.Begin() if len(visits) >= self._config.attempts:
                        busy = f"The client is at its limit of {len(visits)} attempts at a time."
                        answer = wire.Answer(message.id, unsent("client_busy", busy))
                        outbox.send_nowait(wire.encode(answer))
                        outbox.send_nowait(wire.encode(wire.Sealed(message.id)))
                    case wire.Begin():
                        visits[message.id] = Visit(message, outbox.send_nowait, redactor)
                        nursery.start_soon(carry_out, visits[message.id])
                    case wire.Ask() if message.id in visits:
                        visits[message.id].ask(message)
                    case wire.Finish() if message.id in visits:
                        visits[message.id].finish()
            nursery.cancel_scope.cancel()


async def _keep_alive(socket: Socket) -> None:
    while True:
        await trio.sleep(_PING_S)
        await socket.ping()
