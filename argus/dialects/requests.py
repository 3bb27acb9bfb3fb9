"""Somebody else's request to a model, in neutral terms, and what a relay needs of a dialect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

from argus.core.jsondata import decoded_if_text, objects
from argus.core.schema import Place
from argus.dialects.wire import Dialect, Json, json_text, text_in


class Call(NamedTuple):
    id: str
    name: str
    arguments: Any


class Entry(NamedTuple):
    """One piece of a request's conversation."""

    kind: Literal["system", "user", "assistant", "call", "result"]
    text: str = ""
    # Where the request has its content.
    place: Place = ()
    # Of a result, only the id is known.
    call: Call = Call("", "", None)
    failed: bool = False


@dataclass(frozen=True)
class Request:
    entries: list[Entry]
    # In the dialect's own form.
    tools: list[Any]
    # The id of a stored reply or conversation that holds what came before.
    follows: str = ""
    # The field by which calls would be carried out, or handed over, outside this exchange.
    acts_elsewhere: str = ""


class Relayed(Dialect, Protocol):
    """No function changes a document that it is given."""

    # The type of a part that holds text, in a request.
    TEXT_PART: str

    def read_request(self, body: Json) -> Request: ...

    def instruct(self, body: Json, text: str) -> Json:
        """Give a system prompt to a request that has none."""

    def calls(self, reply: Json) -> list[Call]:
        """Every call of a reply, of any kind and in any of its choices."""

    def answered(self, body: Json, reply: Json, results: Mapping[str, str]) -> Json:
        """The request that follows `body`, once its reply's calls have these results, by id."""

    def is_call(self, event: Json) -> bool:
        """Whether a stream's event shows a call, or its beginning."""

    def ended(self, reply: Json, text: str) -> Json:
        """The reply as the end of a turn, with `text` in place of its text and calls."""

    def ending(self, sent: Sequence[Json], unsent: Sequence[Json], text: str) -> list[Json | str]:
        """The events that end a stream with `text`, after those that were `sent`."""


def call_of(call_id: Any, name: Any, arguments: Any) -> Call:
    return Call(text_in(call_id), text_in(name), decoded_if_text(arguments))


def content_text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(text_in(part.get("text")) for _, part in objects(content))
    return json_text(content) if isinstance(content, dict) else text_in(content)


def with_text(value: Any, place: Place, text: str, part_type: str) -> Any:
    """A copy of `value` in which the content at `place` goes on with `text`."""
    if place:
        copy, key = value.copy(), place[0]
        inner = value.get(key) if isinstance(value, dict) else value[key]
        copy[key] = with_text(inner, place[1:], text, part_type)
        return copy
    if isinstance(value, list):
        return [*value, {"type": part_type, "text": text}]
    return "\n\n".join(filter(None, (content_text(value), text)))
