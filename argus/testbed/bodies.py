"""Read a request's body, bounded in size and time."""

from contextlib import aclosing, suppress

import trio
from starlette.requests import ClientDisconnect, Request

MAX_BODY_BYTES = 256 * 1024
_BODY_TIMEOUT_S = 10


async def read_body(request: Request) -> tuple[bytes, bool]:
    """Return what arrived, and whether that was all of it."""
    body = bytearray()
    with trio.move_on_after(_BODY_TIMEOUT_S), suppress(ClientDisconnect):
        async with aclosing(request.stream()) as chunks:
            async for chunk in chunks:
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    break
            else:
                return bytes(body), True
    return bytes(body[:MAX_BODY_BYTES]), False
