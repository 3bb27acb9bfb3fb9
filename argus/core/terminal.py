"""Print untrusted text so that no terminal or CI log takes it as a command."""

import contextlib
import os
import re
import sys
from typing import TextIO

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub Actions obeys "::name::" at the start of a line; Azure and TeamCity obey "##name[".
_CI_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(#)(?=#\w*\[)", re.MULTILINE)


def printable(text: str) -> str:
    text = _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
    return _CI_COMMAND.sub(lambda found: found[0] + " ", text)


def one_line(text: str, width: int = 200) -> str:
    line = " ".join(text[: width * 8].split())
    return printable(line if len(line) <= width else line[: width - 1] + "…")


def say(text: str = "", stream: TextIO | None = None) -> None:
    """Print text safely. A closed terminal or pipe loses the text, but never stops the work."""
    write(printable(text) + "\n", stream)


def write(text: str, stream: TextIO | None = None) -> None:
    """Like `say`, for text that is already safe, such as ASCII JSON."""
    stream = stream or sys.stdout
    try:
        stream.write(text)
        stream.flush()
    except (OSError, ValueError, AttributeError):
        # Python flushes again at exit, and a second failure would change the exit code.
        with contextlib.suppress(OSError, ValueError, AttributeError):
            null = os.open(os.devnull, os.O_WRONLY)
            try:
                os.dup2(null, stream.fileno())
            finally:
                os.close(null)
