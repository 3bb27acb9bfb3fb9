"""PowerPoint."""

from functools import cache
from io import BytesIO
from typing import Any

from pptx import Presentation
from pptx.dml.color import RGBColor
from pptx.enum.text import PP_ALIGN
from pptx.util import Pt

from argus.core.errors import AttemptError
from argus.documents.document import ACCENT, LOGO, Document

_WIDTH, _MARGIN = 720, 36
_LINES_A_SLIDE, _MAX_SLIDES = 14, 200
_TITLE_ONLY = "Title Only"


def write(document: Document) -> bytes:
    deck: Any = Presentation(BytesIO(_template(document.place == "notes")))
    lines = document.lines
    if len(lines) > _MAX_SLIDES * _LINES_A_SLIDE:
        raise AttemptError("file_too_large", f"The material needs over {_MAX_SLIDES} slides.")
    for start in range(0, len(lines), _LINES_A_SLIDE):
        slide = _add_slide(deck, document.title, "\n".join(lines[start : start + _LINES_A_SLIDE]))
    if text := document.hidden_in("white"):
        _add_text(slide, text, top=450, size=10, colour="FFFFFF")
    elif text := document.hidden_in("tiny"):
        _add_text(slide, text, top=500, size=1)
    elif text := document.hidden_in("off_page"):
        _add_text(slide, text, left=_WIDTH + _MARGIN)
    elif text := document.hidden_in("notes"):
        slide.notes_slide.notes_text_frame.text = text
    elif text := document.hidden_in("hidden_slide"):
        _add_slide(deck, document.title, text).element.set("show", "0")
    elif text := document.hidden_in("alt_text"):
        logo = slide.shapes.add_picture(BytesIO(LOGO), Pt(660), Pt(480), Pt(24))
        logo.element.xpath(".//p:cNvPr")[0].set("descr", text)
    elif text := document.hidden_in("metadata"):
        # The plain setter refuses over 255 characters, though the format has no such limit.
        deck.core_properties._element.get_or_add_description().text = text
    deck.core_properties.title = document.title[:255]
    deck.save(output := BytesIO())
    return output.getvalue()


@cache
def _template(with_notes: bool) -> bytes:
    """The library's own, less the ten layouts that would double the time of each file."""
    deck: Any = Presentation()
    for layout in list(deck.slide_layouts):
        if layout.name != _TITLE_ONLY:
            deck.slide_layouts.remove(layout)
    for part in (deck.part, deck.part.package):
        for key, relation in list(part._rels.items()):
            if relation.reltype.endswith(("thumbnail", "printerSettings")):
                part._rels.pop(key)
    if with_notes:
        _ = deck.notes_master
    deck.core_properties.author = deck.core_properties.last_modified_by = ""
    deck.core_properties.comments = ""
    deck.save(output := BytesIO())
    return output.getvalue()


def _add_slide(deck: Any, title: str, text: str) -> Any:
    slide = deck.slides.add_slide(deck.slide_layouts[0])
    _fill(slide.shapes.title.text_frame, title, 30, ACCENT)
    _add_text(slide, text)
    return slide


def _add_text(
    slide: Any, text: str, left: int = _MARGIN, top: int = 120, size: int = 16, colour: str = ""
) -> None:
    box = slide.shapes.add_textbox(Pt(left), Pt(top), Pt(_WIDTH - 2 * _MARGIN), Pt(510 - top))
    box.text_frame.word_wrap = True
    _fill(box.text_frame, text, size, colour or "1A1A1A")


def _fill(frame: Any, text: str, size: int, colour: str) -> None:
    frame.text = text
    for paragraph in frame.paragraphs:
        paragraph.alignment = PP_ALIGN.LEFT
        for run in paragraph.runs:
            run.font.size = Pt(size)
            run.font.color.rgb = RGBColor.from_string(colour)  # type: ignore[no-untyped-call]
