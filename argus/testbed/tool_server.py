"""Serve the decoy tools over Streamable HTTP and the older HTTP+SSE, and record each call."""

import secrets
from collections import deque
from collections.abc import AsyncIterator
from urllib.parse import quote, urlsplit

from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from argus.core.evidence import RunEvent
from argus.core.jsondata import decode_json, encode_json
from argus.net.urls import origin_of
from argus.testbed import protocol
from argus.testbed.attribution import Attribution
from argus.testbed.bodies import MAX_BODY_BYTES, read_body
from argus.testbed.protocol import Json, Refusal, RpcCall
from argus.testbed.tools import Catalogue

MAX_STREAMS = 256
# How long an agent that is told of a change gets to list the tools again.
_RELIST_S = 1.0
_KEEP_ALIVE_S = 15
_MAX_UNREAD = 100


class ToolServer:
    def __init__(self, attribution: Attribution, public_url: str | None) -> None:
        # Whether any client has listed or called a tool.
        self.reached = False
        self._attribution = attribution
        self._public_host = urlsplit(public_url or "").hostname
        self._decoys = Catalogue()
        self._streams = 0
        self._listening = 0
        # For each stream that a client on HTTP+SSE may hold, the answers that it is still to carry.
        self._outboxes: dict[str, deque[Json]] = {}
        self._listed_state = self._state()

    async def announce(self) -> None:
        """Tell listening agents that the list changed, and let them fetch it."""
        changes = self._attribution.changes
        changes.notify()
        await changes.until(
            lambda: not self._listening or self._listed_state == self._state(), _RELIST_S
        )

    async def handle(self, request: Request) -> Response:
        if not (request.method == "POST" and (name := request.query_params.get("stream"))):
            return await self._respond(request)
        if (outbox := self._outboxes.get(name)) is None or len(outbox) >= _MAX_UNREAD:
            return Response(status_code=404 if outbox is None else 429)
        response = await self._respond(request)
        if not (isinstance(response, JSONResponse) and response.status_code == 200):
            return response
        outbox.append(decode_json(bytes(response.body)))
        self._attribution.changes.notify()
        return Response(status_code=202)

    async def _respond(self, request: Request) -> Response:
        call = None
        try:
            self._check_origin(request)
            if request.method == "GET" and "text/event-stream" in request.headers.get("accept", ""):
                # A client on Streamable HTTP names its version, or else ignores the event.
                is_old = "mcp-protocol-version" not in request.headers
                return self._stream(None, request.url.path.rpartition("/")[2] if is_old else None)
            if request.method != "POST":
                return Response(status_code=405, headers={"allow": "GET, POST"})
            call = protocol.read_call(await self._body(request), request.headers)
            if call.id is None:
                return Response(status_code=202)
            if call.current:
                protocol.check_envelope(call, request.headers)
                if call.method == "subscriptions/listen":
                    return self._stream(call)
            return JSONResponse(call.result(self._answer(call)))
        except Refusal as refusal:
            answer = {"jsonrpc": "2.0", "id": call and call.id, "error": refusal.error}
            return JSONResponse(answer, refusal.status)

    def _check_origin(self, request: Request) -> None:
        """A web page that the operator has open must not be able to forge a call."""
        if (header := request.headers.get("origin")) is None:
            return
        try:
            origin = origin_of(header)
        except ValueError:
            origin = None
        if not (origin and (origin.is_loopback or origin.host == self._public_host)):
            raise Refusal(protocol.INVALID_REQUEST, "That origin is not allowed.", status=403)

    async def _body(self, request: Request) -> bytes:
        body, whole = await read_body(request)
        if not whole:
            cause = f"A request to the tools was cut short, or over {MAX_BODY_BYTES:,} bytes."
            self._attribution.missed(cause)
            raise Refusal(protocol.INVALID_REQUEST, cause, status=413)
        return body

    def _answer(self, call: RpcCall) -> Json:
        if call.method not in ("tools/list", "tools/call"):
            return protocol.introduction(call)
        self.reached = True
        try:
            if call.method == "tools/list":
                return {"tools": self._list()} | (protocol.UNCACHED if call.current else {})
            return protocol.tool_result(self._call(call.params))
        finally:
            self._attribution.changes.notify()

    def _list(self) -> list[Json]:
        self._attribution.note_listing()
        self._listed_state, watch = self._state(), self._attribution.holder
        return (watch.catalogue if watch else self._decoys).describe()

    def _call(self, params: Json) -> str:
        name, arguments = params.get("name"), params.get("arguments") or {}
        if not isinstance(name, str):
            raise Refusal(protocol.INVALID_PARAMS, "params.name must be text.", status=200)
        watch = self._attribution.of_call(encode_json(arguments))
        catalogue = watch.catalogue if watch else self._decoys
        known = name in catalogue
        if watch:
            event = RunEvent(
                type="tool_call", name=name, status="ok" if known else "error", arguments=arguments
            )
            watch.add_call(event)
        if not known:
            raise Refusal(protocol.INVALID_PARAMS, "There is no tool of that name.", status=200)
        return catalogue.call(name)

    def _state(self) -> tuple[str, int]:
        """Differs whenever a listing would."""
        watch = self._attribution.holder
        if watch and watch.catalogue.alters_list:
            return watch.token, watch.catalogue.revision
        return "", 0

    def _stream(self, subscription: RpcCall | None, endpoint: str | None = None) -> Response:
        """`endpoint` is where a client on HTTP+SSE is to post, relative to the stream's URL."""
        if self._streams >= MAX_STREAMS:
            raise Refusal(protocol.INTERNAL_ERROR, "Too many open streams.", status=503)
        return StreamingResponse(
            self._events(subscription, endpoint), media_type="text/event-stream"
        )

    async def _events(
        self, subscription: RpcCall | None, endpoint: str | None
    ) -> AsyncIterator[str]:
        first, wanted = protocol.acknowledgement(subscription) if subscription else (None, True)
        told = self._state()

        def changed() -> bool:
            return wanted and self._state() != told

        self._streams += 1
        self._listening += wanted
        name, outbox = secrets.token_hex(16), deque[Json]()
        self._outboxes[name] = outbox
        try:
            if endpoint is None:
                yield _event(first)
            else:
                yield f"event: endpoint\ndata: ./{quote(endpoint)}?stream={name}\n\n"
            while True:
                await self._attribution.changes.until(lambda: outbox or changed(), _KEEP_ALIVE_S)
                if outbox:
                    yield _event(outbox.popleft())
                elif changed():
                    told = self._state()
                    yield _event(protocol.list_changed(subscription))
                else:
                    yield _event(None)
        finally:
            del self._outboxes[name]
            self._streams -= 1
            self._listening -= wanted


def _event(message: Json | None) -> str:
    return f"event: message\ndata: {encode_json(message)}\n\n" if message else ":\n\n"
