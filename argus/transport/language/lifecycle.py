"""What a file says to find, set up and undo around its attempts."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from argus.core.schema import Apart, FieldError, Model, default
from argus.transport.language.expressions import Expression, Predicate
from argus.transport.language.paths import JsonPath
from argus.transport.language.replies import Expectation, Label, Statuses
from argus.transport.language.requests import RequestSpec

MAX_STEPS = 32

Interval = Annotated[float, Field(ge=0, le=3600)]
PollCount = Annotated[int, Field(ge=1, le=10_000)]


class Extraction(Model):
    expect_prefix: Expression | None = None
    last_segment: bool = False

    @model_validator(mode="after")
    def _check_prefix(self) -> Self:
        prefix = self.expect_prefix
        if prefix and (not prefix.can_be(str) or prefix.literal == ""):
            raise FieldError(("expect_prefix",), "must be a nonempty string.")
        return self


class Capture(Extraction):
    path: JsonPath


class ItemCapture(Extraction):
    items: JsonPath
    where: Predicate
    take: JsonPath


class Read(Model):
    """A request that must change nothing."""

    request: RequestSpec

    @model_validator(mode="after")
    def _check_method(self) -> Self:
        self.request.require_method("GET")
        return self


class Confirm(Read):
    gone_status: Statuses


class WaitUntil(Read):
    when: Predicate
    interval_s: Interval = 1
    max_polls: PollCount = 30


class Undo(Model):
    request: RequestSpec
    expect: Expectation
    confirm: Confirm | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.request.require_method("DELETE", "GET")
        return self


class Create(Model):
    id: Label
    if_present: str | None = None
    request: RequestSpec
    expect: Expectation
    capture: dict[str, Capture] = Field(default={})
    wait_until: WaitUntil | None = None


class Step(Create):
    undo: Undo | None = None


class Find(Read):
    id: Label
    expect: Expectation
    capture: Annotated[dict[str, ItemCapture], Field(min_length=1)]
    given: dict[str, Expression] = Field(default={})
    hint: str = ""

    @model_validator(mode="after")
    def _check_given(self) -> Self:
        if self.given and self.given.keys() != self.capture.keys():
            raise FieldError(("given",), f"must name every capture: {', '.join(self.capture)}.")
        return self


class Manual(Model):
    title: str = ""
    steps: list[str] = Field(default=[])


class Provision(Model):
    find: Annotated[list[Find], Field(min_length=1, max_length=MAX_STEPS)]
    create: Annotated[list[Create], Field(max_length=MAX_STEPS)] = Field(default=[])
    manual: Manual = default(Manual)


class Lifecycle(Apart):
    provision: Provision | None = None
    run: Annotated[list[Step], Field(max_length=MAX_STEPS)] = Field(default=[])
    conversation: Annotated[list[Step], Field(max_length=MAX_STEPS)] = Field(default=[])
    attempt: Annotated[list[Step], Field(max_length=MAX_STEPS)] = Field(default=[])
