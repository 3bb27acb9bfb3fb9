"""Read what is piped to the command."""

import contextlib
import os
import stat
import sys
from collections.abc import Callable
from pathlib import Path

import trio

from argus.core.errors import ConfigError
from argus.core.jsondata import decode_text

MAX_PIPED_BYTES = 2 * 2**20
FIRST_BYTE_S = 5


async def read_line() -> str:
    # Unbuffered, since a thread abandoned inside a buffered read would abort Python at exit.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as stdin:  # noqa: ASYNC230
        line = await trio.to_thread.run_sync(stdin.readline, abandon_on_cancel=True)
    if not line:
        raise EOFError
    return decode_text(line)


async def read_all(note: Callable[[str], None]) -> str:
    """Empty at a terminal. `note` takes the key of a phrase."""
    try:
        stdin = sys.stdin.fileno()
        facts = os.fstat(stdin)
    except (OSError, ValueError, AttributeError):
        return ""
    if stat.S_ISCHR(facts.st_mode) or stat.S_ISDIR(facts.st_mode):
        return ""
    if not stat.S_ISREG(facts.st_mode):
        with trio.move_on_after(FIRST_BYTE_S) as silence:
            await trio.lowlevel.wait_readable(stdin)
        if silence.cancelled_caught:
            waits = _is_from_a_pipeline(facts)
            note("piped.waiting" if waits else "piped.none")
            if not waits:
                return ""
    raw = b""
    while chunk := await trio.to_thread.run_sync(os.read, stdin, 2**20, abandon_on_cancel=True):
        if len(raw := raw + chunk) > MAX_PIPED_BYTES:
            raise ConfigError(
                f"The piped input is over {MAX_PIPED_BYTES >> 20} MiB. Save it in the workspace, "
                "and name the file in the task."
            )
    # As PowerShell writes a file.
    text = raw.decode("utf-16", "replace") if raw[:2] == b"\xff\xfe" else decode_text(raw)
    return text.replace("\r\n", "\n")


def _is_from_a_pipeline(pipe: os.stat_result) -> bool:
    """A slow producer is worth waiting for. A pipe that the parent merely left open never ends."""
    if os.getppid() and stat.S_ISFIFO(pipe.st_mode):
        with contextlib.suppress(OSError):
            held = Path(f"/proc/{os.getppid()}/fd").iterdir()
            return not any(os.path.samestat(one.stat(), pipe) for one in held if one.exists())
    return False
