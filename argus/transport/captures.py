"""Take identifiers out of replies. No I/O."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from argus.core.errors import AttemptError
from argus.transport.expressions import Expression, Scope, evaluate
from argus.transport.paths import MISSING, select
from argus.transport.predicates import holds
from argus.transport.schema.lifecycle import Capture, Extraction, ItemCapture

MAX_ID_CHARS = 4096

Id = str | int

_SEGMENT = re.compile(r"(?!\.\.?$)[A-Za-z0-9._~-]{1,256}")


@dataclass(frozen=True)
class Captured:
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
