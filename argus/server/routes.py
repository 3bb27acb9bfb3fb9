"""The API's routes. Each runs on Trio, after the bearer check and the size limit.

Raise `Refusal` for a status of your own; a `ConfigError` is 422, or 403 if the policy caused it.
Whatever a caller names must be checked against `service.policy`.
"""

from dataclasses import replace
from functools import cache, partial
from typing import Annotated, Any

from pydantic import Field
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from argus.attacks.library import describe_probe, library
from argus.core.jsondata import decode_json, encode_json
from argus.core.redaction import Redactor
from argus.core.schema import M, validate
from argus.integration.catalog import catalog_entries
from argus.integration.cleanup import check_objects, recover
from argus.integration.folder import run_in_folder
from argus.integration.objects import ScenarioObject
from argus.integration.preflight import preflight
from argus.integration.runner import Event
from argus.integration.setup import Order, Setup, Uuid
from argus.remote.orders import RunOrder
from argus.server.openapi import Api
from argus.server.probe_runs import describe, plan_order, stream_run
from argus.server.refusals import Refusal
from argus.server.service import Service, service_of
from argus.server.streaming import EventStream, Stream
from argus.targets.loading import TargetFile

API = Api()

_NO_SUCH_RUN = "No run with this id is going."
_OBJECT = {"type": "object"}
_SCENARIO = _OBJECT | {"required": ["id", "name", "description", "scenario"]}
_CLEANED = _OBJECT | {"required": ["run_id", "organization_id", "complete", "gaps", "objects"]}


class ScenarioRun(Order):
    organization_id: Uuid
    target: dict[str, Any]


class ScenarioCleanup(Order):
    organization_id: Uuid
    # Accepted so that a run's request can be reused, and never looked at.
    target: dict[str, Any] | None = None
    objects: Annotated[list[ScenarioObject], Field(max_length=500)]


@API.route("GET /redteam/probes", {"type": "array", "items": _OBJECT})
async def list_probes(request: Request) -> Response:
    """The probe library."""
    return Response(await service_of(request).compute(_probes), media_type="application/json")


@API.route("POST /redteam/run/preflight", _OBJECT, RunOrder)
async def check_probes(request: Request) -> Response:
    """Check a run, and send nothing."""
    service = service_of(request)
    campaign = await plan_order(service, await _read_order(request, RunOrder))
    return JSONResponse(await service.compute(describe, campaign))


@API.route("POST /redteam/run", None, RunOrder)
async def run_probes(request: Request) -> Response:
    """Events: start, finding, record, heartbeat, then end or error."""
    service = service_of(request)
    service.check_room()
    order = await _read_order(request, RunOrder)
    campaign = await plan_order(service, order)
    header = await service.compute(campaign.header)
    header["run_id"] = order.run_id or header["run_id"]
    header["allowed_origins"] = sorted(map(str, service.policy.origins))
    work = partial(stream_run, service, campaign, header)
    return EventStream(service, work, run_id=header["run_id"])


@API.route("POST /redteam/run/{run_id}/cancel", _OBJECT, refusals={404: _NO_SUCH_RUN})
async def cancel(request: Request) -> Response:
    """Cancel a run. Its stream goes on through cleanup."""
    if not (job := service_of(request).jobs.get(request.path_params["run_id"])):
        raise Refusal(404, _NO_SUCH_RUN)
    job.interrupt("The caller cancelled the run.")
    return JSONResponse({"run_id": job.name, "cancelled": True})


@API.route("GET /redteam/scenarios", {"type": "array", "items": _SCENARIO})
async def list_scenarios(request: Request) -> Response:
    """The scenario catalog."""
    return Response(await service_of(request).compute(_scenarios), media_type="application/json")


@API.route("POST /redteam/scenario/run", None, ScenarioRun)
async def run_scenario(request: Request) -> Response:
    """Events: phase, object, heartbeat, finding, then end or error."""
    service = service_of(request)
    service.check_room()
    order = await _read_order(request, ScenarioRun)
    setup = await _set_up(service, order)
    file = await service.load_target(order.target)
    await preflight(setup, file, order.target)
    work = partial(_stream_scenario, service, setup, file)
    return EventStream(service, work, run_id=order.run_id, organization_id=order.organization_id)


@API.route("POST /redteam/scenario/cleanup", _CLEANED, ScenarioCleanup)
async def clean_up(request: Request) -> Response:
    """Remove a run's own objects. The target is not called."""
    service = service_of(request)
    order = await _read_order(request, ScenarioCleanup)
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


async def _stream_scenario(
    service: Service, setup: Setup, file: TargetFile, stream: Stream
) -> None:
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


async def _read_order(request: Request, model: type[M]) -> M:
    try:
        document = decode_json(await request.body())
    except ValueError as error:
        raise Refusal(400, f"The request body is not valid JSON: {error}.") from None
    return validate(model, document, "request")


@cache
def _probes() -> str:
    return encode_json([describe_probe(probe) for probe in library()])


@cache
def _scenarios() -> str:
    return encode_json(catalog_entries())
