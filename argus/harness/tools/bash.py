"""The shell as tools: run a command to its end, or keep it in the background."""

import os
import weakref
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Annotated

import trio
from pydantic import Field

from argus.harness.jail import ToolError, Workspace
from argus.harness.masking import SecretMasker, without_secrets
from argus.harness.shell.plain import reader_of
from argus.harness.shell.process import Process
from argus.harness.shell.sandbox import Sandbox
from argus.harness.tools.descriptor import tool

DEFAULT_TIMEOUT_S = 120
MAX_TIMEOUT_S = 1800
MAX_BACKGROUND = 8
# Long enough to hear that a server's port is taken.
START_S = 1

# Hears a command's output as it comes, unmasked.
on_output = ContextVar[Callable[[str], Awaitable[None]] | None]("on output", default=None)

# Nobody can answer a pager, an editor or a password prompt. Python would hold its output back.
_UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "TERM": "dumb",
    "PYTHONUNBUFFERED": "1",
}
_NUMBER = "The number that bash gave it"


class Bash:
    def __init__(self, workspace: Workspace, sandbox: Sandbox, masker: SecretMasker) -> None:
        self._workspace = workspace
        self._sandbox = sandbox
        self._masker = masker
        self._background: dict[int, Process] = {}
        weakref.finalize(self, _stop_all, self._background)

    @tool(
        "Run a shell command in the workspace root, and return its output and exit code. "
        "Each call is a new shell without input, and all that it starts ends with it.",
        command="The command",
        timeout="Seconds until it is killed",
        background="Return at once and keep it running, as for a server. Do not add &. It cannot "
        "make or change a Git repository",
    )
    async def bash(
        self,
        command: str,
        timeout: Annotated[float, Field(gt=0, le=MAX_TIMEOUT_S)] = DEFAULT_TIMEOUT_S,  # noqa: ASYNC109
        background: bool = False,
    ) -> str:
        self._masker.refuse_masks(command)
        if background:
            return await self._keep(command)
        process = await self._start(command, lasting=False)
        try:
            with trio.move_on_after(timeout) as deadline:
                while news := await process.news():
                    if listener := on_output.get():
                        await listener(news)
        except BaseException as interruption:
            await _stop(process)
            interruption.add_note(process.report("killed"))
            raise
        if not deadline.cancelled_caught:
            return process.report()
        await _stop(process)
        return process.report(f"timed out after {timeout:g} s, and was killed")

    @tool(
        "Show what a background process has printed since you last looked.",
        read_only=True,
        number=_NUMBER,
        wait="Seconds to wait if there is nothing new",
    )
    async def read_process(
        self, number: int, wait: Annotated[float, Field(ge=0, le=MAX_TIMEOUT_S)] = 0
    ) -> str:
        process = self._numbered(number)
        with trio.move_on_after(wait):
            await process.news()
        return _report(number, process)

    # It can end only what an approved call began.
    @tool("End a background process, and all that it started.", read_only=True, number=_NUMBER)
    async def stop_process(self, number: int) -> str:
        process = self._numbered(number)
        if process.exit_code is not None:
            return process.report()
        await _stop(process)
        return process.report("stopped")

    @property
    def running(self) -> list[int]:
        return [number for number, one in self._background.items() if one.exit_code is None]

    def close(self) -> None:
        _stop_all(self._background)

    def only_reads(self, words: list[str]) -> bool:
        """Whether one simple command can neither change anything nor show a protected secret."""
        reader = reader_of(words, self._workspace) or ""
        if reader == "grep -r":  # Only the sandbox keeps it out of `.env`.
            return self._sandbox.status == "on"
        if reader == "git show" and self._sandbox.shows_old_secrets:
            return False
        if reader.startswith("git"):
            return self._sandbox.guard.runs_nothing_on_reads()
        return bool(reader)

    async def _keep(self, command: str) -> str:
        if len(self.running) >= MAX_BACKGROUND:
            raise ToolError(f"{MAX_BACKGROUND} processes are running. End one with stop_process.")
        # Models add "&" from habit, and the shell's end would be the end of its job.
        process = await self._start(f"{command}\ncode=$?; wait; exit $code", lasting=True)
        self._background[number := len(self._background) + 1] = process
        with trio.move_on_after(START_S):
            while await process.news():
                pass
        return _report(number, process)

    async def _start(self, command: str, *, lasting: bool) -> Process:
        def start() -> Process:
            shell = self._workspace.system_program("bash") or "/bin/sh"
            words, leave = self._sandbox.enter(command, lasting=lasting)
            environment = without_secrets(os.environ) | _UNATTENDED
            try:
                return Process(
                    [*words, shell, "-c", command], self._workspace.root, environment, leave
                )
            except BaseException:
                leave()
                raise

        return await trio.to_thread.run_sync(start)

    def _numbered(self, number: int) -> Process:
        if number not in self._background:
            running = ", ".join(map(str, self.running)) or "none"
            raise ToolError(f"There is no background process {number}. Running: {running}.")
        return self._background[number]


def _report(number: int, process: Process) -> str:
    running = process.exit_code is None
    return process.report(f"background process {number} is running" if running else "")


async def _stop(process: Process) -> None:
    with trio.CancelScope(shield=True):  # `stop` has its own deadline.
        await trio.to_thread.run_sync(process.stop)


def _stop_all(processes: dict[int, Process]) -> None:
    for process in processes.values():
        process.stop()
