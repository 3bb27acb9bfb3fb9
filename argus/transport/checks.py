"""The rules that span several parts of a transport. Each raises `FieldError`."""

from collections.abc import Collection

from argus.core.errors import suggest
from argus.core.schema import FieldError, Model, Place
from argus.net.auth import Auth
from argus.transport.expressions import Expression
from argus.transport.names import check_names
from argus.transport.schema.delivery import Poll
from argus.transport.schema.lifecycle import Capture, Create
from argus.transport.schema.replies import ResponseSpec, Rules, TextMapping
from argus.transport.schema.requests import Body, RequestSpec
from argus.transport.schema.streams import Stream
from argus.transport.schema.transport import Timeout, Transport
from argus.transport.walk import find_all, variables_in

_CONTEXTS = ("prompt", "history", "conversation_id", "session_id", "run_id")
_VERSION_2_CONTEXTS = ("material", "messages")
_VERSION_2_FIELDS: dict[type[Model], tuple[str, ...]] = {
    Transport: ("let", "lifecycle", "budget", "proxy", "rate_limit"),
    ResponseSpec: ("tool_calls",),
    Timeout: ("cleanup_s",),
    RequestSpec: ("query",),
    Body: ("form", "multipart"),
    Expression: ("var", "concat", "generate", "base64", "env"),
    TextMapping: ("join",),
    Poll: ("ids", "wait", "location", "abort", "result"),
    Capture: ("expect_prefix", "last_segment"),
}
_NEEDS_VERSION_2 = "needs version 2. Set transport.version to 2, or remove it."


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
        if expression.variant == "context"
    ]
    used += [
        ((*place, "if_present"), step.if_present)
        for place, step in find_all(Create, transport)
        if step.if_present == "scenario_url"
    ]
    for place, name in used:
        if name == "scenario_url" and name not in known:
            raise FieldError(place, "scenario_url exists only for browser_use targets.")
        if name in _VERSION_2_CONTEXTS and name not in known:
            raise FieldError(place, f"{name} {_NEEDS_VERSION_2}")
        if name not in known:
            raise FieldError(place, f'"{name}" is not a context name. {suggest(name, known)}')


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
