"""Write rows that stay, above a few that are drawn again as they change."""

import os
import shutil
from collections.abc import Iterable, Sequence
from typing import TextIO

from argus.core.terminal import printable, write

_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_PLAIN_WIDTH = 200


class Canvas:
    """Rows must be printable already. Away from a terminal, only those that stay are written."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.live = stream.isatty() and os.environ.get("TERM") != "dumb"
        self.coloured = self.live and not os.environ.get("NO_COLOR")
        self._changing = 0

    @property
    def size(self) -> tuple[int, int]:
        """A column short of the terminal's, since a full row wraps on some."""
        try:
            columns, rows = os.get_terminal_size(self.stream.fileno())
        except (OSError, ValueError):
            columns, rows = shutil.get_terminal_size()
        return ((columns or 80) - 1 if self.live else _PLAIN_WIDTH), rows or 24

    def draw(self, staying: Iterable[str] = (), changing: Sequence[str] = ()) -> None:
        """Replace the changing rows, each of which must fit the width."""
        text = "".join(f"{row}\n" for row in staying)
        if self.live:
            up = f"\x1b[{self._changing - 1}A" if self._changing > 1 else ""
            changing = changing[1 - self.size[1] :]
            text = f"\r{up}\x1b[J{text}" + "\n".join(changing)
            self._changing = len(changing)
        write(text, self.stream)

    def styled(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if style and self.coloured else text

    def fitted(self, text: str) -> str:
        """One printable row."""
        from rich.cells import cell_len, set_cell_size

        width = self.size[0]
        row = printable(text[: 2 * width].replace("\n", " ⏎ ").expandtabs(4))
        return row if cell_len(row) < width else f"{set_cell_size(row, width - 2)}…"
