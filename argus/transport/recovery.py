"""Send the aborts and undos that an earlier process left open, from its journal alone."""

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from pydantic import TypeAdapter

from argus.core.attempt import User
from argus.core.cleanup import Intent
from argus.core.context import RunContext
from argus.core.journal import Record
from argus.net.auth import Auth
from argus.net.http import HttpClient
from argus.net.policy import LOCAL
from argus.transport.budget import Budget
from argus.transport.engine import open_client
from argus.transport.gate import Gate
from argus.transport.plan import compile_plan
from argus.transport.references import open_authenticators, read_access
from argus.transport.undo import UndoStack


async def recover(
    record: Record,
    run: RunContext,
    client_factory: Callable[..., HttpClient] = open_client,
) -> None:
    """`record` is the journal's `transport` record, and `run.ledger` holds the open intents."""
    plan = compile_plan(record["transport"], record["source"], **record["compiled"])
    if record["origin_override"]:
        plan = plan.with_override(record["origin_override"])
    if record["second_user"]:
        plan = replace(plan, second_user=TypeAdapter(Auth).validate_python(record["second_user"]))
    authenticators = open_authenticators(plan, LOCAL, run.redactor)
    async with client_factory(plan, LOCAL, **read_access(plan, LOCAL, run.redactor)) as client:
        gate = Gate(plan, run, client, Budget())
        # Newest first, which is inner before outer.
        newest_first = [i for i in reversed(run.ledger.open.values()) if "recipe" in i]
        for (_, user), intents in groupby(newest_first, _owner):
            if run.supervisor.interrupted:
                return
            undos = UndoStack(gate, recovering=True)
            undos.intents = {intent["id"]: intent for intent in reversed(list(intents))}
            await undos.unwind(authenticators[user].resolve())


def _owner(intent: Intent) -> tuple[str | None, User]:
    return intent["attempt"], intent["recipe"]["user"]
