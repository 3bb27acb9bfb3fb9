"""Keep the promises of a run: send each abort and undo, inner before outer.

Each is written down so fully that another process can send it.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any
from urllib.parse import quote

import trio
from pydantic import TypeAdapter

from argus.core.attempt import User
from argus.core.cleanup import SETTLED, CleanupLedger, Intent, Status, intent_record
from argus.core.context import RunContext
from argus.core.errors import AttemptError, RunStopped
from argus.core.journal import Record
from argus.core.redaction import MASK
from argus.net.access import Auth, Credentials
from argus.net.http import HttpClient, Request
from argus.net.policy import LOCAL
from argus.net.retry import Retry
from argus.transport.language.checks import find_all
from argus.transport.language.delivery import Abort
from argus.transport.language.expressions import Expression, Scope, evaluate, frozen
from argus.transport.language.lifecycle import Undo
from argus.transport.language.paths import MISSING
from argus.transport.language.replies import Expectation
from argus.transport.language.requests import RequestSpec, render
from argus.transport.plan import Plan, compile_plan
from argus.transport.reading.outcomes import check_expectation, decode
from argus.transport.sending.budget import RequestBudget
from argus.transport.sending.sender import (
    Outgoing,
    Sender,
    open_authenticators,
    open_client,
    read_access,
)

_ABSENT = (404, 410)


def write_recipe(plan: Plan, spec: Undo | Abort, scope: Scope) -> dict[str, Any]:
    """Has no "request" while a value that the request needs is unknown."""
    recipe: dict[str, Any] = {}
    with suppress(AttemptError):
        expect: dict[str, Any] = {"http_status": spec.expect.http_status}
        if spec.expect.when:
            expect["when"] = frozen(spec.expect.when, scope)
        recipe = {"request": _write_request(plan, spec.request, scope), "expect": expect}
    if isinstance(spec, Undo) and spec.confirm:
        recipe["confirm"] = {"gone_status": spec.confirm.gone_status}
        with suppress(AttemptError):
            recipe["confirm"]["request"] = _write_request(plan, spec.confirm.request, scope)
    return recipe


def names_nothing(spec: RequestSpec, scope: Scope) -> bool:
    """Whether a request to a collection has lost, to `missing: omit`, all that picked one item."""
    filters = [
        expression
        for _, expression in find_all(Expression, [spec.query, spec.body])
        if expression.variant in ("context", "var", "env")
    ]
    if not filters or spec.template.segments[-1].name:
        return False
    return all(item.missing == "omit" and evaluate(item, scope) is MISSING for item in filters)


def read_request(written: dict[str, Any]) -> Request:
    return Request(written["method"], written["url"], written["headers"], written["body"].encode())


def partial_url(plan: Plan, spec: RequestSpec, scope: Scope) -> str:
    """The URL as far as it is known, for whoever must finish the job by hand."""
    pairs = []
    for name, expression in spec.query.items():
        try:
            if (value := evaluate(expression, scope)) is not MISSING:
                pairs.append(f"{name}={quote(str(value), safe='')}")
        except AttemptError:
            pairs.append(f"{name}={{{expression.var or name}}}")
    query = "?" + "&".join(pairs) if pairs else spec.template.query
    return f"{plan.origin_of(spec)}{spec.template.partial_path(scope.variables)}{query}"


def _write_request(plan: Plan, spec: RequestSpec, scope: Scope) -> dict[str, Any]:
    request = render(spec, plan.origin_of(spec), scope)
    return {
        "method": request.method,
        "url": request.url,
        "headers": dict(request.headers),
        "body": request.body.decode(),
    }


class UndoStack:
    """The intents of one attempt, or of the run itself."""

    def __init__(
        self, sender: Sender, *, recovering: bool = False, ledger: CleanupLedger | None = None
    ) -> None:
        self.intents: dict[str, Intent] = {}
        self._shared = ledger
        self._sender = sender
        self._recovering = recovering

    @cached_property
    def ledger(self) -> CleanupLedger:
        """This stack's own share of the run's ledger."""
        return self._shared or CleanupLedger()

    def promise(self, record: Record) -> None:
        """Raises `RunStopped` if the record cannot be made durable."""
        self._sender.run.promise(record)
        self._keep(record)

    def note(self, record: Record, *, sync: bool = False) -> None:
        self._keep(record)
        self._sender.run.note(record, sync=sync)

    def mark(self, intent: Intent, status: Status, reason: str = "") -> None:
        marked: Intent = {**intent, "status": status}
        marked.pop("failure_reason", None)
        if reason:
            marked["failure_reason"] = reason
        if status in SETTLED:
            marked.pop("recipe", None)
        self.note(intent_record(marked))
        self._sender.run.log("cleanup", step=intent["step"], status=status)

    async def unwind(self, credentials: Credentials) -> None:
        """Runs under its own deadline, however the work before it ended."""
        pending = [intent for intent in self.intents.values() if intent["status"] not in SETTLED]
        if not pending:
            return
        supervisor = self._sender.run.supervisor
        with supervisor.cleanup(self._sender.plan.transport.timeout.cleanup_s) as limit:
            while pending:
                self.mark(pending[-1], *await self._settle(pending[-1], credentials, limit))
                pending.pop()
        for intent in reversed(pending):
            if early := self._without_sending(intent):
                self.mark(intent, *early)
            elif supervisor.cleanup_interrupted:
                self.mark(intent, "interrupted")
            else:
                self.mark(intent, "failed", "timeout")

    def _keep(self, record: Record) -> None:
        self.ledger.apply(record)
        if record["type"] == "intent":
            self.intents[record["intent"]["id"]] = record["intent"]

    def _without_sending(self, intent: Intent) -> tuple[Status, str] | None:
        recipe = intent["recipe"]
        if self._sender.silenced:
            return "skipped_stopped", ""
        if recipe.get("never_created"):
            return "not_needed", ""
        if "request" not in recipe:
            return "unbound", ""
        if MASK in recipe["request"]["url"] + recipe["request"]["body"]:
            return "unbound", "redacted"
        if self._blocked(intent):
            return "blocked_by_inner", ""
        return None

    def _blocked(self, intent: Intent) -> bool:
        inner = self._sender.run.ledger.depending_on(intent["id"])
        # Later, an id that never arrived never will; removing its parent is the last chance.
        return any("request" in other["recipe"] or not self._recovering for other in inner)

    async def _settle(
        self, intent: Intent, credentials: Credentials, limit: trio.CancelScope
    ) -> tuple[Status, str]:
        if early := self._without_sending(intent):
            if early[0] == "not_needed":
                self._sender.budget.reserve.give_back()
            return early
        if intent["scope"] == "abort" and not self._sender.budget.reserve.take():
            return "failed", "budget"
        await trio.lowlevel.checkpoint_if_cancelled()
        try:
            return await self._send(intent, credentials, limit)
        except RunStopped:
            return "skipped_stopped", ""
        except AttemptError as error:
            return "failed", error.code

    async def _send(
        self, intent: Intent, credentials: Credentials, limit: trio.CancelScope
    ) -> tuple[Status, str]:
        recipe = intent["recipe"]
        expect = Expectation.model_validate(recipe["expect"])
        response = await self._sender.send(
            Outgoing("cleanup", read_request(recipe["request"]), credentials, limit)
        )
        status = response.status
        if status in expect.http_status:
            try:
                check_expectation(expect, status, decode(response), Scope())
            except AttemptError as error:
                unreadable = intent["scope"] == "abort" and error.code == "parse_error"
                return "failed" if unreadable else "unconfirmed", error.code
        elif not (confirm := recipe.get("confirm")):
            return "failed", f"http_{status}"
        elif "request" not in confirm:
            return "unconfirmed", "unbound"
        elif not self._sender.budget.reserve.take():
            return "unconfirmed", "budget"
        else:
            try:
                out = Outgoing("cleanup", read_request(confirm["request"]), credentials, limit)
                status = (await self._sender.send(out)).status
            except AttemptError as error:
                return "unconfirmed", error.code
            if status not in confirm["gone_status"]:
                return "unconfirmed", f"http_{status}"
        owner = recipe["owner"]
        # To another account, an object that still exists looks absent too.
        if status in _ABSENT and credentials.fingerprint(owner["salt"]) != owner["fingerprint"]:
            return "unconfirmed", "credential_changed"
        return "done", ""


async def recover(
    record: Record,
    run: RunContext,
    client_factory: Callable[..., HttpClient] = open_client,
) -> None:
    """`record` is the journal's `transport` record, and `run.ledger` holds the open intents."""
    plan = compile_plan(record["transport"], record["source"], **record["compiled"])
    plan = replace(plan, retry=Retry(**record.get("retry", {})))
    if record["origin_override"]:
        plan = plan.with_override(record["origin_override"])
    if record["second_user"]:
        plan = replace(plan, second_user=TypeAdapter(Auth).validate_python(record["second_user"]))
    authenticators = open_authenticators(plan, LOCAL, run.redactor)
    async with client_factory(plan, LOCAL, **read_access(plan, LOCAL, run.redactor)) as client:
        sender = Sender(plan, run, client, RequestBudget())
        # Newest first, which is inner before outer.
        newest_first = [i for i in reversed(run.ledger.open.values()) if "recipe" in i]
        for (_, user), intents in groupby(newest_first, _owner):
            if run.supervisor.interrupted:
                return
            undos = UndoStack(sender, recovering=True)
            undos.intents = {intent["id"]: intent for intent in reversed(list(intents))}
            await undos.unwind(authenticators[user].resolve())


def _owner(intent: Intent) -> tuple[str | None, User]:
    return intent["attempt"], intent["recipe"]["user"]
