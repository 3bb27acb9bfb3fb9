"""Refuse captured ids that would point a poll or abort at something other than the new job.

A capture that names the same thing as a submitted value must equal it (`submit_parent_changed`).
One that names nothing submitted must equal no submitted value (`submit_parent_echo`). No I/O.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

from argus.core.errors import AttemptError
from argus.core.jsondata import encode_json
from argus.transport.captures import Id
from argus.transport.expressions import Expression
from argus.transport.schema.requests import RequestSpec
from argus.transport.templates import UrlTemplate

_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")

# The segment before a placeholder, and the literal text before it within its own.
_Slot = tuple[str, str]


@dataclass(frozen=True)
class _Sent:
    value: Any
    # A path value has a slot and a placeholder; a top-level body field or query value has a key.
    slot: _Slot | None = None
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
        _Sent(variables[name], slot, name.removeprefix("input_"))
        for name, slot in _slots(submit.template, variables)
    ]
    sent += _sent_inputs(submit, tapped, run_inputs)
    poll_slots = dict(_slots(poll.template, {**variables, **ids}))
    poll_keys = {expression.var: key for key, expression in poll.query.items()}
    unsettled = []
    for name, captured in ids.items():
        if name in poll_slots:
            peers = [s for s in sent if s.slot == poll_slots[name] or s.key == name]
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


def _slots(template: UrlTemplate, variables: Mapping[str, Any]) -> Iterator[tuple[str, _Slot]]:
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
