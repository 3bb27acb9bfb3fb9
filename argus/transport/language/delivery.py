"""How a file says that the answer arrives: at once, as a stream, or by polling."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from argus.core.schema import Apart, FieldError, Model, as_list, default
from argus.transport.language.expressions import Predicate
from argus.transport.language.lifecycle import Capture, Interval, PollCount, Read
from argus.transport.language.paths import JsonPath
from argus.transport.language.replies import Expectation, SubmitOutcome, TextPath
from argus.transport.language.requests import Body, RequestSpec

STREAM_KINDS = ("sse", "ndjson", "lines", "websocket")


class EventFilter(Model):
    """All that is given must hold."""

    # The name of a server-sent event.
    event: Annotated[list[str], BeforeValidator(as_list)] = Field(default=[])
    when: Predicate | None = None


class TextEvent(EventFilter):
    path: TextPath = "$"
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


class Stream(Apart):
    kind: Literal["sse", "ndjson", "lines", "websocket"]
    text: Annotated[list[TextEvent], BeforeValidator(as_list), Field(min_length=1, max_length=16)]
    done: Markers
    error: Markers = Field(default=[])
    blocked: Markers = Field(default=[])
    cut_off: Markers = Field(default=[])
    new_message: Markers = Field(default=[])
    # The messages that open a WebSocket turn.
    send: Annotated[list[Body], BeforeValidator(as_list), Field(max_length=8)] = Field(default=[])
    subprotocols: list[Annotated[str, Field(pattern=r"^[A-Za-z0-9._+-]{1,64}$")]] = Field(
        default=[]
    )

    @model_validator(mode="after")
    def _check_markers(self) -> Self:
        if not self.done:
            raise FieldError(("done",), 'must say what ends the answer, such as {"close": true}.')
        for field in ("text", "done", "error", "blocked", "cut_off", "new_message"):
            for index, entry in enumerate(getattr(self, field)):
                if entry.event and self.kind not in ("sse", "lines"):
                    raise FieldError((field, index, "event"), "is for sse and lines. Use when.")
                if field not in ("text", "done") and entry.close:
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


class Sync(Model):
    kind: Literal["sync"]


class PollIdentity(Capture):
    required: bool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.last_segment and not self.expect_prefix:
            raise FieldError(("expect_prefix",), "is required with last_segment. Add it.")
        return self


class IdSelector(Capture):
    poll: PollIdentity | None = None


class Wait(Model):
    source: Literal["Retry-After"] = Field(alias="from")
    default_s: Interval
    max_s: Interval

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.default_s > self.max_s:
            raise FieldError(("default_s",), "must not be above max_s.")
        return self


class Abort(Model):
    request: RequestSpec
    expect: Expectation

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.request.require_method("POST", "DELETE", "GET")
        self.request.forbid_multipart()
        return self


class Result(Read):
    expect: Expectation | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _allow_bare_request(cls, data: Any, validate: Any) -> Any:
        return validate({"request": data} if isinstance(data, dict) and "url" in data else data)


class Poll(Apart):
    kind: Literal["poll"]
    run_id: Capture | None = None
    ids: Annotated[dict[str, IdSelector], Field(min_length=1, max_length=4)] | None = None
    request: RequestSpec
    pending: Predicate
    interval_s: Interval = 2
    wait: Wait | None = None
    max_polls: PollCount = 100
    submit_http_status: Annotated[
        list[Annotated[int, Field(ge=200, le=299)]], Field(min_length=1)
    ] = Field(default_factory=lambda: [200, 202])
    submit_outcome: SubmitOutcome = default(SubmitOutcome)
    location: Literal["ignore", "verify"] = "ignore"
    abort: Abort | None = None
    result: Result | None = None

    @cached_property
    def selectors(self) -> dict[str, IdSelector]:
        if self.run_id:
            return {"run_id": IdSelector(**dict(self.run_id))}
        return self.ids or {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.ids) == bool(self.run_id):
            raise ValueError("needs exactly one of: ids, run_id.")
        if self.wait and "interval_s" in self.model_fields_set:
            raise FieldError(("wait",), "replaces interval_s. Keep one of them.")
        return self


_TAGS = {"sync": "Sync", "poll": "Poll", **dict.fromkeys(STREAM_KINDS, "Stream")}


def _refuse_unknown_kind(value: Any) -> Any:
    if not isinstance(value, dict | Sync | Poll | Stream):
        raise ValueError("must be an object with named fields.")
    if isinstance(value, dict) and str(value.get("kind")) not in _TAGS:
        cause = "is an unsupported delivery" if "kind" in value else "is required"
        raise FieldError(("kind",), f"{cause}. Use sync, poll, sse, ndjson, lines or websocket.")
    return value


Delivery = Annotated[
    Annotated[Sync, Tag("Sync")] | Annotated[Poll, Tag("Poll")] | Annotated[Stream, Tag("Stream")],
    Discriminator(lambda value: _TAGS[value["kind"] if isinstance(value, dict) else value.kind]),
    BeforeValidator(_refuse_unknown_kind),
]
