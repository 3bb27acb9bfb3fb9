"""The frame of every page, under a policy that admits only its own style sheet and script."""

import base64
import hashlib
from pathlib import Path

from argus.reports.markup import Markup, fill


def opening(title: str, masthead: Markup, before: Markup) -> Markup:
    """All up to the page's own sections. `before` comes first in the order of the keyboard."""
    style = _asset("report.css")
    return fill(
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta http-equiv="Content-Security-Policy" content="'
        "default-src 'none'; style-src '{style_hash}'; script-src '{script_hash}'; "
        "img-src data:; base-uri 'none'; form-action 'none'\">"
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        # Without an icon of its own, a served page makes the browser ask for one.
        '<link rel="icon" href="data:,"><title>{title} · Argus</title>'
        '<style>{style}</style></head>\n<body>{before}<header class="top">'
        '<svg viewBox="0 0 32 32" aria-hidden="true">'
        '<path d="M2 16q14-19 28 0q-14 19-28 0z"/><circle cx="16" cy="16" r="4.5"/></svg>'
        "<b>Argus</b>{masthead}</header>\n<main>",
        style_hash=_hash(style),
        script_hash=_hash(_asset("report.js")),
        title=title,
        style=style,
        before=before,
        masthead=masthead,
    )


def closing(*, scripted: bool) -> Markup:
    script = fill("<script>{}</script>", _asset("report.js")) if scripted else ""
    return fill("</main>\n{}</body></html>\n", script)


def _asset(name: str) -> Markup:
    return Markup(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def _hash(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"
