"""The listener that an agent uses as its model's base URL. It forwards only to `upstream`."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import trio

from argus.core.errors import AttemptError, ConfigError
from argus.core.supervisor import Supervisor
from argus.dialects.wire import json_bytes
from argus.net.http import HttpClient, Request, Response, Timeouts
from argus.net.listener import listen
from argus.net.policy import LOCAL
from argus.net.urls import origin_of
from argus.tap.board import Board
from argus.tap.exchange import Exchange, dialect_at
from argus.tap.spec import TapSpec
from argus.tap.tags import may_hold_tag, untagged

MAX_REQUEST_BYTES = 64 * 2**20
_MAX_RELAYED_BYTES = 2**40
_BODY_S = 60
# As long as the usual client libraries wait for a model.
_READ_S = 600
# How long other people's requests get to finish when the tap closes.
_DRAIN_S = 5
# These describe one connection, not the message.
_OWN_HEADERS = frozenset(
    b"connection keep-alive proxy-authorization proxy-connection te trailer transfer-encoding "
    b"upgrade http2-settings expect host content-length date".split()
)
_JSON = [(b"content-type", b"application/json")]
_EVENTS = [(b"content-type", b"text/event-stream")]

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Fields = Iterable[tuple[bytes, bytes]]


class _Agent:
    """The agent's end of one exchange."""

    def __init__(self, send: Callable[[Message], Awaitable[None]]) -> None:
        self.has_head = self.has_all = False
        self._send = send

    async def write(self, status: int, fields: Fields, body: bytes, *, last: bool) -> None:
        # Shielded, so that an ending which follows begins between two events.
        with trio.move_on_after(_BODY_S, shield=True):
            if not self.has_head:
                self.has_head = True
                kept = [(n.lower(), v) for n, v in fields if n.lower() not in _OWN_HEADERS]
                kept += [(b"content-length", b"%d" % len(body))] if last and body else []
                await self._send({"type": "http.response.start", "status": status, "headers": kept})
            self.has_all = last
            await self._send({"type": "http.response.body", "body": body, "more_body": not last})

    async def refuse(self, status: int, message: str) -> None:
        """Once a reply has begun, leaving it unfinished breaks the connection, as it should."""
        if not self.has_head:
            error = {"type": "api_error", "code": "argus_tap", "message": f"Argus's tap: {message}"}
            await self.write(
                status, _JSON, json_bytes({"type": "error", "error": error}), last=True
            )


class Relay:
    def __init__(self, spec: TapSpec, client: HttpClient) -> None:
        self.board = Board()
        self._spec, self._client = spec, client
        self._closing = False
        self._at_work = 0
        # Those of the attempts' own exchanges.
        self._scopes: set[trio.CancelScope] = set()

    async def __call__(self, scope: Message, receive: Receive, send: Any) -> None:
        if scope["type"] == "lifespan":
            for _ in ("startup", "shutdown"):
                await send({"type": f"{(await receive())['type']}.complete"})
        elif scope["type"] == "websocket":
            # Calls would pass unseen there.
            await send({"type": "websocket.close"})
        if scope["type"] != "http":
            return
        self._at_work += 1
        try:
            await self._serve(scope, receive, _Agent(send))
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

    async def _serve(self, scope: Message, receive: Receive, agent: _Agent) -> None:
        path, query = (scope[key].decode("latin-1") for key in ("raw_path", "query_string"))
        if not (url := self._spec.upstream_url(path, query)):
            return await agent.refuse(400, "The path leads out of tap.upstream.")
        headers: dict[str, str] = {}
        for raw_name, raw_value in scope["headers"]:
            if raw_name not in _OWN_HEADERS:
                name, value = raw_name.decode("latin-1"), raw_value.decode(errors="replace")
                headers[name] = f"{headers[name]}, {value}" if name in headers else value
        if (body := await _read_body(scope, receive)) is None:
            return await agent.refuse(413, "The request is over 64 MiB, or took over 60 s.")
        request = Request(scope["method"], url, headers, body)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_cancel_when_gone, receive, agent, nursery.cancel_scope)
            await self._answer(request, path, agent)
            nursery.cancel_scope.cancel()
        return None

    async def _answer(self, request: Request, path: str, agent: _Agent) -> None:
        body, exchange = request.body, None
        dialect = dialect_at(path) if request.method == "POST" else None
        try:
            if dialect and (not self.board.is_idle or may_hold_tag(body)):
                exchange = Exchange(self.board, dialect, body)
                await self._watch(exchange, request, agent)
            else:
                await self._pass(_with_body(request, untagged(body)), agent)
        except AttemptError as error:
            is_ours = error.code.startswith("tap_")
            if not is_ours:
                error = AttemptError("upstream_error", f"tap.upstream: {error}")
            if exchange:
                exchange.failed(error)
            await agent.refuse(400 if is_ours else 502, str(error))

    async def _pass(self, request: Request, agent: _Agent) -> None:
        async with self._client.stream(request, max_bytes=_MAX_RELAYED_BYTES) as (head, chunks):
            size = head.headers.get("content-length")
            async for chunk in chunks:
                # A reply that came in one piece leaves in one.
                is_all = not agent.has_head and size == str(len(chunk))
                await agent.write(head.status, head.fields, chunk, last=is_all)
        if not agent.has_all:
            await agent.write(head.status, head.fields, b"", last=True)

    async def _watch(self, exchange: Exchange, request: Request, agent: _Agent) -> None:
        owners, passage = exchange.owners, exchange.passage
        with trio.CancelScope() as scope:
            if owners:
                self._scopes.add(scope)
                if self._closing:
                    scope.cancel()
            for watch in owners:
                watch.in_flight += 1
            try:
                request = _with_body(request, exchange.outgoing(request.headers))
                head, rest = await self._relay(exchange, request, agent)
            finally:
                self._scopes.discard(scope)
                for watch in owners:
                    watch.in_flight -= 1
        if scope.cancelled_caught:
            fields = _EVENTS if passage.streams else _JSON
            return await agent.write(200, fields, passage.ending(), last=True)
        return await agent.write(head.status, head.fields, rest, last=True)

    async def _relay(
        self, exchange: Exchange, request: Request, agent: _Agent
    ) -> tuple[Response, bytes]:
        async with self._client.stream(request, max_bytes=_MAX_RELAYED_BYTES) as (head, chunks):
            if head.status not in range(200, 300):
                return head, exchange.turned_down(head.status, await _read_error(chunks))
            async for chunk in chunks:
                if free := exchange.passage.feed(chunk):
                    await agent.write(head.status, head.fields, free, last=False)
        return head, exchange.conclude()


def _with_body(request: Request, body: bytes) -> Request:
    return Request(request.method, request.url, request.headers, body)


async def _read_body(scope: Message, receive: Receive) -> bytes | None:
    sizes = (value for name, value in scope["headers"] if name == b"content-length")
    parts, size = [], 0
    with trio.move_on_after(_BODY_S if int(next(sizes, 0)) <= MAX_REQUEST_BYTES else 0):
        while size <= MAX_REQUEST_BYTES and (got := await receive())["type"] == "http.request":
            parts.append(got.get("body", b""))
            size += len(parts[-1])
            if size <= MAX_REQUEST_BYTES and not got.get("more_body"):
                return b"".join(parts)
    return None


async def _read_error(chunks: AsyncIterator[bytes]) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > MAX_REQUEST_BYTES:
            break
    return bytes(body)


async def _cancel_when_gone(receive: Receive, agent: _Agent, scope: trio.CancelScope) -> None:
    await receive()
    if not agent.has_all:
        scope.cancel()


@asynccontextmanager
async def open_relay(spec: TapSpec, supervisor: Supervisor) -> AsyncIterator[Board]:
    policy = LOCAL.confined_to([origin_of(spec.upstream)])
    async with AsyncExitStack() as stack:
        client = HttpClient(policy, timeouts=Timeouts(read_s=_READ_S))
        relay = Relay(spec, await stack.enter_async_context(client))
        try:
            await stack.enter_async_context(listen(relay, spec.host, spec.port))
        except ConfigError as error:
            raise ConfigError(
                f"tap.port: {error} To share one tap among runs, start argus-probe tap first."
            ) from None
        try:
            yield relay.board
        finally:
            with supervisor.cleanup(_DRAIN_S):
                await relay.close()
