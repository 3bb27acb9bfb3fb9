"""Run one lifecycle step, recording what it may create before it is sent."""

import uuid
from contextlib import suppress

from argus.core.cleanup import Intent
from argus.core.errors import AttemptError, RunStopped
from argus.transport.budget import Purpose
from argus.transport.captures import Captured, capture_all
from argus.transport.gate import Call
from argus.transport.outcomes import check_expectation, decode, http_error, not_json
from argus.transport.paths import MISSING
from argus.transport.predicates import holds
from argus.transport.recipes import names_nothing
from argus.transport.schema.lifecycle import Create, Step, Undo, WaitUntil
from argus.transport.schema.replies import SUCCESS_STATUSES
from argus.transport.stage import Stage
from argus.transport.undo import intent_record
from argus.transport.walk import variables_in

_CREATING = ("POST", "PUT", "PATCH")
_REDIRECTS = range(300, 400)
_NAME_TAKEN = (409, 412)
# A gateway gave up, and the service behind it may have gone on.
_UNDECIDED = (None, 502, 504)


async def run_step(stage: Stage, step: Create, call: Call | None = None) -> None:
    """`call` replaces the step's own request, and afterwards holds the response."""
    scope = stage.scope
    if step.if_present and not (
        step.if_present in scope.variables or scope.context.get(step.if_present)
    ):
        return
    purpose: Purpose = "setup" if isinstance(step, Step) else "provision"
    try:
        call = call or stage.call(purpose, step.request)
        # Before the grace, which fixes its own deadline, and before anything is promised.
        await stage.gate.queue(call)
        async with stage.gate.run.supervisor.grace(
            stage.gate.plan.transport.timeout.cleanup_grace_s
        ):
            await _send(stage, step, call)
        if step.wait_until:
            await _wait(stage, step.wait_until, purpose)
    except AttemptError as error:
        stage.failed_status = call.response.status if call and call.response else None
        raise AttemptError(error.code, f'Step "{step.id}" failed. {error}') from None


async def _send(stage: Stage, step: Create, call: Call) -> None:
    creation = _Creation(stage, step, call) if isinstance(step, Step) else None
    captured = None
    try:
        response = await stage.gate.send(call)
        document = decode(response)
        with suppress(AttemptError):
            captured = capture_all(step.capture, document, stage.scope)
        check_expectation(step.expect, response.status, document, stage.scope)
        if step.capture and document is MISSING:
            raise not_json()
        stage.scope.variables |= (captured or capture_all(step.capture, document, stage.scope)).ids
    finally:
        if creation:
            creation.conclude(captured)


async def _wait(stage: Stage, wait: WaitUntil, purpose: Purpose) -> None:
    for number in range(wait.max_polls):
        if number:
            await stage.gate.pause(wait.interval_s, stage.deadline)
        response = await stage.gate.send(stage.call(purpose, wait.request))
        if response.status in SUCCESS_STATUSES:
            if (document := decode(response)) is not MISSING and holds(
                wait.when, document, stage.scope
            ):
                return
        elif response.status != 404:  # What is not indexed yet is often not found.
            raise http_error(response.status, " to wait_until")
    raise AttemptError("wait_limit", f"wait_until did not hold after {wait.max_polls} requests.")


class _Creation:
    """The record of one step's resource, from before its request until its fate is known."""

    def __init__(self, stage: Stage, step: Step, call: Call) -> None:
        self._stage = stage
        self._step = step
        self._call = call
        self._creates = call.request.method in _CREATING
        self._descriptor = f'{call.request.method} {call.request.url} (step "{step.id}")'
        self._leftover_id = uuid.uuid4().hex[:12]
        self._intent: Intent | None = None
        gate = stage.gate
        try:
            gate.check_open("setup")
            gate.budget.check()
            if step.undo and not gate.budget.claim_cleanup():
                raise RunStopped(
                    "cleanup_reserve",
                    "No cleanup request is left to undo another resource, so it was not created. "
                    "Raise budget.cleanup_reserve, or resume.",
                )
        except RunStopped as stop:
            raise gate.run.stop(stop) from None
        # Recorded first: the create may land though its reply is lost.
        if step.undo:
            self._intent = self._promise(step.undo)
        elif self._creates:
            stage.undos.promise(self._leftover([f"{self._descriptor}, if it arrived"]))

    def conclude(self, captured: Captured | None) -> None:
        status = self._call.response.status if self._call.response else None
        accepted = status in self._step.expect.http_status
        refused = not self._call.left or (status in range(300, 500) and not accepted)
        names = []
        if self._creates and (status in SUCCESS_STATUSES or (accepted and status in _REDIRECTS)):
            ids = "".join(f" {k}={v}" for k, v in captured.ids.items()) if captured else ""
            names = (captured and captured.resources) or [self._descriptor + ids]
        if self._intent and self._step.undo:
            intent = self._bind(self._intent, self._step.undo)
            # After a conflict, the name that we chose belongs to someone else's object.
            if refused and ("request" not in intent["recipe"] or status in (None, *_NAME_TAKEN)):
                intent = {**intent, "recipe": intent["recipe"] | {"never_created": True}}
            self._stage.undos.note(intent_record({**intent, "resources": names}), sync=True)
        elif self._creates and (refused or status not in _UNDECIDED):
            self._stage.undos.note(self._leftover(names))

    def _promise(self, undo: Undo) -> Intent:
        stage, plan = self._stage, self._stage.gate.plan
        needs = [key for key, outer in stage.promised.items() if plan.depends_on(self._step, outer)]
        intent = self._bind(stage.new_intent(self._step.id, undo, needs=needs), undo)
        stage.undos.promise(intent_record(intent))
        stage.promised[intent["id"]] = self._step
        return intent

    def _bind(self, intent: Intent, undo: Undo) -> Intent:
        # Even an optional id is awaited: a DELETE without its filter could take everything.
        known = self._stage.scope.variables
        reads = (name for _, name in variables_in(undo.request))
        awaited = any(name in self._step.capture and name not in known for name in reads)
        if awaited or names_nothing(undo.request, self._stage.scope):
            return intent
        return self._stage.bound(intent, undo)

    def _leftover(self, names: list[str]) -> dict[str, object]:
        return {"type": "leftover", "id": self._leftover_id, "names": names}
