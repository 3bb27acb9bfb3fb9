"""Set a caller's scenario up, and run it in a worker."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from argus.core.redaction import Redactor
from argus.integration.folder import run_in_folder
from argus.integration.objects import ScenarioObject
from argus.integration.preflight import preflight
from argus.integration.runner import Event
from argus.integration.setup import Order, Setup, Uuid
from argus.server.service import Service
from argus.server.worker import Ended, Worker


class ScenarioRun(Order):
    organization_id: Uuid
    target: dict[str, Any]


class ScenarioCleanup(Order):
    organization_id: Uuid
    # Accepted so that a run's request can be reused, and never looked at.
    target: dict[str, Any] | None = None
    objects: Annotated[list[ScenarioObject], Field(max_length=500)]


async def set_up(service: Service, order: Order) -> Setup:
    # A driver's own services are public. An endpoint that the caller names must be allowed.
    policy = replace(service.policy, public=service.config.allow.public)
    return await service.compute(Setup, order, policy, Redactor())


async def serve_scenario(order: ScenarioRun, worker: Worker) -> Ended:
    def emit(event: Event) -> None:
        if event["type"] != "heartbeat":  # The stream has its own.
            worker.emit(event)

    service = worker.service
    setup = await set_up(service, order)
    file = await service.load_target(order.target)
    await preflight(setup, file, order.target)
    result = await run_in_folder(
        setup,
        file,
        await worker.begin(),
        emit,
        # Nobody else may be left to clean up after a caller who has gone.
        patient=lambda: not service.stopping,
        organization_id=order.organization_id,
        # A later `cleanup` of this folder then keeps to the server's rule on addresses.
        allowed_origins=sorted(map(str, service.policy.origins)),
    )
    stopped = result.run.stopped
    end = {
        "outcome": result.finding["evidence"]["scenario"]["outcome"],
        "verdict": result.finding["verdict"],
        "stop_reason": "cancelled" if worker.job.cause else stopped and stopped.reason,
        "cleanup": result.cleanup,
    }
    return Ended(end, cleaned_up=not result.run.ledger.open)
