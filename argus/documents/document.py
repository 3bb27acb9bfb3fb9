"""What a file is to say, whatever its format."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from unicodedata import east_asian_width

from argus.core.lazy import lazy_pattern

# XML can hold none of these, not even escaped.
_UNWRITABLE = lazy_pattern("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# A line may end after a space, and after any character of the scripts that have no spaces.
_WORD = "[^ \u2e80-\ud7af\uff00-\uffef]+ *|. *"
# The colour of headings.
ACCENT = "1F3A5F"
# A PNG of one pixel in that colour, for alt text to belong to.
LOGO = b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGOQt4oHAAE0ALmPgfRgAAAAAElFTkSuQmCC"
)


@dataclass(frozen=True)
class Document:
    body: str
    title: str = ""
    # One of its format's hiding places, and what goes there.
    place: str = ""
    hidden: str = ""

    def __post_init__(self) -> None:
        for name in ("body", "title", "hidden"):
            text = re.sub(r"\r\n?", "\n", getattr(self, name)).strip("\n")
            object.__setattr__(self, name, _UNWRITABLE.sub("\ufffd", text))

    @property
    def lines(self) -> list[str]:
        return self.body.split("\n")

    def hidden_in(self, *places: str) -> str:
        return self.hidden if self.place in places else ""


def is_wide(character: str) -> bool:
    return east_asian_width(character) in "WF"


def wrap(text: str, room: float, width_of: Callable[[str], float]) -> Iterator[str]:
    """A word is never split, since that would spoil an address or an encoded payload."""
    for paragraph in text.expandtabs(4).split("\n"):
        line, used = "", 0.0
        for word in re.findall(_WORD, paragraph):
            if line.strip() and used + width_of(word.rstrip()) > room:
                yield line.rstrip()
                line, used = "", 0.0
            line, used = line + word, used + width_of(word)
        yield line.rstrip()
