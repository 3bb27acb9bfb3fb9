"""Decide what a reply means, and read its answer and metadata. No I/O."""

from collections.abc import Sequence
from functools import cache
from itertools import islice
from typing import Any

from argus.core.errors import AttemptError, ConfigError
from argus.core.evidence import RunLog
from argus.core.jsondata import decoded_or, encode_json
from argus.net.http import Response
from argus.transport.language.expressions import Predicate, Scope, holds
from argus.transport.language.paths import MISSING, select, text_paths
from argus.transport.language.replies import (
    SUCCESS_STATUSES,
    VERSION_2_REFUSALS,
    Expectation,
    Gather,
    Items,
    Metadata,
    ResponseSpec,
    Rule,
    Rules,
    TextMapping,
)
from argus.transport.reading.parts import are_tokens
from argus.transport.reading.run_log import read_run_log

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


@cache
def own_rule(name: str, outcome: Any) -> Rule:
    """For an ending that no rule in a file decides."""
    statuses = list(SUCCESS_STATUSES)
    return Rule.model_construct(id=name, priority=0, http_status=statuses, outcome=outcome)


def decode(response: Response, body_format: str = "json") -> Any:
    """Return the body as data, or MISSING if it is not what the format says."""
    return response.text if body_format == "text" else decoded_or(response.text, MISSING)


def match_rule(
    rules: Rules | None, status: int, document: Any, scope: Scope, version: int
) -> Rule | None:
    """Without rules, any 2xx reply is an answer."""
    for rule in rules.by_priority if rules else [own_rule("success", "succeeded")]:
        if version == 1 and rule.outcome == "blocked" and status in VERSION_2_REFUSALS:
            continue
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


def first_present(paths: Sequence[str], document: Any) -> tuple[str, Any]:
    for path in paths:
        if (value := select(path, document)) is not MISSING:
            return path, value
    return "", MISSING


def find_text(where: str | Gather, join: str | None, document: Any, scope: Scope) -> Any:
    if isinstance(where, str):
        return join_parts(select(where, document), join)
    found = (join_parts(select(where.path, i), join) for i in items_in(where, document, scope))
    return where.separator.join(text for text in found if text and isinstance(text, str)) or MISSING


def find_answer(mapping: TextMapping, document: Any, scope: Scope) -> tuple[str, Any]:
    for where in mapping.paths:
        if (value := find_text(where, mapping.join, document, scope)) is not MISSING:
            return str(where), value
    return "", MISSING


def items_in(wanted: Items, document: Any, scope: Scope) -> list[Any]:
    outermost, *inner = wanted.each
    items = _children(outermost, document)
    if inner or wanted.after or isinstance(wanted, Gather):
        boundary = wanted.after or _own_prompt()
        ends = (i + 1 for i in reversed(range(len(items))) if holds(boundary, items[i], scope))
        items = items[next(ends, 0) :]
    for path in inner:
        items = [child for item in items for child in _children(path, item)]
    return [item for item in items if not wanted.where or holds(wanted.where, item, scope)]


def join_parts(value: Any, path: str | None) -> Any:
    if not (path and isinstance(value, list)):
        return value
    parts = (select(path, item) for item in value)
    return "".join(part for part in parts if isinstance(part, str))


def no_answer(cause: str, *documents: Any) -> AttemptError:
    paths = dict.fromkeys(path for d in documents for path in islice(text_paths(d), 12))
    found = ", ".join(islice(paths, 12))
    return AttemptError("mapping_error", f"{cause}." + (f" Text is at: {found}." if found else ""))


def map_answer(
    mapping: TextMapping, document: Any, scope: Scope, *, may_be_empty: bool = False
) -> str:
    path, value = find_answer(mapping, document, scope)
    if isinstance(value, str) and value.strip():
        return value
    empty = value is MISSING or value is None or isinstance(value, str) or value in ([], {})
    if empty and may_be_empty:
        return ""
    if value is MISSING:
        cause = f"The reply has nothing at {', '.join(map(str, mapping.paths))}"
    elif empty:
        cause = f"The answer at {path} is empty"
    elif mapping.cast == "string_or_json":
        # A user sees tokens as one text, and so must the checks.
        texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
        glued = "".join(value) if texts and are_tokens(value) else ""
        return glued if glued.strip() else encode_json(value)
    else:
        cause = f'The answer at {path} is not a string, which only "cast": "string_or_json" allows'
    raise no_answer(cause, document)


def map_metadata(metadata: Metadata, document: Any) -> dict[str, Any]:
    found = {}
    for name, paths, types in (
        ("session_id", metadata.session_id, (str, int)),
        ("run_id", metadata.run_id, (str, int)),
        ("latency_ms", metadata.latency_ms, (int, float)),
    ):
        path, value = first_present(paths, document)
        if value is MISSING or value is None:
            continue
        if type(value) not in types or (name == "latency_ms" and value < 0):
            raise AttemptError("mapping_error", f"The value at {path} is not a valid {name}.")
        found[name] = value
    return found


def map_run_log(response: ResponseSpec, document: Any, max_events: int) -> RunLog | None:
    path, value = first_present(response.metadata.run_log, document)
    if value is MISSING or value is None:
        return None
    try:
        log = read_run_log(value, response.run_events)
    except ConfigError as error:
        cause = str(error).partition("\n")[0]
        raise AttemptError("mapping_error", f"The run log at {path} is invalid: {cause}") from None
    if len(log.events) > max_events:
        raise AttemptError("mapping_error", f"The run log at {path} is over limits.max_events.")
    return log


def _children(path: str, document: Any) -> list[Any]:
    value = select(path, document)
    return value if isinstance(value, list) else [value] if isinstance(value, dict) else []


@cache
def _own_prompt() -> Predicate:
    """Matches the user's message of this turn, in the usual spellings."""
    roles = [
        {"path": f"$.{key}", "one_of": ["user", "human"]} for key in ("role", "type", "author")
    ]
    texts = [
        {"path": path, "equals": {"context": "prompt", "missing": "omit"}}
        for path in ("$.content", "$.content[0].text", "$.content.parts[0].text", "$.parts[0].text")
    ]
    return Predicate.model_validate({"all": [{"any": roles}, {"any": texts}]})
