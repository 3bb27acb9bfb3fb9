"""Find the lasting resources that a run needs, or say how to prepare them."""

from dataclasses import replace

from argus.core.errors import AttemptError, RunStopped
from argus.transport.captures import Id, capture_item, require_id, require_segment
from argus.transport.expressions import Scope, evaluate_fields
from argus.transport.outcomes import check_expectation, decode, not_json
from argus.transport.paths import MISSING
from argus.transport.predicates import describe
from argus.transport.schema.lifecycle import Find, Provision
from argus.transport.stage import Stage
from argus.transport.steps import run_step


async def provide(stage: Stage, provision: Provision) -> None:
    failed = await _find_all(stage, provision)
    if failed is provision.find[-1] and provision.create:
        creating = replace(stage, scope=stage.scope.including({}))
        for step in provision.create:
            await run_step(creating, step)
        failed = await _find_all(stage, provision)
    if failed:
        lines = [f'Provision step "{failed.id}" found nothing.', failed.hint, *checklist(provision)]
        raise RunStopped("not_provisioned", "\n".join(filter(None, lines)))


def checklist(provision: Provision) -> list[str]:
    """What a person must prepare. No value is resolved."""
    lines = [provision.manual.title] if provision.manual.title else []
    lines += [f"  {number}. {step}" for number, step in enumerate(provision.manual.steps, 1)]
    lines.append("Checklist:")
    for find in provision.find:
        for name, capture in find.capture.items():
            lines.append(
                f"  [ ] {find.id}: exactly one item in {capture.items} "
                f"where {describe(capture.where)} (gives {name})"
            )
    return lines


async def _find_all(stage: Stage, provision: Provision) -> Find | None:
    """Return the first step that matched nothing."""
    for find in provision.find:
        try:
            ids = _given(find, stage.scope) or await _look_up(stage, find)
        except AttemptError as error:
            message = f'Provision step "{find.id}" failed. {error} {find.hint}'
            raise AttemptError(error.code, message.strip()) from None
        if not ids:
            return find
        stage.scope.variables |= ids
    return None


def _given(find: Find, scope: Scope) -> dict[str, Id] | None:
    values = evaluate_fields(find.given, scope)
    if values.keys() != find.capture.keys():
        return None
    for name, value in values.items():
        require_id(value, f"The given {name}")
        if find.capture[name].last_segment:
            require_segment(str(value), f"The given {name}")
    return values


async def _look_up(stage: Stage, find: Find) -> dict[str, Id] | None:
    response = await stage.gate.send(stage.call("provision", find.request))
    document = decode(response)
    check_expectation(find.expect, response.status, document, stage.scope)
    if document is MISSING:
        raise not_json()
    ids = {}
    for name, capture in find.capture.items():
        if (found := capture_item(name, capture, document, stage.scope)) is None:
            return None
        ids[name] = found
    return ids
