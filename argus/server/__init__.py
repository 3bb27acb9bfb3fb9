"""The HTTP API. `app` is the ASGI app; `ARGUS_SERVER_CONFIG` names its config file.

A module of routes, such as `scenario_routes`, is listed in `application.ROUTE_MODULES` and exports:

    ROUTES: list[starlette.routing.BaseRoute]
    def openapi() -> tuple[dict, dict]    # Its paths and its schemas; see `openapi.operation`.

A handler runs on Trio, after the bearer check and the size limit:

    async def run(request: Request) -> Response:
        service = service_of(request)
        order = await read_order(request, Order)
        target_file = await service.load_target(order.target)   # Under the operator's policy.

        async def work(stream: Stream) -> None:
            with service.run_folder(stream.job) as folder:      # Set `folder.keep` as needed.
                stream.emit({"type": "phase", ...})

        return EventStream(service, work, run_id=order.run_id, organization_id=...)

Every `supervise()` inside `work` is interrupted when the caller leaves or the server stops, and
`work` then runs to its end. `with service.admit(run_id):` counts and interrupts a route that does
not stream. Raise `Refusal` for a status of your own; a `ConfigError` is 422, or 403 if the
policy caused it. Anything else that a caller names must be checked against `service.policy`.
"""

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
