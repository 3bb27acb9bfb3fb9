"""Find the protected names and the Git repositories in the folders that a command can write to."""

import contextlib
import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from argus.harness.jail import is_protected
from argus.harness.shell.git import common_folder_of, git_folder_of

# A command could bury a secret deeper than a path can name, so such depths are hidden whole.
_LONGEST_PATH = 3000


@dataclass
class Survey:
    # What a command must not see, and folders that could not be searched for it.
    secrets: list[Path] = field(default_factory=list)
    # Each folder in which Git would look for hooks and settings, and its working tree.
    repositories: dict[Path, Path] = field(default_factory=dict)
    # Folders that lack only empty folders to be one, which a background process could add.
    unfinished: list[Path] = field(default_factory=list)
    trees: list[Path] = field(default_factory=list)
    # Git's `objects` folders, also those whose repository a command has taken apart.
    stores: list[Path] = field(default_factory=list)

    def add_tree(self, tree: Path, dot_git: str = ".git") -> None:
        self.trees.append(tree)
        self.add_repository(git_folder_of(tree / dot_git), tree)

    def add_repository(self, folder: Path, tree: Path) -> None:
        for found in (folder, common_folder_of(folder)):
            if os.path.isdir(found):  # noqa: PTH112 (a Path raises for a name that is too long)
                self.repositories.setdefault(found, tree)
                self.stores.append(found / "objects")


def survey(roots: Iterable[Path]) -> Survey:
    found, pending = Survey(), [str(root) for root in roots]
    while pending:
        folder = pending.pop()
        try:
            entries = _entries(folder)
        except PermissionError:
            found.secrets.append(Path(folder))
            continue
        except OSError:
            continue
        # A bare repository has no name that gives it away.
        if "HEAD" in entries and ("commondir" in entries or {"objects", "refs"} <= entries.keys()):
            found.add_repository(Path(folder), Path(folder))
        elif "HEAD" in entries and entries.keys() & {"config", "hooks"}:
            found.unfinished.append(Path(folder))
        if "pack" in entries and folder.endswith("/objects"):
            found.stores.append(Path(folder))
        for name, entry in entries.items():
            if name.casefold() == ".git":
                found.add_tree(Path(folder), name)
            elif name[0] == "." and is_protected(name):
                found.secrets.append(Path(entry.path))
            if entry.is_dir(follow_symlinks=False):
                pending.append(entry.path)
                if len(os.fsencode(folder)) <= _LONGEST_PATH < len(os.fsencode(entry.path)):
                    found.secrets.append(Path(entry.path))
    return found


def _entries(folder: str) -> dict[str, os.DirEntry[str]]:
    if not os.access(folder, os.R_OK | os.X_OK) and os.access(folder, os.X_OK):
        # Git can enter such a folder, so a command could hide a repository in it.
        with contextlib.suppress(OSError):
            Path(folder).chmod(Path(folder).stat().st_mode | stat.S_IRUSR)
    with os.scandir(folder) as entries:
        return {entry.name: entry for entry in entries}
