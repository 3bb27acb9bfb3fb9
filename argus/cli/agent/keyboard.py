"""Read what the user types. prompt_toolkit runs its own loop, so each question gets a thread."""

import contextlib
import sys
import termios
from collections.abc import Iterator
from pathlib import Path

import trio
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import FileHistory
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from argus.core.redaction import Redactor
from argus.core.tasks import open_tasks


class _History(FileHistory):
    def __init__(self, path: Path, redactor: Redactor) -> None:
        super().__init__(path)
        self._redactor = redactor

    def store_string(self, string: str) -> None:
        with contextlib.suppress(OSError):
            super().store_string(self._redactor.text(string))


class Keyboard:
    """Each method returns None for Ctrl-C, and raises `EOFError` for Ctrl-D."""

    def __init__(self, history: Path, redactor: Redactor, commands: list[str]) -> None:
        self._tasks = PromptSession[str](
            history=None if history.is_symlink() else _History(history, redactor),
            multiline=True,
            key_bindings=_enter_sends(),
            prompt_continuation="  ",
            completer=WordCompleter(commands, sentence=True),
            complete_while_typing=False,
            reserve_space_for_menu=0,
        )
        self._answers = PromptSession[str]()

    async def task(self) -> str | None:
        return await _ask(self._tasks, "> ")

    async def answer(self, question: str) -> str | None:
        # Keys pressed before the question was shown must not answer it.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        clear_typeahead(self._answers.input)
        return await _ask(self._answers, question)

    @contextlib.contextmanager
    def muted(self) -> Iterator[None]:
        """Keep what is typed during a turn out of its output. It waits for the next prompt."""
        before = termios.tcgetattr(sys.stdin)
        during = [*before[:3], before[3] & ~termios.ECHO, *before[4:]]
        termios.tcsetattr(sys.stdin, termios.TCSANOW, during)
        try:
            yield
        finally:
            with contextlib.suppress(termios.error):  # The terminal may have closed.
                termios.tcsetattr(sys.stdin, termios.TCSANOW, before)


async def _ask(session: PromptSession[str], message: str) -> str | None:
    finished = False

    def read() -> str | EOFError | None:
        nonlocal finished
        try:
            return session.prompt(message, handle_sigint=False)
        except KeyboardInterrupt:
            return None
        except (EOFError, OSError, termios.error):
            return EOFError()
        finally:
            finished = True

    def close() -> None:
        if session.app.is_running and not session.app.is_done:
            session.app.exit(result="")

    async def close_when_cancelled() -> None:
        """An abandoned thread would leave the terminal in raw mode."""
        try:
            await trio.sleep_forever()
        finally:
            with trio.move_on_after(5, shield=True):
                while not finished:
                    if loop := session.app.loop:
                        with contextlib.suppress(RuntimeError):
                            loop.call_soon_threadsafe(close)
                    await trio.sleep(0.05)

    async with open_tasks() as nursery:
        nursery.start_soon(close_when_cancelled)
        typed = await trio.to_thread.run_sync(read, abandon_on_cancel=True)
        nursery.cancel_scope.cancel()
    if isinstance(typed, EOFError):
        raise typed
    return typed


def _enter_sends() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=~is_searching)
    def send(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.newline(copy_margin=False)
        else:
            buffer.validate_and_handle()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    return keys
