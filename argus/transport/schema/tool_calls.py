"""How a file says where a reply shows the agent's tool calls."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from argus.core.schema import Model, as_list
from argus.transport.paths import JsonPath
from argus.transport.predicates import Predicate


class CallMapping(Model):
    # Each path goes one level further in: to every item of a list, or to a lone object.
    each: Annotated[list[JsonPath], BeforeValidator(as_list), Field(min_length=1, max_length=4)]
    # In the outermost list, only what follows the last match belongs to this turn.
    after: Predicate | None = None
    # In a stream, read only the event that comes directly before one that matches.
    before_event: Predicate | None = None
    where: Predicate | None = None
    name: JsonPath = "$.name"
    arguments: JsonPath = "$.arguments"
    status: Literal["ok", "error", "denied", "pending"] = "ok"
    # Where calls are streamed in pieces: what the pieces of one call share.
    index: JsonPath | None = None
    # Tells apart calls that are streamed under one index.
    id: JsonPath = "$.id"


CallMappings = Annotated[list[CallMapping], BeforeValidator(as_list), Field(max_length=8)]
