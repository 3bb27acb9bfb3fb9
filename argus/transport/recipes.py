"""Write a promised request down so fully that another process can send it. No I/O."""

from contextlib import suppress
from typing import Any
from urllib.parse import quote

from argus.core.errors import AttemptError
from argus.net.http import Request
from argus.transport.expressions import Expression, Scope, evaluate
from argus.transport.paths import MISSING
from argus.transport.plan import Plan
from argus.transport.predicates import frozen
from argus.transport.render import render
from argus.transport.schema.delivery import Abort
from argus.transport.schema.lifecycle import Undo
from argus.transport.schema.requests import RequestSpec
from argus.transport.walk import find_all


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
