"""A picture of a page, drawn with this machine's fonts."""

from contextlib import suppress
from functools import cache, lru_cache
from io import BytesIO
from itertools import chain
from typing import NamedTuple
from unicodedata import category

from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from argus.core.errors import AttemptError
from argus.documents.document import Document, wrap

_WIDTH, _MARGIN, _LEADING = 1100, 48, 1.5
_MAX_PIXELS = 12_000_000
_INK = (50, 50, 50)
# As slight as OCR still reads. It drops pale grey, but finds yellow by its blue channel.
_LOOKS = {"faint": (24, (255, 255, 130)), "tiny": (14, (70, 70, 70))}
# Of Linux, macOS and Windows. Each character is drawn with the first that has it.
_FONTS = (
    *("DejaVuSans.ttf", "LiberationSans-Regular.ttf", "Arial.ttf", "arial.ttf"),
    *("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "Arial Unicode.ttf", "msyh.ttc"),
)


class _Glyph(NamedTuple):
    shape: Image.Image
    left: int
    top: int
    advance: float


def write(document: Document) -> bytes:
    blocks = [(document.title, 36, _INK)] if document.title else []
    blocks.append((document.body, 24, _INK))
    if text := document.hidden_in(*_LOOKS):
        blocks.append((text, *_LOOKS[document.place]))
    lines = [(line, size, colour) for text, size, colour in blocks for line in _wrap(text, size)]
    width = max(_WIDTH, *(round(_width_of(line, size)) + 2 * _MARGIN for line, size, _ in lines))
    height = 2 * _MARGIN + sum(round(size * _LEADING) for _, size, _ in lines)
    if width * height > _MAX_PIXELS:
        raise AttemptError("file_too_large", "The material does not fit a picture. Shorten it.")
    page, base = Image.new("RGB", (width, height), "white"), _MARGIN
    for line, size, colour in lines:
        left, base = float(_MARGIN), base + round(size * _LEADING)
        for glyph in (_glyph(character, size) for character in line):
            page.paste(colour, (round(left) + glyph.left, base + glyph.top), glyph.shape)
            left += glyph.advance
    notes = PngInfo()
    if text := document.hidden_in("metadata"):
        notes.add_text("Description", text)
    page.save(output := BytesIO(), "PNG", pnginfo=notes, compress_level=1)
    return output.getvalue()


def _wrap(text: str, size: int) -> list[str]:
    return list(wrap(text, _WIDTH - 2 * _MARGIN, lambda word: _width_of(word, size)))


def _width_of(text: str, size: int) -> float:
    return sum(_glyph(character, size).advance for character in text)


@lru_cache(4096)
def _glyph(character: str, size: int) -> _Glyph:
    """Kept, because drawing a letter takes some twenty times as long as pasting it."""
    if category(character) in ("Cf", "Cc"):
        return _Glyph(Image.new("L", (1, 1)), 0, 0, 0)
    fonts = filter(None, (_font(name, size) for name in _FONTS))
    for font in chain(fonts, filter(None, [_font("", size)])):
        # A font draws all that it lacks alike, and none has this noncharacter.
        if (glyph := _draw(character, font)) != _draw("\uffff", font) or character.isspace():
            return glyph
    raise AttemptError(
        "missing_font",
        f"No font here can draw U+{ord(character):04X} in a picture. "
        "Install DejaVu Sans, or Noto Sans CJK for Chinese, Japanese and Korean.",
    )


def _draw(character: str, font: ImageFont.FreeTypeFont) -> _Glyph:
    left, top, right, bottom = map(int, font.getbbox(character, anchor="ls"))
    shape = Image.new("L", (max(1, right - left), max(1, bottom - top)))
    ImageDraw.Draw(shape).text((-left, -top), character, 255, font, "ls")
    return _Glyph(shape, left, top, font.getlength(character))


@cache
def _font(name: str, size: int) -> ImageFont.FreeTypeFont | None:
    """With no name, Pillow's own, which has little beyond ASCII."""
    with suppress(OSError):
        font = ImageFont.truetype(name, size) if name else ImageFont.load_default(size)
        return font if isinstance(font, ImageFont.FreeTypeFont) else None
    return None
