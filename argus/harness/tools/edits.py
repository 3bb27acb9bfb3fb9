"""Save files, and remember what they held, so that a task's edits can be shown and undone."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from argus.harness.jail import ToolError, Workspace, open_folder, replace_file

# None stands for no file.
Content = bytes | None

MAX_UNDONE_TASKS = 50


@dataclass(frozen=True)
class Undone:
    restored: list[str]
    # Changed by someone else since the edit, and so left alone.
    kept: list[str]


class Edits:
    def __init__(self, workspace: Workspace, check: Callable[[Path], None]) -> None:
        """`check` raises for a file that may not be saved."""
        self._workspace = workspace
        self._check = check
        # For each task that edited: what each file held before it, and after.
        self._tasks: list[dict[str, tuple[Content, bytes]]] = []
        self._originals: dict[str, Content] = {}
        self._new_task = True

    def begin_task(self) -> None:
        self._new_task = True

    def save(self, path: Path, content: bytes) -> None:
        self._check(path)
        name = str(path.relative_to(self._workspace.root))
        before = self._read(name)
        self._write(name, content)
        if self._new_task or not self._tasks:
            self._tasks = [*self._tasks[1 - MAX_UNDONE_TASKS :], {}]
            self._new_task = False
        self._originals.setdefault(name, before)
        # What a command or the user wrote between two edits goes with them.
        self._tasks[-1][name] = (self._tasks[-1].get(name, (before,))[0], content)

    def undo(self) -> Undone:
        """Take back the edits of the latest task that made any."""
        undone = Undone([], [])
        for name, (before, after) in (self._tasks.pop() if self._tasks else {}).items():
            if self._read(name) != after:
                undone.kept.append(name)
                continue
            try:
                self._write(name, before)
            except OSError:
                undone.kept.append(name)
            else:
                undone.restored.append(name)
        return undone

    def changes(self) -> list[tuple[str, Content, Content]]:
        """Each edited file that differs from what it was at first: its name, then and now."""
        files = ((name, before, self._read(name)) for name, before in self._originals.items())
        return [(name, before, now) for name, before, now in files if before != now]

    def _read(self, name: str) -> Content:
        try:
            return self._workspace.read(name)
        except (ToolError, OSError):
            return None

    def _write(self, path: str, content: Content) -> None:
        *folders, name = path.split("/")
        with open_folder(self._workspace.root, *folders, create=True) as folder:
            if content is None:
                os.unlink(name, dir_fd=folder)
            else:
                replace_file(folder, name, content)
