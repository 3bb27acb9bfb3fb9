"""The interactive mode: tasks, slash commands and approvals."""

import os
import re
import signal
import sys
from collections.abc import Callable
from contextlib import nullcontext

import trio

from argus.cli.agent.keyboard import Keyboard
from argus.cli.agent.screen import Screen
from argus.core.errors import ArgusError
from argus.core.jsondata import decode_text
from argus.core.signals import own_signals
from argus.core.supervisor import Supervisor, supervise
from argus.core.terminal import one_line, say
from argus.harness.agent import Harness
from argus.harness.language import LANGUAGES, Language
from argus.harness.policy import MODES
from argus.providers import ToolCall
from argus.version import __version__

_COMMANDS: dict[str, tuple[str, ...]] = {
    "/help": (),
    "/mode": MODES,
    "/session": (),
    "/tokens": (),
    "/lang": LANGUAGES,
    "/exit": (),
}
_COMPLETIONS = [
    f"{name} {word}".strip() for name, words in _COMMANDS.items() for word in ("", *words)
]
_USAGE = {"/mode": "/mode MODE", "/lang": "/lang CODE"}
# One word after a slash. A task may well begin with a path such as /src/app.py.
_COMMAND = re.compile(r"(/[A-Za-z]*)(?:\s+(.*))?", re.DOTALL)


class Conversation:
    """Without a terminal it takes one task a line, and can ask nobody."""

    def __init__(self, harness: Harness, screen: Screen) -> None:
        self._harness = harness
        self._screen = screen
        self._keyboard = None
        self._auto_approves = harness.policy.approver is not None
        self._always: set[str] = set()
        self._supervisor: Supervisor
        self._failed = False
        if sys.stdin.isatty() and sys.stdout.isatty():
            history = harness.workspace.state_folder() / "history"
            self._keyboard = Keyboard(history, harness.masker, _COMPLETIONS)
            harness.policy.approver = harness.policy.approver or self._approve

    async def run(self) -> int:
        self._banner()
        code = None
        while code is None:
            # Signals are owned afresh each time, so that a Ctrl-C stops only its own turn.
            async with own_signals() as signals, supervise() as self._supervisor:
                if not await self._next():
                    code = 1 if self._failed and not self._keyboard else 0
            only_a_turn = self._keyboard and set(signals.received) == {signal.SIGINT}
            if signals.received and not only_a_turn:
                code = signals.exit_code
        self._screen.show_resume_flag(self._harness)
        return code

    async def _next(self) -> bool:
        try:
            typed = await (self._keyboard.task() if self._keyboard else _read_line())
        except EOFError:
            return False
        if typed is None:
            self._screen.line(self._screen.text("to_exit"), "dim")
        elif command := _COMMAND.fullmatch(typed.strip()):
            return self._command(command[1].lower(), (command[2] or "").lower())
        elif typed.strip():
            await self._work(typed.strip())
        return True

    async def _work(self, task: str) -> None:
        try:
            with self._keyboard.muted() if self._keyboard else nullcontext():
                async with self._screen.spinner():
                    answer = await self._harness.arun(task)
            if answer.strip():
                self._screen.line(f"\n{answer.strip()}")
        except ArgusError as error:
            self._failed = True
            say(f"Error: {error}", sys.stderr)
        finally:
            if self._supervisor.interrupted:
                self._screen.note(self._screen.text("interrupted"))
            self._screen.line()

    async def _approve(self, call: ToolCall, reason: str) -> bool:
        assert self._keyboard
        screen, name = self._screen, call["name"]
        if name in ("write_file", "edit_file"):
            # Raises if the call is bound to fail, which spares the user the question.
            screen.show_diff(await trio.to_thread.run_sync(self._harness.files.diff, call))
        else:
            screen.show_arguments(self._harness.masker.data(call["args"]))
        if name in self._always:
            return True
        with screen.still():
            try:
                answer = await self._keyboard.answer("  " + screen.text("approve", name=name))
            except EOFError:
                return False
        if answer is None:
            self._supervisor.interrupt(signal.SIGINT)
            await trio.sleep_forever()
        word = (answer or "").strip().lower()
        if word in screen.text("approve.always").split():
            self._always.add(name)
        return name in self._always or word in screen.text("approve.yes").split()

    def _command(self, name: str, argument: str) -> bool:
        if name in ("/exit", "/quit"):
            return False
        actions: dict[str, Callable[[str], None]] = {
            "/help": self._help,
            "/mode": self._mode,
            "/session": self._session,
            "/tokens": self._tokens,
            "/lang": self._language,
        }
        if name not in actions:
            self._screen.note(self._screen.text("unknown_command", name=name))
        elif argument and (choices := _COMMANDS[name]) and argument not in choices:
            self._screen.note(self._screen.text("choose_from", choices=", ".join(choices)))
        else:
            actions[name](argument)
        return True

    def _help(self, _: str) -> None:
        for name in _COMMANDS:
            self._screen.line(f"  {_USAGE.get(name, name):<12}{self._screen.text(f'help.{name}')}")
        self._screen.line(self._screen.text("help.keys"), "dim")

    def _mode(self, mode: str) -> None:
        if mode:
            self._harness.policy.mode = mode
            self._always.clear()
        self._screen.line(f"{self._screen.text('mode')}: {self._mode_line()}")

    def _mode_line(self) -> str:
        key = mode = self._harness.policy.mode
        if mode == "safe" and (self._auto_approves or not self._keyboard):
            key += ".yes" if self._auto_approves else ".unattended"
        return f"{mode} ({self._screen.text(f'mode.{key}')})"

    def _session(self, _: str, phrase: str = "session") -> None:
        path = self._harness.session_path and os.path.relpath(self._harness.session_path)
        count = len(self._harness.messages)
        self._screen.line(
            self._screen.text(phrase if path else "session.none", path=path, count=count)
        )

    def _tokens(self, _: str) -> None:
        harness = self._harness
        context, budget = harness.session.transcript.tokens, harness.budget_tokens
        self._screen.line(
            self._screen.text("tokens", **harness.usage, context=context, budget=budget)
        )

    def _language(self, code: str) -> None:
        if code:
            self._screen.text = Language(code)
        self._screen.line(self._screen.text("language"))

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
            self._session("", "resumed")
            spoken = [m for m in harness.messages if m["role"] != "tool" and m["text"].strip()]
            for message in spoken[-2:]:
                mark = ">" if message["role"] == "user" else " "
                screen.line(f"{mark} {one_line(message['text'])}", "dim")
        screen.line(screen.text("welcome") + "\n", "dim")


async def _read_line() -> str:
    # Unbuffered, since a thread abandoned inside a buffered read would abort Python at exit.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as stdin:  # noqa: ASYNC230
        line = await trio.to_thread.run_sync(stdin.readline, abandon_on_cancel=True)
    if not line:
        raise EOFError
    return decode_text(line)
