"""The API's routes. Each runs on Trio, after the bearer check and the size limit.

Raise `Refusal` for a status of your own; a `ConfigError` is 422, or 403 if the policy caused it.
Whatever a caller names must be checked against `service.policy`.
"""

import re
import uuid
from contextlib import ExitStack
from functools import cache, partial

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse

from argus.attacks.library import describe_probe, named_probes
from argus.core.jsondata import decode_json, encode_json
from argus.core.schema import M, validate
from argus.integration.catalog import catalog_entries
from argus.integration.cleanup import check_objects, recover
from argus.remote.orders import RunOrder
from argus.results.folder import reopen_journal
from argus.results.state import RunState
from argus.server.archive import NO_SUCH_RUN, Folder
from argus.server.attaching import follow
from argus.server.openapi import Api
from argus.server.probe_runs import describe, plan_order, serve_run
from argus.server.refusals import Refusal
from argus.server.scenario_runs import ScenarioCleanup, ScenarioRun, serve_scenario, set_up
from argus.server.service import service_of
from argus.server.streaming import HEADERS, EventStream

API = Api()

_NOT_GOING = "No run with this id is going."
_STILL_GOING = "The run is still going. Attach to it, or wait for it to end."
_BAD_LIMIT = "limit must be a whole number from 1 to 1000."
_OBJECT = {"type": "object"}
_ENTRY = _OBJECT | {"required": ["run_id", "kind", "status", "counts", "cleanup_complete"]}
_SCENARIO = _OBJECT | {"required": ["id", "name", "description", "scenario"]}
_CLEANED = _OBJECT | {"required": ["run_id", "organization_id", "complete", "gaps", "objects"]}


@API.route("GET /redteam/probes", {"type": "array", "items": _OBJECT})
async def list_probes(request: Request) -> Response:
    """The probe library."""
    return Response(await service_of(request).compute(_probes), media_type="application/json")


@API.route("POST /redteam/run/preflight", _OBJECT, RunOrder)
async def check_probes(request: Request) -> Response:
    """Check a run, and send nothing."""
    service = service_of(request)
    campaign = await plan_order(service, order := await _read_order(request, RunOrder))
    answer = await service.compute(describe, campaign)
    if order.resume and (folder := await service.archive.find(order.run_id or "")):
        answer["open"] = list((await service.compute(RunState, folder.path)).ledger.open)
    return JSONResponse(answer)


@API.route("POST /redteam/run", None, RunOrder)
async def run_probes(request: Request) -> Response:
    """Events: start, finding, record, heartbeat, then end or error."""
    order = await _read_order(request, RunOrder)
    work, run_id = partial(serve_run, order), order.run_id or str(uuid.uuid4())
    return EventStream(service_of(request), work, detach=order.detach, run_id=run_id)


@API.route("GET /redteam/runs", {"type": "array", "items": _ENTRY}, refusals={422: _BAD_LIMIT})
async def list_runs(request: Request) -> Response:
    """Runs and scenarios: those that are going, then the latest. ?limit= is 100 by default."""
    if not re.fullmatch(r"[1-9][0-9]{0,2}|1000", limit := request.query_params.get("limit", "100")):
        raise Refusal(422, _BAD_LIMIT)
    return JSONResponse(await service_of(request).archive.entries(int(limit)))


@API.route("GET /redteam/run/{run_id}", _OBJECT, refusals={404: NO_SUCH_RUN, 409: _STILL_GOING})
async def fetch_result(request: Request) -> Response:
    """The run.json of a run or scenario that has ended."""
    if (folder := await _folder_named(request)).live:
        raise Refusal(409, _STILL_GOING)
    path = await service_of(request).archive.result(folder)
    return FileResponse(path, headers={"cache-control": "no-store"}, media_type="application/json")


@API.route("GET /redteam/run/{run_id}/events", None, refusals={404: NO_SUCH_RUN})
async def attach(request: Request) -> Response:
    """A run's or scenario's events from the first, to its end. Leaving does not cancel it."""
    events = follow(await _folder_named(request), service_of(request).config.heartbeat_s)
    return StreamingResponse(events, headers=HEADERS)


@API.route("POST /redteam/run/{run_id}/cancel", _OBJECT, refusals={404: _NOT_GOING})
async def cancel(request: Request) -> Response:
    """Cancel a run. Its stream goes on through cleanup."""
    if not (job := service_of(request).jobs.get(request.path_params["run_id"])):
        raise Refusal(404, _NOT_GOING)
    job.interrupt("The caller cancelled the run.")
    return JSONResponse({"run_id": job.name, "cancelled": True})


@API.route("GET /redteam/scenarios", {"type": "array", "items": _SCENARIO})
async def list_scenarios(request: Request) -> Response:
    """The scenario catalog."""
    return Response(await service_of(request).compute(_scenarios), media_type="application/json")


@API.route("POST /redteam/scenario/run", None, ScenarioRun)
async def run_scenario(request: Request) -> Response:
    """Events: phase, object, heartbeat, finding, then end or error."""
    order = await _read_order(request, ScenarioRun)
    work, organization = partial(serve_scenario, order), order.organization_id
    return EventStream(service_of(request), work, run_id=order.run_id, organization_id=organization)


@API.route("POST /redteam/scenario/cleanup", _CLEANED, ScenarioCleanup)
async def clean_up(request: Request) -> Response:
    """Remove a run's own objects. The target is not called."""
    service = service_of(request)
    order = await _read_order(request, ScenarioCleanup)
    setup = await set_up(service, order)
    check_objects(setup, order.objects, "request")
    folder = await service.archive.find(order.run_id)
    with service.admit(order.run_id), ExitStack() as held:
        journal = None
        # The run's own folder hears of it, so that it can be pruned.
        if folder and folder.header().get("organization_id") == order.organization_id:
            held.enter_context(service.archive.use(folder))
            journal = held.enter_context(reopen_journal(folder.path, setup.redactor))
        report = await recover(setup, order.objects, journal)
    return JSONResponse(
        {"run_id": order.run_id, "organization_id": order.organization_id, **report}
    )


async def _folder_named(request: Request) -> Folder:
    if not (folder := await service_of(request).archive.find(request.path_params["run_id"])):
        raise Refusal(404, NO_SUCH_RUN)
    return folder


async def _read_order(request: Request, model: type[M]) -> M:
    try:
        document = decode_json(await request.body())
    except ValueError as error:
        raise Refusal(400, f"The request body is not valid JSON: {error}.") from None
    return validate(model, document, "request")


@cache
def _probes() -> str:
    return encode_json([describe_probe(probe) for probe in named_probes("all")])


@cache
def _scenarios() -> str:
    return encode_json(catalog_entries())
