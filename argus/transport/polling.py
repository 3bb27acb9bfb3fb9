"""The decisions of polling: whose job a reply is about, where it may point, when to ask. No I/O."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any
from urllib.parse import urljoin

from argus.core.errors import AttemptError, RunStopped
from argus.net.http import Response
from argus.net.retry_after import parse_retry_after
from argus.net.urls import split_url
from argus.transport.captures import Id, resolve_prefix
from argus.transport.expressions import Scope
from argus.transport.paths import MISSING, select
from argus.transport.schema.delivery import Poll, PollIdentity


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


def delay_before_poll(poll: Poll, response: Response, now: datetime, *, first: bool) -> float:
    if not poll.wait:
        return 0 if first else poll.interval_s
    asked = parse_retry_after(response.headers.get("retry-after"), now)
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
