"""Tell which files Git would ignore."""

import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from argus.core.files import repository_of, small_file
from argus.core.jsondata import decode_text
from argus.harness.shell.git_guard import own_folders

# A line with more could take minutes to match.
_MAX_STARS = 6


@dataclass(frozen=True)
class Ignores:
    # The patterns of each `.gitignore` that applies, with its folder. The deepest is first.
    _layers: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def above(cls, start: Path, root: Path) -> "Ignores":
        """Whoever names an ignored folder, or works in one, wants to see what it holds."""
        top, ignores = repository_of(root), cls()
        for folder in own_folders(root)[-1:]:
            ignores = ignores._adding(str(top), folder / "info/exclude")
        for folder in reversed((start, *start.parents)):
            if folder.is_relative_to(top):
                if folder != top and ignores.covers(f"{folder}/"):
                    ignores = cls()
                ignores = ignores.inside(str(folder)) if folder != start else ignores
        return ignores

    def inside(self, folder: str) -> "Ignores":
        return self._adding(folder, Path(folder, ".gitignore"))

    def covers(self, path: str) -> bool:
        """A folder's path ends with a slash."""
        for folder, patterns in self._layers:
            if (verdict := patterns.check_file(path.removeprefix(folder)).include) is not None:
                return bool(verdict)
        return False

    def _adding(self, folder: str, file: Path) -> "Ignores":
        if file.is_symlink() or not (raw := small_file(file)):
            return self
        from pathspec import GitIgnoreSpec

        patterns: list[Any] = []
        for line in decode_text(raw).splitlines():
            with contextlib.suppress(ValueError, re.error):  # Git passes over a bad line too.
                if line.replace("**", "*").count("*") <= _MAX_STARS:
                    patterns += GitIgnoreSpec.from_lines([line]).patterns
        return Ignores(((folder.rstrip(os.sep) + os.sep, GitIgnoreSpec(patterns)), *self._layers))
