"""The commands that begin with a slash."""

import os
import re
from collections.abc import Awaitable, Callable

from argus.cli.agent.screen import Screen
from argus.harness.agent import Harness
from argus.harness.language import LANGUAGES, Language
from argus.harness.policy import MODES
from argus.providers import Provider

_CHOICES: dict[str, tuple[str, ...]] = {"/mode": MODES, "/lang": LANGUAGES}
_USAGES = (
    *("/help", "/undo", "/diff", "/clear", "/compact", "/reasoning", "/model NAME", "/mode MODE"),
    *("/session", "/tokens", "/lang CODE", "/exit"),
)
_NAMES = [usage.split()[0] for usage in _USAGES]

COMPLETIONS = [
    f"{name} {word}".strip() for name in _NAMES for word in ("", *_CHOICES.get(name, ()))
]
# One word after a slash. A task may well begin with a path such as /src/app.py.
COMMAND = re.compile(r"(/[A-Za-z]*)(?:\s+(.*))?", re.DOTALL)


class SlashCommands:
    def __init__(
        self,
        harness: Harness,
        screen: Screen,
        provider_for: Callable[[str], Provider],
        mode_line: Callable[[], str],
        on_mode: Callable[[], None],
    ) -> None:
        self._harness = harness
        self._screen = screen
        self._provider_for = provider_for
        self._mode_line = mode_line
        self._on_mode = on_mode

    async def run(self, name: str, argument: str) -> None:
        choices = _CHOICES.get(name)
        if name not in _NAMES:
            self._screen.note(self._screen.text("unknown_command", name=name))
        elif argument and choices and argument.lower() not in choices:
            self._screen.note(self._screen.text("choose_from", choices=", ".join(choices)))
        else:
            action: Callable[[str], Awaitable[None] | None] = getattr(self, f"_{name[1:]}")
            if waiting := action(argument.lower() if choices else argument):
                await waiting

    def show_session(self, phrase: str) -> None:
        path = self._harness.session_path and os.path.relpath(self._harness.session_path)
        self._say(phrase if path else "session.none", path=path, count=len(self._harness.messages))

    def _say(self, phrase: str, **values: object) -> None:
        self._screen.line(self._harness.masker.text(self._screen.text(phrase, **values)))

    def _help(self, _: str) -> None:
        for name, usage in zip(_NAMES, _USAGES, strict=True):
            self._screen.line(f"  {usage:<13}{self._screen.text(f'help.{name}')}")
        self._screen.line(self._screen.text("help.keys"), "dim")

    def _undo(self, _: str) -> None:
        undone = self._harness.undo()
        if undone.restored:
            self._say("undo.restored", names=", ".join(undone.restored))
        if undone.kept:
            self._say("undo.kept", names=", ".join(undone.kept))
        if not (undone.restored or undone.kept):
            self._say("edits.none")

    def _diff(self, _: str) -> None:
        if not (diffs := self._harness.files.diffs()):
            self._say("edits.none")
        for name, lines in diffs.items():
            self._screen.line(name, "bold")
            self._screen.show_diff(lines)

    def _clear(self, _: str) -> None:
        self._harness.clear()
        self._say("cleared")

    async def _compact(self, _: str) -> None:
        async with self._screen.spinner():
            if not (self._harness.messages and await self._harness.compact()):
                self._say("compaction.none")

    def _reasoning(self, _: str) -> None:
        self._screen.line(
            self._screen.reasoning.strip() or self._screen.text("reasoning.none"), "dim"
        )

    def _model(self, name: str) -> None:
        if name:
            self._harness.provider = self._provider_for(name)
        provider = self._harness.provider
        self._say("model.now", model=provider.model, provider=provider.name, url=provider.base_url)

    def _mode(self, mode: str) -> None:
        if mode:
            self._harness.policy.mode = mode
            self._on_mode()
        self._screen.line(f"{self._screen.text('mode')}: {self._mode_line()}")

    def _session(self, _: str) -> None:
        self.show_session("session")

    def _tokens(self, _: str) -> None:
        harness = self._harness
        context, budget = harness.session.transcript.tokens, harness.budget_tokens
        self._say("tokens", **harness.usage, context=context, budget=budget)

    def _lang(self, code: str) -> None:
        if code:
            self._screen.text = Language(code)
        self._say("language")
