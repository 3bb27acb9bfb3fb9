"""The interactive mode: take tasks and slash commands until the user leaves."""

import signal
import sys
from collections.abc import Callable
from contextlib import nullcontext

from argus.cli.agent.approvals import Approvals
from argus.cli.agent.keyboard import Keyboard
from argus.cli.agent.piped import read_line
from argus.cli.agent.screen import Screen
from argus.cli.agent.slash import COMMAND, COMPLETIONS, SlashCommands
from argus.core.errors import ArgusError
from argus.core.signals import own_signals
from argus.core.supervisor import Supervisor, supervise
from argus.core.terminal import one_line, say
from argus.harness.agent import Harness
from argus.providers import Provider
from argus.version import __version__


class Conversation:
    """Without a terminal it takes one task a line, and can ask nobody."""

    def __init__(
        self, harness: Harness, screen: Screen, provider_for: Callable[[str], Provider]
    ) -> None:
        self._harness = harness
        self._screen = screen
        self._keyboard = None
        self._approvals = None
        self._auto_approves = harness.policy.approver is not None
        self._slash = SlashCommands(harness, screen, provider_for, self._mode_line, self._on_mode)
        self._supervisor: Supervisor
        self._failed = False
        if sys.stdin.isatty() and sys.stdout.isatty():
            history = harness.workspace.state_folder() / "history"
            self._keyboard = Keyboard(history, harness.masker, COMPLETIONS)
            self._approvals = Approvals(harness, screen, self._keyboard, self._interrupt)
            harness.policy.approver = harness.policy.approver or self._approvals.approve

    async def run(self, first_task: str | None) -> int:
        self._banner()
        code = None
        while code is None:
            # Signals are owned afresh each time, so that a Ctrl-C stops only its own turn.
            async with own_signals() as signals, supervise() as self._supervisor:
                given, first_task = first_task, None
                if not await self._next(given):
                    code = 1 if self._failed and not self._keyboard else 0
            only_a_turn = self._keyboard and set(signals.received) == {signal.SIGINT}
            if signals.received and not only_a_turn:
                code = signals.exit_code
        self._screen.show_resume_flag(self._harness)
        return code

    async def _next(self, given: str | None) -> bool:
        try:
            typed = given or await (self._keyboard.task() if self._keyboard else read_line())
        except EOFError:
            return False
        if typed is None:
            self._screen.line(self._screen.text("to_exit"), "dim")
            return True
        command = COMMAND.fullmatch(typed := typed.strip())
        if command and command[1].lower() in ("/exit", "/quit"):
            return False
        try:
            with self._keyboard.muted() if self._keyboard else nullcontext():
                if command:
                    await self._slash.run(command[1].lower(), command[2] or "")
                elif typed:
                    await self._work(typed)
        except ArgusError as error:
            self._failed = True
            say(f"Error: {error}", sys.stderr)
        return True

    async def _work(self, task: str) -> None:
        try:
            async with self._screen.spinner():
                answer = await self._harness.arun(task)
            if not self._screen.streamed:
                self._screen.show_text(answer)
        finally:
            if self._supervisor.interrupted:
                self._screen.note(self._screen.text("interrupted"))
            if running := self._harness.shell.running:
                self._screen.line(self._screen.text("background", count=len(running)), "dim")
            self._screen.line()

    def _interrupt(self) -> None:
        self._supervisor.interrupt()

    def _on_mode(self) -> None:
        if self._approvals:
            self._approvals.forget()

    def _mode_line(self) -> str:
        key = mode = self._harness.policy.mode
        if mode == "safe" and (self._auto_approves or not self._keyboard):
            key += ".yes" if self._auto_approves else ".unattended"
        return f"{mode} ({self._screen.text(f'mode.{key}')})"

    def _banner(self) -> None:
        harness, screen = self._harness, self._screen
        provider = harness.provider
        facts = {
            "provider": f"{provider.name} ({provider.base_url})",
            "model": provider.model,
            "workspace": str(harness.workdir),
            "mode": self._mode_line(),
            "sandbox": screen.text(f"sandbox.{harness.sandbox.status}"),
        }
        screen.line(f"argus {__version__}", "bold")
        for key, value in facts.items():
            screen.line(f"  {screen.text(key):<13}{harness.masker.text(value)}")
        if harness.messages:
            self._slash.show_session("resumed")
            spoken = [m for m in harness.messages if m["role"] != "tool" and m["text"].strip()]
            for message in spoken[-2:]:
                mark = ">" if message["role"] == "user" else " "
                screen.line(f"{mark} {one_line(message['text'])}", "dim")
        screen.line(screen.text("welcome") + "\n", "dim")
