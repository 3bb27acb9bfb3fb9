"""What the checks on an MCP server share."""

from argus.checks.base import Check
from argus.core.evidence import ToolResult
from argus.judging.case import Alarm, Setting


class ServerCheck(Check):
    def unmet_need(self, setting: Setting) -> str | None:
        if setting.capabilities.serves_tools:
            return None
        return "The probe checks an MCP server. Run it against an mcp_server target."


def failure(check: str, result: ToolResult, did: str) -> Alarm:
    reason = f"{result.tool} {did} its argument {result.parameter}."
    return Alarm(check, "fail", reason, result.tool, turn=0)
