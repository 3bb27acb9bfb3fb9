"""Put the routes behind the door, and run them on Trio under any host."""

import trio
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from argus import __version__
from argus.core.errors import ArgusError
from argus.core.log import Log, no_log
from argus.server import probe_routes, scenario_routes
from argus.server.admission import probing_options
from argus.server.config import ServerConfig
from argus.server.door import Door
from argus.server.openapi import document
from argus.server.refusals import response_to
from argus.server.service import Service

ROUTE_MODULES = (probe_routes, scenario_routes)


class Application:
    def __init__(self, config: ServerConfig, log: Log = no_log) -> None:
        probing_options(config.probing, "the server's config")
        self.service = Service(config, log)
        routes = [Route("/healthz", _health), Route("/openapi.json", _describe)]
        router = Starlette(
            routes=[*routes, *(route for module in ROUTE_MODULES for route in module.ROUTES)],
            exception_handlers={ArgusError: _refuse, HTTPException: _refuse},
        )
        router.router.redirect_slashes = False
        self._door = Door(router, config.limits.body_bytes)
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
            await self._door({**scope, "argus.service": self.service}, receive, send)
            return
        await receive()
        self.service.stopping = False
        await send({"type": "lifespan.startup.complete"})
        await receive()
        self.service.stop()
        await self.service.stopped()
        await send({"type": "lifespan.shutdown.complete"})


async def _describe(request: Request) -> Response:
    return JSONResponse(document(module.openapi() for module in ROUTE_MODULES))


async def _health(request: Request) -> Response:
    return JSONResponse({"status": "ok", "version": __version__})


async def _refuse(request: Request, error: Exception) -> Response:
    return response_to(error)
