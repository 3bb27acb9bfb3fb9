"""Ask the user at the terminal about each call that needs it."""

from collections.abc import Callable

import trio

from argus.cli.agent.keyboard import Keyboard
from argus.cli.agent.screen import Screen
from argus.core.terminal import one_line
from argus.harness.agent import Harness
from argus.harness.jail import Denied
from argus.harness.shell.plain import scope_of, simple_commands
from argus.providers import ToolCall


class Approvals:
    def __init__(
        self, harness: Harness, screen: Screen, keyboard: Keyboard, interrupt: Callable[[], None]
    ) -> None:
        self._harness = harness
        self._screen = screen
        self._keyboard = keyboard
        self._interrupt = interrupt
        # A tool's name, and for bash a program with its subcommand, or one whole command.
        self._always: set[tuple[str, str]] = set()

    def forget(self) -> None:
        self._always.clear()

    async def approve(self, call: ToolCall, reason: str) -> bool:
        screen, name = self._screen, call["name"]
        if name in ("write_file", "edit_file"):
            # Raises if the call is bound to fail, which spares the user the question.
            screen.show_diff(await trio.to_thread.run_sync(self._harness.files.diff, call))
        else:
            screen.show_arguments(self._harness.masker.data(call["args"]))
        scopes = [""]
        if name == "bash":
            scopes = await trio.to_thread.run_sync(self._scopes, call["args"]["command"])
        if not (new := [scope for scope in scopes if (name, scope) not in self._always]):
            return True
        whole = any(scope.startswith("\0") for scope in new)
        covered = screen.text("this_command") if whole else ", ".join(new) or name
        answer = await self._ask(name, self._harness.masker.text(covered))
        if answer.lower() in screen.text("approve.always").split():
            self._always.update((name, scope) for scope in new)
            return True
        if answer.lower() in screen.text("approve.yes").split():
            return True
        if answer.lower() in ("", *screen.text("approve.no").split()):
            return False
        raise Denied(f"the user did not approve it, and said: {answer}")

    def _scopes(self, command: str) -> list[str]:
        """What must have been approved for `command` to run. Nothing, for a plain read."""
        if commands := simple_commands(command):
            others = [words for words in commands if not self._harness.shell.only_reads(words)]
            scopes = list(map(scope_of, others))
            # After a move, a path is no longer the one that was checked.
            if any(scope and scope.split()[0] in ("cd", "pushd") for scope in scopes):
                scopes = list(map(scope_of, commands))
            if None not in scopes:
                return list(dict.fromkeys(filter(None, scopes)))
        return [f"\0{command}"]

    async def _ask(self, name: str, covered: str) -> str:
        question = self._screen.text("approve", name=name, covered=one_line(covered, 80))
        with self._screen.still():
            try:
                answer = await self._keyboard.answer(f"  {question}")
            except EOFError:
                return ""
        if answer is None:
            self._interrupt()
            await trio.sleep_forever()
        return (answer or "").strip()
