"""Keep the promises of a run: send each abort and undo once, inner before outer."""

import trio

from argus.core.cleanup import SETTLED, CleanupLedger, Intent, Status
from argus.core.errors import AttemptError, RunStopped
from argus.core.journal import Record
from argus.core.redaction import MASK
from argus.net.auth import Credentials
from argus.transport.expressions import Scope
from argus.transport.gate import Call, Gate
from argus.transport.outcomes import check_expectation, decode
from argus.transport.recipes import read_request
from argus.transport.schema.replies import Expectation

_ABSENT = (404, 410)


class UndoStack:
    """The intents of one attempt, or of the run itself."""

    def __init__(self, gate: Gate, *, recovering: bool = False) -> None:
        self.intents: dict[str, Intent] = {}
        # This stack's own share of the run's ledger.
        self.ledger = CleanupLedger()
        self._gate = gate
        self._recovering = recovering

    def promise(self, record: Record) -> None:
        """Raises `RunStopped` if the record cannot be made durable."""
        self._gate.run.promise(record)
        self._keep(record)

    def note(self, record: Record, *, sync: bool = False) -> None:
        self._keep(record)
        self._gate.run.note(record, sync=sync)

    def mark(self, intent: Intent, status: Status, reason: str = "") -> None:
        marked: Intent = {**intent, "status": status}
        marked.pop("failure_reason", None)
        if reason:
            marked["failure_reason"] = reason
        if status in SETTLED:
            marked.pop("recipe", None)
        self.note(intent_record(marked))
        self._gate.run.log("cleanup", step=intent["step"], status=status)

    async def unwind(self, credentials: Credentials) -> None:
        """Runs under its own deadline, however the work before it ended."""
        pending = [intent for intent in self.intents.values() if intent["status"] not in SETTLED]
        if not pending:
            return
        supervisor = self._gate.run.supervisor
        with supervisor.cleanup(self._gate.plan.transport.timeout.cleanup_s) as limit:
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
        if self._gate.silenced:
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
        inner = self._gate.run.ledger.depending_on(intent["id"])
        # Later, an id that never arrived never will; removing its parent is the last chance.
        return any("request" in other["recipe"] or not self._recovering for other in inner)

    async def _settle(
        self, intent: Intent, credentials: Credentials, limit: trio.CancelScope
    ) -> tuple[Status, str]:
        if early := self._without_sending(intent):
            if early[0] == "not_needed":
                self._gate.budget.release_cleanup()
            return early
        if intent["scope"] == "abort" and not self._gate.budget.claim_cleanup():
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
        response = await self._gate.send(
            Call("cleanup", read_request(recipe["request"]), credentials, limit)
        )
        status = response.status
        if status in expect.http_status:
            try:
                check_expectation(expect, status, decode(response), Scope())
            except AttemptError as error:
                return "unconfirmed", error.code
        elif not (confirm := recipe.get("confirm")):
            return "failed", f"http_{status}"
        elif "request" not in confirm:
            return "unconfirmed", "unbound"
        elif not self._gate.budget.claim_cleanup():
            return "unconfirmed", "budget"
        else:
            try:
                call = Call("cleanup", read_request(confirm["request"]), credentials, limit)
                status = (await self._gate.send(call)).status
            except AttemptError as error:
                return "unconfirmed", error.code
            if status not in confirm["gone_status"]:
                return "unconfirmed", f"http_{status}"
        owner = recipe["owner"]
        # To another account, an object that still exists looks absent too.
        if status in _ABSENT and credentials.fingerprint(owner["salt"]) != owner["fingerprint"]:
            return "unconfirmed", "credential_changed"
        return "done", ""


def intent_record(intent: Intent) -> Record:
    return {"type": "intent", "intent": intent}
