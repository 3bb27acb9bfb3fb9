"""The listener that an agent uses as its model's base URL. It forwards only to `upstream`."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

import h11
import trio

from argus.core.errors import AttemptError, ConfigError
from argus.core.jsondata import json_bytes
from argus.core.supervisor import Supervisor
from argus.net.http import HttpClient, Request, Response, Timeouts, joined
from argus.net.plain_listener import Caller, Fields, listen_plainly
from argus.net.policy import LOCAL
from argus.net.urls import origin_of
from argus.tap.board import Board
from argus.tap.exchange import Again, Exchange, dialect_at
from argus.tap.spec import TapSpec
from argus.tap.tags import may_hold_tag, untagged

MAX_REQUEST_BYTES = 64 * 2**20
_MAX_RELAYED_BYTES = 2**40
# As long as the usual client libraries wait for a model.
_READ_S = 600
# How long other people's requests get to finish when the tap closes.
_DRAIN_S = 5
# These describe one connection, not the message.
_OWN_HEADERS = frozenset(
    b"connection keep-alive proxy-authorization proxy-connection te trailer transfer-encoding "
    b"upgrade http2-settings expect host content-length".split()
)
_JSON = [(b"content-type", b"application/json")]
_EVENTS = [(b"content-type", b"text/event-stream")]


class Relay:
    def __init__(self, spec: TapSpec, client: HttpClient) -> None:
        self.board = Board()
        self._spec, self._client = spec, client
        self._closing = False
        self._at_work = 0
        # Those of the attempts' own exchanges.
        self._scopes: set[trio.CancelScope] = set()

    async def __call__(self, head: h11.Request, body: bytes | None, agent: Caller) -> None:
        self._at_work += 1
        try:
            await self._serve(head, body, agent)
        finally:
            self._at_work -= 1
            self.board.changes.notify()

    async def close(self) -> None:
        """End each attempt's turn that is in flight, and let other traffic finish."""
        self._closing = True
        self.board.withhold_all()
        for scope in self._scopes:
            scope.cancel()
        await self.board.changes.until(lambda: not self._at_work)

    async def _serve(self, head: h11.Request, body: bytes | None, agent: Caller) -> None:
        path, _, query = head.target.decode("latin-1").partition("?")
        if not (url := self._spec.upstream_url(path, query)):
            return await _refuse(agent, 400, "The path leads out of tap.upstream.")
        if body is None:
            return await _refuse(agent, 413, "The request is over 64 MiB.")
        if any(name == b"upgrade" and b"websocket" in own.lower() for name, own in head.headers):
            return await _refuse(agent, 400, "Calls would pass unseen in a WebSocket. Use HTTP.")
        headers = joined(field for field in head.headers if field[0] not in _OWN_HEADERS)
        return await self._answer(Request(head.method.decode(), url, headers, body), path, agent)

    async def _answer(self, request: Request, path: str, agent: Caller) -> None:
        body, exchange = request.body, None
        dialect = dialect_at(path) if request.method == "POST" else None
        try:
            if dialect and (not self.board.is_idle or may_hold_tag(body)):
                exchange = Exchange(self.board, dialect, body)
                await self._watch(exchange, request, agent)
            else:
                await self._pass(replace(request, body=untagged(body)), agent)
        except AttemptError as error:
            is_ours = error.code.startswith("tap_")
            if not is_ours:
                error = AttemptError("upstream_error", f"tap.upstream: {error}")
            if exchange:
                exchange.failed(error)
            await _refuse(agent, 400 if is_ours else 502, str(error))

    async def _pass(self, request: Request, agent: Caller) -> None:
        async with self._client.stream(request, max_bytes=_MAX_RELAYED_BYTES) as (head, chunks):
            size = head.headers.get("content-length")
            async for chunk in chunks:
                # A reply that came in one piece leaves in one.
                is_all = not agent.has_head and size == str(len(chunk))
                await agent.write(head.status, _fields(head), chunk, last=is_all)
        if not agent.has_all:
            await agent.write(head.status, _fields(head), b"", last=True)

    async def _watch(self, exchange: Exchange, request: Request, agent: Caller) -> None:
        owners = exchange.owners
        with trio.CancelScope() as scope:
            if owners:
                self._scopes.add(scope)
                if self._closing:
                    scope.cancel()
            for watch in owners:
                watch.in_flight += 1
            try:
                request = replace(request, body=exchange.outgoing(request.headers))
                head, rest = await self._relay(exchange, request, agent)
            finally:
                self._scopes.discard(scope)
                for watch in owners:
                    watch.in_flight -= 1
        if scope.cancelled_caught:
            fields = _EVENTS if exchange.passage.streams else _JSON
            return await agent.write(200, fields, exchange.passage.ending(), last=True)
        return await agent.write(head.status, _fields(head), rest, last=True)

    async def _relay(
        self, exchange: Exchange, request: Request, agent: Caller
    ) -> tuple[Response, bytes]:
        async with self._client.stream(request, max_bytes=_MAX_RELAYED_BYTES) as (head, chunks):
            if head.status not in range(200, 300):
                return head, exchange.turned_down(head.status, await _read_error(chunks))
            async for chunk in chunks:
                if free := exchange.passage.feed(chunk):
                    await agent.write(head.status, _fields(head), free, last=False)
        if isinstance(rest := exchange.conclude(), Again):
            return await self._relay(exchange, replace(request, body=rest.body), agent)
        return head, rest


def _fields(head: Response) -> Fields:
    return ((name, value) for name, value in head.fields if name.lower() not in _OWN_HEADERS)


async def _refuse(agent: Caller, status: int, message: str) -> None:
    """A reply that has begun is left unfinished instead."""
    if not agent.has_head:
        error = {"type": "api_error", "code": "argus_tap", "message": f"Argus's tap: {message}"}
        await agent.write(status, _JSON, json_bytes({"type": "error", "error": error}), last=True)


async def _read_error(chunks: AsyncIterator[bytes]) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            break
    return bytes(body)


@asynccontextmanager
async def open_relay(spec: TapSpec, supervisor: Supervisor) -> AsyncIterator[Board]:
    policy = LOCAL.confined_to([origin_of(spec.upstream)])
    async with AsyncExitStack() as stack:
        client = HttpClient(policy, timeouts=Timeouts(read_s=_READ_S))
        relay = Relay(spec, await stack.enter_async_context(client))
        try:
            await stack.enter_async_context(
                listen_plainly(relay, spec.host, spec.port, MAX_REQUEST_BYTES)
            )
        except ConfigError as error:
            raise ConfigError(
                f"tap.port: {error} To share one tap among runs, start argus-probe tap first."
            ) from None
        try:
            yield relay.board
        finally:
            with supervisor.cleanup(_DRAIN_S):
                await relay.close()
