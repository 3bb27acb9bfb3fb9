"""Check that every variable is well named, declared once, and visible where it is read."""

import re
from typing import Any

from argus.core.errors import suggest
from argus.core.schema import FieldError, Place
from argus.transport.schema.delivery import Poll
from argus.transport.schema.lifecycle import Create, Provision, Step
from argus.transport.schema.transport import Transport
from argus.transport.walk import variables_in

CONTEXT_NAMES = (
    "prompt",
    "history",
    "conversation_id",
    "session_id",
    "run_id",
    "material",
    "scenario_url",
)

_NAME = re.compile(r"[a-z][a-z0-9_]{0,31}")
_CREDENTIAL_WORDS = ("key", "token", "secret", "password", "auth", "header", "cookie")


def check_names(transport: Transport) -> None:
    """Walk the transport in the order in which it runs."""
    names = _Names()
    names.let(transport, "run")
    if transport.lifecycle.provision:
        names.provision(transport.lifecycle.provision)
    for index, step in enumerate(transport.lifecycle.run):
        names.step(step, ("lifecycle", "run", index))
    names.let(transport, "attempt")
    for index, step in enumerate(transport.lifecycle.attempt):
        names.step(step, ("lifecycle", "attempt", index))
    names.read(transport.request, ("request",))
    names.read(transport.response, ("response",))
    if isinstance(transport.delivery, Poll):
        names.poll(transport.delivery)
    else:
        names.read(transport.delivery, ("delivery",))
    names.read(transport.outcome, ("outcome",))


class _Names:
    def __init__(self) -> None:
        self._visible: set[str] = set()
        self._declared: set[str] = set()
        self._step_ids: set[str] = set()

    def read(self, part: Any, place: Place) -> None:
        for where, name in variables_in(part, place):
            if name not in self._visible:
                raise FieldError(
                    where,
                    f'reads "{name}", which is not declared before this point. '
                    + (suggest(name, sorted(self._visible)) or "Declare it in let or a capture."),
                )

    def let(self, transport: Transport, level: str) -> None:
        for name, expression in getattr(transport.let, level).items():
            self.read(expression, ("let", level, name))
            self._declare(name, ("let", level))

    def step(self, step: Create, place: Place) -> None:
        self._name_step(step.id, place)
        if step.if_present is not None and step.if_present not in {*self._visible, *CONTEXT_NAMES}:
            known = [*sorted(self._visible), "material"]
            raise FieldError(
                (*place, "if_present"),
                f"must name a visible variable or context. {suggest(step.if_present, known)}",
            )
        for field in ("request", "expect", "capture"):
            self.read(getattr(step, field), (*place, field))
        for name in step.capture:
            self._declare(name, (*place, "capture"))
        self.read(step.wait_until, (*place, "wait_until"))
        if isinstance(step, Step):
            self.read(step.undo, (*place, "undo"))

    def provision(self, provision: Provision) -> None:
        for index, find in enumerate(provision.find):
            place: Place = ("lifecycle", "provision", "find", index)
            self._name_step(find.id, place)
            self.read(find, place)
            if find is provision.find[-1]:
                # Creation runs when this step found nothing, and what it captures stays its own.
                visible, declared = set(self._visible), set(self._declared)
                for number, create in enumerate(provision.create):
                    self.step(create, ("lifecycle", "provision", "create", number))
                self._visible, self._declared = visible, declared
            for name in find.capture:
                self._declare(name, (*place, "capture"))

    def poll(self, poll: Poll) -> None:
        for field in ("run_id", "ids", "submit_outcome"):
            self.read(getattr(poll, field), ("delivery", field))
        for name in poll.selectors:
            if name == "run_id":
                self._visible.add(name)
            else:
                self._declare(name, ("delivery", "ids"))
        self.read(poll, ("delivery",))

    def _name_step(self, step_id: str, place: Place) -> None:
        if step_id in self._step_ids:
            raise FieldError((*place, "id"), "is used by another step. Make each unique.")
        self._step_ids.add(step_id)

    def _declare(self, name: str, place: Place) -> None:
        if not _NAME.fullmatch(name):
            cause = "must be 1 to 32 of a-z, 0-9 and _, starting with a letter"
        elif word := next((word for word in _CREDENTIAL_WORDS if word in name), None):
            cause = f'must not contain "{word}", since variables are not kept secret'
        elif name in CONTEXT_NAMES:
            cause = "is reserved for a context value"
        elif name in self._declared:
            cause = "is already declared"
        else:
            self._declared.add(name)
            self._visible.add(name)
            return
        raise FieldError((*place, name), f"{cause}. Rename it.")
