"""Run one process group to its end, with bounded time and output."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path

import trio

from argus.core.tasks import open_tasks
from argus.harness.masking import head, tail

MAX_OUTPUT_CHARS = 30_000
_END_CHARS = MAX_OUTPUT_CHARS // 2 - 100
# Enough for either end, even in the longest characters.
_END_BYTES = 4 * MAX_OUTPUT_CHARS
_DRAIN_S = 1


class _Output:
    """Both ends of a stream of any length."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._size = 0

    async def collect(self, pipe: trio.lowlevel.FdStream) -> None:
        async for chunk in pipe:
            self._size += len(chunk)
            self._kept += chunk
            del self._kept[_END_BYTES:-_END_BYTES]

    def ending_with(self, last_line: str) -> str:
        text = self._kept.decode(errors="replace").rstrip()
        if len(text) > 2 * _END_CHARS or self._size > len(self._kept):
            gap = f"\n(output truncated: {self._size:,} bytes in all)\n"
            text = head(text, _END_CHARS) + gap + tail(text, _END_CHARS)
        return f"{text}\n{last_line}" if text else last_line


async def run_process(
    arguments: list[str], folder: Path, environment: Mapping[str, str], seconds: float
) -> str:
    """Return the output and how it ended. A cancellation carries the output so far as a note."""
    await trio.lowlevel.checkpoint()
    output = _Output()
    read_end, write_end = os.pipe()
    # Closed without a checkpoint, which would swap the cancellation for one without the note.
    with contextlib.closing(trio.lowlevel.FdStream(read_end)) as pipe:
        try:
            process = _start(arguments, folder, environment, write_end)
        finally:
            os.close(write_end)
        try:
            timed_out = await _finish(process, pipe, output, seconds)
        except BaseException as interruption:
            interruption.add_note(output.ending_with("(killed)"))
            raise
    if timed_out:
        return output.ending_with(f"(timed out after {seconds:g} s, and was killed)")
    return output.ending_with(f"(exit code {process.returncode})")


def _start(
    arguments: list[str], folder: Path, environment: Mapping[str, str], output: int
) -> subprocess.Popen[bytes]:
    # Not through Trio, which starts processes from a short-lived thread: the sandbox asks to
    # die with its parent, and Linux takes that to mean the thread.
    return subprocess.Popen(
        arguments,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        start_new_session=True,
    )


async def _finish(
    process: subprocess.Popen[bytes], pipe: trio.lowlevel.FdStream, output: _Output, seconds: float
) -> bool:
    try:
        async with open_tasks() as nursery:
            nursery.start_soon(output.collect, pipe)
            with trio.move_on_after(seconds) as deadline:
                await trio.to_thread.run_sync(process.wait, abandon_on_cancel=True)
            nursery.cancel_scope.cancel()
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        # A process that left the group may hold the pipe open for ever.
        with trio.move_on_after(_DRAIN_S, shield=True):
            await output.collect(pipe)
            await trio.to_thread.run_sync(process.wait, abandon_on_cancel=True)
    return deadline.cancelled_caught
