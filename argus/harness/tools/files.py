"""Read, write and edit one file of the workspace."""

import difflib
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated

from pydantic import Field

from argus.core.redaction import MASK
from argus.harness.jail import ToolError, Workspace
from argus.harness.masking import SecretMasker, head
from argus.harness.tools import text
from argus.harness.tools.descriptor import tool
from argus.harness.tools.edits import Edits
from argus.providers import ToolCall

MAX_LINES = 4000
MAX_LINE_CHARS = 2000
MAX_READ_CHARS = 250_000
MAX_FILE_BYTES = 32 * 2**20

_PATH = "Path from the workspace root"


@dataclass(frozen=True)
class _Change:
    path: Path
    before: str
    after: str
    places: int = 1


class Files:
    def __init__(self, workspace: Workspace, masker: SecretMasker, edits: Edits) -> None:
        self._workspace = workspace
        self._masker = masker
        self.edits = edits

    @tool(
        f"Read a text file with numbered lines, at most {MAX_LINES} at a time.",
        read_only=True,
        path=_PATH,
        offset="First line to show",
        limit="How many lines to show",
    )
    def read_file(
        self,
        path: str,
        offset: Annotated[int, Field(ge=0)] = 1,
        limit: Annotated[int, Field(ge=1)] = MAX_LINES,
    ) -> str:
        raw = self._bytes(path)
        if is_binary(raw):
            raise ToolError(f"{path} is not a text file. Inspect it with bash.")
        lines = as_text(raw, self._masker).removesuffix("\n").split("\n") if raw else []
        first = max(offset, 1)
        if first > len(lines):
            return f"({path} has {len(lines)} lines)" if lines else f"({path} is empty)"
        shown, room = list[str](), MAX_READ_CHARS
        for number, line in enumerate(islice(lines, first - 1, None), first):
            if room <= 0 or len(shown) == min(limit, MAX_LINES):
                shown.append(f"(truncated: {len(lines)} lines in all; continue at offset {number})")
                break
            shown.append(f"{number}\t{short_line(line, MAX_LINE_CHARS)}")
            room -= len(shown[-1])
        return "\n".join(shown)

    @tool(
        "Create or replace a whole file, with any missing folders. Prefer edit_file for changes.",
        path=_PATH,
        content="The whole text of the file",
    )
    def write_file(self, path: str, content: str) -> str:
        change = self._saved(self._written(path, content))
        kept = "" if change.after == content else ", keeping its line endings and encoding"
        return f"Wrote {len(content)} characters to {path}{kept}."

    @tool(
        "Replace one exact piece of a file.",
        path=_PATH,
        old="The text to replace, without line numbers. It must occur exactly once",
        new="The text to put in its place",
        replace_all="Replace every occurrence instead",
    )
    def edit_file(self, path: str, old: str, new: str, replace_all: bool = False) -> str:
        places = self._saved(self._edited(path, old, new, replace_all)).places
        return f"Edited {path}{f' in {places} places' if places > 1 else ''}."

    def diff(self, call: ToolCall) -> list[str]:
        """What a write or an edit would change. Raises `ToolError` if the call would fail."""
        plan = self._written if call["name"] == "write_file" else self._edited
        change = plan(**call["args"])
        return self._diff(change.before, change.after)

    def diffs(self) -> dict[str, list[str]]:
        """How each file that a tool has edited differs from what it was at first."""
        return {
            name: self._diff(text.decode(before or b""), text.decode(now or b""))
            for name, before, now in self.edits.changes()
        }

    def _diff(self, before: str, after: str) -> list[str]:
        sides = (self._masker.text(text.shown(side)).splitlines() for side in (before, after))
        return list(difflib.unified_diff(next(sides), next(sides), lineterm=""))[2:]

    def _saved(self, change: _Change) -> _Change:
        self.edits.save(change.path, text.encode(change.after))
        return change

    def _written(self, path: str, content: str) -> _Change:
        real = self._workspace.resolve(path)
        before = text.decode(self._bytes(path)) if real.exists() else ""
        if MASK in content:
            self._masker.text(before)  # An earlier session may have shown this file's masks.
            self._masker.refuse_masks(content, before)
        # The model is shown neither a byte order mark nor CRLF, so it cannot know to keep them.
        if before.startswith(text.BOM):
            content = text.BOM + content.removeprefix(text.BOM)
        content = content if "\r\n" in content else text.with_endings_of(before, content)
        return _Change(real, before, text.in_encoding_of(before, content) or content)

    def _edited(self, path: str, old: str, new: str, replace_all: bool = False) -> _Change:
        before = text.decode(self._bytes(path))
        if not old:
            raise ToolError("old is empty. Quote the text to replace, or use write_file.")
        shown, old = text.shown(before), old.replace("\r\n", "\n")
        if not (spans := text.find(shown, old, overlapping=not replace_all)):
            mend = f"Leave out what was shown as {MASK}" if MASK in old else "Copy it exactly"
            near = text.nearest_lines(self._masker.without_private_keys(shown), old).split("\n")
            lines = "\n".join(short_line(line, MAX_LINE_CHARS) for line in near)
            nearest = f" The nearest lines are:\n{lines}" if lines else ""
            raise ToolError(f"old was not found in {path}. {mend}, with its indentation.{nearest}")
        if len(spans) > 1 and not replace_all:
            raise ToolError(
                f"old matches more than once in {path}. Add lines around it, or set replace_all."
            )
        self._masker.refuse_masks(new, old)
        after = text.replaced(before, spans, new)
        return _Change(self._workspace.resolve(path), before, after, len(spans))

    def _bytes(self, path: str) -> bytes:
        real = self._workspace.file(path)
        if real.stat().st_size > MAX_FILE_BYTES:
            raise ToolError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB. Work on it with bash.")
        return self._workspace.read(path)


def is_binary(raw: bytes) -> bool:
    return b"\0" in raw[:8192]


def as_text(raw: bytes, masker: SecretMasker) -> str:
    """A file as the model is shown it."""
    return masker.without_private_keys(text.shown(text.decode(raw)).removeprefix(text.BOM))


def short_line(line: str, chars: int) -> str:
    return line if len(line) <= chars else f"{head(line, chars)}… (line truncated)"
