"""The HTTP API. `app` is the ASGI app; `ARGUS_SERVER_CONFIG` names its config file."""

from functools import cache

from starlette.types import ASGIApp, Receive, Scope, Send

from argus.core.errors import ConfigError


async def app(scope: Scope, receive: Receive, send: Send) -> None:
    """Reads its config when the host starts it, so that importing this package reads nothing."""
    try:
        application = _application()
    except ConfigError as error:
        if scope["type"] != "lifespan":
            raise
        await receive()
        await send({"type": "lifespan.startup.failed", "message": str(error)})
        return
    await application(scope, receive, send)


@cache
def _application() -> ASGIApp:
    from argus.server.application import Application
    from argus.server.config import load_config

    return Application(load_config())
