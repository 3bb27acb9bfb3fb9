"""What the requests of one attempt, or of the run's own setup, have in common."""

import uuid
from dataclasses import dataclass, field
from typing import Any, Literal

import trio

from argus.core.attempt import User
from argus.core.cleanup import Intent
from argus.net.auth import Credentials
from argus.transport.budget import Purpose
from argus.transport.expressions import Scope, Tap
from argus.transport.gate import Call, Gate
from argus.transport.recipes import partial_url, write_recipe
from argus.transport.render import render
from argus.transport.schema.delivery import Abort
from argus.transport.schema.lifecycle import Step, Undo
from argus.transport.schema.requests import RequestSpec
from argus.transport.undo import UndoStack


@dataclass(slots=True)
class Stage:
    gate: Gate
    scope: Scope
    credentials: Credentials
    undos: UndoStack
    limit: trio.CancelScope
    user: User = "first"
    # None for the run's own setup.
    attempt: str | None = None
    # The steps that have promised an undo so far, the run's included, by intent id.
    promised: dict[str, Step] = field(default_factory=dict)
    # The status of the reply that failed a step.
    failed_status: int | None = None

    @property
    def deadline(self) -> float:
        return self.limit.deadline

    def call(self, purpose: Purpose, spec: RequestSpec, tap: Tap | None = None) -> Call:
        request = render(spec, self.gate.plan.origin_of(spec), self.scope, tap)
        return Call(purpose, request, self.credentials, self.limit)

    def new_intent(self, step: str, spec: Undo | Abort, **recipe: Any) -> Intent:
        scope: Literal["run", "attempt", "abort"] = "run" if self.attempt is None else "attempt"
        salt = self.gate.run.run_id
        owner = {"salt": salt, "fingerprint": self.credentials.fingerprint(salt)}
        intent: Intent = {
            "id": uuid.uuid4().hex[:12],
            "step": step,
            "scope": "abort" if isinstance(spec, Abort) else scope,
            "attempt": self.attempt,
            "status": "unbound",
            "method": spec.request.method,
            "url": partial_url(self.gate.plan, spec.request, self.scope),
            "resources": [],
            "recipe": {"user": self.user, "owner": owner, **recipe},
        }
        return intent

    def bound(self, intent: Intent, spec: Undo | Abort) -> Intent:
        """The intent with its request filled in, if the scope now has all that it needs."""
        recipe = intent["recipe"] | write_recipe(self.gate.plan, spec, self.scope)
        if "request" not in recipe:
            return intent
        return {**intent, "recipe": recipe, "status": "pending", "url": recipe["request"]["url"]}
