"""How a file says what the events of a streamed answer mean."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from argus.core.schema import FieldError, Model, as_list
from argus.transport.paths import JsonPath
from argus.transport.predicates import Predicate
from argus.transport.schema.requests import Body


class EventFilter(Model):
    """All that is given must hold."""

    # The name of a server-sent event.
    event: Annotated[list[str], BeforeValidator(as_list)] = Field(default_factory=list)
    when: Predicate | None = None


class TextEvent(EventFilter):
    path: JsonPath = "$"
    # Where the value is a list of parts, the path of the text within each.
    join: JsonPath | None = None
    mode: Literal["append", "replace"] = "append"


class Marker(EventFilter):
    # The whole event, as in OpenAI's [DONE].
    data: str | None = None
    # The server ends the stream in good order.
    close: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.close == bool(self.event or self.when or self.data is not None):
            raise ValueError('needs event, when or data; or else only "close": true.')
        return self


Markers = Annotated[list[Marker], BeforeValidator(as_list), Field(max_length=16)]


class Stream(Model):
    kind: Literal["sse", "ndjson", "websocket"]
    text: Annotated[list[TextEvent], BeforeValidator(as_list), Field(min_length=1, max_length=16)]
    done: Markers
    error: Markers = Field(default_factory=list)
    blocked: Markers = Field(default_factory=list)
    # The messages that open a WebSocket turn.
    send: Annotated[list[Body], BeforeValidator(as_list), Field(max_length=8)] = Field(
        default_factory=list
    )
    subprotocols: list[Annotated[str, Field(pattern=r"^[A-Za-z0-9._+-]{1,64}$")]] = Field(
        default_factory=list
    )

    @model_validator(mode="after")
    def _check_markers(self) -> Self:
        if not self.done:
            raise FieldError(("done",), 'must say what ends the answer, such as {"close": true}.')
        for field in ("text", "done", "error", "blocked"):
            for index, entry in enumerate(getattr(self, field)):
                if entry.event and self.kind != "sse":
                    raise FieldError((field, index, "event"), "exists only in sse. Use when.")
                if field in ("error", "blocked") and entry.close:
                    raise FieldError((field, index, "close"), "goes only with done. Remove it.")
        return self

    @model_validator(mode="after")
    def _check_messages(self) -> Self:
        for field in ("send", "subprotocols"):
            if self.kind != "websocket" and getattr(self, field):
                raise FieldError((field,), "goes only with websocket. Remove it.")
        for index, body in enumerate(self.send):
            if body.variant not in ("fields", "text"):
                raise FieldError(("send", index), "must be json or text.")
        return self
