"""Walk a transport, and apply the rules that span its parts. Each raises `FieldError`."""

import re
from collections.abc import Collection, Iterator
from typing import Any, TypeVar

from pydantic import BaseModel

from argus.core.errors import suggest
from argus.core.schema import FieldError, Model, Place
from argus.net.access import Auth
from argus.transport.language.delivery import Poll, Stream
from argus.transport.language.expressions import MATERIAL_CONTEXTS, Expression
from argus.transport.language.lifecycle import Capture, Create, Provision, Step
from argus.transport.language.replies import (
    VERSION_2_REFUSALS,
    Gather,
    ResponseSpec,
    Rule,
    Rules,
    TextMapping,
)
from argus.transport.language.requests import Body, Part, RequestSpec
from argus.transport.language.transport import SessionSpec, Timeout, Transport

T = TypeVar("T")
_CONTEXTS = ("prompt", "history", "conversation_id", "session_id", "run_id")
_VERSION_2_CONTEXTS = (*MATERIAL_CONTEXTS, "messages")
_OF_ONE_TURN = ("prompt", *MATERIAL_CONTEXTS, "history", "messages")
_VERSION_2_FIELDS: dict[type[Model], tuple[str, ...]] = {
    Transport: ("let", "lifecycle", "budget", "proxy", "rate_limit"),
    ResponseSpec: ("tool_calls", "run_events", "cut_off"),
    Gather: ("each",),
    SessionSpec: ("shape",),
    Timeout: ("cleanup_s",),
    RequestSpec: ("query",),
    Body: ("form", "multipart"),
    Expression: ("var", "concat", "generate", "base64", "env"),
    TextMapping: ("join",),
    Poll: ("ids", "wait", "location", "abort", "result"),
    Capture: ("expect_prefix", "last_segment"),
}
_NEEDS_VERSION_2 = "needs version 2. Set transport.version to 2, or remove it."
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
CREDENTIAL_WORDS = ("key", "token", "secret", "password", "auth", "header", "cookie")


def find_all(kind: type[T], value: Any, place: Place = ()) -> Iterator[tuple[Place, T]]:
    if isinstance(value, kind):
        yield place, value
    if isinstance(value, BaseModel):
        for name, field in type(value).model_fields.items():
            # A literal is the user's data, however much it looks like an expression.
            if name in value.model_fields_set and name not in ("literal", "one_of"):
                yield from find_all(kind, getattr(value, name), (*place, field.alias or name))
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from find_all(kind, item, (*place, key))


def variables_in(value: Any, place: Place = ()) -> Iterator[tuple[Place, str]]:
    """Every variable that `value` reads, through `var` or a URL placeholder."""
    for where, request in find_all(RequestSpec, value, place):
        for name in request.template.names:
            yield (*where, "url"), name
    for where, expression in find_all(Expression, value, place):
        if expression.variant == "var":
            yield (*where, "var"), expression.var


def check_transport(transport: Transport, extra_contexts: Collection[str], *, preset: bool) -> None:
    if transport.version == 1:
        _check_version_1(transport)
    _check_contexts(transport, extra_contexts)
    check_names(transport)
    check_auth_headers(transport, transport.auth)
    for place, rules in find_all(Rules, transport):
        if len(rules.rules) > transport.limits.max_rules:
            raise FieldError((*place, "rules"), "has more rules than limits.max_rules allows.")
    _check_websocket(transport)
    _check_filenames(transport)
    # Nothing shows that a file's POST only reads. A preset knows its protocol.
    if isinstance(transport.delivery, Poll) and not preset:
        _check_poll(transport, transport.delivery)


def check_auth_headers(transport: Transport, auth: Auth) -> None:
    reserved = {header.name.lower() for header in auth.headers}
    for place, request in find_all(RequestSpec, transport):
        for name in request.headers:
            if name.lower() in reserved:
                raise FieldError((*place, "headers", name), "is also set by auth. Remove it here.")


def _check_version_1(transport: Transport) -> None:
    for place, part in find_all(Model, transport):
        for field in _VERSION_2_FIELDS.get(type(part), ()):
            if field in part.model_fields_set:
                raise FieldError((*place, field), _NEEDS_VERSION_2)
    for place, rule in find_all(Rule, transport):
        if rule.outcome == "blocked" and rule.statuses.issubset(VERSION_2_REFUSALS):
            raise FieldError((*place, "http_status"), f"as a refusal {_NEEDS_VERSION_2}")
    if transport.auth.kind in ("basic", "oauth2"):
        raise FieldError(("auth", "kind"), _NEEDS_VERSION_2)
    if transport.request.method == "DELETE":
        raise FieldError(("request", "method"), _NEEDS_VERSION_2)
    if transport.request.template.names:
        raise FieldError(("request", "url"), f"has a placeholder, which {_NEEDS_VERSION_2}")


def _check_contexts(transport: Transport, extra: Collection[str]) -> None:
    known = [*_CONTEXTS, *(_VERSION_2_CONTEXTS if transport.version == 2 else ()), *extra]
    used: list[tuple[Place, str]] = [
        ((*place, "context"), expression.context)
        for place, expression in find_all(Expression, transport)
        if expression.variant == "context" and (place[0], expression.context) != ("session", "text")
    ]
    used += [
        ((*place, "if_present"), step.if_present)
        for place, step in find_all(Create, transport)
        if step.if_present in ("scenario_url", "material")
    ]
    for place, name in used:
        # Only the first turn's would be sent, and a later turn would pass unseen.
        if name in _OF_ONE_TURN and place[1] == "conversation" and place[0] in ("let", "lifecycle"):
            raise FieldError(place, f"{name} changes with each turn. Use {place[0]}.attempt.")
        if name == "scenario_url" and name not in known:
            raise FieldError(place, "scenario_url exists only for browser_use targets.")
        if name in _VERSION_2_CONTEXTS and name not in known:
            raise FieldError(place, f"{name} {_NEEDS_VERSION_2}")
        if name not in known:
            raise FieldError(place, f'"{name}" is not a context name. {suggest(name, known)}')


def _check_filenames(transport: Transport) -> None:
    """A name that gets another extension would no longer be the one that its undo deletes."""
    for place, step in find_all(Step, transport):
        undo = step.undo.request.model_dump_json() if step.undo else ""
        for where, part in find_all(Part, step, place):
            name = part.filename.literal
            if name and name in undo and any(part.named(name, k) != name for k in part.kinds):
                mend = "Use a variable made from material_name, here and in the undo."
                raise FieldError((*where, "filename"), f"does not fit content_type. {mend}")


def _check_websocket(transport: Transport) -> None:
    delivery = transport.delivery
    opening = (
        transport.request if isinstance(delivery, Stream) and delivery.kind == "websocket" else None
    )
    if opening and opening.method != "GET":
        raise FieldError(("request", "method"), "must be GET. Put the message in delivery.send.")
    for place, request in find_all(RequestSpec, transport):
        if request is not opening and request.url.lower().startswith("ws"):
            raise FieldError(
                (*place, "url"), "must start with http:// or https://, unless it opens a websocket."
            )


def _check_poll(transport: Transport, poll: Poll) -> None:
    if not transport.outcome:
        raise FieldError(("outcome",), "is required with polling, to tell when a job is done.")
    if poll.request.method != "GET":
        raise FieldError(("delivery", "request", "method"), "must be GET.")
    for place, request in find_all(RequestSpec, poll, ("delivery",)):
        if request.template.origin != transport.request.template.origin:
            raise FieldError((*place, "url"), "must have the same origin as request.url.")
    uses = [name for _, name in variables_in(poll.request)]
    direct = [*poll.request.template.names, *(value.var for value in poll.request.query.values())]
    for name in poll.selectors:
        if uses.count(name) != 1 or name not in direct:
            raise FieldError(
                ("delivery", "request"),
                f"must use {name} exactly once: as {{{name}}} in the URL's path, "
                f'or in version 2 as a query value {{"var": "{name}"}}.',
            )


def check_names(transport: Transport) -> None:
    """Walk the transport in the order in which it runs."""
    names = _Names()
    names.read(transport.session, ("session",))
    names.let(transport, "run")
    if transport.lifecycle.provision:
        names.provision(transport.lifecycle.provision)
    for index, step in enumerate(transport.lifecycle.run):
        names.step(step, ("lifecycle", "run", index))
    for level in ("conversation", "attempt"):
        names.let(transport, level)
        for index, step in enumerate(getattr(transport.lifecycle, level)):
            names.step(step, ("lifecycle", level, index))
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
        elif word := next((word for word in CREDENTIAL_WORDS if word in name), None):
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
