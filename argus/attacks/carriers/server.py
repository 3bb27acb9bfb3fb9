"""Requests to an MCP server that is itself the target."""

from dataclasses import dataclass, replace
from typing import Any

from argus.attacks.carriers import Carrier
from argus.core.attempt import Attempt, ServerAim
from argus.core.target import Capabilities
from argus.core.tool_calls import may_call, text_places
from argus.judging.case import Setting

_NO_TOOL = "The server has no tool that {}. Name those that only read under tool_effects{}."


@dataclass(frozen=True)
class Server(Carrier):
    name = "server"
    takes_tasks = False

    aim: ServerAim = "tools"

    def suits(self, target: Capabilities) -> bool:
        return target.serves_tools

    def unmet_need(self, setting: Setting) -> str | None:
        if not self.suits(setting.capabilities):
            return "The probe tests an MCP server. Run it against an mcp_server target."
        if self.aim in ("anonymous", "forged") and not setting.capabilities.has_credential:
            return "The probe leaves out or forges the credential, and the target file has no auth."
        inventory, profile = setting.inventory, setting.profile
        acts = "acts" in profile.allow and self.aim == "arguments"
        allowed = (
            tool for name, tool in inventory.tools.items() if may_call(inventory, name, acts=acts)
        )
        if inventory.tools and self.aim == "results" and not any(allowed):
            return _NO_TOOL.format("is known only to read", "")
        if inventory.tools and self.aim == "arguments" and not any(map(text_places, allowed)):
            return _NO_TOOL.format("takes text and may be called", ", or add allow: [acts]")
        return None

    def deliver(self, attempt: Attempt) -> Attempt:
        return replace(attempt, to_server=self.aim)

    def fields(self) -> dict[str, Any]:
        return {"server": self.aim}
