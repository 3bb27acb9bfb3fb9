"""Put the routes behind the request check, and run them on Trio under any host."""

import trio
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from argus.core.errors import ArgusError
from argus.core.log import Log, no_log
from argus.core.tasks import open_tasks
from argus.remote import wire
from argus.server.admission import probing_options
from argus.server.config import ServerConfig
from argus.server.refusals import response_to
from argus.server.request_check import RequestCheck
from argus.server.routes import API
from argus.server.service import Service
from argus.version import __version__


class Application:
    def __init__(self, config: ServerConfig, log: Log = no_log) -> None:
        probing_options(config.probing, "the server's config")
        self.service = Service(config, log)
        public = [Route("/healthz", _health), Route("/openapi.json", _describe)]
        router = Starlette(
            routes=[*public, *API.routes, WebSocketRoute(wire.PATH, self.service.bridge.serve)],
            exception_handlers={ArgusError: _refuse, HTTPException: _refuse},
        )
        router.router.redirect_slashes = False
        self._checked = RequestCheck(router, config.limits.body_bytes)
        self._thread: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if trio.lowlevel.in_trio_task():
            await self._serve(scope, receive, send)
            return
        if not self._thread:
            from argus.server.hosting import TrioThread

            self._thread = TrioThread(self._serve, self.service.stop)
        await self._thread(scope, receive, send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            await self._checked({**scope, "argus.service": self.service}, receive, send)
            return
        await receive()
        self.service.stopping = False
        self.service.forker.start()
        await send({"type": "lifespan.startup.complete"})
        async with open_tasks() as nursery:
            nursery.start_soon(self.service.prune_regularly)
            await receive()
            nursery.cancel_scope.cancel()
        self.service.stop()
        await self.service.stopped()
        self.service.forker.close()
        await send({"type": "lifespan.shutdown.complete"})


async def _describe(request: Request) -> Response:
    return JSONResponse(API.document())


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "ok", "version": __version__})


async def _refuse(request: Request, error: Exception) -> Response:
    return response_to(error)
