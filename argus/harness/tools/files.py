"""Read, write and edit one file of the workspace."""

import difflib
import os
import secrets
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated

from pydantic import Field

from argus.core.redaction import MASK
from argus.harness.jail import ToolError, Workspace
from argus.harness.masking import SecretMasker, head
from argus.harness.tools.descriptor import tool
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
        _save(self._written(path, content))
        return f"Wrote {len(content)} characters to {path}."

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
        return _Change(real, before, content)

    def _edited(self, path: str, old: str, new: str) -> _Change:
        before = self._text(path)
        if before.count("\r\n") * 2 > before.count("\n"):
            old, new = (text.replace("\r\n", "\n").replace("\n", "\r\n") for text in (old, new))
        if not old:
            raise ToolError("old is empty. Quote the text to replace, or use write_file.")
        if (at := before.find(old)) < 0:
            mend = f"Leave out what was shown as {MASK}" if MASK in old else "Copy it exactly"
            raise ToolError(f"old was not found in {path}. {mend}, with its indentation.")
        if before.find(old, at + 1) >= 0:
            raise ToolError(f"old matches more than once in {path}. Add the lines around it.")
        return _Change(self._workspace.resolve(path), before, before.replace(old, new))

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
    return raw.decode("utf-8-sig", "replace").replace("\r\n", "\n")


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
