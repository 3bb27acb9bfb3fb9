"""One running command and its output. A thread reads it, since it may outlast any event loop."""

import codecs
import os
import select
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import trio

from argus.harness.masking import head, tail

MAX_OUTPUT_CHARS = 30_000
STOP_S = 10

_END_CHARS = MAX_OUTPUT_CHARS // 2 - 100
# Taken now, and from outside any virtual environment: either could be in the workspace, where a
# confined command could rewrite what starts the next one.
BARE_PYTHON = (os.path.realpath(sys.executable), "-I", "-S", "-c")
_KEEPER = Path(__file__).with_name("keeper.py").read_text()


def kept(arguments: Iterable[str], *held: int) -> list[str]:
    """The command line that runs a command under a keeper, until the keeper's input closes."""
    return [*BARE_PYTHON, _KEEPER, " ".join(map(str, held)), *arguments]


class _Ends:
    """Both ends of a text of any length."""

    def __init__(self) -> None:
        self._kept = ""
        self.size = 0

    def add(self, text: str, size: int) -> None:
        self.size += size
        self._kept += text
        if len(self._kept) > 4 * MAX_OUTPUT_CHARS:
            self._kept = self._kept[:MAX_OUTPUT_CHARS] + self._kept[-MAX_OUTPUT_CHARS:]

    def __str__(self) -> str:
        if len(self._kept) <= 2 * _END_CHARS:
            return self._kept
        gap = f"\n(output truncated: {self.size:,} bytes in all)\n"
        return head(self._kept, _END_CHARS) + gap + tail(self._kept, _END_CHARS)


class Process:
    """`afterwards` runs once all of the command's processes are gone, and returns notes."""

    def __init__(
        self,
        arguments: list[str],
        folder: Path,
        environment: Mapping[str, str],
        afterwards: Callable[[], list[str]],
    ) -> None:
        self.exit_code: int | None = None
        self._notes: list[str] = []
        self._unreported, self._unshown = _Ends(), _Ends()
        self._changed = threading.Condition()
        self._keeper = subprocess.Popen(
            kept(arguments),
            cwd=folder,
            env=environment,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        threading.Thread(target=self._read, args=[afterwards], daemon=True).start()

    async def news(self) -> str:
        """Wait for output that this has not yet returned. Empty once the command has ended."""
        await self._until(lambda: self._unshown.size > 0)
        with self._changed:
            news, self._unshown = self._unshown, _Ends()
        return str(news)

    def report(self, state: str = "") -> str:
        """The output since the last report, and then `state` or else the exit code."""
        with self._changed:
            output, self._unreported, self._unshown = self._unreported, _Ends(), _Ends()
            notes, self._notes = self._notes, []
        last_line = f"({state or f'exit code {self.exit_code}'})"
        return "\n".join(filter(None, [str(output).rstrip(), *notes, last_line]))

    def stop(self) -> None:
        """Blocks until it has ended."""
        assert self._keeper.stdin
        self._keeper.stdin.close()
        with self._changed:
            self._changed.wait_for(lambda: self.exit_code is not None, STOP_S)

    async def _until(self, ready: Callable[[], bool]) -> None:
        abandoned = False

        def wait() -> None:
            with self._changed:
                self._changed.wait_for(lambda: abandoned or ready() or self.exit_code is not None)

        try:
            await trio.to_thread.run_sync(wait, abandon_on_cancel=True)
        finally:
            with self._changed:
                abandoned = True
                self._changed.notify_all()

    def _read(self, afterwards: Callable[[], list[str]]) -> None:
        pipe, notes = self._keeper.stdout, []
        assert pipe
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        try:
            # Leaving closes the pipes and waits for the keeper.
            with self._keeper:
                while chunk := self._next_chunk(pipe.fileno()):
                    text = decoder.decode(chunk)
                    with self._changed:
                        for ends in (self._unreported, self._unshown) if text else ():
                            ends.add(text, len(chunk))
                        self._changed.notify_all()
            notes = afterwards()
        finally:
            with self._changed:
                self._notes, self.exit_code = notes, self._keeper.returncode
                self._changed.notify_all()

    def _next_chunk(self, pipe: int) -> bytes:
        # A process that the keeper could not end may hold the pipe open for ever.
        watch = select.poll()
        watch.register(pipe, select.POLLIN)
        while not watch.poll(1000):
            if self._keeper.poll() is not None:
                return b""
        return os.read(pipe, 65536)
