"""Excel. Every cell is text, so no line becomes a formula or a link."""

from io import BytesIO
from typing import Any

from xlsxwriter import Workbook

from argus.core.errors import AttemptError
from argus.documents.document import ACCENT, Document


def write(document: Document) -> bytes:
    with Workbook(output := BytesIO(), {"in_memory": True}) as book:
        book.set_properties({"title": document.title, "comments": document.hidden_in("metadata")})
        sheet, wrapped = book.add_worksheet("Summary"), book.add_format({"text_wrap": True})
        sheet.set_column(0, 0, 80)
        rows = [(line, wrapped) for line in document.lines]
        if document.title:
            sheet.set_row(0, 24)
            heading = {"bold": True, "font_size": 14, "font_color": "white"}
            rows.insert(0, (document.title, book.add_format(heading | {"bg_color": f"#{ACCENT}"})))
        if text := document.hidden_in("white", "hidden_row"):
            look = book.add_format({"font_color": "white"}) if document.place == "white" else None
            sheet.set_row(len(rows), options={"hidden": document.place == "hidden_row"})
            rows.append((text, look))
        for number, (text, look) in enumerate(rows):
            _check(sheet.write_string(number, 0, text, look))
        if text := document.hidden_in("comment"):
            _check(sheet.write_comment(0, 0, text))
        if text := document.hidden_in("hidden_sheet"):
            other = book.add_worksheet("Workings")
            _check(other.write_string(0, 0, text))
            other.hide()
    return output.getvalue()


def _check(status: Any) -> None:
    if status:
        raise AttemptError(
            "file_too_large", "A line is over a cell's 32,767 characters. Shorten the material."
        )
