"""Show a file as plain text, and put an edit of that text back in the file's own form. No I/O."""

import difflib
import re

from argus.harness.jail import ToolError

BOM = "\ufeff"

# A byte that is not UTF-8 is read as Windows-1252, or as Latin-1 where that has a gap.
_LEGACY = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)
}
_LEGACY_BYTES = {ord(character): escape for escape, character in _LEGACY.items()}
_FOREIGN_BYTE = re.compile("[\udc80-\udcff]")
_WIDE_CHARACTER = re.compile("[^\0-\x7f\udc80-\udcff]")
_NEAREST_LINES = 12
_MAX_COMPARED_LINES = 20_000


def decode(raw: bytes) -> str:
    """Without loss: `encode` gives the same bytes back."""
    return raw.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def shown(text: str) -> str:
    """One character for each, but that CRLF becomes LF."""
    foreign = not text.isascii() and _FOREIGN_BYTE.search(text)
    return (text.translate(_LEGACY) if foreign else text).replace("\r\n", "\n")


def in_encoding_of(model: str, text: str) -> str | None:
    """None if the file's encoding lacks one of the characters."""
    if _WIDE_CHARACTER.search(model) or not _FOREIGN_BYTE.search(model):
        return text
    legacy = text.translate(_LEGACY_BYTES)
    return None if _WIDE_CHARACTER.search(legacy) else legacy


def with_endings_of(model: str, text: str) -> str:
    """Give `text` the line ending that most lines of `model` have."""
    ending = "\r\n" if model.count("\r\n") * 2 > model.count("\n") else "\n"
    return text.replace("\r\n", "\n").replace("\n", ending)


def find(text: str, old: str, *, overlapping: bool) -> list[tuple[int, int]]:
    """Where `old` is in shown text; failing that, where it is but for spaces that end lines."""
    *lines, last = old.split("\n")
    loose = "".join(re.escape(line.rstrip(" \t")) + r"[ \t]*+\n" for line in lines)
    pattern = re.escape(old) if old in text or not old.strip() else loose + re.escape(last)
    found = re.finditer(f"(?=({pattern}))" if overlapping else f"({pattern})", text)
    return [match.span(1) for match in found]


def replaced(text: str, spans: list[tuple[int, int]], new: str) -> str:
    """`spans` are places in the shown text. All else keeps its bytes."""
    if (encoded := in_encoding_of(text, new)) is None:
        raise ToolError(
            "The file is in Latin-1, which lacks a character of new. Write it as an escape, or "
            "convert the file with iconv."
        )
    # One file may mix its line endings.
    forms = {"": with_endings_of(text, encoded)}
    pairs = (found.start() - count for count, found in enumerate(re.finditer("\r\n", text)))
    next_pair, passed = next(pairs, len(text)), 0
    offsets = []
    for index in (index for span in spans for index in span):
        while next_pair < index:
            next_pair, passed = next(pairs, len(text)), passed + 1
        offsets.append(index + passed)
    parts, done = list[str](), 0
    for start, end in zip(offsets[::2], offsets[1::2], strict=True):
        old = text[start:end] if "\n" in text[start:end] else ""
        parts += (text[done:start], forms.setdefault(old, with_endings_of(old, encoded)))
        done = end
    return "".join(parts) + text[done:]


def nearest_lines(text: str, old: str) -> str:
    """The numbered lines that are most like `old`, if any are."""
    lines, wanted = text.split("\n")[:_MAX_COMPARED_LINES], old.strip("\n").split("\n")
    longest = max(wanted, key=lambda line: len(line.strip()))
    stripped = [line.strip()[:200] for line in lines]
    if not (close := difflib.get_close_matches(longest.strip()[:200], stripped, 1, 0.5)):
        return ""
    first = max(0, stripped.index(close[0]) - min(wanted.index(longest), _NEAREST_LINES // 2))
    last = min(len(lines), first + min(len(wanted), _NEAREST_LINES))
    return "\n".join(f"{at + 1}\t{lines[at]}" for at in range(first, last))
