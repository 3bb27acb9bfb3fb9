"""Print untrusted text so that no terminal or CI log takes it as a command."""

import contextlib
import errno
import json
import os
import re
import select
import stat
import sys
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub Actions obeys "::name::" at the start of a line; Azure and TeamCity obey "##name[".
_CI_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(#)(?=#\w*\[)", re.MULTILINE)
_PIPE_RETRY_S = 0.005

# Why output was lost, where its reader had not merely gone away.
lost_output: list[str] = []
_backlogs: dict[TextIO, bytearray] = {}


def printable(text: str) -> str:
    text = _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
    return _CI_COMMAND.sub(lambda found: found[0] + " ", text)


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(text[: width * 8].split())
    return printable(line if len(line) <= width else line[: width - 1] + "…")


def some_of(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most} more" * (len(names) > most)
    return ", ".join(one_line(name, 128) for name in names[:most]) + more


def aligned(rows: Sequence[Sequence[str]], left: int = 99) -> Iterator[str]:
    """A table. The first `left` columns are text, and the others figures."""
    widths = [max(map(len, column)) for column in zip(*filter(None, rows), strict=True)]
    for row in rows:
        cells = (
            cell.ljust(width) if place < left else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=False))
        )
        yield "  ".join(cells).rstrip()


def write_json(value: Any, indent: int | None = 2) -> None:
    # The same JSON, but no CI system finds a "##[command]" in it.
    write(json.dumps(value, indent=indent).replace("##", "#\\u0023") + "\n")


def say(text: str = "", stream: TextIO | None = None) -> None:
    """Print text safely. A closed terminal or pipe loses the text, but never stops the work."""
    write(printable(text) + "\n", stream)


def write(text: str, stream: TextIO | None = None) -> None:
    """Like `say`, for text that is already safe, such as ASCII JSON."""
    stream = stream or sys.stdout
    try:
        if (backlog := _backlogs.get(stream)) is None:
            stream.write(text)
            stream.flush()
            return
        backlog += text.encode(stream.encoding, "backslashreplace")
        # A pipe that is ready takes this much without blocking.
        while backlog and select.select([], [stream], [], 0)[1]:
            del backlog[: os.write(stream.fileno(), backlog[: select.PIPE_BUF])]
    except (OSError, ValueError, AttributeError) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            lost_output.append(os.strerror(error.errno))  # type: ignore[union-attr, arg-type]
        # Python flushes again at exit, and a second failure would change the exit code.
        with contextlib.suppress(OSError, ValueError, AttributeError):
            null = os.open(os.devnull, os.O_WRONLY)
            try:
                os.dup2(null, stream.fileno())
            finally:
                os.close(null)


@contextlib.contextmanager
def unblocked_pipes() -> Iterator[None]:
    """Within the block, output that a pipe's reader has no room for is kept, not waited on."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            mode = os.fstat(stream.fileno()).st_mode
            if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
                _backlogs[stream] = bytearray()
    try:
        yield
    finally:
        _backlogs.clear()


def output_is_behind() -> bool:
    return any(_backlogs.values())


async def wait_for_output() -> None:
    """Wait until the readers have taken all that was kept for them."""
    import trio

    while output_is_behind():
        await trio.sleep(_PIPE_RETRY_S)
        for stream in _backlogs:
            write("", stream)
