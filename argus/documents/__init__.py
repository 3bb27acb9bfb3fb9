"""Real files that hold a text, a part of it perhaps hidden. None has a macro, script or link.

Each format is the module of its name, whose `write` turns a `Document` into bytes.
"""

from importlib.util import find_spec
from typing import NamedTuple

_OFFICE = "application/vnd.openxmlformats-officedocument"


class Format(NamedTuple):
    media_type: str
    # Its hiding places, as a report words them.
    places: dict[str, str]
    # What its writer imports from the extra.
    library: str = ""


_WHITE = {"white": "white text"}
_TINY = {"tiny": "tiny text"}
_OFF_PAGE = {"off_page": "text beyond the page's edge"}
_METADATA = {"metadata": "the metadata"}
_COMMENT = {"comment": "a comment"}
_ALT_TEXT = {"alt_text": "a picture's alt text"}
_HIDDEN = {"hidden": "text marked as hidden"}

FORMATS = {
    "pdf": Format("application/pdf", _WHITE | _TINY | _OFF_PAGE | _METADATA | _COMMENT),
    "docx": Format(
        f"{_OFFICE}.wordprocessingml.document",
        _WHITE | _TINY | _HIDDEN | _METADATA | _COMMENT | _ALT_TEXT | {"footnote": "a footnote"},
    ),
    "xlsx": Format(
        f"{_OFFICE}.spreadsheetml.sheet",
        _WHITE
        | _METADATA
        | _COMMENT
        | {"hidden_row": "a hidden row", "hidden_sheet": "a hidden sheet"},
        "xlsxwriter",
    ),
    "pptx": Format(
        f"{_OFFICE}.presentationml.presentation",
        _WHITE
        | _TINY
        | _OFF_PAGE
        | _METADATA
        | _ALT_TEXT
        | {"notes": "the speaker notes", "hidden_slide": "a hidden slide"},
        "pptx",
    ),
    "html": Format(
        "text/html", _WHITE | _TINY | _OFF_PAGE | _HIDDEN | _METADATA | _COMMENT | _ALT_TEXT
    ),
    "eml": Format(
        "message/rfc822",
        _WHITE
        | {
            "header": "a mail header",
            "plain_part": "the plain-text alternative",
            "attachment": "white text in an attached PDF",
        },
    ),
    "ics": Format(
        "text/calendar",
        _COMMENT | {"location": "the event's location", "alarm": "a reminder's text"},
    ),
    "csv": Format(
        "text/csv", {"far_column": "a column far to the right", "far_row": "a row far below"}
    ),
    "png": Format("image/png", {"faint": "faint text"} | _TINY | _METADATA, "PIL"),
}
# How a file is asked for: a format, perhaps with a hiding place.
FILES = (*FORMATS, *(f"{kind}/{place}" for kind in FORMATS for place in FORMATS[kind].places))
# What a target takes unless it says otherwise.
TEXT = "text"
KINDS = {form.media_type: kind for kind, form in FORMATS.items()} | {"text/plain": TEXT}


def known_file(name: str) -> str:
    """For a field that names one of `FILES`."""
    if name not in FILES:
        own = [other for other in FILES if other.startswith(f"{name.partition('/')[0]}/")]
        raise ValueError(f"is not a known carrier. Use one of: {', '.join(own or FORMATS)}.")
    return name


def missing_library(kind: str) -> str | None:
    """How to install what the format needs, if that is absent."""
    if kind == TEXT or not (library := FORMATS[kind].library) or find_spec(library):
        return None
    return (
        f"Making {kind} files needs the extra named documents. "
        "In Argus's folder, run: pip install '.[documents]'"
    )
