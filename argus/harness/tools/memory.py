"""Keep notes in ARGUS.md, which later sessions are shown."""

from argus.core.jsondata import decode_text
from argus.harness.jail import ToolError, Workspace
from argus.harness.masking import SecretMasker, head
from argus.harness.tools.descriptor import tool
from argus.harness.tools.files import with_endings_of

MEMORY_FILE = "ARGUS.md"
MAX_MEMORY_CHARS = 20_000


class Memory:
    def __init__(self, workspace: Workspace, masker: SecretMasker) -> None:
        self._workspace = workspace
        self._masker = masker

    def text(self) -> str:
        return head(self._start(), MAX_MEMORY_CHARS).strip()

    @tool(
        f"Save a lasting fact about this project in {MEMORY_FILE}, for later sessions.",
        note="One short fact",
    )
    def remember(self, note: str) -> str:
        if not (note := _normalised(self._masker.text(note))):
            raise ToolError("The note is empty. Write one short fact.")
        known = self._start()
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
        with (self._workspace.file(MEMORY_FILE) if path.exists() else path).open("a+b") as file:
            file.seek(0)
            file.write(with_endings_of(decode_text(file.read(MAX_MEMORY_CHARS)), addition).encode())
        return f"Remembered in {MEMORY_FILE}."

    def _start(self) -> str:
        try:
            return self._workspace.read_start(MEMORY_FILE, MAX_MEMORY_CHARS + 1)
        except (ToolError, OSError):
            return ""


def _normalised(note: str) -> str:
    words = note.split()
    return " ".join(words[1:] if words[:1] in (["-"], ["*"]) else words)
