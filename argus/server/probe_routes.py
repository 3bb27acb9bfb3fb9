"""The routes that list probes and run them, and the one that clients connect to."""

from functools import cache, partial

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket

from argus.core.jsondata import encode_json
from argus.probes.describing import describe_probe
from argus.probes.library import library
from argus.remote import wire
from argus.remote.orders import RunOrder
from argus.server.openapi import Json, operation, schemas_of
from argus.server.probe_runs import describe, plan_order, stream_run
from argus.server.refusals import Refusal, read_order
from argus.server.service import service_of
from argus.server.streaming import EventStream

_NO_SUCH_RUN = "No run with this id is going."


async def list_probes(request: Request) -> Response:
    return Response(await service_of(request).compute(_listing), media_type="application/json")


async def preflight(request: Request) -> Response:
    service = service_of(request)
    campaign = await plan_order(service, await read_order(request, RunOrder))
    return JSONResponse(await service.compute(describe, campaign))


async def run(request: Request) -> Response:
    service = service_of(request)
    service.check_room()
    order = await read_order(request, RunOrder)
    campaign = await plan_order(service, order)
    header = await service.compute(campaign.header)
    header["run_id"] = order.run_id or header["run_id"]
    header["allowed_origins"] = sorted(map(str, service.policy.origins))
    work = partial(stream_run, service, campaign, header)
    return EventStream(service, work, run_id=header["run_id"])


async def cancel(request: Request) -> Response:
    if not (job := service_of(request).jobs.get(request.path_params["run_id"])):
        raise Refusal(404, _NO_SUCH_RUN)
    job.interrupt("The caller cancelled the run.")
    return JSONResponse({"run_id": job.name, "cancelled": True})


async def connect(socket: WebSocket) -> None:
    await service_of(socket).bridge.serve(socket)


@cache
def _listing() -> str:
    return encode_json([describe_probe(probe) for probe in library()])


ROUTES = [
    Route("/redteam/probes", list_probes),
    Route("/redteam/run/preflight", preflight, methods=["POST"]),
    Route("/redteam/run", run, methods=["POST"]),
    Route("/redteam/run/{run_id}/cancel", cancel, methods=["POST"]),
    WebSocketRoute(wire.PATH, connect),
]


def openapi() -> tuple[Json, Json]:
    anything = {"type": "object"}
    run_id = {"name": "run_id", "in": "path", "required": True, "schema": {"type": "string"}}
    paths = {
        "/redteam/probes": {
            "get": operation("The probe library.", {"type": "array", "items": anything})
        },
        "/redteam/run/preflight": {
            "post": operation("Check a run, and send nothing.", anything, body=RunOrder)
        },
        "/redteam/run": {
            "post": operation(
                "Events: start, finding, record, heartbeat, then end or error.", None, body=RunOrder
            )
        },
        "/redteam/run/{run_id}/cancel": {
            "post": operation(
                "Cancel a run. Its stream goes on through cleanup.",
                anything,
                parameters=[run_id],
                refusals={404: _NO_SUCH_RUN},
            )
        },
    }
    return paths, schemas_of(RunOrder)
