"""Create what an attempt needs, and delete only that. No I/O.

A delete is drafted only as the undo of a create, at the create's own path, and with an id that
the create returned or that was made up for it. Nothing that the user names is ever deleted.
"""

from typing import Any

from argus.authoring.bodies import Bound
from argus.authoring.openapi.bindings import blocked
from argus.authoring.openapi.document import Operation
from argus.authoring.openapi.requests import Call
from argus.authoring.openapi.routes import find_id, holds_conversation
from argus.authoring.openapi.work import Work
from argus.authoring.vocabulary import names_conversation, noun, snake

_LABELS = ("name", "title", "display_name", "label", "slug")


class Resources:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._parents: dict[str, Bound] = {}
        self.steps: list[dict[str, Any]] = []

    def provide(self) -> dict[str, Bound]:
        """Add the steps that the submit needs. Returns the ids that go in its body or query."""
        submit = self._work.route.submit
        wanted = dict(self._work.bindings.create)
        for slot, name in submit.slots.items():
            if name in wanted:
                self._create(self._bound(name, wanted.pop(name)), name, slot)
            elif holds_conversation(slot) and not self._work.inputs.key_of(name):
                collection = slot.removesuffix("/{}")
                if create := self._work.api.at("POST", collection) or self._work.api.at(
                    "PUT", slot
                ):
                    self._create(create, name, slot)
        inputs = {name: name in submit.shape.required for name in submit.shape.fields}
        inputs |= {name: each.required for name, each in submit.parameters("query").items()}
        ids = {}
        for name, required in inputs.items():
            if name in wanted:
                ids[name] = self._create(self._bound(name, wanted.pop(name)), name)
            elif required and names_conversation(name) and (create := self._maker_of(name)):
                ids[name] = self._create(create, name)
        # The submit must look for a new object under the parents that it was made in.
        ids = {n: self._parents[snake(n)] for n in inputs if snake(n) in self._parents} | ids
        if wanted:
            cause = f"create names {next(iter(wanted))}, which {submit.name} does not take."
            raise blocked("binding_unused", cause)
        return ids

    def _bound(self, name: str, operation: str) -> Operation:
        if self._work.inputs.key_of(name):
            raise blocked("binding_conflict", f"{name} is in both create and values. Keep one.")
        return self._work.router.bound(f"create.{name}", operation, "POST", "PUT")

    def _maker_of(self, name: str) -> Operation | None:
        makers = [
            operation
            for operation in self._work.api.operations
            if operation.method == "POST" and noun(operation.last_name) == noun(name)
            if not self._work.inputs.key_of(name)
            and find_id(operation.reply.schema, name, own=True)
            if operation.last_name.endswith("s") and not operation.pattern.endswith("}")
        ]
        return min(makers, key=lambda operation: len(operation.pattern), default=None)

    def _create(self, create: Operation, name: str, slot: str | None = None) -> Bound:
        named_in_path = create.pattern.endswith("{}")
        item = create.pattern if named_in_path else create.pattern + "/{}"
        fixed = self._unique_fields(create, name)
        step: dict[str, Any] = {"id": f"create_{len(self.steps) + 1}"}
        if named_in_path:
            described = create.parameters("path").get(create.slots[item])
            made = self._work.inputs.unique(
                name, described.schema if described else create.unknown.schema
            )
        else:
            path = _id_path(create, name)
            made = Bound({"var": self._work.inputs.variable(name)})
            step["capture"] = {made.expression["var"]: {"path": path}}
        self._work.requests.slots |= dict.fromkeys([item, slot or item], made.expression["var"])
        # Beside 201, a 200 means that the thing was there already, and so is not ours.
        statuses = [201] if create.statuses == [200, 201] else create.statuses
        request = self._work.requests.build(Call(create, fixed))
        step = {"id": step["id"], "request": request, "expect": {"http_status": statuses}} | step
        for place, parent in create.slots.items():
            if noun(parent) and place != item:
                self._parents[snake(parent)] = Bound({"var": self._work.requests.slots[place]})
        self.steps.append(step | self._undo(create, item, name))
        return made

    def _unique_fields(self, create: Operation, name: str) -> dict[str, Bound]:
        """A name that is taken could make the service return someone else's object."""
        shape = create.shape
        return {
            key: self._work.inputs.unique(f"new_{noun(name)}_{key}", schema)
            for key, schema in shape.fields.items()
            if schema.can_be("string") and not schema.get("readOnly") and not schema.choices
            if snake(key) in (*_LABELS, f"{noun(name)}_name")
            or (key in shape.required and snake(key) in ("id", snake(name)))
        }

    def _undo(self, create: Operation, item: str, name: str) -> dict[str, Any]:
        delete = self._work.api.at("DELETE", item)
        if name not in self._work.bindings.create:
            text = f"{create.name} makes a new {name} for each attempt."
            self._work.notes.guess("create", text, create={name: create.name})
        if not delete:
            text = f"Nothing deletes what {create.name} makes, so each attempt leaves one."
            self._work.notes.note("left_behind", text)
            return {}
        expect = {"http_status": sorted({*delete.statuses, 200, 204, 404})}
        return {"undo": {"request": self._work.requests.build(Call(delete)), "expect": expect}}


def _id_path(create: Operation, name: str) -> str:
    spelled_out = name if noun(name) else f"{noun(create.last_name)}_id"
    if path := find_id(create.reply.schema, spelled_out, own=True):
        return path
    raise blocked(
        "create_id_missing",
        f"The reply of {create.name} shows no id. Name an existing one, which is then kept.",
        values={name: "VALUE"},
    )
