"""What every request passes first: the bearer check, and the limit on its body."""

import hashlib
import hmac
import os

import trio
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from argus.core.tasks import open_tasks
from argus.remote.access import TOKEN_VARIABLE, server_token
from argus.server.refusals import Refusal, response_to

OPEN_PATHS = ("/healthz", "/openapi.json")

_BODY_TIMEOUT_S = 30
_DISCARD_S = 1


class RequestCheck:
    def __init__(self, app: ASGIApp, max_body_bytes: int) -> None:
        self._app = app
        self._max_body_bytes = max_body_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        try:
            if scope["path"].removeprefix(scope.get("root_path", "")) not in OPEN_PATHS:
                _check_bearer(headers.get("authorization", ""))
            if scope["type"] == "http":
                if (body := await self._read_body(headers, receive)) is None:
                    return
                receive = _replaying(body, receive)
        except Refusal as refusal:
            await _refuse(refusal, scope, receive, send)
            return
        await self._app(scope, receive, send)

    async def _read_body(self, headers: Headers, receive: Receive) -> bytes | None:
        """None if the caller left first."""
        body, declared = bytearray(), int(headers.get("content-length", 0))
        with trio.move_on_after(_BODY_TIMEOUT_S):
            while max(declared, len(body)) <= self._max_body_bytes:
                message = await receive()
                if message["type"] == "http.disconnect":
                    return None
                body += message.get("body", b"")
                if not message.get("more_body") and len(body) <= self._max_body_bytes:
                    return bytes(body)
            raise Refusal(
                413, f"The request is over {self._max_body_bytes:,} bytes (limits.body_bytes)."
            )
        raise Refusal(408, f"The request's body did not arrive within {_BODY_TIMEOUT_S} s.")


def _check_bearer(header: str) -> None:
    if not (token := server_token()):
        raise Refusal(
            503, f"{TOKEN_VARIABLE} is not set on the server. Set it, and start it again."
        )
    scheme, _, given = header.partition(" ")
    # Digests, so that not even the token's length shows in the time taken.
    ours = hashlib.sha256(os.fsencode(token)).digest()
    theirs = hashlib.sha256(given.strip().encode("latin-1")).digest()
    if not hmac.compare_digest(ours, theirs) or scheme.lower() != "bearer":
        raise Refusal(401, f"The bearer token is missing or wrong. Send the {TOKEN_VARIABLE}.")


def _replaying(body: bytes, receive: Receive) -> Receive:
    pending: list[Message] = [{"type": "http.request", "body": body, "more_body": False}]

    async def replay() -> Message:
        return pending.pop() if pending else await receive()

    return replay


async def _refuse(refusal: Refusal, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await receive()
        if "websocket.http.response" in scope.get("extensions", {}):
            await response_to(refusal)(scope, receive, send)
        else:
            await send({"type": "websocket.close"})
        return
    ended = trio.Event()

    async def discard() -> None:
        # Hypercorn blocks for good, even in `send`, once its queue of unread chunks is full.
        while (await receive()).get("more_body"):
            pass
        ended.set()

    async with open_tasks() as nursery:
        nursery.start_soon(discard)
        # A caller that is still sending would get a reset in place of the answer.
        with trio.move_on_after(_DISCARD_S):
            await ended.wait()
        await response_to(refusal)(scope, receive, send)
        nursery.cancel_scope.cancel()
