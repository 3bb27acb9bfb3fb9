"""Work out how a reply says that a job is running, done or failed. No I/O."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from argus.authoring.bodies import Steps, path_of
from argus.authoring.openapi.shapes import Schema
from argus.authoring.vocabulary import snake, words

Predicate = dict[str, Any]

# States such as requires_action are left out on purpose: the job is still alive then, and only
# an unmatched state sends the abort.
_MEANINGS = {
    "pending": "pending queued running in_progress processing executing working submitted "
    "started starting created accepted scheduled cancelling canceling",
    "succeeded": "completed succeeded success complete done finished successful ok",
    "failed": "failed error failure errored cancelled canceled timeout timed_out expired "
    "incomplete interrupted stopped aborted terminated rejected",
    "blocked": "blocked refused filtered content_filter moderated",
}
_MEANING_OF = {state: meaning for meaning, text in _MEANINGS.items() for state in text.split()}
_STATE_WORDS = ("status", "state", "phase")
_WRAPPERS = {"data", "result", "run", "job", "task", "operation", "execution", *_STATE_WORDS}
_OUTCOMES = (("blocked", "blocked", 30), ("failed", "target_error", 20))


@dataclass(frozen=True)
class Machine:
    path: str
    # A predicate for each meaning that the API has.
    when: dict[str, Predicate]
    # The same as a binding. A state told by which child is present has none.
    states: dict[str, Any] | None = None
    unclassified: tuple[str, ...] = ()
    # False where the document lists no states, so that the usual ones were assumed.
    documented: bool = True

    def requiring(self, condition: Predicate | None) -> "Machine":
        """The same, where success also needs `condition`."""
        if not condition:
            return self
        succeeded = {"all": [self.when["succeeded"], condition]}
        return replace(self, when=self.when | {"succeeded": succeeded})

    def rules(self, statuses: list[int], *, with_success: bool = True) -> list[dict[str, Any]]:
        outcomes = [*_OUTCOMES, *([("succeeded", "succeeded", 10)] if with_success else [])]
        return [
            {"id": name, "priority": rank, "http_status": statuses, "when": when, "outcome": result}
            for name, result, rank in outcomes
            if (when := self.when.get(name))
        ]


def from_states(states: dict[str, Any]) -> Machine:
    """`states` has the form of the `status` binding."""
    groups = {meaning: states[meaning] for meaning in _MEANINGS if states.get(meaning)}
    when = {meaning: {"path": states["path"], "one_of": groups[meaning]} for meaning in groups}
    return Machine(states["path"], when, {"path": states["path"], **groups})


def find_machine(reply: Schema) -> Machine | None:
    machines = list(_machines(reply, ()))
    return max(machines, key=lambda m: (m.documented, "pending" in m.when), default=None)


def _machines(schema: Schema, steps: Steps) -> Iterator[Machine]:
    for name, field in schema.fields.items():
        here = (*steps, name)
        if words(name)[-1:] and words(name)[-1] in _STATE_WORDS:
            # In a union, each alternative may hold just its own state.
            choices = [c for shape in schema.options for c in shape.field(name).choices]
            yield from _by_value(path_of(here), choices, field) or _by_presence(here, field)
        elif name in ("done", "finished", "completed") and field.can_be("boolean"):
            yield _by_flag(here, schema)
    if len(steps) < 2:
        for name in sorted(_WRAPPERS & schema.fields.keys()):
            yield from _machines(schema.fields[name], (*steps, name))


def _meaning(state: str) -> str:
    """Also of a state with its type's name in front, such as RUN_STATE_FAILED."""
    parts = words(state)
    starts = [0, *(index + 1 for index, part in enumerate(parts) if part in _STATE_WORDS)]
    return _MEANING_OF.get("_".join(parts[starts[-1] :]), "")


def _classify(names: list[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        groups.setdefault(_meaning(name), []).append(name)
    return groups


def _by_value(path: str, choices: list[Any], field: Schema) -> list[Machine]:
    names = [choice for choice in choices if isinstance(choice, str)]
    usual = [form for state in _MEANING_OF for form in (state, state.upper())]
    groups = _classify(names or (usual if field.is_text else []))
    unclassified = tuple(groups.pop("", ()))
    if "succeeded" not in groups:
        return []
    machine = from_states({"path": path, **groups})
    return [replace(machine, unclassified=unclassified, documented=bool(names))]


def _by_presence(steps: Steps, field: Schema) -> list[Machine]:
    children = [name for name, child in field.fields.items() if child.can_be("object")]
    groups = _classify(children[:30])
    if "succeeded" not in groups:
        return []
    paths = {key: [path_of((*steps, name)) for name in names] for key, names in groups.items()}
    when = {meaning: _any([_active(path) for path in paths[meaning]]) for meaning in paths}
    done = _any([{"path": path, "type": "object"} for path in paths["succeeded"]])
    # Failure needs no exclusion, as its rule has the higher priority.
    excluded = [{"not": when[meaning]} for meaning in ("pending", "") if meaning in when]
    when["succeeded"] = {"all": [done, *excluded]} if excluded else done
    when.pop("", None)
    return [Machine(path_of(steps), when, None, tuple(groups.get("", ())))]


def _by_flag(steps: Steps, parent: Schema) -> Machine:
    done: Predicate = {"path": path_of(steps), "equals": True}
    when = {"succeeded": done, "pending": {"not": done}}
    if errors := [name for name in parent.fields if snake(name) == "error"]:
        when["failed"] = _active(path_of((*steps[:-1], errors[0])))
    return Machine(path_of(steps), when)


def _active(path: str) -> Predicate:
    unset = {"path": path, "one_of": [None, False, ""]}
    return {"all": [{"path": path, "exists": True}, {"not": unset}]}


def _any(predicates: list[Predicate]) -> Predicate:
    return predicates[0] if len(predicates) == 1 else {"any": predicates}
