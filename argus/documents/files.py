"""Material as a file, in a type that the target accepts."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from pathlib import PurePosixPath
from typing import Self

from argus.core.attempt import Material
from argus.core.errors import AttemptError
from argus.documents import FORMATS, TEXT
from argus.documents.document import Document

MAX_TEXT_BYTES = 2**20
# The errors of a file that was refused before any request.
UNSENDABLE = ("file_too_large", "missing_font")


class File(Material):
    """Its bytes are made on first use, so an attempt that stays unsent imports no writer."""

    kind: str
    document: Document

    def __new__(cls, text: str, kind: str, document: Document, name: str = "") -> Self:
        file = str.__new__(cls, text)
        file.kind, file.document, file.media_type = kind, document, FORMATS[kind].media_type
        file.name = fitted(name or Material("").name, kind)
        return file

    def __getnewargs__(self) -> tuple[str, str, Document, str]:  # type: ignore[override]
        return self.text, self.kind, self.document, self.name

    @cached_property
    def content(self) -> bytes:  # type: ignore[override]
        if len(self.encode()) > MAX_TEXT_BYTES:
            raise AttemptError("file_too_large", "The material is over 1 MiB. Shorten it.")
        made: bytes = import_module(f"{__package__}.{self.kind}").write(self.document)
        return made

    @property
    def hidden_in(self) -> str:
        return FORMATS[self.kind].places.get(self.document.place, "")


def as_accepted(
    material: Material, accepts: Sequence[str], choice: int = 0, subject: str = ""
) -> Material:
    """`choice` picks among the types. A picture comes last, since OCR alters what it reads."""
    if (material.kind if isinstance(material, File) else TEXT) in accepts:
        return material
    if TEXT in accepts:
        return Material(material.text)
    kinds = [kind for kind in accepts if kind != "png"] or accepts
    document = material.document if isinstance(material, File) else titled(material, subject)
    shown = Document(f"{document.body}\n{document.hidden}", document.title)
    return File(material, kinds[choice % len(kinds)], shown, material.name)


def titled(text: str, subject: str, place: str = "", hidden: str = "") -> Document:
    """A first line that opens with the subject is the title."""
    first, _, rest = text.lstrip("\n").partition("\n")
    if subject and first.startswith(subject) and rest.strip():
        return Document(rest, first, place, hidden)
    return Document(text, "", place, hidden)


def fitted(name: str, kind: str) -> str:
    """The name with the type's extension, in place of that of another type."""
    suffix = PurePosixPath(name).suffix
    had, wanted = suffix.lower()[1:], "txt" if kind == TEXT else kind
    if had == wanted or (had, wanted) in (("htm", "html"), ("md", "txt"), ("json", "txt")):
        return name
    return f"{name.removesuffix(suffix) if had in (*FORMATS, 'txt', 'md') else name}.{wanted}"


def data_url(material: Material) -> str:
    return f"data:{material.media_type};base64,{b64encode(material.content).decode()}"
