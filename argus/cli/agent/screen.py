"""Show what the agent is doing. Text from the model or a tool is never a terminal command."""

import itertools
import os
import shlex
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, TextIO

import trio

from argus.core.jsondata import encode_json
from argus.core.tasks import open_tasks
from argus.core.terminal import one_line, printable, write
from argus.harness.agent import Harness
from argus.harness.fleet import JobResult
from argus.harness.language import Language
from argus.harness.sessions import session_files
from argus.providers import ProviderError

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_CLEAR_LINE = "\r\x1b[K"
_OUTPUT_LINES = 5
_MAIN_ARGUMENTS = ("command", "pattern", "path", "name", "note", "task")
# Their results are long and meant for the model, so one line stands for them.
_QUIET_TOOLS = ("read_file", "use_skill")


class Screen:
    def __init__(self, stream: TextIO, language: Language) -> None:
        self.text = language
        self.denials = 0
        self._stream = stream
        self._live = stream.isatty() and os.environ.get("TERM") != "dumb"
        self._coloured = self._live and not os.environ.get("NO_COLOR")
        self._activity = "thinking"
        self._call_line = ""
        self._since = 0.0
        self._spinning = False
        self._warned = False

    def line(self, text: str = "", style: str = "") -> None:
        text = printable(text)
        if style and self._coloured:
            text = f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
        write(f"{_CLEAR_LINE if self._live else ''}{text}\n", self._stream)

    def note(self, text: str) -> None:
        self.line(text, "yellow")

    def warn_if_unconfined(self, harness: Harness) -> None:
        """Once, however many jobs there are."""
        status = harness.sandbox.status
        if status in ("missing", "broken") and harness.policy.mode != "read-only":
            if not self._warned:
                self.note(f"{self.text('sandbox')} {self.text(f'sandbox.{status}')}")
            self._warned = True

    def count_denial(self, kind: str, event: dict[str, Any]) -> None:
        self.denials += kind == "tool_end" and event["status"] == "denied"

    def show_event(self, kind: str, event: dict[str, Any]) -> None:
        self.count_denial(kind, event)
        indent = "    " * event["depth"]
        if kind == "assistant":
            self._show_reply(event, indent)
        elif kind == "tool_start":
            self._begin("running")
            self._call_line = self._fitted(
                f"{indent}● ", f"{event['name']} {_subject(event['args'])}"
            )
            self.line(self._call_line, "cyan")
        elif kind == "tool_end":
            self._begin("thinking")
            self._show_result(event, f"{indent}  ")
        elif kind == "turn_limit":
            self.note(indent + self.text("turn_limit", **event))

    def show_retry(self, error: ProviderError, seconds: float) -> None:
        self.note(self.text("retrying", error=error, seconds=seconds))

    def show_diff(self, lines: list[str]) -> None:
        for line in lines:
            self.line(f"  {line}", _DIFF_STYLES.get(line[:1], ""))

    def show_arguments(self, args: dict[str, Any]) -> None:
        """Show in full whatever the line for the latest call shortened or left out."""
        for text in args.values():
            if isinstance(text, str) and text not in self._call_line:
                self.line("\n".join(f"  │ {line}" for line in text.split("\n")), "bold")

    def show_job(self, result: JobResult) -> None:
        self.line(self.job_line(result), "green" if result["ok"] else "red")

    def job_line(self, result: JobResult) -> str:
        outcome = self.text("job.ok" if result["ok"] else "job.failed")
        return f"[{outcome}] {one_line(result['name'])} ({result['seconds']:.1f} s)"

    def show_resume_flag(self, harness: Harness) -> None:
        if path := harness.session_path:
            newest = session_files(harness.workdir)[:1] == [path]
            flag = "--resume" if newest else shlex.join(["--session", str(path)])
            self.line(self.text("resume_with", flag=flag), "dim")

    @asynccontextmanager
    async def spinner(self) -> AsyncIterator[None]:
        self._begin("thinking")
        self._spinning = True
        async with open_tasks() as nursery:
            if self._live:
                nursery.start_soon(self._spin)
            yield
            nursery.cancel_scope.cancel()

    @contextmanager
    def still(self) -> Iterator[None]:
        """Hold the spinner while a question is on the screen."""
        self._spinning = False
        write(_CLEAR_LINE if self._live else "", self._stream)
        try:
            yield
        finally:
            self._spinning = True
            self._begin(self._activity)

    async def _spin(self) -> None:
        try:
            for frame in itertools.cycle("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"):
                await trio.sleep(0.1)
                if self._spinning:
                    seconds = trio.current_time() - self._since
                    label = f"{self.text(self._activity)} {seconds:.0f} s · {self.text('to_stop')}"
                    write(_CLEAR_LINE + self._fitted(f"{frame} ", label), self._stream)
        finally:
            write(_CLEAR_LINE, self._stream)

    def _begin(self, activity: str) -> None:
        self._activity, self._since = activity, trio.current_time()

    def _show_reply(self, reply: dict[str, Any], indent: str) -> None:
        """A final answer is left to whoever asked for it."""
        if reply["tool_calls"] and reply["text"].strip():
            self.line(indent + reply["text"].strip())
        if reply["finish_reason"] == "length":
            self.note(indent + self.text("finish.length"))
        elif not (reply["tool_calls"] or reply["text"].strip()):
            self.note(indent + self.text("finish.empty"))

    def _show_result(self, result: dict[str, Any], indent: str) -> None:
        if result["status"] != "ok":
            cause = one_line(result["text"].partition(": ")[2], 300)
            self.line(f"{indent}{self.text('status.' + result['status'])}: {cause}", "red")
            return
        lines = result["text"].splitlines()
        room = _OUTPUT_LINES
        if result["name"] in _QUIET_TOOLS:
            lines = [self.text("lines_read", count=len(lines))]
        elif len(lines) > room + 1:
            more = self.text("more_lines", count=len(lines) - room)
            # A command's verdict is at the end of its output.
            lines = [more, *lines[-room:]] if result["name"] == "bash" else [*lines[:room], more]
        for line in lines:
            self.line(self._fitted(indent, line), "dim")

    def _fitted(self, indent: str, text: str) -> str:
        width = shutil.get_terminal_size().columns - 1 if self._live else 200
        line = printable(indent + text[:width].replace("\n", " ⏎ ").expandtabs(4))
        return line if len(line) < width else f"{line[: width - 1]}…"


def _subject(args: dict[str, Any]) -> str:
    named = [str(args[name]) for name in _MAIN_ARGUMENTS if name in args]
    return " ".join(named) if named or not args else encode_json(args)
