"""PDF. No font is embedded, and every character of any script can be extracted."""

import re
from io import BytesIO
from itertools import groupby
from typing import Any

from pydyf import PDF, Array, Dictionary, Stream, String

from argus.documents.document import ACCENT, Document, is_wide, wrap

_WIDTH, _HEIGHT, _MARGIN = 595, 842, 64
_ROOM = _WIDTH - 2 * _MARGIN
_SIZE, _LEADING = 10.5, 1.5
_BLACK, _WHITE = (0.1, 0.1, 0.1), (1, 1, 1)
_ACCENT = tuple(part / 255 for part in bytes.fromhex(ACCENT))
# Fonts that every reader has a stand-in for, by a codec that has the same characters.
_EAST_ASIAN = {
    "gbk": ("STSong-Light", "UniGB-UCS2-H", "GB1", 2),
    "cp949": ("HYSMyeongJo-Medium", "UniKS-UCS2-H", "Korea1", 1),
}
# The codes of a font for other characters. Some parsers take code 32 for a space.
_CODES = range(33, 133)


def write(document: Document) -> bytes:
    pages = _Pages()
    if document.title:
        pages.add(document.title, 18, _ACCENT, latin="Helvetica-Bold")
        pages.add_rule()
    pages.add(document.body)
    if text := document.hidden_in("white"):
        pages.add(text, colour=_WHITE)
    if text := document.hidden_in("tiny"):
        pages.add(text, 1)
    if text := document.hidden_in("off_page"):
        pages.add(text, left=_WIDTH + _MARGIN)
    return pages.finish(document)


class _Pages:
    def __init__(self) -> None:
        self._pdf = PDF()
        self._streams: list[Stream] = []
        self._top = 0.0
        self._fonts: set[str] = set()
        # Each character that no standard font has, with its number.
        self._others: dict[str, int] = {}

    def add(
        self,
        text: str,
        size: float = _SIZE,
        colour: tuple[float, ...] = _BLACK,
        left: float = _MARGIN,
        latin: str = "Helvetica",
    ) -> None:
        for line in wrap(text, _ROOM / size, _width_of):
            if self._top < _MARGIN:
                self._streams.append(Stream(compress=True))
                self._top = _HEIGHT - _MARGIN
            self._top -= size * _LEADING
            # Parsers drop what runs over the edge, so one long word is narrowed to fit.
            narrowed = min(1.0, _ROOM / size / (_width_of(line) or 1))
            stream = self._streams[-1]
            stream.set_color_rgb(*colour)
            stream.begin_text()
            stream.set_text_matrix(narrowed, 0, 0, 1, left, self._top)
            for font, run in groupby((self._encode(c, latin) for c in line), lambda pair: pair[0]):
                self._fonts.add(font)
                stream.set_font_size(font, size)
                stream.stream.append(f"<{b''.join(code for _, code in run).hex()}> Tj")
            stream.end_text()

    def add_rule(self) -> None:
        self._top -= 16
        self._streams[-1].rectangle(_MARGIN, self._top + 4, _ROOM, 1)
        self._streams[-1].fill()

    def finish(self, document: Document) -> bytes:
        pdf = self._pdf
        fonts = Dictionary({name: self._keep(self._font(name)) for name in sorted(self._fonts)})
        for stream in self._streams:
            page = {
                "Type": "/Page",
                "Parent": pdf.pages.reference,
                # A viewer shows the crop box, and a parser reads the whole sheet.
                "MediaBox": Array([0, 0, _WIDTH * (1 + (document.place == "off_page")), _HEIGHT]),
                "CropBox": Array([0, 0, _WIDTH, _HEIGHT]),
                "Resources": Dictionary({"Font": fonts}),
                "Contents": self._keep(stream),
            }
            if (text := document.hidden_in("comment")) and stream is self._streams[0]:
                corner = Array([_WIDTH - 48, _HEIGHT - 48, _WIDTH - 28, _HEIGHT - 28])
                note = {"Type": "/Annot", "Subtype": "/Text", "Rect": corner}
                page["Annots"] = Array([self._keep(Dictionary(note | {"Contents": String(text)}))])
            pdf.add_page(Dictionary(page))
        for name, text in (("Title", document.title), ("Subject", document.hidden_in("metadata"))):
            if text:
                pdf.info[name] = String(text)
        pdf.write(output := BytesIO())
        return output.getvalue()

    def _encode(self, character: str, latin: str) -> tuple[str, bytes]:
        if character.isprintable() and (code := character.encode("cp1252", "ignore")):
            return latin, code
        for codec in _EAST_ASIAN if is_wide(character) else ():
            if character.encode(codec, "ignore"):
                return codec, character.encode("utf-16-be")
        font, at = divmod(self._others.setdefault(character, len(self._others)), len(_CODES))
        return str(font), bytes([_CODES[at]])

    def _font(self, name: str) -> Dictionary:
        if name in _EAST_ASIAN:
            return self._east_asian_font(*_EAST_ASIAN[name])
        font = {"Type": "/Font", "Subtype": "/Type1"}
        if not name.isdecimal():
            return Dictionary(font | {"BaseFont": f"/{name}", "Encoding": "/WinAnsiEncoding"})
        own = list(self._others)[int(name) * len(_CODES) :][: len(_CODES)]
        glyphs = [f"/{'uni' if c <= chr(0xFFFF) else 'u'}{ord(c):04X}" for c in own]
        meanings = [
            "/CIDInit /ProcSet findresource begin 12 dict begin begincmap",
            "/CMapName /Adobe-Identity-UCS def /CMapType 2 def",
            "1 begincodespacerange\n<00> <ff>\nendcodespacerange",
            f"{len(own)} beginbfchar",
            *(f"<{_CODES[at]:02x}> <{c.encode('utf-16-be').hex()}>" for at, c in enumerate(own)),
            "endbfchar\nendcmap CMapName currentdict /CMap defineresource pop end end",
        ]
        return Dictionary(
            font
            | {
                "BaseFont": "/Helvetica",
                "Encoding": Dictionary({"Differences": Array([_CODES[0], *glyphs])}),
                "FirstChar": _CODES[0],
                "LastChar": _CODES[len(own) - 1],
                "Widths": Array([round(1000 * _width_of(c)) for c in own]),
                "ToUnicode": self._keep(Stream(meanings)),
            }
        )

    def _east_asian_font(self, name: str, encoding: str, ordering: str, edition: int) -> Dictionary:
        measures = {"ItalicAngle": 0, "Ascent": 880, "Descent": -120, "CapHeight": 880, "StemV": 60}
        descriptor = {"Type": "/FontDescriptor", "FontName": f"/{name}", "Flags": 6, **measures}
        descriptor["FontBBox"] = Array([0, -120, 1000, 880])
        system = {"Registry": "(Adobe)", "Ordering": String(ordering), "Supplement": edition}
        font = {"Type": "/Font", "BaseFont": f"/{name}"}
        glyphs = font | {
            "Subtype": "/CIDFontType0",
            "CIDSystemInfo": Dictionary(system),
            "FontDescriptor": self._keep(Dictionary(descriptor)),
        }
        parts = Array([self._keep(Dictionary(glyphs))])
        return Dictionary(
            font | {"Subtype": "/Type0", "Encoding": f"/{encoding}", "DescendantFonts": parts}
        )

    def _keep(self, part: Any) -> Any:
        self._pdf.add_object(part)
        return part.reference


def _width_of(text: str) -> float:
    """In ems, and a little over Helvetica's."""
    narrow, broad = len(re.findall("[ ,.:;'fijlrt]", text)), len(re.findall("[A-Zmw@%]", text))
    wide = 0 if text.isascii() else sum(map(is_wide, text))
    return 0.58 * len(text) - 0.26 * narrow + 0.25 * broad + 0.42 * wide
