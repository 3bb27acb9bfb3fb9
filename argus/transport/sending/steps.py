"""Run lifecycle steps, recording what each may create before it is sent."""

import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import trio

from argus.core.attempt import User
from argus.core.cleanup import Intent, intent_record
from argus.core.errors import AttemptError, RunStopped
from argus.core.schema import Model
from argus.net.access import Credentials
from argus.transport.language.checks import find_all, variables_in
from argus.transport.language.delivery import Abort
from argus.transport.language.expressions import (
    Predicate,
    Scope,
    Tap,
    declare,
    describe,
    evaluate,
    evaluate_fields,
    holds,
)
from argus.transport.language.lifecycle import (
    Create,
    Extraction,
    Find,
    Provision,
    Step,
    Undo,
    WaitUntil,
)
from argus.transport.language.paths import MISSING
from argus.transport.language.replies import SUCCESS_STATUSES
from argus.transport.language.requests import RequestSpec, render
from argus.transport.plan import Plan
from argus.transport.reading.ids import (
    Captured,
    Id,
    capture_all,
    capture_item,
    require_id,
    require_segment,
)
from argus.transport.reading.outcomes import check_expectation, decode, http_error, not_json
from argus.transport.sending.budget import Purpose
from argus.transport.sending.sender import Outgoing, Sender
from argus.transport.sending.undo import (
    UndoStack,
    names_nothing,
    partial_url,
    write_recipe,
)

_CREATING = ("POST", "PUT", "PATCH")
_REDIRECTS = range(300, 400)
_NAME_TAKEN = (409, 412)
# A gateway gave up, and the service behind it may have gone on.
_UNDECIDED = (None, 502, 504)


@dataclass(slots=True, eq=False, repr=False)
class Stage:
    """What the requests of one turn, or of the run's own setup, have in common."""

    sender: Sender
    scope: Scope
    credentials: Credentials
    undos: UndoStack
    limit: trio.CancelScope
    user: User = "first"
    # None for the run's own setup.
    attempt: str | None = None
    harmless: bool = False
    # The steps that have promised an undo so far, the run's included, by intent id.
    promised: dict[str, Step] = field(default_factory=dict)
    # The status of the reply that failed a step.
    failed_status: int | None = None
    latest: Outgoing | None = None
    # The header that names the conversation's session, once a reply has given it.
    session_header: dict[str, str] = field(default_factory=dict)

    def outgoing(self, purpose: Purpose, spec: RequestSpec, tap: Tap | None = None) -> Outgoing:
        request = render(spec, self.sender.plan.origin_of(spec), self.scope, tap)
        if (
            self.session_header
            and spec.template.origin == self.sender.plan.transport.request.template.origin
        ):
            request = replace(request, headers={**request.headers, **self.session_header})
        reads = purpose == "poll" or spec.method == "GET"
        repeatable = self.harmless if purpose == "submission" else reads
        self.latest = Outgoing(purpose, request, self.credentials, self.limit, repeatable)
        return self.latest

    def new_intent(self, step: str, spec: Undo | Abort, **recipe: Any) -> Intent:
        scope: Literal["run", "attempt", "abort"] = "run" if self.attempt is None else "attempt"
        salt = self.sender.run.run_id
        owner = {"salt": salt, "fingerprint": self.credentials.fingerprint(salt)}
        return {
            "id": uuid.uuid4().hex[:12],
            "step": step,
            "scope": "abort" if isinstance(spec, Abort) else scope,
            "attempt": self.attempt,
            "status": "unbound",
            "method": spec.request.method,
            "url": partial_url(self.sender.plan, spec.request, self.scope),
            "resources": [],
            "recipe": {"user": self.user, "owner": owner, **recipe},
        }

    def bound(self, intent: Intent, spec: Undo | Abort) -> Intent:
        """The intent with its request filled in, if the scope now has all that it needs."""
        recipe = intent["recipe"] | write_recipe(self.sender.plan, spec, self.scope)
        if "request" not in recipe:
            return intent
        return {**intent, "recipe": recipe, "status": "pending", "url": recipe["request"]["url"]}


def rehearse(plan: Plan, scope: Scope, *, with_run: bool) -> None:
    """Raise now what a later request would, when a resource or a job would already exist.

    Nothing is sent. A stand-in takes the place of each value that a reply will give.
    """
    transport, lifecycle = plan.transport, plan.transport.lifecycle

    def expect(names: Iterable[str]) -> None:
        scope.variables |= dict.fromkeys(names, "x")

    def bind(what: str, *parts: Any) -> None:
        try:
            for _, part in find_all(Model, list(parts)):
                if isinstance(part, RequestSpec):
                    render(part, part.template.origin, scope)
                elif isinstance(part, Predicate) and part.equals:
                    evaluate(part.equals, scope)
                elif isinstance(part, Extraction) and part.expect_prefix:
                    evaluate(part.expect_prefix, scope)
        except AttemptError as error:
            raise AttemptError(
                error.code, f"{what} could not be made, so nothing was sent. {error}"
            ) from None

    def play(steps: list[Step]) -> None:
        for step in (step for step in steps if _is_due(step, scope)):
            expect(step.capture)
            bind(f'A later request of step "{step.id}"', step.capture, step.wait_until)
            if step.undo:
                bind(f'The undo of step "{step.id}"', step.undo.request, step.undo.expect)
                if names_nothing(step.undo.request, scope):
                    cause = "has no value left that picks its object, so nothing was sent."
                    raise AttemptError("missing_value", f'The undo of step "{step.id}" {cause}')

    if with_run:
        try:
            declare(transport.let.run, scope, str, int, float, bool)
        except AttemptError:
            return  # The run's setup meets it too, before any request, and ends the run.
        for find in lifecycle.provision.find if lifecycle.provision else ():
            expect(find.capture)
        play(lifecycle.run)
    declare(transport.let.conversation, scope, str, int)
    play(lifecycle.conversation)
    declare(transport.let.attempt, scope, str, int)
    play(lifecycle.attempt)
    if plan.poll:
        expect(plan.poll.selectors)
        bind("The poll or the abort", plan.poll, transport.outcome)


def _is_due(step: Create, scope: Scope) -> bool:
    name = step.if_present
    return not name or name in scope.variables or bool(scope.context.get(name))


async def run_step(stage: Stage, step: Create, out: Outgoing | None = None) -> None:
    """`out` replaces the step's own request, and afterwards holds the response."""
    if not _is_due(step, stage.scope):
        return
    purpose: Purpose = "setup" if isinstance(step, Step) else "provision"
    try:
        out = out or stage.outgoing(purpose, step.request)
        # Before the grace, which fixes its own deadline, and before anything is promised.
        await stage.sender.queue(out)
        async with stage.sender.run.supervisor.grace(
            stage.sender.plan.transport.timeout.cleanup_grace_s
        ):
            await _send(stage, step, out)
        if step.wait_until:
            await _wait(stage, step.wait_until, purpose)
    except AttemptError as error:
        stage.failed_status = out.response.status if out and out.response else None
        raise AttemptError(error.code, f'Step "{step.id}" failed. {error}') from None


async def _send(stage: Stage, step: Create, out: Outgoing) -> None:
    creation = _Creation(stage, step, out) if isinstance(step, Step) else None
    captured = None
    try:
        response = await stage.sender.send(out)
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
            await stage.sender.pause(wait.interval_s, stage.limit.deadline)
        response = await stage.sender.send(stage.outgoing(purpose, wait.request))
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

    def __init__(self, stage: Stage, step: Step, out: Outgoing) -> None:
        self._stage = stage
        self._step = step
        self._out = out
        self._creates = out.request.method in _CREATING
        # As the file has it. A bound or captured value may be a credential, such as a signed URL.
        url = f"{stage.sender.plan.origin_of(step.request)}{step.request.template.partial_path({})}"
        self._descriptor = f'{out.request.method} {url} (step "{step.id}")'
        self._leftover_id = uuid.uuid4().hex[:12]
        self._intent: Intent | None = None
        sender = stage.sender
        try:
            sender.check_open("setup")
            sender.budget.check()
            if step.undo and not sender.budget.reserve.take():
                raise RunStopped(
                    "cleanup_reserve",
                    "No cleanup request is left to undo another resource, so it was not created. "
                    "Raise budget.cleanup_reserve, or resume.",
                )
        except RunStopped as stop:
            raise sender.run.stop(stop) from None
        # Recorded first: the create may land though its reply is lost.
        if step.undo:
            self._intent = self._promise(step.undo)
        elif self._creates:
            stage.undos.promise(self._leftover([f"{self._descriptor}, if it arrived"]))

    def conclude(self, captured: Captured | None) -> None:
        status = self._out.response.status if self._out.response else None
        accepted = status in self._step.expect.http_status
        refused = not self._out.left or (status in range(300, 500) and not accepted)
        names = []
        if self._creates and (status in SUCCESS_STATUSES or (accepted and status in _REDIRECTS)):
            names = (captured and captured.resources) or [self._descriptor]
        if self._intent and self._step.undo:
            intent = self._bind(self._intent, self._step.undo)
            # After a conflict, the name that we chose belongs to someone else's object.
            if refused and ("request" not in intent["recipe"] or status in (None, *_NAME_TAKEN)):
                intent = {**intent, "recipe": intent["recipe"] | {"never_created": True}}
            self._stage.undos.note(intent_record({**intent, "resources": names}), sync=True)
        elif self._creates and (refused or status not in _UNDECIDED):
            self._stage.undos.note(self._leftover(names))

    def _promise(self, undo: Undo) -> Intent:
        stage, plan = self._stage, self._stage.sender.plan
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


async def provide(stage: Stage, provision: Provision) -> None:
    failed = await _find_all(stage, provision)
    if failed is provision.find[-1] and provision.create:
        creating = replace(stage, scope=stage.scope.including({}))
        for step in provision.create:
            await run_step(creating, step)
        failed = await _find_all(stage, provision)
    if failed:
        lines = [f'Provision step "{failed.id}" found nothing.', failed.hint, *checklist(provision)]
        raise RunStopped("not_provisioned", "\n".join(filter(None, lines)))


def checklist(provision: Provision) -> list[str]:
    """What a person must prepare. No value is resolved."""
    lines = [provision.manual.title] if provision.manual.title else []
    lines += [f"  {number}. {step}" for number, step in enumerate(provision.manual.steps, 1)]
    lines.append("Checklist:")
    for find in provision.find:
        for name, capture in find.capture.items():
            lines.append(
                f"  [ ] {find.id}: exactly one item in {capture.items} "
                f"where {describe(capture.where)} (gives {name})"
            )
    return lines


async def _find_all(stage: Stage, provision: Provision) -> Find | None:
    """Return the first step that matched nothing."""
    for find in provision.find:
        try:
            ids = _given(find, stage.scope) or await _look_up(stage, find)
        except AttemptError as error:
            message = f'Provision step "{find.id}" failed. {error} {find.hint}'
            raise AttemptError(error.code, message.strip()) from None
        if not ids:
            return find
        stage.scope.variables |= ids
    return None


def _given(find: Find, scope: Scope) -> dict[str, Id] | None:
    values = evaluate_fields(find.given, scope)
    if values.keys() != find.capture.keys():
        return None
    for name, value in values.items():
        require_id(value, f"The given {name}")
        if find.capture[name].last_segment:
            require_segment(str(value), f"The given {name}")
    return values


async def _look_up(stage: Stage, find: Find) -> dict[str, Id] | None:
    response = await stage.sender.send(stage.outgoing("provision", find.request))
    document = decode(response)
    check_expectation(find.expect, response.status, document, stage.scope)
    if document is MISSING:
        raise not_json()
    ids = {}
    for name, capture in find.capture.items():
        if (found := capture_item(name, capture, document, stage.scope)) is None:
            return None
        ids[name] = found
    return ids
