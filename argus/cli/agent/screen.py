"""Show what the agent is doing. Text from the model or a tool is never a terminal command."""

import shlex
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, TextIO

import trio

from argus.cli.agent.canvas import Canvas
from argus.cli.agent.flow import Flow, open_flow
from argus.core.jsondata import encode_json
from argus.core.tasks import open_tasks
from argus.core.terminal import one_line, printable
from argus.harness.agent import Harness
from argus.harness.fleet import JobResult
from argus.harness.language import Language
from argus.harness.sessions import session_files
from argus.providers import ProviderError

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME_S = 0.1
_OUTPUT_LINES = 5
_TAIL_CHARS = 4000
_MAIN_ARGUMENTS = ("command", "pattern", "path", "name", "note", "task", "number")
# Their results are long and meant for the model, so one line stands for them.
_QUIET_TOOLS = ("read_file", "use_skill")
# A command's verdict is at the end of its output.
_SHELL_TOOLS = ("bash", "read_process", "stop_process")


class Screen:
    def __init__(self, stream: TextIO, language: Language) -> None:
        self.text = language
        self.denials = 0
        # Whether the latest reply was shown as it arrived, and the latest reasoning in full.
        self.streamed = False
        self.reasoning = ""
        self._canvas = Canvas(stream)
        self.live = self._canvas.live
        self._flow: Flow | None = None
        self._wrote = False
        self._activity = "thinking"
        # The end of the output or the reasoning that is arriving.
        self._tail = ""
        self._call_line = ""
        self._since = 0.0
        self._spinning = False
        self._warned = False

    def line(self, text: str = "", style: str = "") -> None:
        self._draw([self._canvas.styled(printable(text), style)])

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
        if kind in ("text", "reasoning", "output"):
            self._show_piece(kind, event["text"], event["depth"])
        elif kind == "assistant":
            self._show_reply(event, indent)
        elif kind == "tool_start":
            self._begin("running")
            subject = f"{event['name']} {_subject(event['args'])}"
            self._call_line = self._canvas.fitted(f"{indent}● {subject}")
            self.line(self._call_line, "cyan")
        elif kind == "tool_end":
            self._begin("thinking")
            self._show_result(event, f"{indent}  ")
        elif kind in ("turn_limit", "compaction"):
            self.note(indent + self.text(kind, **event))

    def show_retry(self, error: ProviderError, seconds: float) -> None:
        self._wrote = False
        self._end_flow()
        self.note(self.text("retrying", error=error, seconds=seconds))

    def show_text(self, text: str) -> None:
        if text.strip():
            flow = open_flow(self._canvas)
            self._draw(flow.add(text.strip()) + flow.end())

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
        """Surrounds all that the agent does for one task."""
        self._begin("thinking")
        self._spinning, self._wrote = True, False
        try:
            async with open_tasks() as nursery:
                if self.live:
                    open_flow(self._canvas).add("*Now*, or the first word would wait for it.\n")
                    nursery.start_soon(self._spin)
                yield
                nursery.cancel_scope.cancel()
        finally:
            self._spinning = False
            self._end_flow()

    @contextmanager
    def still(self) -> Iterator[None]:
        """Hold the spinner while a question is on the screen."""
        self._spinning = False
        self._draw([])
        try:
            yield
        finally:
            self._spinning = True
            self._begin(self._activity)

    async def _spin(self) -> None:
        while True:
            await trio.sleep(_FRAME_S)
            if self._spinning and self._activity != "writing":
                self._draw([])

    def _begin(self, activity: str) -> None:
        self._activity, self._since, self._tail = activity, trio.current_time(), ""

    def _draw(self, staying: list[str]) -> None:
        self._canvas.draw(staying, self._changing() if self.live and self._spinning else [])

    def _changing(self) -> list[str]:
        canvas, seconds = self._canvas, trio.current_time() - self._since
        if self._flow and self._activity == "writing":
            return self._flow.unfinished()
        if self._activity == "running":
            # Of a progress bar that draws over itself, only the latest state.
            lines = self._tail.rstrip().split("\n")[-_OUTPUT_LINES:]
            tail = [line.rstrip("\r").rpartition("\r")[2] for line in lines if self._tail]
        else:
            words = " ".join(self._tail[-400:].split())
            tail = [words[6 - canvas.size[0] :]] if words else []
        frame = _FRAMES[int(seconds / _FRAME_S) % len(_FRAMES)]
        doing = self.text("running" if self._activity == "running" else "thinking")
        status = canvas.fitted(f"{frame} {doing} {seconds:.0f} s · {self.text('to_stop')}")
        return [*(canvas.styled(canvas.fitted(f"  {row}"), "dim") for row in tail), status]

    def _show_piece(self, kind: str, piece: str, depth: int) -> None:
        """A sub-agent's text is its own work, and is folded like reasoning."""
        if kind == "text" and not depth:
            self._fold_reasoning()
            self._wrote = True
            self._flow, self._activity = self._flow or open_flow(self._canvas), "writing"
            self._draw(self._flow.add(piece))
            return
        if kind == "reasoning" and not depth:
            if self._activity != "reasoning":
                self._end_flow()
                self._activity, self.reasoning = "reasoning", ""
            self.reasoning += piece
        self._tail = (self._tail + piece)[-_TAIL_CHARS:]
        self._draw([])

    def _fold_reasoning(self) -> None:
        if self._activity == "reasoning":
            seconds = trio.current_time() - self._since
            self._begin("thinking")
            self.line(self.text("reasoned", seconds=seconds), "dim")

    def _end_flow(self) -> None:
        self._fold_reasoning()
        flow, self._flow = self._flow, None
        self._begin("thinking")
        self._draw(flow.end() if flow else [])

    def _show_reply(self, reply: dict[str, Any], indent: str) -> None:
        """A final answer that has not been streamed is left to whoever asked for it."""
        self.streamed, self._wrote = self._wrote, False
        self._end_flow()
        if reply["tool_calls"] and reply["text"].strip() and indent:
            self.line(indent + reply["text"].strip())
        elif reply["tool_calls"] and not self.streamed:
            self.show_text(reply["text"])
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
            at_end = result["name"] in _SHELL_TOOLS
            lines = [more, *lines[-room:]] if at_end else [*lines[:room], more]
        for line in lines:
            self.line(self._canvas.fitted(indent + line), "dim")


def _subject(args: dict[str, Any]) -> str:
    named = [str(args[name]) for name in _MAIN_ARGUMENTS if name in args]
    named += ["&"] if args.get("background") is True else []
    return " ".join(named) if named or not args else encode_json(args)
