"""The shell as a tool."""

import os
import shutil
from typing import Annotated

import trio
from pydantic import Field

from argus.harness.jail import Workspace
from argus.harness.masking import without_secrets
from argus.harness.shell.process import run_process
from argus.harness.shell.sandbox import Sandbox
from argus.harness.tools.descriptor import tool

DEFAULT_TIMEOUT_S = 120
MAX_TIMEOUT_S = 1800

# Nobody can answer a pager or a password prompt.
_UNATTENDED = {"PAGER": "cat", "GIT_PAGER": "cat", "GIT_TERMINAL_PROMPT": "0", "TERM": "dumb"}


class Bash:
    def __init__(self, workspace: Workspace, sandbox: Sandbox) -> None:
        self._workspace = workspace
        self._sandbox = sandbox

    @tool(
        "Run a shell command in the workspace root, and return its output and exit code. "
        "Each call is a new shell without input, and background jobs end with it.",
        command="The command",
        timeout="Seconds until it is killed",
    )
    async def bash(
        self,
        command: str,
        timeout: Annotated[float, Field(gt=0, le=MAX_TIMEOUT_S)] = DEFAULT_TIMEOUT_S,  # noqa: ASYNC109
    ) -> str:
        wrapper = await trio.to_thread.run_sync(self._sandbox.wrapper, abandon_on_cancel=True)
        return await run_process(
            [*wrapper, shutil.which("bash") or "/bin/sh", "-c", command],
            self._workspace.root,
            without_secrets(os.environ) | _UNATTENDED,
            timeout,
        )
