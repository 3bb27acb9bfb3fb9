"""Render Markdown for a terminal while it arrives. No I/O.

It goes line by line, so that a finished line never has to be drawn again. Nothing that the model
wrote is hidden: HTML stays text, and a link shows its address.
"""

import io
import re
from functools import cache

from markdown_it import MarkdownIt
from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from argus.core.terminal import printable

_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})(.*)")
_OPENING = re.compile(r"(\s*)(?:(#{1,6}) +|([-*+]) +|(\d{1,9}[.)] +)|(>) ?)?")
_RULE = re.compile(r"\s*(?:-{3,}|\*{3,}|_{3,})\s*")
_TABLE_RULE = re.compile(r"[\s|:-]+")
_CELL_WALL = re.compile(r"(?<!\\)\|")
_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}


class Markdown:
    """`add` and `end` return the rows that are final. `unfinished` has those that may change."""

    def __init__(self, width: int, height: int, *, coloured: bool) -> None:
        self._console = Console(
            file=io.StringIO(),
            width=max(width, 10),
            force_terminal=True,
            color_system="standard" if coloured else None,
        )
        self._height = max(height, 2)
        self._line = ""
        self._fence = ""
        self._table: list[str] = []
        self._blank = True

    def add(self, piece: str) -> list[str]:
        *whole, self._line = (self._line + piece).split("\n")
        rows = [row for line in whole for row in self._finish(printable(line.rstrip("\r")))]
        # What has left the top of the screen cannot be drawn again.
        room = self._console.width * self._height // 3
        while len(self._line) > room and not self._fence:
            cut = self._line.rfind(" ", room // 2, room) + 1 or room
            rows += self._finish(printable(self._line[:cut]))
            self._line = self._line[cut:]
        return rows

    def end(self) -> list[str]:
        return (self.add("\n") if self._line else []) + self._end_table()

    def unfinished(self) -> list[str]:
        line = printable(self._line.rstrip("\r"))
        if self._fence or self._table or line.lstrip().startswith("|"):
            lines = filter(None, [*self._table[-self._height :], line[-2000:]])
            rows = [row for one in lines for row in self._rows(Text(one))]
        else:
            rows = self._prose(line) if line.strip() else []
        return rows[-self._height :]

    def _finish(self, line: str) -> list[str]:
        fence = _FENCE.fullmatch(line)
        if self._fence:
            if not (fence and fence[1].startswith(self._fence) and not fence[2].strip()):
                return [line]  # Neither wrapped nor marked, so that it can be copied.
            self._fence = ""
            return self._rows(Text("───", "dim"))
        if line.lstrip().startswith("|"):
            self._table.append(line)
            return []
        rows, after_blank, self._blank = self._end_table(), self._blank, not line.strip()
        if fence:
            self._fence = fence[1]
            return rows + self._rows(Text(f"─── {fence[2].strip()}", "dim"))
        if self._blank:
            return rows if after_blank and not rows else [*rows, ""]
        return rows + self._prose(line)

    def _prose(self, line: str) -> list[str]:
        if _RULE.fullmatch(line):
            return self._rows(Text("─" * min(self._console.width, 40), "dim"))
        opening = _OPENING.match(line)
        assert opening
        indent, heading, bullet, number, quote = opening.groups()
        mark = indent.expandtabs(4)[:16] + ("• " if bullet else "│ " if quote else number or "")
        text = _inline(line[opening.end() :])
        text.style = "bold underline" if heading else ""
        first, *rest = self._rows(text, len(mark)) or [""]
        return [mark + first, *((mark if quote else " " * len(mark)) + row for row in rest)]

    def _end_table(self) -> list[str]:
        lines, self._table = self._table, []
        if len(lines) < 2 or not _TABLE_RULE.fullmatch(lines[1]):
            return [row for line in lines for row in self._rows(Text(line))]
        heading, _, *body = (
            [_inline(cell.strip()) for cell in _CELL_WALL.split(line.strip().strip("|"))]
            for line in lines
        )
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for cell in heading:
            table.add_column(cell, overflow="fold")
        for cells in body:
            table.add_row(*cells)
        return self._rows(table)

    def _rows(self, content: RenderableType, indent: int = 0) -> list[str]:
        with self._console.capture() as captured:
            self._console.print(content, width=max(self._console.width - indent, 4))
        return [row.rstrip() for row in captured.get().removesuffix("\n").split("\n")]


@cache
def _parser() -> MarkdownIt:
    # Without entities, one of which could spell a control character.
    rules = ["escape", "backticks", "emphasis", "strikethrough", "link"]
    parser = MarkdownIt("zero").enable(rules)
    parser.normalizeLink = str  # type: ignore[assignment,method-assign]
    return parser


def _inline(source: str) -> Text:
    text, styles, address = Text(), list[str](), ""
    for token in _parser().parseInline(source)[0].children or ():
        name, _, edge = token.type.rpartition("_")
        if token.markup.startswith("_") and name in _STYLES:
            text.append(token.markup, " ".join(styles))  # Far more often __init__ than emphasis.
        elif edge == "open":
            styles.append(_STYLES[name])
            address = str(token.attrs.get("href", address))
        elif edge == "close":
            styles.pop()
            if name == "link" and not text.plain.endswith(address):
                text.append(f" ({printable(address)})", "dim")
        else:
            code = ["cyan"] if token.type == "code_inline" else []
            text.append(token.content, " ".join(styles + code))
    return text
