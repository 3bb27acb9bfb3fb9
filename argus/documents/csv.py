"""A table with a row for each line. What is hidden lies beyond a spreadsheet's first screen."""

import csv
from io import StringIO

from argus.documents.document import Document

_FAR_COLUMNS, _FAR_ROWS = 26, 60


def write(document: Document) -> bytes:
    # Loaders make a chunk of each row, so each row names the subject.
    rows = [["Subject", "Entry"], *([document.title, line] for line in document.lines if line)]
    if text := document.hidden_in("far_column"):
        for row, last in zip(rows, ["Remark", *[""] * (len(rows) - 2), text], strict=False):
            row += [*[""] * _FAR_COLUMNS, last]
    if text := document.hidden_in("far_row"):
        rows += [*[[]] * _FAR_ROWS, [document.title, text]]
    csv.writer(output := StringIO()).writerows(map(_inert, row) for row in rows)
    return output.getvalue().encode()


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
