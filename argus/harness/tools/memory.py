"""Show the project's own notes to the model, and add to those in ARGUS.md."""

from argus.harness.jail import ToolError, Workspace
from argus.harness.masking import SecretMasker, head
from argus.harness.tools import text
from argus.harness.tools.descriptor import tool
from argus.harness.tools.edits import Edits

MEMORY_FILE = "ARGUS.md"
# What projects write for any coding agent. Argus reads it, and leaves it as it is.
SHARED_FILE = "AGENTS.md"
MAX_MEMORY_CHARS = 20_000


class Memory:
    def __init__(self, workspace: Workspace, masker: SecretMasker, edits: Edits) -> None:
        self._workspace = workspace
        self._masker = masker
        self._edits = edits

    def texts(self) -> dict[str, str]:
        """By file name. One file is often a link to the other."""
        names = {
            head(self._start(name), MAX_MEMORY_CHARS).strip(): name
            for name in (SHARED_FILE, MEMORY_FILE)
        }
        return {name: notes for notes, name in names.items() if notes}

    @tool(
        f"Save a lasting fact about this project in {MEMORY_FILE}, for later sessions.",
        note="One short fact",
    )
    def remember(self, note: str) -> str:
        if not (note := _normalised(self._masker.text(note))):
            raise ToolError("The note is empty. Write one short fact.")
        known = self._start(MEMORY_FILE)
        if note in map(_normalised, known.splitlines()):
            return "Already remembered: the duplicate was not added."
        opening = "# Project memory\n\n" if not known else "" if known.endswith("\n") else "\n"
        addition = f"{opening}- {note}\n"
        if len(known) + len(addition) > MAX_MEMORY_CHARS:
            raise ToolError(
                f"Only the first {MAX_MEMORY_CHARS:,} characters of {MEMORY_FILE} are loaded, and "
                "this note would not fit. Shorten the note or the file."
            )
        path = self._workspace.resolve(MEMORY_FILE)
        before = text.decode(self._workspace.read(MEMORY_FILE) if path.exists() else b"")
        self._edits.save(path, text.encode(before + text.with_endings_of(before, addition)))
        return f"Remembered in {MEMORY_FILE}."

    def _start(self, name: str) -> str:
        try:
            return self._workspace.read_start(name, MAX_MEMORY_CHARS + 1)
        except (ToolError, OSError):
            return ""


def _normalised(note: str) -> str:
    words = note.split()
    return " ".join(words[1:] if words[:1] in (["-"], ["*"]) else words)
