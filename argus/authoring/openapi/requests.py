"""Describe one operation as a request, with all that the document requires of it. No I/O."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

from argus.authoring.bodies import MESSAGES, PROMPT, Steps, expression, expressions, path_of, put
from argus.authoring.openapi.bindings import Notes, blocked, is_path
from argus.authoring.openapi.document import PLACEHOLDER, Content, Operation
from argus.authoring.openapi.inputs import Inputs, text_or_integer
from argus.authoring.openapi.prompts import MAX_DEPTH, MAX_VISITS, PromptSlot, user_role
from argus.authoring.openapi.shapes import Schema, Shape
from argus.authoring.vocabulary import noun, snake
from argus.transport.paths import MISSING, parse_path

# OpenAPI says to ignore parameters with these names.
_IMPLIED_HEADERS = ("accept", "content-type", "authorization")
_NOT_STREAMING = ("blocking", "sync", "synchronous")


@dataclass
class Call:
    operation: Operation
    # Values that the draft has settled, by query or top-level field. They outrank the user's.
    fixed: dict[str, Any] = field(default_factory=dict)
    prompt: PromptSlot | None = None
    # Only the submit takes optional inputs from the user's values.
    is_submit: bool = False
    # Whether a list of messages may be the whole conversation so far.
    replays: bool = False


class Requests:
    def __init__(self, server: str, inputs: Inputs, notes: Notes, secret_headers: set[str]) -> None:
        self._server = server
        self._inputs = inputs
        self._notes = notes
        self._skipped_headers = {*_IMPLIED_HEADERS, *secret_headers}
        # The variable of each path placeholder, by the pattern of the path up to it.
        self.slots: dict[str, str] = {}

    def build(self, call: Call) -> dict[str, Any]:
        operation = call.operation
        parts = {
            "method": operation.method,
            "url": self._url(operation),
            "headers": self._headers(call),
            "query": expressions(self._query(call)),
            "body": self._body(call),
        }
        return {name: part for name, part in parts.items() if part}

    def _url(self, operation: Operation) -> str:
        described = operation.parameters("path")
        for slot, name in operation.slots.items():
            if slot in self.slots:
                continue
            value = self._inputs.given([name], as_text=True)
            if value is MISSING:
                schema = described[name].schema if name in described else operation.unknown.schema
                value = self._inputs.for_path(name, schema, operation.name)
            self.slots[slot] = value.expression["var"]
        variables = (self.slots[slot] for slot in operation.slots)
        return self._server + PLACEHOLDER.sub(lambda _: f"{{{next(variables)}}}", operation.path)

    def _headers(self, call: Call) -> dict[str, str]:
        operation, headers = call.operation, {}
        if operation.body and operation.body.media_type.endswith("+json"):
            headers["Content-Type"] = operation.body.media_type
        for name, parameter in operation.parameters("header").items():
            if name.lower() in self._skipped_headers:
                continue
            value, schema = self._inputs.values.get(name), parameter.schema
            if isinstance(value, str | int | float):
                self._inputs.used.add(name)
            elif not parameter.required:
                continue
            elif (value := schema.get("default", next(iter(schema.choices), None))) is None:
                need = f"{operation.name} needs the header {name}. If it is secret, use auth."
                self._notes.gap("value_missing", need, values={name: "VALUE"})
                continue
            headers[name] = str(text_or_integer(value))
        return headers

    def _query(self, call: Call) -> dict[str, Any]:
        operation = call.operation
        query: dict[str, Any] = dict(parse_qsl(operation.fixed_query))
        for name, parameter in operation.parameters("query").items():
            value = call.fixed.get(name, MISSING)
            if call.prompt and (call.prompt.location, call.prompt.steps) == ("query", (name,)):
                value = PROMPT
            if value is MISSING and (parameter.required or call.is_submit):
                value = self._inputs.given([name], as_text=True)
            if value is MISSING and parameter.required:
                value = self._inputs.required(name, name, parameter.schema, operation.name)
            if value is not MISSING:
                query[name] = text_or_integer(value)
        return query

    def _body(self, call: Call) -> dict[str, Any] | None:
        operation, content = call.operation, call.operation.body
        steps = call.prompt.steps if call.prompt and call.prompt.location == "body" else None
        if steps == ():
            return {"text": expression(PROMPT)}
        if operation.method == "GET" or (content is None and steps is None):
            return None
        if content and not content.is_json:
            if steps is None and not operation.needs_body:
                return None
            cause = f"{operation.name} takes {content.media_type}, and a draft sends only JSON."
            raise blocked("body_unsupported", cause)
        if steps and not isinstance(steps[0], str):
            raise blocked("body_unsupported", "A JSON body must be an object.", prompt="$.FIELD")
        fields = _Body(call, self._inputs, self._notes).fill(
            content or operation.unknown, steps or ()
        )
        return {"json": expressions(fields)}


class _Body:
    def __init__(self, call: Call, inputs: Inputs, notes: Notes) -> None:
        self._call = call
        self._notes = notes
        self._inputs = inputs
        self._visits = 0

    def fill(self, content: Content, prompt: Steps) -> dict[str, Any]:
        call, shape = self._call, _carrier(content.schema, prompt)
        fields = self._object(shape, (), prompt)
        fields |= {name: value for name, value in call.fixed.items() if name in shape.fields}
        if not call.is_submit:
            return fields
        fields |= _without_streaming(shape)
        nested = [key for key in self._inputs.values if is_path(key)]
        for key in [*filter(self._inputs.key_of, shape.fields), *nested]:
            steps = parse_path(key) if key in nested else (key,)
            overlaps = prompt and steps[: len(prompt)] == prompt[: len(steps)]
            if isinstance(steps[0], str) and not overlaps and key not in call.fixed:
                put(fields, steps, self._inputs.given([key]))
        return fields

    def _object(self, shape: Shape, place: Steps, prompt: Steps) -> dict[str, Any]:
        """`prompt` is the rest of the way to the prompt, if that leads through here."""
        fields: dict[str, Any] = {}
        in_messages = len(place) > 1 and noun(str(place[-2])) == "message"
        if prompt and ("role" in shape.fields or (in_messages and shape.is_open)):
            fields["role"] = user_role(shape) or "user"
        if prompt:
            name = str(prompt[0])
            fields[name] = self._toward_prompt(shape.field(name), (*place, name), prompt[1:])
        for name in shape.required:
            settled = name in fields or (not place and name in self._call.fixed)
            if not (settled or shape.field(name).get("readOnly") or self._is_stray(shape, name)):
                value = self._required(shape.field(name), (*place, name))
                fields |= {} if value is MISSING else {name: value}
        return fields

    def _is_stray(self, shape: Shape, name: str) -> bool:
        """Required of the request, but described only in the reply, so the service sets it."""
        operation = self._call.operation
        if name in shape.fields or self._inputs.key_of(name):
            return False
        if stray := name in operation.reply.schema.fields:
            text = f"{operation.name} requires {name}, but only its reply has it. It is left out."
            self._notes.guess("value_skipped", text, values={name: "VALUE"})
        return stray

    def _toward_prompt(self, schema: Schema, place: Steps, prompt: Steps) -> Any:
        if not prompt:
            return PROMPT
        shape = _carrier(schema, prompt)
        if isinstance(prompt[0], str):
            return self._object(shape, place, prompt)
        item = self._toward_prompt(shape.items, (*place, 0), prompt[1:])
        roles = [role for option in shape.items.options for role in option.field("role").choices]
        is_plain = item == {"role": "user", "content": PROMPT}
        replays = self._call.replays and is_plain and (not roles or "assistant" in roles)
        return MESSAGES if replays else [item]

    def _required(self, schema: Schema, place: Steps) -> Any:
        name, shape = str(place[-1]), schema.options[0]
        key = name if len(place) == 1 else path_of(place)
        if (given := self._inputs.given([key, path_of(place)])) is not MISSING:
            return given
        self._visits += 1
        if "object" in shape.types:
            within_limits = len(place) < MAX_DEPTH and self._visits < MAX_VISITS
            return self._object(shape, place, ()) if within_limits else {}
        if "array" in shape.types and not shape.get("minItems"):
            return []
        return self._inputs.required(name, key, schema, self._call.operation.name)


def _carrier(schema: Schema, steps: Steps) -> Shape:
    """The alternative of `schema` through which `steps` lead furthest."""
    return max(schema.options, key=lambda shape: _reach(shape, steps[:3]))


def _reach(shape: Shape, steps: Steps) -> float:
    if not steps:
        return shape.is_text
    if isinstance(steps[0], int):
        inner = shape.items if "array" in shape.types else None
    else:
        inner = shape.fields.get(steps[0]) if user_role(shape) else None
    if not inner:
        return shape.is_open / 2
    return 1 + max(_reach(option, steps[1:]) for option in inner.options[:16])


def _without_streaming(shape: Shape) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, schema in shape.fields.items():
        if snake(name) in ("stream", "streaming") and schema.can_be("boolean"):
            fields[name] = False
        elif any(str(choice).lower().startswith("stream") for choice in schema.choices):
            whole = [choice for choice in schema.choices if str(choice).lower() in _NOT_STREAMING]
            fields |= {name: whole[0]} if whole else {}
    return fields
