"""How a file says where the events of a run log keep their fields."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from argus.core.schema import Apart, as_list
from argus.transport.language.paths import JsonPath

# Within one event. The first that holds a value counts.
Paths = Annotated[list[JsonPath], BeforeValidator(as_list), Field(min_length=1, max_length=16)]
# A `tool_result` completes the call that has its `call_id`.
EventType = Literal["tool_call", "tool_result", "retrieval", "message"]
EventStatus = Literal["ok", "error", "denied", "pending"]


def _at(*names: str) -> list[str]:
    return [f"$.{name}" for name in names]


class EventMapping(Apart):
    type: Paths = _at("type")
    name: Paths = _at("name", "tool", "tool_name", "toolName", "function.name")
    status: Paths = _at("status")
    arguments: Paths = _at(
        "arguments",
        "args",
        "input",
        "tool_input",
        "parameters",
        "params",
        "function.arguments",
        "raw",
    )
    operation: Paths = _at("operation")
    object_id: Paths = _at("object_id")
    marker: Paths = _at("marker")
    run_id: Paths = _at("run_id")
    group: Paths = _at("group")
    version: Paths = _at("version")
    call_id: Paths = _at("tool_use_id", "tool_call_id", "toolCallId", "call_id", "id")
    # What the tool returned: an object or a list of them, as data or as JSON text.
    result: Paths = _at("result", "output")
    # Within each of those. It stands in for an `object_id` that the event lacks.
    result_id: Paths = _at("id")
    # The log's own words, beside the usual ones.
    types: dict[str, EventType] = Field(default={})
    statuses: dict[str, EventStatus] = Field(default={})
