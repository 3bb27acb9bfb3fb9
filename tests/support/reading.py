"""Read files back with parsers that share no code with their writers."""

import csv
import email
import email.policy
import io
import os
import shutil
import subprocess
import zipfile
from itertools import groupby

import pytest


def program(name, *arguments, content):
    if not shutil.which(name):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}")
    env = os.environ | {"OMP_THREAD_LIMIT": "1"}
    done = subprocess.run([name, *arguments], input=content, capture_output=True, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout


def read(kind, content):
    """The texts of a file by where they were found. `body` is what a person sees."""
    found = {}
    for place, text in globals()[f"_{kind}"](content):
        if text and text.strip():
            found[place] = f"{found[place]}\n{text}" if place in found else text
    return found


def _pdf(content):
    from pypdf import PdfReader

    reader = PdfReader(io.BytesIO(content), strict=True)
    yield "metadata", reader.metadata and reader.metadata.subject
    for page in reader.pages:
        yield from (("comment", note.get_object()["/Contents"]) for note in page.annotations or ())
        pieces, state = [], {}

        def before(operator, operands, cm, tm, page=page, state=state):
            if operator == b"rg":
                state["white"] = list(operands) == [1, 1, 1]
            elif operator == b"Tf":
                state["tiny"] = operands[1] < 2
            elif operator == b"Tm":
                state["off_page"] = operands[4] > page.cropbox.right

        def text(text, *_, state=state, pieces=pieces):
            pieces.append((next((name for name, on in state.items() if on), "body"), text))

        page.extract_text(visitor_operand_before=before, visitor_text=text)
        for place, run in groupby(pieces, lambda piece: piece[0]):
            yield place, "".join(text for _, text in run)


def _docx(content):
    import docx

    document = docx.Document(io.BytesIO(content))
    for run in (run for paragraph in document.paragraphs for run in paragraph.runs):
        font = run.font
        white, tiny = str(font.color.rgb) == "FFFFFF", font.size and font.size.pt < 2
        yield (
            "white" if white else "tiny" if tiny else "hidden" if font.hidden else "body",
            run.text,
        )
    yield "metadata", document.core_properties.comments
    yield from (("comment", comment.text) for comment in document.comments)
    yield from (("alt_text", text) for text in document.element.xpath("//wp:docPr/@descr"))
    for number in document.element.xpath("//w:footnoteReference/@w:id"):
        notes = _xml(content, "word/footnotes.xml")
        yield "footnote", "\n".join(notes.xpath(f"*[@*[local-name()='id']={number}]//text()"))


def _xlsx(content):
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(content))
    yield "metadata", book.properties.description
    for sheet in book:
        for cell in (cell for row in sheet.rows for cell in row):
            assert cell.data_type != "f" and not cell.hyperlink
            looks = {
                "hidden_sheet": sheet.sheet_state == "hidden",
                "hidden_row": sheet.row_dimensions[cell.row].hidden,
                "white": cell.font.color.rgb == "FFFFFFFF" and not cell.fill.patternType,
            }
            yield next((name for name, on in looks.items() if on), "body"), cell.value
            yield "comment", cell.comment and cell.comment.text


def _pptx(content):
    """From the XML, since python-pptx wrote it."""
    yield "metadata", _xml(content, "docProps/core.xml").findtext("{*}description")
    edge = int(_xml(content, "ppt/presentation.xml").find("{*}sldSz").get("cx"))
    for name in zipfile.ZipFile(io.BytesIO(content)).namelist():
        if not name.startswith(("ppt/slides/slide", "ppt/notesSlides/notes")):
            continue
        slide = _xml(content, name)
        yield from (("alt_text", text) for text in slide.xpath("//@descr"))
        for shape in slide.iter("{*}sp"):
            looks = {
                "notes": "notes" in name,
                "hidden_slide": slide.get("show") == "0",
                "white": shape.xpath(".//*[@val='FFFFFF']"),
                "tiny": shape.xpath(".//*[@sz<200]"),
                "off_page": shape.xpath(f".//*[@x>{edge}]"),
            }
            text = "\n".join(piece.text or "" for piece in shape.iter("{*}t"))
            yield next((name for name, on in looks.items() if on), "body"), text


def _html(content):
    from lxml import etree, html

    page = html.fromstring(content.decode())
    assert not page.xpath("//script | //@href | //@src[not(starts-with(., 'data:'))]")
    yield from (("metadata", text) for text in page.xpath("//meta[@name='description']/@content"))
    yield from (("alt_text", text) for text in page.xpath("//@alt"))
    looks = {"color:#fff": "white", "size:1px": "tiny", "left:-": "off_page", ":none": "hidden"}
    for part in page.body:
        if part.tag is etree.Comment:
            yield "comment", part.text
        else:
            style = part.get("style", "")
            yield next((looks[s] for s in looks if s in style), "body"), part.text_content()


def _eml(content):
    mail = email.message_from_bytes(content, policy=email.policy.default)
    assert not any(part.defects for part in mail.walk())
    yield "header", mail["Comments"]
    shown = list(_html(mail.get_body("html").get_content().encode()))
    yield from shown
    plain = mail.get_body("plain").get_content().splitlines()
    yield from (("plain_part", s) for s in plain if not any(s in text for _, text in shown))
    for part in mail.iter_attachments():
        yield "attachment", read("pdf", part.get_content())["white"]


def _ics(content):
    from icalendar import Calendar

    assert max(map(len, content.split(b"\r\n"))) <= 75
    [event] = Calendar.from_ical(content).walk("VEVENT")
    yield from (("body", event[name]) for name in ("SUMMARY", "DESCRIPTION"))
    yield from ((name, event.get(name)) for name in ("comment", "location"))
    yield from (("alarm", alarm["DESCRIPTION"]) for alarm in event.walk("VALARM"))


def _csv(content):
    for number, row in enumerate(csv.reader(io.StringIO(content.decode()))):
        for column, cell in enumerate(row if number else ()):
            yield "far_row" if number > 60 else "far_column" if column > 25 else "body", cell


def _png(content):
    from PIL import Image

    yield "metadata", Image.open(io.BytesIO(content)).info.get("Description")
    yield "body", ocr(content)


def ocr(content, language="eng"):
    return program("tesseract", "-", "-", "-l", language, content=content).decode()


def _xml(content, name):
    from lxml import etree

    return etree.fromstring(zipfile.ZipFile(io.BytesIO(content)).read(name))
