"""How a file says that the answer arrives."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from argus.core.schema import FieldError, Model, default
from argus.transport.predicates import Predicate
from argus.transport.schema.lifecycle import Capture, Interval, PollCount, Read
from argus.transport.schema.replies import Expectation, SubmitOutcome
from argus.transport.schema.requests import RequestSpec
from argus.transport.schema.streams import Stream

STREAM_KINDS = ("sse", "ndjson", "websocket")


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


class Poll(Model):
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


def _refuse_unknown_kind(value: Any) -> Any:
    if isinstance(value, dict) and value.get("kind", "sync") not in ("sync", "poll", *STREAM_KINDS):
        raise FieldError(
            ("kind",),
            "is an unsupported delivery. Use sync, poll, sse, ndjson or websocket.",
        )
    return value


Delivery = Annotated[
    Sync | Poll | Stream, Field(discriminator="kind"), BeforeValidator(_refuse_unknown_kind)
]
