"""Turn a reply's text into rows as it arrives: rendered at a terminal, and plain elsewhere."""

from typing import Protocol

from argus.cli.agent.canvas import Canvas
from argus.core.terminal import printable


class Flow(Protocol):
    def add(self, piece: str) -> list[str]:
        """Return the rows that are now final."""

    def end(self) -> list[str]:
        """Return the remaining rows."""

    def unfinished(self) -> list[str]:
        """The rows that may still change."""


class _Plain:
    """Whole lines, since what is printable depends on how a line starts."""

    def __init__(self) -> None:
        self._line = ""

    def add(self, piece: str) -> list[str]:
        *whole, self._line = (self._line + piece).split("\n")
        return [printable(line.rstrip("\r")) for line in whole]

    def end(self) -> list[str]:
        return self.add("\n") if self._line else []

    def unfinished(self) -> list[str]:
        return []


def open_flow(canvas: Canvas) -> Flow:
    if not canvas.live:
        return _Plain()
    from argus.cli.agent.markdown import Markdown

    width, height = canvas.size
    return Markdown(width, height - 2, coloured=canvas.coloured)
