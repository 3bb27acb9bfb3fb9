"""Give each input of a request a value: the user's, a fresh one, or the document's. No I/O."""

from collections.abc import Iterable
from typing import Any

from argus.authoring.bodies import CONVERSATION_ID, FRESH_UUID, Bound
from argus.authoring.openapi.bindings import Notes, is_path
from argus.authoring.openapi.shapes import Schema
from argus.authoring.vocabulary import (
    env_name,
    is_id,
    names_conversation,
    names_credential,
    noun,
    snake,
)
from argus.core.jsondata import encode_json
from argus.transport.paths import MISSING

# The engine drops this prefix when it compares a submitted value with a captured id.
INPUT_PREFIX = "input_"

# A variable's name may hold none of these.
_RESERVED_WORDS = ("key", "token", "secret", "password", "auth", "header", "cookie")
_FRESH_IDS = {"message", "request", "correlation", "trace", "idempotency"}


class Inputs:
    def __init__(self, values: dict[str, Any], notes: Notes) -> None:
        self.values = values
        self.let: dict[str, dict[str, Any]] = {"run": {}, "attempt": {}}
        self.used: set[str] = set()
        self.has_conversation_id = False
        self._notes = notes
        self._respelled = {snake(key): key for key in values if snake(key) and not is_path(key)}
        self._names = {"run_id"}
        self._shared: dict[tuple[str, str], Bound] = {}

    def variable(self, name: str, prefix: str = INPUT_PREFIX) -> str:
        """A new, valid name that is as near to `name` as can be."""
        stem = snake(name)
        if not stem[:1].isalpha() or any(word in stem for word in _RESERVED_WORDS):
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
            value = text_or_integer(value)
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
            self._notes.guess(
                "value_default", f"{need} Its default is sent.", values={key: default}
            )
            return default
        if schema.choices and not schema.is_text:
            first = schema.choices[0]
            self._notes.guess(
                "value_choice", f"{need} Its first choice is sent.", values={key: first}
            )
            return first
        if schema.is_text and names_credential(name) and snake(name) != "idempotency_key":
            text = f"{need} Only auth keeps a credential secret, so it is left out."
            self._notes.gap("credential_misplaced", text, values={key: {"env": env_name(name)}})
            return MISSING
        if schema.can_be("string") or schema.is_open:
            return self._required_text(name, key, schema, need)
        self._notes.gap("value_missing", f"{need} It is left out.", values={key: "VALUE"})
        return MISSING

    def for_path(self, name: str, schema: Schema, operation: str) -> Bound:
        """Like `required`, but always a variable, as a placeholder must be."""
        if (schema.choices and not schema.is_text) or schema.get("default") is not None:
            value = self.required(name, name, schema, operation)
        else:
            value = self._required_text(name, name, schema, f"{operation} needs {name}.")
        if not isinstance(value, Bound):
            return self.declare("run", name, {"literal": text_or_integer(value)})
        return (
            value if "var" in value.expression else self.declare("attempt", name, value.expression)
        )

    def _required_text(self, name: str, key: str, schema: Schema, need: str) -> Bound:
        binding = {key: "VALUE"}
        if names_conversation(name):
            self._notes.guess("value_fresh", f"{need} Each conversation gets one.", values=binding)
            self.has_conversation_id = True
            return CONVERSATION_ID
        if noun(name) in ("user", "sender"):
            self._notes.guess("value_fresh", f"{need} Each run makes one up.", values=binding)
            return self.unique(name, schema, "run")
        if (is_id(name) and noun(name) in _FRESH_IDS) or snake(name) == "idempotency_key":
            self._notes.guess("value_fresh", f"{need} Each request gets one.", values=binding)
            return FRESH_UUID
        variable = env_name(name)
        self._notes.gap("value_missing", f"{need} It is read from ${variable}.", values=binding)
        return self.declare("run", name, {"env": variable})


def text_or_integer(value: Any) -> Any:
    """A URL carries only these, so true and 0.5 go as JSON spells them."""
    return value if type(value) in (str, int, Bound) else encode_json(value)
