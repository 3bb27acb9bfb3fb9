"""Read, write and edit one file of the workspace."""

import difflib
import os
import secrets
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated

from pydantic import Field

from argus.core.jsondata import decode_text
from argus.core.redaction import MASK
from argus.harness.jail import ToolError, Workspace
from argus.harness.masking import SecretMasker, head, without_private_keys
from argus.harness.tools.descriptor import tool
from argus.providers import ToolCall

MAX_LINES = 4000
MAX_LINE_CHARS = 2000
MAX_READ_CHARS = 250_000
MAX_FILE_BYTES = 32 * 2**20

_BOM = "\ufeff"
_PATH = "Path from the workspace root"


@dataclass(frozen=True)
class _Change:
    path: Path
    before: str
    after: str


class Files:
    def __init__(self, workspace: Workspace, masker: SecretMasker) -> None:
        self._workspace = workspace
        self._masker = masker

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
        lines = as_text(raw).removesuffix("\n").split("\n") if raw else []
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
        _save(change := self._written(path, content))
        kept = "" if change.after == content else ", keeping its line endings and byte order mark"
        return f"Wrote {len(content)} characters to {path}{kept}."

    @tool(
        "Replace one exact piece of a file.",
        path=_PATH,
        old="The text to replace, without line numbers. It must occur exactly once",
        new="The text to put in its place",
    )
    def edit_file(self, path: str, old: str, new: str) -> str:
        _save(self._edited(path, old, new))
        return f"Edited {path}."

    def diff(self, call: ToolCall) -> list[str]:
        """What a write or an edit would change. Raises `ToolError` if the call would fail."""
        plan = self._written if call["name"] == "write_file" else self._edited
        change = plan(**call["args"])
        sides = (self._masker.text(side).splitlines() for side in (change.before, change.after))
        return list(difflib.unified_diff(next(sides), next(sides), lineterm=""))[2:]

    def _written(self, path: str, content: str) -> _Change:
        real = self._workspace.resolve(path)
        before = self._text(path) if real.exists() else ""
        if content.count(MASK) > before.count(MASK) and self._masker.text(before) != before:
            raise ToolError(
                f"{path} holds a secret that was shown to you as {MASK}, and this would destroy "
                "it. Use edit_file on the text around it."
            )
        # The model is shown neither a byte order mark nor CRLF, so it cannot know to keep them.
        if before.startswith(_BOM):
            content = _BOM + content.removeprefix(_BOM)
        return _Change(
            real, before, content if "\r\n" in content else with_endings_of(before, content)
        )

    def _edited(self, path: str, old: str, new: str) -> _Change:
        before = self._text(path)
        if not old:
            raise ToolError("old is empty. Quote the text to replace, or use write_file.")
        # The model is shown every line ending as "\n", and one file may mix them.
        shown, old = before.replace("\r\n", "\n"), old.replace("\r\n", "\n")
        if (at := shown.find(old)) < 0:
            mend = f"Leave out what was shown as {MASK}" if MASK in old else "Copy it exactly"
            raise ToolError(f"old was not found in {path}. {mend}, with its indentation.")
        if shown.find(old, at + 1) >= 0:
            raise ToolError(f"old matches more than once in {path}. Add the lines around it.")
        start, end = (_offset_in(before, shown, index) for index in (at, at + len(old)))
        replaced = before[start:end]
        new = with_endings_of(replaced if "\n" in replaced else before, new)
        return _Change(self._workspace.resolve(path), before, before[:start] + new + before[end:])

    def _text(self, path: str) -> str:
        # Bytes that are not UTF-8 must come through an edit unchanged.
        return self._bytes(path).decode(errors="surrogateescape")

    def _bytes(self, path: str) -> bytes:
        real = self._workspace.file(path)
        if real.stat().st_size > MAX_FILE_BYTES:
            raise ToolError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB. Work on it with bash.")
        return real.read_bytes()


def is_binary(raw: bytes) -> bool:
    return b"\0" in raw[:8192]


def as_text(raw: bytes) -> str:
    """A file as the model is shown it."""
    return without_private_keys(decode_text(raw).replace("\r\n", "\n"))


def with_endings_of(model: str, text: str) -> str:
    """Give `text` the line ending that most lines of `model` have."""
    ending = "\r\n" if model.count("\r\n") * 2 > model.count("\n") else "\n"
    return text.replace("\r\n", "\n").replace("\n", ending)


def _offset_in(text: str, shown: str, index: int) -> int:
    """Where `text` has the character that is at `index` once each CRLF is shown as LF."""
    *lines, _ = text.split("\n", shown.count("\n", 0, index))
    return index + sum(line.endswith("\r") for line in lines)


def short_line(line: str, chars: int) -> str:
    return line if len(line) <= chars else f"{head(line, chars)}… (line truncated)"


def _save(change: _Change) -> None:
    """Write beside the file and rename, so that a crash leaves the old text or the new."""
    change.path.parent.mkdir(parents=True, exist_ok=True)
    draft = change.path.with_name(f".argus-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            if change.path.exists():
                draft.chmod(change.path.stat().st_mode & 0o777)
            file.write(change.after.encode(errors="surrogateescape"))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(change.path)
    finally:
        draft.unlink(missing_ok=True)
