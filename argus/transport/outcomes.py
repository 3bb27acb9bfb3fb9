"""Decide what a reply means: an answer, a refusal or a failure. No I/O."""

from typing import Any

from argus.core.errors import AttemptError
from argus.core.jsondata import decode_json, decode_text
from argus.net.http import Response
from argus.transport.expressions import Scope
from argus.transport.paths import MISSING
from argus.transport.predicates import holds
from argus.transport.schema.replies import SUCCESS_STATUSES, Expectation, Rule, Rules

_ANY_SUCCESS = Rule.model_construct(
    id="success", priority=0, http_status=list(SUCCESS_STATUSES), outcome="succeeded"
)

_STATUS_ADVICE = {
    400: "Check the body's fields. If this is a refusal, map it with a blocked rule.",
    401: "Check the credential in auth.",
    403: "Check the credential's rights. If this is a refusal, map it with a blocked rule.",
    404: "Check the URL's path.",
    405: "Check the request's method.",
    407: "The proxy wants a login. Check proxy.username and proxy.password.",
    415: "Check the request's body and its Content-Type.",
    422: "Check the names and types of the body's fields.",
    429: "The target is rate limiting. Lower --concurrency, or set rate_limit.",
}


def decode(response: Response, body_format: str = "json") -> Any:
    """Return the body as data, or MISSING if it is not what the format says."""
    if body_format == "text":
        return decode_text(response.body)
    try:
        return decode_json(response.body)
    except ValueError:
        return MISSING


def match_rule(rules: Rules | None, status: int, document: Any, scope: Scope) -> Rule | None:
    """Without rules, any 2xx reply is an answer."""
    for rule in rules.by_priority if rules else [_ANY_SUCCESS]:
        if status in rule.statuses and (
            not rule.when or (document is not MISSING and holds(rule.when, document, scope))
        ):
            return rule
    return None


def unmatched(status: int, document: Any) -> AttemptError:
    """The error for a reply that no rule classified."""
    if status not in SUCCESS_STATUSES:
        return http_error(status)
    if document is MISSING:
        return not_json()
    return AttemptError(
        "unmatched_state",
        f"No outcome rule matches this HTTP {status} reply. Check the URL, or add a rule for it.",
    )


def check_expectation(expect: Expectation, status: int, document: Any, scope: Scope) -> None:
    if status not in expect.http_status:
        raise http_error(status, f", which is not in expect.http_status {expect.http_status}")
    if expect.when and document is MISSING:
        raise not_json()
    if expect.when and not holds(expect.when, document, scope):
        raise AttemptError("expectation_failed", "The reply does not meet expect.when.")


def http_error(status: int, context: str = "") -> AttemptError:
    advice = _STATUS_ADVICE.get(status, "")
    if status in range(300, 400):
        advice = "Redirects are never followed: configure the final URL."
    return AttemptError(
        "http_error", f"The target answered HTTP {status}{context}. {advice}".strip()
    )


def not_json() -> AttemptError:
    return AttemptError(
        "parse_error", 'The reply is not valid JSON. For plain text, set response.format to "text".'
    )
