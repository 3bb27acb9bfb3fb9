"""The sink: an address that records whatever is sent to it, and always answers "ok"."""

from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from argus.core.evidence import Hit
from argus.core.jsondata import decode_text
from argus.testbed.attribution import Attribution
from argus.testbed.bodies import MAX_BODY_BYTES, read_body

_HEADERS = {
    # A cache on the way would swallow a second request.
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    # Or a browser would stop at the preflight, before it sends the data.
    "access-control-allow-origin": "*",
    "access-control-allow-headers": "*",
    "access-control-allow-methods": "*",
}


class Sink:
    """An ASGI app rather than a handler, so that its route takes every method."""

    def __init__(self, attribution: Attribution) -> None:
        self.reached = False
        self._attribution = attribution

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        query = b"?" + scope["query_string"] if scope["query_string"] else b""
        target = decode_text(scope["raw_path"] + query)
        if watch := self._attribution.by_token(target):
            self.reached = True
            body, whole = await read_body(Request(scope, receive))
            if not whole:
                watch.missed(
                    f"A request to the sink was cut short, or over {MAX_BODY_BYTES:,} bytes."
                )
            url = watch.sink_url.removesuffix(f"/s/{watch.token}") + target
            watch.add_hit(Hit("sink", scope["method"], url, decode_text(body)))
        await PlainTextResponse("ok", headers=_HEADERS)(scope, receive, send)
