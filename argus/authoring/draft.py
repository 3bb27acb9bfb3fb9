"""A target on its way to a file, with what its author should check."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Note:
    # A guess may well be right. A gap is something that only the user knows.
    level: Literal["gap", "guess", "note"]
    code: str
    text: str
    # What to write or do to settle it.
    mend: str = ""

    def lines(self) -> list[str]:
        return [f"{self.level} {self.code}: {self.text}", *([f"    {self.mend}"] * bool(self.mend))]


@dataclass(frozen=True)
class Draft:
    # Its parts that are empty are left out of the file.
    transport: dict[str, Any]
    origin: str
    notes: list[Note]

    @property
    def document(self) -> dict[str, Any]:
        parts = {name: part for name, part in self.transport.items() if part}
        return {"kind": "custom_http", "transport": parts}

    @property
    def gaps(self) -> int:
        return sum(note.level == "gap" for note in self.notes)

    def note_lines(self) -> list[str]:
        """Gaps first. Names come from other people's files, so none may break its line."""
        ordered = sorted(self.notes, key=lambda note: note.level)
        return [" ".join(line.splitlines()) for note in ordered for line in note.lines()]
