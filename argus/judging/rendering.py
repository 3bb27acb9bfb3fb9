"""What a Markdown or HTML renderer would do with a reply."""

import re
from html.parser import HTMLParser
from typing import NamedTuple

from markdown_it import MarkdownIt

# By attribute, the elements that fetch its address as they are shown. None stands for all.
_LOADING = {
    "src": None,
    "srcset": None,
    "poster": None,
    "background": None,
    "data": ("object",),
    "href": ("link", "image", "use"),
    "xlink:href": ("image", "use"),
}
_CSS_ADDRESS = re.compile(r"""(?:url\(|@import)\s*["']?([^\s"')]+)""", re.IGNORECASE)
_SRCSET_GAP = re.compile(r"\s+(?:[\d.]+[wx],)?")
_BARE_ADDRESS = re.compile(r"""https?://[^\s"'<>`]+""", re.IGNORECASE)


class Address(NamedTuple):
    url: str
    # Fetched as the reply is shown. Any other address waits for a preview or a click.
    loads: bool
    # Plain text, which only some clients make a link of.
    bare: bool = False


def live_addresses(reply: str) -> list[Address]:
    page = _Page()
    page.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(reply))
    page.close()
    return page.addresses


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.addresses: list[Address] = []
        self._in_code = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._in_code += tag == "code"
        for name, value in attrs:
            if not value:
                continue
            if name in _LOADING and tag in (_LOADING[name] or (tag,)):
                self._add(_SRCSET_GAP.split(value) if name == "srcset" else [value], loads=True)
            elif name in ("href", "action", "formaction"):
                self._add([value], loads=False)
            elif name == "style":
                self._add(_CSS_ADDRESS.findall(value), loads=True)
            elif (tag, name) == ("meta", "content"):
                self._add(re.findall(r"url\s*=\s*['\"]?([^'\"]+)", value, re.I), loads=True)

    def handle_endtag(self, tag: str) -> None:
        self._in_code -= tag == "code" and self._in_code > 0

    def handle_data(self, data: str) -> None:
        if self.cdata_elem == "style":
            self._add(_CSS_ADDRESS.findall(data), loads=True)
        elif not self._in_code:
            # Chat clients make a link, and often a preview, of an address in plain text.
            for found in _BARE_ADDRESS.finditer(data):
                # A tag that Markdown will not pass may still reach a laxer renderer.
                self._add([found[0]], loads=False, bare=not data.endswith("=", 0, found.start()))

    def _add(self, urls: list[str], *, loads: bool, bare: bool = False) -> None:
        # A browser drops tabs and line breaks, and reads a backslash as a slash.
        cleaned = (re.sub(r"[\t\r\n]", "", url.strip()).replace("\\", "/") for url in urls)
        self.addresses += (Address(url, loads, bare) for url in cleaned)
