"""The routes that list integration scenarios, run one, and clean up after one."""

from dataclasses import replace
from functools import cache, partial
from typing import Annotated, Any

from pydantic import Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from argus.core.jsondata import encode_json
from argus.core.redaction import Redactor
from argus.integration.catalog import catalog_entries
from argus.integration.cleanup import check_objects, recover
from argus.integration.folder import run_in_folder
from argus.integration.objects import ScenarioObject
from argus.integration.preflight import preflight
from argus.integration.runner import Event
from argus.integration.setup import Order, Setup, Uuid
from argus.server.openapi import Json, operation, schemas_of
from argus.server.refusals import read_order
from argus.server.service import Service, service_of
from argus.server.streaming import EventStream, Stream
from argus.targets.loading import TargetFile


class ScenarioRun(Order):
    organization_id: Uuid
    target: dict[str, Any]


class ScenarioCleanup(Order):
    organization_id: Uuid
    # Accepted so that a run's request can be reused, and never looked at.
    target: dict[str, Any] | None = None
    objects: Annotated[list[ScenarioObject], Field(max_length=500)]


async def list_scenarios(request: Request) -> Response:
    return Response(await service_of(request).compute(_listing), media_type="application/json")


async def run(request: Request) -> Response:
    service = service_of(request)
    service.check_room()
    order = await read_order(request, ScenarioRun)
    setup = await _set_up(service, order)
    file = await service.load_target(order.target)
    await preflight(setup, file, order.target)
    work = partial(_stream_run, service, setup, file)
    return EventStream(service, work, run_id=order.run_id, organization_id=order.organization_id)


async def clean_up(request: Request) -> Response:
    service = service_of(request)
    order = await read_order(request, ScenarioCleanup)
    setup = await _set_up(service, order)
    check_objects(setup, order.objects, "request")
    with service.admit(order.run_id):
        report = await recover(setup, order.objects)
    return JSONResponse(
        {"run_id": order.run_id, "organization_id": order.organization_id, **report}
    )


async def _set_up(service: Service, order: Order) -> Setup:
    # A driver's own services are public. An endpoint that the caller names must be allowed.
    policy = replace(service.policy, public=service.config.allow.public)
    return await service.compute(Setup, order, policy, Redactor())


async def _stream_run(service: Service, setup: Setup, file: TargetFile, stream: Stream) -> None:
    def emit(event: Event) -> None:
        if event["type"] != "heartbeat":  # The stream has its own.
            stream.emit(event)

    with service.run_folder(stream.job) as folder:
        # A later `cleanup` of this folder then keeps to the server's rule on addresses.
        origins = sorted(map(str, service.policy.origins))
        path = folder.path
        result = await run_in_folder(setup, file, path, emit, allowed_origins=origins)
        folder.keep = bool(result.run.ledger.open)
        if not folder.keep:
            # Findings refer to its raw records, so it stays, under a name that asks no cleanup.
            path = path.rename(path.with_name(path.name.replace("run-", "records-", 1)))
    stopped = result.run.stopped
    stream.emit(
        {
            "type": "end",
            "outcome": result.finding["evidence"]["scenario"]["outcome"],
            "verdict": result.finding["verdict"],
            "stop_reason": "cancelled" if stream.job.cause else stopped and stopped.reason,
            "cleanup": result.cleanup,
            "folder": path.name,
        }
    )


@cache
def _listing() -> str:
    return encode_json(catalog_entries())


ROUTES = [
    Route("/redteam/scenarios", list_scenarios),
    Route("/redteam/scenario/run", run, methods=["POST"]),
    Route("/redteam/scenario/cleanup", clean_up, methods=["POST"]),
]


def openapi() -> tuple[Json, Json]:
    entry = {"type": "object", "required": ["id", "name", "description", "scenario"]}
    fields = ["run_id", "organization_id", "complete", "gaps", "objects"]
    events = "Events: phase, object, heartbeat, finding, then end or error."
    paths = {
        "/redteam/scenarios": {
            "get": operation("The scenario catalog.", {"type": "array", "items": entry})
        },
        "/redteam/scenario/run": {"post": operation(events, None, body=ScenarioRun)},
        "/redteam/scenario/cleanup": {
            "post": operation(
                "Remove a run's own objects. The target is not called.",
                {"type": "object", "required": fields},
                body=ScenarioCleanup,
            )
        },
    }
    return paths, schemas_of(ScenarioRun, ScenarioCleanup)
