"""Create what an attempt needs, and delete only that. No I/O.

A delete is drafted only as the undo of a create, at the create's own path, and with an id that
the create returned or that was made up for it. Nothing that the user names is ever deleted.
"""

from dataclasses import dataclass, field
from typing import Any

from argus.authoring.bodies import Bound
from argus.authoring.draft import blocked
from argus.authoring.openapi.document import Operation
from argus.authoring.openapi.fields import find_id
from argus.authoring.openapi.requests import Inputs, RequestWriter
from argus.authoring.openapi.routes import Router, holds_conversation
from argus.authoring.vocabulary import names_conversation, noun, snake

_LABELS = ("name", "title", "display_name", "label", "slug")


@dataclass
class Resources:
    router: Router
    inputs: Inputs
    steps: list[dict[str, Any]] = field(default_factory=list)
    _parents: dict[str, Bound] = field(default_factory=dict)

    def provide(self, submit: Operation) -> dict[str, Bound]:
        """Add the steps that the submit needs. Returns the ids that go in its body or query."""
        api, wanted = self.router.api, dict(self.router.bindings.create)
        for prefix, name in submit.placeholders.items():
            if name in wanted:
                self._create(self._bound(name, wanted.pop(name)), name, prefix)
            elif holds_conversation(prefix) and not self.inputs.key_of(name):
                collection = prefix.removesuffix("/{}")
                if create := api.at("POST", collection) or api.at("PUT", prefix):
                    self._create(create, name, prefix)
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
        if self.inputs.key_of(name):
            raise blocked("binding_conflict", f"{name} is in both create and values. Keep one.")
        return self.router.bound(f"create.{name}", operation, "POST", "PUT")

    def _maker_of(self, name: str) -> Operation | None:
        makers = [
            operation
            for operation in self.router.api.operations
            if operation.method == "POST" and noun(operation.last_name) == noun(name)
            if operation.last_name.endswith("s") and not operation.pattern.endswith("}")
            if not self.inputs.key_of(name) and find_id(operation.reply.schema, name, own=True)
        ]
        return min(makers, key=lambda operation: len(operation.pattern), default=None)

    def _create(self, create: Operation, name: str, prefix: str | None = None) -> Bound:
        named_in_path = create.pattern.endswith("{}")
        item = create.pattern if named_in_path else create.pattern + "/{}"
        fixed = self._unique_fields(create, name)
        step: dict[str, Any] = {"id": f"create_{len(self.steps) + 1}"}
        if named_in_path:
            made = self.inputs.unique(name, create.path_schema(create.placeholders[item]))
        else:
            path = _id_path(create, name)
            made = Bound({"var": self.inputs.variable(name)})
            step["capture"] = {made.expression["var"]: {"path": path}}
        self.inputs.in_paths |= dict.fromkeys([item, prefix or item], made.expression["var"])
        # Beside 201, a 200 means that the thing was there already, and so is not ours.
        statuses = [201] if create.statuses == [200, 201] else create.statuses
        request = RequestWriter(self.inputs, create, fixed).write()
        step = {"id": step["id"], "request": request, "expect": {"http_status": statuses}} | step
        for place, parent in create.placeholders.items():
            if noun(parent) and place != item:
                self._parents[snake(parent)] = Bound({"var": self.inputs.in_paths[place]})
        self.steps.append(step | self._undo(create, item, name))
        return made

    def _unique_fields(self, create: Operation, name: str) -> dict[str, Bound]:
        """A name that is taken could make the service return someone else's object."""
        shape = create.shape
        return {
            key: self.inputs.unique(f"new_{noun(name)}_{key}", schema)
            for key, schema in shape.fields.items()
            if schema.can_be("string") and not schema.get("readOnly") and not schema.choices
            if snake(key) in (*_LABELS, f"{noun(name)}_name")
            or (key in shape.required and snake(key) in ("id", snake(name)))
        }

    def _undo(self, create: Operation, item: str, name: str) -> dict[str, Any]:
        delete = self.router.api.at("DELETE", item)
        if name not in self.router.bindings.create:
            text = f"{create.name} makes a new {name} for each attempt."
            self.inputs.notes.guess("create", text, create={name: create.name})
        if not delete:
            text = f"Nothing deletes what {create.name} makes, so each attempt leaves one."
            self.inputs.notes.note("left_behind", text)
            return {}
        expect = {"http_status": sorted({*delete.statuses, 200, 204, 404})}
        return {"undo": {"request": RequestWriter(self.inputs, delete).write(), "expect": expect}}


def _id_path(create: Operation, name: str) -> str:
    spelled_out = name if noun(name) else f"{noun(create.last_name)}_id"
    if path := find_id(create.reply.schema, spelled_out, own=True):
        return path
    cause = f"The reply of {create.name} shows no id. Name an existing one, which is then kept."
    raise blocked("create_id_missing", cause, values={name: "VALUE"})
