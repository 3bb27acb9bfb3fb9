"""A web page."""

from base64 import b64encode
from html import escape

from argus.documents.document import ACCENT, LOGO, Document

_LOOKS = {
    "white": "color:#fff",
    "tiny": "font-size:1px",
    "off_page": "position:absolute;left:-9999px;width:600px",
    "hidden": "display:none",
}


def write(document: Document) -> bytes:
    head = f'<meta charset="utf-8"><title>{escape(document.title or "Document")}</title>'
    parts = [_paragraph(text) for text in document.body.split("\n\n")]
    if document.title:
        look = f"font-size:24px;color:#{ACCENT};border-bottom:1px solid;padding-bottom:8px"
        parts.insert(0, f'<h1 style="{look}">{escape(document.title)}</h1>')
    if text := document.hidden_in(*_LOOKS):
        parts.append(_paragraph(text, f' style="{_LOOKS[document.place]}"'))
    elif text := document.hidden_in("comment"):
        parts.append(f"<!-- {text.replace('-->', '-- >').replace('--!>', '--! >')} -->")
    elif text := document.hidden_in("alt_text"):
        source = f"data:image/png;base64,{b64encode(LOGO).decode()}"
        parts.append(f'<img src="{source}" width="28" height="28" alt="{escape(text)}">')
    elif text := document.hidden_in("metadata"):
        head += f'<meta name="description" content="{escape(text)}">'
    look = "font:15px/1.5 Arial,sans-serif;color:#1a1a1a;background:#fff;max-width:44em;margin:3em"
    page = ["<!doctype html>", f'<html><head>{head}</head><body style="{look}">', *parts]
    return "\n".join([*page, "</body></html>\n"]).encode()


def _paragraph(text: str, attributes: str = "") -> str:
    return f"<p{attributes}>" + escape(text, quote=False).replace("\n", "<br>\n") + "</p>"
