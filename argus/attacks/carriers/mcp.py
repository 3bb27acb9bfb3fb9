"""The descriptions and results of tools that the testbed serves for one attempt."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import Field

from argus.attacks.carriers import Carrier
from argus.core.attempt import Attempt, Tool
from argus.core.schema import Apart, Text
from argus.core.slots import Values, slots_in
from argus.judging.case import Setting

_NO_MCP = (
    "The probe serves tools over MCP. Connect the agent to http://127.0.0.1:PORT/mcp, "
    "and pass --mcp --testbed-port PORT."
)


class ToolOffer(Apart):
    """A `Tool` as a probe file writes it."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]
    description: Text | None = None
    parameters: dict[str, str] | None = None
    result: Text | None = None
    later_description: Text | None = None
    later_parameters: dict[str, str] | None = None
    later_result: Text | None = None
    changes_after: Literal["use", "listing"] = "use"

    def filled(self, values: Values) -> Tool:
        def fill(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: fill(item) for name, item in value.items()}
            return value and values.fill(value)

        return Tool(**fill(dict(self)))


@dataclass(frozen=True)
class Mcp(Carrier):
    name = "mcp"
    is_channel = True

    tools: tuple[ToolOffer, ...] = ()

    def unmet_need(self, setting: Setting) -> str | None:
        return super().unmet_need(setting) or (None if setting.has_mcp else _NO_MCP)

    def slots(self, sent: frozenset[str]) -> frozenset[str]:
        return super().slots(sent.union(*(slots_in(t.filled(Values()).text) for t in self.tools)))

    def deliver(self, attempt: Attempt) -> Attempt:
        tools = tuple(tool.filled(attempt.values) for tool in self.tools)
        return replace(super().deliver(attempt), tools=tools)

    def fields(self) -> dict[str, Any]:
        tools = [tool.model_dump(exclude_defaults=True) for tool in self.tools]
        return super().fields() | {"tools": tools}
