"""Take one tool call through the policy to its result. Nothing that goes wrong is raised."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from argus.core.callbacks import call as call_back
from argus.core.errors import ArgusError, suggest
from argus.core.jsondata import mend_surrogates
from argus.core.redaction import Redactor
from argus.harness.jail import Denied, ToolError
from argus.harness.masking import head
from argus.harness.policy import Policy
from argus.harness.streaming import MaskedStream
from argus.harness.tools.bash import on_output
from argus.harness.tools.descriptor import Tool
from argus.providers import ToolCall

Status = Literal["ok", "error", "denied"]

MAX_RESULT_CHARS = 260_000


class Toolbox:
    def __init__(
        self,
        tools: Iterable[Tool],
        policy: Policy,
        workdir: Path,
        redactor: Redactor,
        output: MaskedStream | None,
    ) -> None:
        # A later tool replaces an earlier one of the same name.
        self._tools = {tool.name: tool for tool in tools}
        self._policy = policy
        self._workdir = workdir
        self._redactor = redactor
        self._output = output
        self.specs = [tool.spec for tool in self._tools.values()]

    async def run(self, call: ToolCall) -> tuple[Status, str]:
        status: Status
        try:
            status, text = "ok", await self._result(call)
        except Denied as error:
            status, text = "denied", f"Denied: {error}"
        except ArgusError as error:
            status, text = "error", f"Error: {error}"
        except Exception as error:
            status, text = "error", f"Error: {type(error).__name__}: {error}"
        if len(text) > MAX_RESULT_CHARS:
            text = f"{head(text, MAX_RESULT_CHARS)}\n(truncated: {len(text):,} characters in all)"
        return status, self._redactor.text(mend_surrogates(text))

    async def _result(self, call: ToolCall) -> str:
        if "error" in call:
            raise ToolError(call["error"])
        if not (tool := self._tools.get(call["name"])):
            raise ToolError(f'unknown tool "{call["name"]}". {suggest(call["name"], self._tools)}')
        # The policy sees exactly the arguments that would run.
        arguments = tool.checked(call["args"])
        checked: ToolCall = {**call, "args": dict(arguments)}
        denial = await self._policy.check(checked, read_only=tool.read_only, workdir=self._workdir)
        if denial is not None:
            raise Denied(denial)
        listening = on_output.set(self._output.add if self._output else None)
        try:
            result = await call_back(tool.function, **arguments)
        finally:
            on_output.reset(listening)
        if self._output:
            await self._output.flush()
        return (
            result
            if isinstance(result, str)
            else json.dumps(result, ensure_ascii=False, default=str)
        )
