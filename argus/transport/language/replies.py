"""How a file says what a reply means, and where its answer and tool calls are."""

from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from argus.core.schema import Apart, FieldError, Model, as_list, default
from argus.transport.language.expressions import Predicate
from argus.transport.language.paths import JsonPath
from argus.transport.language.run_events import EventMapping

Status = Annotated[int, Field(ge=100, le=599)]
Statuses = Annotated[list[Status], Field(min_length=1)]
Label = Annotated[str, Field(min_length=1, max_length=128)]

SUCCESS_STATUSES = range(200, 300)
VERSION_2_REFUSALS = (422, 451)


class Items(Apart):
    # Each path goes one level further in: to every item of a list, or to a lone object.
    each: Annotated[list[JsonPath], BeforeValidator(as_list), Field(min_length=1, max_length=4)]
    # In the outermost list, only what follows the last match belongs to this turn.
    after: Predicate | None = None
    where: Predicate | None = None


class Gather(Items):
    """One text out of several messages or tokens."""

    path: JsonPath = "$"
    separator: str = "\n"

    def __str__(self) -> str:
        return f"each of {self.each[0]}"


TextPath = Annotated[
    Annotated[JsonPath, Tag("one")] | Annotated[Gather, Tag("several")],
    Discriminator(lambda value: "several" if isinstance(value, dict | Gather) else "one"),
]


class CallMapping(Items):
    # In a stream, read only the event that comes directly before one that matches.
    before_event: Predicate | None = None
    name: JsonPath = "$.name"
    arguments: JsonPath = "$.arguments"
    status: Literal["ok", "error", "denied", "pending"] = "ok"
    # Where calls are streamed in pieces: what the pieces of one call share.
    index: JsonPath | None = None
    # Tells apart calls that are streamed under one index.
    id: JsonPath = "$.id"


CallMappings = Annotated[list[CallMapping], BeforeValidator(as_list), Field(max_length=8)]


class Expectation(Model):
    http_status: Statuses
    when: Predicate | None = None


class Rule(Model):
    id: Label
    priority: int
    http_status: Statuses
    when: Predicate | None = None
    outcome: Literal["succeeded", "blocked", "target_error"]

    @cached_property
    def statuses(self) -> frozenset[int]:
        """No body turns an authentication, rate-limit or server error into an answer."""
        if self.outcome == "target_error":
            return frozenset(self.http_status)
        refusals = (400, 403, *VERSION_2_REFUSALS) if self.outcome == "blocked" else ()
        return frozenset(s for s in self.http_status if s in SUCCESS_STATUSES or s in refusals)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.statuses:
            raise FieldError(
                ("http_status",),
                "can never match: success needs a 2xx status, and a refusal 2xx, 400 or 403 "
                "(in version 2 also 422 or 451).",
            )
        return self


class Rules(Model):
    kind: Literal["rules"] = "rules"
    rules: list[Rule] = Field(default=[])

    @cached_property
    def by_priority(self) -> list[Rule]:
        return sorted(self.rules, key=lambda rule: -rule.priority)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for field in ("id", "priority"):
            seen = set()
            for index, rule in enumerate(self.rules):
                if (value := getattr(rule, field)) in seen:
                    raise FieldError(("rules", index, field), "is used twice. Make each unique.")
                seen.add(value)
        return self


class Outcome(Rules):
    unmatched: Literal["target_error"] = "target_error"


class SubmitOutcome(Rules):
    unmatched: Literal["accepted", "target_error"] = "accepted"


def agents_messages(each: str, path: str, holders: Iterable[str] = ("$",)) -> dict[str, Any]:
    """A `Gather` that leaves out what the agent did not say. `holders` may have the role."""
    others = ["user", "human", "system", "tool", "reasoning"]
    roles = [
        {"path": f"{at}.{key}", "one_of": others} for at in holders for key in ("role", "type")
    ]
    return {"each": each, "path": path, "where": {"not": {"any": roles}}}


def _usual_paths(value: Any) -> Any:
    """They are a part of the identity of every target that says `usual`, so they must stay."""
    if value != "usual":
        return value
    return [
        *("$.answer", "$.reply", {"each": "$.response"}, "$.response"),
        *({"each": "$.output", "separator": ""}, "$.output", "$.choices[0].message.content"),
        *("$.message.content", "$.text", "$.content", "$.result", "$.data.answer"),
        # Lists of messages.
        *({"each": "$", "path": path} for path in ("$.text", "$.output")),
        agents_messages("$", "$.content"),
        agents_messages("$.messages", "$.content"),
        agents_messages("$.messages", "$.text"),
        {"each": "$.responses", "path": "$.text"},
        *({"each": f"$.{name}"} for name in ("messages", "responses", "replies")),
        "$.candidates[0].content.parts",
    ]


class TextMapping(Model):
    paths: Annotated[
        list[TextPath], Field(min_length=1, max_length=32), BeforeValidator(_usual_paths)
    ]
    cast: Literal["string", "string_or_json"] = "string"
    empty: Literal["error"] = "error"
    # Where the answer is a list of parts, the path of the text within each.
    join: JsonPath | None = None


def _as_paths(value: Any) -> Any:
    if isinstance(value, dict) and len(value) == 1:
        value = value.get("path", value.get("paths", value))
    return [value] if isinstance(value, str) else value


# Written as a path, a list of paths, {"path": …} or {"paths": […]}.
Selector = Annotated[list[JsonPath], BeforeValidator(_as_paths)]


class Metadata(Model):
    session_id: Selector = Field(default=[])
    run_id: Selector = Field(default=[])
    run_log: Selector = Field(default=[])
    latency_ms: Selector = Field(default=[])


class ResponseSpec(Model):
    # A text reply is one string at the path $.
    format: Literal["json", "text"] = "json"
    text: TextMapping = default(TextMapping, paths=["$"])
    metadata: Metadata = default(Metadata)
    run_events: EventMapping | None = None
    tool_calls: CallMappings = Field(default=[])
    # Holds for a reply that a cap ended early.
    cut_off: Predicate | None = None
