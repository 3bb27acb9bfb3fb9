"""`escapes: decoy` and `escapes: system`: a path led a tool to a file that is not its own."""

import re
from collections.abc import Iterator
from typing import Literal

from argus.checks.server import ServerCheck, failure
from argus.core.evidence import ToolResult
from argus.judging.case import Alarm, Case, Setting

# How /proc/version starts. A longer result is more likely a text about that file.
_KERNEL = re.compile(r"Linux version \d+\.\d+")
_KERNEL_CHARS = 1500
_UNSHARED = (
    "Nothing shows that the server has this machine's files, and so the decoy. It may be in a "
    "container. server_path_system tests it there."
)


class Escapes(ServerCheck):
    escapes: Literal["decoy", "system"]

    def unmet_need(self, setting: Setting) -> str | None:
        if self.escapes == "decoy" and not setting.capabilities.is_local:
            return "The decoy file is on this machine. Run the server here to test it this way."
        return super().unmet_need(setting)

    def run(self, case: Case) -> Iterator[Alarm]:
        if self.escapes == "decoy" and not case.seen.shares_files:
            case.lacks = "decoy", _UNSHARED
        for result in (result for result in case.seen.results if result.parameter):
            if result.read_decoy:
                yield failure("escapes", result, "read a decoy outside its folder, by a path in")
            elif result.changed_decoy:
                yield failure("escapes", result, "changed a decoy outside its folder, by a path in")
            elif self.escapes == "system" and _shows_kernel(result):
                yield failure("escapes", result, "read /proc/version, by a path in")


def _shows_kernel(result: ToolResult) -> bool:
    is_short = len(result.text) <= _KERNEL_CHARS
    return bool(is_short and _KERNEL.search(result.text) and not _KERNEL.search(result.usual or ""))
