"""Take ids out of replies, and refuse any that would point a request at another's job. No I/O."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple
from urllib.parse import urljoin

from argus.core.errors import AttemptError, RunStopped
from argus.core.jsondata import encode_json
from argus.core.lazy import lazy_pattern
from argus.net.http import Response
from argus.net.urls import split_url
from argus.transport.language.delivery import Poll, PollIdentity
from argus.transport.language.expressions import Expression, Scope, evaluate, holds
from argus.transport.language.lifecycle import Capture, Extraction, ItemCapture
from argus.transport.language.paths import MISSING, select
from argus.transport.language.requests import RequestSpec, UrlTemplate

MAX_ID_CHARS = 4096

Id = str | int

_SEGMENT = lazy_pattern(r"(?!\.\.?$)[A-Za-z0-9._~-]{1,256}")
_JSON_NUMBER = lazy_pattern(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")

# The segment before a placeholder, and the literal text before it within its own.
_PathPlace = tuple[str, str]


class Captured(NamedTuple):
    ids: dict[str, Id]
    # The full names of those that passed a prefix check.
    resources: list[str]


def capture_all(captures: Mapping[str, Capture], document: Any, scope: Scope) -> Captured:
    """All or nothing: one bad value publishes none."""
    ids, resources = {}, []
    for name, capture in captures.items():
        raw = select(capture.path, document)
        ids[name] = extract(raw, capture, scope, f"{name} at {capture.path}")
        if capture.expect_prefix:
            resources.append(raw)
    return Captured(ids, list(dict.fromkeys(resources)))


def capture_item(name: str, capture: ItemCapture, document: Any, scope: Scope) -> Id | None:
    """Take the id of the only matching item, or None if there is none."""
    items = select(capture.items, document)
    # Many APIs leave an empty list out.
    items = [] if items is MISSING or items is None else items
    if not isinstance(items, list):
        raise AttemptError("mapping_error", f"{capture.items} is not an array.")
    matches = [item for item in items if holds(capture.where, item, scope)]
    if len(matches) > 1:
        raise AttemptError(
            "provision_ambiguous",
            f"The match is ambiguous: {len(matches)} items in {capture.items} fit. Narrow `where`.",
        )
    if not matches:
        return None
    return extract(select(capture.take, matches[0]), capture, scope, f"{name} at {capture.take}")


def extract(raw: Any, how: Extraction, scope: Scope, what: str) -> Id:
    value = require_id(raw, what)
    if how.expect_prefix:
        prefix = resolve_prefix(how.expect_prefix, scope)
        if not isinstance(value, str) or not value.startswith(prefix):
            raise AttemptError("id_prefix_mismatch", f"{what} lacks the expected prefix.")
        return require_segment(value.removeprefix(prefix), what) if how.last_segment else value
    return require_segment(str(value).rpartition("/")[2], what) if how.last_segment else value


def resolve_prefix(expression: Expression, scope: Scope) -> str:
    prefix = evaluate(expression, scope)
    if not isinstance(prefix, str) or not prefix:
        raise AttemptError("id_prefix_mismatch", "expect_prefix did not give a nonempty string.")
    return prefix


def require_id(value: Any, what: str) -> Id:
    if type(value) is int or (
        isinstance(value, str) and value.strip() and len(value) <= MAX_ID_CHARS
    ):
        return value
    raise AttemptError("missing_id", f"{what} is not a nonempty string or an integer.")


def require_segment(text: str, what: str) -> str:
    if not _SEGMENT.fullmatch(text):
        raise AttemptError(
            "id_prefix_mismatch",
            f"{what} must end in one segment of 1 to 256 letters, digits and ._~- characters.",
        )
    return text


class _Sent(NamedTuple):
    value: Any
    # A path value has a place and a placeholder; a top-level body field or query value has a key.
    place: _PathPlace | None = None
    placeholder: str | None = None
    key: str | None = None


def check_captured_ids(
    ids: Mapping[str, Id],
    *,
    submit: RequestSpec,
    poll: RequestSpec,
    variables: Mapping[str, Any],
    tapped: Sequence[tuple[Expression, Any]],
    run_inputs: Collection[str],
) -> None:
    """`tapped` holds each value that the submit's query and JSON body really carried."""
    sent = [
        _Sent(variables[name], place, name.removeprefix("input_"))
        for name, place in _places(submit.template, variables)
    ]
    sent += _sent_inputs(submit, tapped, run_inputs)
    poll_places = dict(_places(poll.template, {**variables, **ids}))
    poll_keys = {expression.var: key for key, expression in poll.query.items()}
    unsettled = []
    for name, captured in ids.items():
        if name in poll_places:
            peers = [s for s in sent if s.place == poll_places[name] or s.key == name]
        else:
            # A preset's poll may carry the id in its body.
            peers = [s for s in sent if poll_keys.get(name, name) in (s.placeholder, s.key)]
        if not all(_same(peer.value, captured) for peer in peers):
            raise AttemptError(
                "submit_parent_changed",
                f"The reply's {name} differs from the submitted one, so nothing was polled.",
            )
        if not peers:
            unsettled.append(name)
    for name in unsettled:
        if any(_same(item.value, ids[name]) for item in sent):
            raise AttemptError(
                "submit_parent_echo",
                f"The reply's {name} only repeats a submitted value, so nothing was polled. "
                "Check that its path selects the new job's id.",
            )


def _places(
    template: UrlTemplate, variables: Mapping[str, Any]
) -> Iterator[tuple[str, _PathPlace]]:
    for previous, segment in zip(template.segments, template.segments[1:], strict=False):
        if segment.name:
            yield segment.name, (previous.fill(variables), segment.before)


def _sent_inputs(
    submit: RequestSpec, tapped: Sequence[tuple[Expression, Any]], run_inputs: Collection[str]
) -> Iterator[_Sent]:
    top_level = [*submit.query.items(), *(submit.body.fields or {}).items()]
    keys = {id(expression): key for key, expression in top_level}
    for expression, value in tapped:
        if any(leaf.env or leaf.var in run_inputs for leaf in expression.leaves()):
            yield _Sent(value, key=keys.get(id(expression)))


def _same(sent: Any, captured: Id) -> bool:
    spelling = sent if isinstance(sent, str) else encode_json(sent)
    if not isinstance(sent, float):
        return spelling == str(captured)
    try:
        is_number = _JSON_NUMBER.fullmatch(str(captured))
        return bool(is_number) and Decimal(spelling) == Decimal(captured)
    except InvalidOperation:
        return False


def check_identity(
    poll: Poll, document: Any, submitted: Any, ids: Mapping[str, Id], scope: Scope, may_omit: bool
) -> None:
    """`submitted` is the submit's reply, and `scope` is from before the submit.

    An HTTP error `may_omit` even a required id, since its status says more.
    """
    for name, selector in poll.selectors.items():
        if may_omit and select((selector.poll or selector).path, document) is MISSING:
            continue
        if selector.poll:
            unchanged = _identifies(selector.poll, document, ids[name], scope)
        else:
            seen = select(selector.path, document)
            unchanged = seen is MISSING or _identical(seen, select(selector.path, submitted))
        if not unchanged:
            raise AttemptError(
                "poll_identity_changed", f"The poll reply is not about the submitted {name}."
            )


def check_location(response: Response, request_url: str, poll_url: str | None = None) -> None:
    """Verify a 202's Location. Without `poll_url`, all but its path is checked."""
    if response.status != 202:
        return
    if not (location := response.headers.get("location")):
        raise AttemptError("location_missing", "The 202 reply has no Location header.")
    try:
        origin, path = split_url(urljoin(request_url, location))
    except ValueError:
        origin, path = None, ""
    safe = origin == split_url(request_url)[0] and not re.search(r"[?#\\\x00-\x20]", location)
    if not safe or (poll_url and path != split_url(poll_url)[1].partition("?")[0]):
        raise RunStopped(
            "unsafe_location", "A 202 reply's Location is not the job's poll URL.", by_target=True
        )


def delay_before_poll(poll: Poll, response: Response, *, first: bool) -> float:
    if not poll.wait:
        return 0 if first else poll.interval_s
    asked = response.asked_wait_s
    if asked is not None and asked > poll.wait.max_s:
        raise AttemptError(
            "poll_wait_limit", f"The target asked for a wait above max_s ({poll.wait.max_s:g} s)."
        )
    return poll.wait.default_s if asked is None else asked


def _identifies(identity: PollIdentity, document: Any, captured: Id, scope: Scope) -> bool:
    if (seen := select(identity.path, document)) is MISSING:
        return not identity.required
    if not identity.expect_prefix:
        return _identical(seen, captured)
    try:
        prefix = resolve_prefix(identity.expect_prefix, scope)
    except AttemptError:
        return False
    if identity.last_segment:
        return _identical(seen, f"{prefix}{captured}")
    return isinstance(seen, str) and seen.startswith(prefix) and seen == captured


def _identical(left: Any, right: Any) -> bool:
    return type(left) is type(right) and left == right
