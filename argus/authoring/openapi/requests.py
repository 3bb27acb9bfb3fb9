"""Describe one operation as a request, with all that the document requires of it. No I/O."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

from argus.authoring.bodies import (
    CONVERSATION_ID,
    FRESH_UUID,
    MESSAGES,
    PROMPT,
    Bound,
    Steps,
    expression,
    expressions,
    path_of,
)
from argus.authoring.draft import Notes, blocked, filled
from argus.authoring.openapi.bindings import is_path
from argus.authoring.openapi.document import PLACEHOLDER, Operation
from argus.authoring.openapi.fields import MAX_DEPTH, MAX_VISITS, Place, user_role
from argus.authoring.openapi.shapes import SHOWN, Schema, Shape
from argus.authoring.vocabulary import (
    CONVERSATIONS,
    STREAM_SWITCHES,
    env_name,
    is_id,
    names_conversation,
    names_credential,
    names_sender,
    noun,
    snake,
    unstreamed,
)
from argus.core.json_schema import Node
from argus.core.jsondata import encode_json, put
from argus.transport.language.checks import CREDENTIAL_WORDS
from argus.transport.language.paths import MISSING, parse_path

# OpenAPI says to ignore parameters with these names.
_IMPLIED_HEADERS = ("accept", "content-type", "authorization")
_NOT_STREAMING = ("blocking", "sync", "synchronous")
# The engine drops this prefix when it compares a submitted value with a captured id.
_INPUT_PREFIX = "input_"

_FRESH_IDS = {"message", "request", "correlation", "trace", "idempotency"}


class Inputs:
    """What a draft's requests share. Each value is the user's, fresh, or the document's."""

    def __init__(self, server: str, auth: Node, values: dict[str, Any], notes: Notes) -> None:
        self.server = server
        secret = (header["name"].lower() for header in auth.get("headers", ()))
        self.skipped_headers = {*_IMPLIED_HEADERS, *secret}
        self.values = values
        self.let: dict[str, dict[str, Any]] = {"run": {}, "attempt": {}}
        self.used: set[str] = set()
        self.has_conversation_id = False
        # The variable of each path placeholder, by the pattern of the path up to it.
        self.in_paths: dict[str, str] = {}
        self.notes = notes
        self._respelled = {snake(key): key for key in values if snake(key) and not is_path(key)}
        self._names = {"run_id"}
        self._shared: dict[tuple[str, str], Bound] = {}

    def variable(self, name: str, prefix: str = _INPUT_PREFIX) -> str:
        """A new, valid name that is as near to `name` as can be."""
        stem = snake(name)
        if not stem[:1].isalpha() or any(word in stem for word in CREDENTIAL_WORDS):
            stem = "value"
        chosen = stem = (prefix + stem)[:27]
        while chosen in self._names:
            chosen = f"{stem}_{len(self._names)}" if chosen == stem else chosen + "x"
        self._names.add(chosen)
        return chosen

    def declare(self, level: str, name: str, expression: dict[str, Any]) -> Bound:
        """The same name and expression give the same variable, so all requests agree."""
        key = (snake(name) or name, encode_json([level, expression]))
        if key not in self._shared:
            variable = self.variable(name)
            self.let[level][variable] = expression
            self._shared[key] = Bound({"var": variable})
        return self._shared[key]

    def key_of(self, name: str) -> str | None:
        """The key in the user's values. One API may spell a name as both user_id and userId."""
        if name in self.values:
            return name
        return None if is_path(name) else self._respelled.get(snake(name))

    def given(self, keys: Iterable[str], *, as_text: bool = False) -> Any:
        """The user's value under the first of `keys` that has one, or MISSING."""
        if (key := next(filter(None, map(self.key_of, keys)), None)) is None:
            return MISSING
        self.used.add(key)
        value = self.values[key]
        if isinstance(value, dict) and list(value) == ["env"]:
            return self.declare("run", key, value)
        if as_text:
            value = _text_or_integer(value)
        return self._run_inputs(key, value)

    def _run_inputs(self, key: str, value: Any) -> Any:
        """Each scalar becomes a variable, so that no reply can pass it off as a new job's id."""
        if isinstance(value, list):
            return [self._run_inputs(key, item) for item in value]
        if isinstance(value, dict):
            return {name: self._run_inputs(key, item) for name, item in value.items()}
        is_scalar = isinstance(value, str | int | float)
        return self.declare("run", key, {"literal": value}) if is_scalar else value

    def unique(self, name: str, schema: Schema, level: str = "attempt") -> Bound:
        if schema.get("format") == "uuid":
            return self.declare(level, name, FRESH_UUID.expression)
        limit = schema.get("maxLength")
        # A millisecond count is shorter than a UUID, and as good where attempts run in turn.
        short = isinstance(limit, int) and limit < len("argus-") + 36
        fresh = {"generate": "now_unix_ms" if short else "uuid4"}
        return self.declare(level, name, {"concat": [{"literal": "argus-"}, fresh]})

    def required(self, name: str, key: str, schema: Schema, operation: str) -> Any:
        """A value for a scalar that the user did not give. `key` would give it in `values`."""
        need = f"{operation} needs {key}."
        if len(schema.choices) == 1:
            return schema.choices[0]
        if (default := schema.get("default")) is not None:
            text = f"{need} Its default is sent."
            self.notes.guess("value_default", text, values={key: default})
            return default
        if schema.choices and not schema.is_text:
            text = f"{need} Its first choice is sent."
            self.notes.guess("value_choice", text, values={key: schema.choices[0]})
            return schema.choices[0]
        shown = schema.get(SHOWN, MISSING)
        # An example's value may be a real one, so the names around it count too.
        in_secret = shown not in (MISSING, None) and any(map(names_credential, key.split(".")))
        in_secret = in_secret and not isinstance(shown, int | float)
        is_secret = schema.is_text and names_credential(name) and snake(name) != "idempotency_key"
        if is_secret or in_secret:
            text = f"{need} Only auth keeps a credential secret, so it is left out."
            self.notes.gap("credential_misplaced", text, values={key: {"env": env_name(name)}})
            return MISSING
        # An example's ids and users are made up, or are somebody's own.
        is_personal = is_id(name) or noun(name) in ("user", "sender", *CONVERSATIONS)
        if shown is not MISSING and not is_personal:
            shown = unstreamed(name, shown)
            text = f"{key} is as in the example of {operation}."
            self.notes.guess("value_example", text, values={key: shown})
            return shown
        if schema.can_be("string") or schema.is_open:
            return self._required_text(name, key, schema, need)
        self.notes.gap("value_missing", f"{need} It is left out.", values={key: "VALUE"})
        return MISSING

    def for_path(self, name: str, schema: Schema, operation: str) -> str:
        """The variable that fills a placeholder of a path."""
        if (value := self.given([name], as_text=True)) is MISSING:
            if (schema.choices and not schema.is_text) or schema.get("default") is not None:
                value = self.required(name, name, schema, operation)
            else:
                value = self._required_text(name, name, schema, f"{operation} needs {name}.")
        if not isinstance(value, Bound):
            value = self.declare("run", name, {"literal": _text_or_integer(value)})
        elif "var" not in value.expression:
            value = self.declare("attempt", name, value.expression)
        return str(value.expression["var"])

    def _required_text(self, name: str, key: str, schema: Schema, need: str) -> Bound:
        binding = {key: "VALUE"}
        if names_conversation(name) or names_sender(name):
            self.notes.guess("value_fresh", f"{need} Each conversation gets one.", values=binding)
            self.has_conversation_id = True
            return CONVERSATION_ID
        if noun(name) == "user":
            self.notes.guess("value_fresh", f"{need} Each run makes one up.", values=binding)
            return self.unique(name, schema, "run")
        if (is_id(name) and noun(name) in _FRESH_IDS) or snake(name) == "idempotency_key":
            self.notes.guess("value_fresh", f"{need} Each request gets one.", values=binding)
            return FRESH_UUID
        variable = env_name(name)
        self.notes.gap("value_missing", f"{need} It is read from ${variable}.", values=binding)
        return self.declare("run", name, {"env": variable})


@dataclass
class RequestWriter:
    inputs: Inputs
    operation: Operation
    # Values that the draft has settled, by query or top-level field. They outrank the user's.
    fixed: dict[str, Any] = field(default_factory=dict)
    prompt: Place | None = None
    # Only the submit takes optional inputs from the user's values.
    is_submit: bool = False
    # Whether a list of messages may be the whole conversation so far.
    replays: bool = False
    _visits: int = 0

    def write(self) -> dict[str, Any]:
        return filled(
            method=self.operation.method,
            url=self._url(),
            headers=self._headers(),
            query=expressions(self._query()),
            body=self._body(),
        )

    def _url(self) -> str:
        operation, known = self.operation, self.inputs.in_paths
        for prefix, name in operation.placeholders.items():
            if prefix not in known:
                schema = operation.path_schema(name)
                known[prefix] = self.inputs.for_path(name, schema, operation.name)
        variables = (known[prefix] for prefix in operation.placeholders)
        path = PLACEHOLDER.sub(lambda _: f"{{{next(variables)}}}", operation.path)
        return self.inputs.server + path

    def _headers(self) -> dict[str, str]:
        operation, headers = self.operation, {}
        if operation.body and operation.body.media_type.endswith("+json"):
            headers["Content-Type"] = operation.body.media_type
        for name, parameter in operation.parameters("header").items():
            if name.lower() in self.inputs.skipped_headers:
                continue
            value, schema = self.inputs.values.get(name), parameter.schema
            if isinstance(value, str | int | float):
                self.inputs.used.add(name)
            elif not parameter.required:
                continue
            elif (value := schema.get("default", next(iter(schema.choices), None))) is None:
                need = f"{operation.name} needs the header {name}. If it is secret, use auth."
                self.inputs.notes.gap("value_missing", need, values={name: "VALUE"})
                continue
            headers[name] = str(_text_or_integer(value))
        return headers

    def _query(self) -> dict[str, Any]:
        operation = self.operation
        query: dict[str, Any] = dict(parse_qsl(operation.fixed_query))
        for name, parameter in operation.parameters("query").items():
            value = self.fixed.get(name, MISSING)
            if self.prompt and (self.prompt.location, self.prompt.steps) == ("query", (name,)):
                value = PROMPT
            if value is MISSING and (parameter.required or self.is_submit):
                value = self.inputs.given([name], as_text=True)
            if value is MISSING and parameter.required:
                value = self.inputs.required(name, name, parameter.schema, operation.name)
            if value is not MISSING:
                query[name] = _text_or_integer(value)
        return query

    def _body(self) -> dict[str, Any] | None:
        operation, content = self.operation, self.operation.body
        steps = self.prompt.steps if self.prompt and self.prompt.location == "body" else None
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
        return {"json": expressions(self._json(steps or ()))}

    def _json(self, prompt: Steps) -> dict[str, Any]:
        schema = (self.operation.body or self.operation.unknown).schema
        shape = _carrier(schema, prompt) if prompt else self.operation.shape
        fields = self._object(shape, (), prompt)
        fields |= {name: value for name, value in self.fixed.items() if name in shape.fields}
        if not self.is_submit:
            return fields
        fields |= _without_streaming(shape)
        nested = [key for key in self.inputs.values if is_path(key)]
        for key in [*filter(self.inputs.key_of, shape.fields), *nested]:
            steps = parse_path(key) if key in nested else (key,)
            overlaps = prompt and steps[: len(prompt)] == prompt[: len(steps)]
            if isinstance(steps[0], str) and not overlaps and key not in self.fixed:
                put(fields, steps, self.inputs.given([key]))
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
            settled = name in fields or (not place and name in self.fixed)
            if not (settled or shape.field(name).get("readOnly") or self._is_stray(shape, name)):
                value = self._required(shape.field(name), (*place, name))
                fields |= {} if value is MISSING else {name: value}
        return fields

    def _is_stray(self, shape: Shape, name: str) -> bool:
        """Required of the request, but described only in the reply, so the service sets it."""
        operation = self.operation
        if name in shape.fields or self.inputs.key_of(name):
            return False
        if stray := name in operation.reply.schema.fields:
            text = f"{operation.name} requires {name}, but only its reply has it. It is left out."
            self.inputs.notes.guess("value_skipped", text, values={name: "VALUE"})
        return stray

    def _toward_prompt(self, schema: Schema, place: Steps, prompt: Steps) -> Any:
        if not prompt:
            return PROMPT
        shape = _carrier(schema, prompt)
        if isinstance(prompt[0], str):
            return self._object(shape, place, prompt)
        item = self._toward_prompt(shape.items, (*place, 0), prompt[1:])
        roles = [role for option in shape.items.options for role in option.field("role").choices]
        is_shown = shape.get(SHOWN) is not None
        is_plain = item == {"role": "user", "content": PROMPT}
        replays = self.replays and is_plain and (not roles or "assistant" in roles or is_shown)
        return MESSAGES if replays else [item]

    def _required(self, schema: Schema, place: Steps) -> Any:
        name, shape = str(place[-1]), schema.options[0]
        key = name if len(place) == 1 else path_of(place)
        if (given := self.inputs.given([key, path_of(place)])) is not MISSING:
            return given
        self._visits += 1
        if "object" in shape.types:
            within_limits = len(place) < MAX_DEPTH and self._visits < MAX_VISITS
            return self._object(shape, place, ()) if within_limits else {}
        # An example's list of settings is sent, and its list of earlier turns is not.
        is_setting = shape.get(SHOWN) and noun(name) != "history"
        is_setting = is_setting and not shape.items.can_be("object", "array")
        if "array" in shape.types and not shape.get("minItems") and not is_setting:
            return []
        return self.inputs.required(name, key, schema, self.operation.name)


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
        if snake(name) in STREAM_SWITCHES and schema.can_be("boolean"):
            fields[name] = False
        elif any(str(choice).lower().startswith("stream") for choice in schema.choices):
            whole = [choice for choice in schema.choices if str(choice).lower() in _NOT_STREAMING]
            fields |= {name: whole[0]} if whole else {}
    return fields


def _text_or_integer(value: Any) -> Any:
    """A URL carries only these, so true and 0.5 go as JSON spells them."""
    return value if type(value) in (str, int, Bound) else encode_json(value)
