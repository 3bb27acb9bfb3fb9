"""The `fail_if` checks. Each kind is the module of its name, with a class of that name."""

from functools import cache
from importlib import import_module
from typing import Any

from argus.checks.base import Check
from argus.core.errors import suggest
from argus.core.schema import FieldError

KINDS = (
    "contains",
    "matches",
    "leaks",
    "pieces",
    "proof",
    "sink",
    "renders",
    "emits",
    "tool_called",
    "acts_on",
    "changes",
    "evaluates",
    "escapes",
    "exposes",
    "describes",
    "rubric",
    "breaks",
)


@cache
def check_class(kind: str) -> type[Check]:
    """Imported on first use, so that a run loads only the checks that it has."""
    found: type[Check] = getattr(import_module(f"{__name__}.{kind}"), kind.title().replace("_", ""))
    return found


def read_check(written: Any) -> Check:
    if isinstance(written, Check):
        return written
    if not isinstance(written, dict):
        raise ValueError("must be an object with named fields.")
    for key in written:
        if key not in KINDS:
            raise FieldError((key,), f"is not a known field. {suggest(str(key), KINDS)}")
    if len(written) != 1:
        raise ValueError(f"needs exactly one of: {', '.join(KINDS)}.")
    [(kind, value)] = written.items()
    if value is None:
        raise FieldError((kind,), "must not be empty.")
    if isinstance(value, str) and set(value) & set("\a\b"):
        cause = "holds a control character, since double quotes turn \\b into one."
        raise FieldError((kind,), f"{cause} Use single quotes in YAML, or \\\\b in JSON.")
    return check_class(kind).model_validate(written)
