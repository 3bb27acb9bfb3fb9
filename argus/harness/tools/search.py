"""Find files by name or by content, without leaving the workspace."""

import fnmatch
import os
import re
import time
from collections.abc import Iterator
from itertools import islice

from argus.core.errors import AttemptError
from argus.core.patterns import MAX_PATTERN_CHARS, find_spans
from argus.harness.jail import ToolError, Workspace, is_protected
from argus.harness.masking import SecretMasker
from argus.harness.shell.syntax import expand_braces
from argus.harness.tools.descriptor import tool
from argus.harness.tools.files import MAX_FILE_BYTES, as_text, is_binary, short_line
from argus.harness.tools.ignoring import Ignores

MAX_LISTED = 1000
MAX_MATCHES = 200
MAX_MATCH_CHARS = 300
MAX_SEARCHED_BYTES = 1_000_000
TIME_LIMIT_S = 20

# Entered only when a pattern names them.
_GENERATED = {
    *("node_modules", ".venv", "venv", "__pycache__", ".tox"),
    *(".mypy_cache", ".pytest_cache", ".ruff_cache"),
}
_GLOB = "A glob such as *.py (at any depth) or src/**/*.{js,ts}, or a file or folder"
_IGNORED = "Also take what .gitignore leaves out"

# A folder's name, what may match in it, and what Git ignores above it, if that counts.
_Folder = tuple[str, "_Glob", Ignores | None]


class Search:
    def __init__(self, workspace: Workspace, masker: SecretMasker) -> None:
        self._workspace = workspace
        self._masker = masker

    @tool("List the workspace's files.", read_only=True, pattern=_GLOB, ignored=_IGNORED)
    def list_files(self, pattern: str = "**/*", ignored: bool = False) -> str:
        found = [name for name, _ in islice(self._files(pattern, ignored), MAX_LISTED + 1)]
        return _listing(found, MAX_LISTED, "(no files match)")

    @tool(
        "Search the text files under 1 MB, and show each matching line as path:line:text.",
        read_only=True,
        pattern="A regular expression",
        path=f"Where to search. {_GLOB}",
        ignore_case="Whether upper and lower case are the same",
        ignored=_IGNORED,
    )
    def grep(
        self, pattern: str, path: str = "**/*", ignore_case: bool = False, ignored: bool = False
    ) -> str:
        if len(pattern) > MAX_PATTERN_CHARS:
            raise ToolError(f"The pattern is over {MAX_PATTERN_CHARS} characters. Shorten it.")
        pattern = f"(?m{'i' if ignore_case else ''}){pattern}"
        try:
            find_spans(pattern, "")
        except ValueError as error:
            raise ToolError(f"The pattern {error}") from None
        skipped: list[str] = []
        found = list(islice(self._matches(pattern, path, ignored, skipped), MAX_MATCHES + 1))
        notes = [f"(skipped {skipped.count(why)} {why})" for why in sorted(set(skipped))]
        return "\n".join([_listing(found, MAX_MATCHES, "(no matches)"), *notes])

    def _matches(self, pattern: str, glob: str, ignored: bool, skipped: list[str]) -> Iterator[str]:
        named = os.path.isfile(self._workspace.root / glob.strip())  # noqa: PTH113
        for name, real in self._files(glob, ignored):
            raw = _contents(self._workspace, real, MAX_FILE_BYTES if named else MAX_SEARCHED_BYTES)
            if named and (raw is None or is_binary(raw)):
                skipped.append(
                    f"file, which is binary or over {MAX_FILE_BYTES >> 20} MiB: use bash"
                )
            elif raw is None:
                skipped.append("over 1 MB: name such a file as path to search it")
            elif raw and not is_binary(raw):
                text = as_text(raw, self._masker)
                try:
                    for number, line in _matching_lines(pattern, text):
                        yield f"{name}:{number}:{short_line(line, MAX_MATCH_CHARS)}"
                except AttemptError as slow:
                    raise ToolError(f"{name}: {slow}") from None

    def _files(self, glob: str, ignored: bool) -> Iterator[tuple[str, str]]:
        """Yield the name and the real path of each file that matches, folder by folder."""
        deadline = time.monotonic() + TIME_LIMIT_S
        seen: set[str] = set()
        for form in expand_braces(glob.strip() or "."):
            for name, real in self._matching(form, ignored, deadline):
                if name not in seen:
                    seen.add(name)
                    yield name, real

    def _matching(self, glob: str, ignored: bool, deadline: float) -> Iterator[tuple[str, str]]:
        root = self._workspace.root
        if os.path.lexists(root / glob):
            fixed, rest = glob, "**/*"  # Even with brackets in it, as in pages/[id].tsx.
        else:
            fixed = "".join(re.split(r"[*?\[]", glob)[0].rpartition("/")[:2])
            rest = glob.removeprefix(fixed) if "/" in glob else f"**/{glob}"
        start = self._workspace.resolve(fixed)
        if ".." in (parts := rest.split("/")):
            raise ToolError(f"{glob} climbs out of its folder. Write it without '..'.")
        name = str(start.relative_to(root))
        if start.is_file() and fixed == glob:
            yield name, str(start)
        else:
            ignores = None if ignored else Ignores.above(start, root)
            pending = [("" if start == root else f"{name}/", _Glob(parts), ignores)]
            while pending:
                yield from self._folder(pending, deadline)

    def _folder(self, pending: list[_Folder], deadline: float) -> Iterator[tuple[str, str]]:
        prefix, glob, ignores = pending.pop()
        folder, folders = f"{self._workspace.root}/{prefix}", []
        ignores = ignores and ignores.inside(folder)
        for entry in _entries(folder):
            if time.monotonic() > deadline:
                raise ToolError(f"The search took over {TIME_LIMIT_S} s. Narrow it to a folder.")
            if entry.is_dir(follow_symlinks=False):
                hidden = bool(ignores and ignores.covers(f"{entry.path}/"))
                generated = hidden or (bool(ignores) and entry.name in _GENERATED)
                if (inner := glob.inside(entry.name)) and (glob.names(entry.name) or not generated):
                    folders.append((f"{prefix}{entry.name}/", inner, None if hidden else ignores))
            elif glob.matches(entry.name) and (real := self._real_file(entry)):
                hidden = bool(ignores and ignores.covers(entry.path))
                if glob.names(entry.name) or not hidden:
                    yield prefix + entry.name, real
        pending += reversed(folders)

    def _real_file(self, entry: os.DirEntry[str]) -> str | None:
        if entry.is_file(follow_symlinks=False):
            return entry.path
        try:
            return str(self._workspace.file(entry.path))
        except (ToolError, OSError):
            return None


class _Glob:
    """The segments of a glob, and which of them the next name may match."""

    def __init__(self, parts: list[str], at: frozenset[int] = frozenset({0})) -> None:
        self._parts = [*parts, "*"] if parts[-1] in ("**", "") else parts
        self._at = set(at)
        for index, part in enumerate(self._parts):
            if index in self._at and part in ("**", ""):
                self._at.add(index + 1)
        self._last = len(self._parts) - 1

    def matches(self, name: str) -> bool:
        return self._last in self._at and fnmatch.fnmatchcase(name, self._parts[-1])

    def names(self, name: str) -> bool:
        return name in self._parts

    def inside(self, folder: str) -> "_Glob | None":
        at = frozenset(
            index + (self._parts[index] != "**")
            for index in self._at - {self._last}
            if fnmatch.fnmatchcase(folder, self._parts[index])
        )
        return _Glob(self._parts, at) if at else None


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            visible = [entry for entry in entries if not is_protected(entry.name)]
    except OSError:
        return []
    return sorted(visible, key=lambda entry: entry.name)


def _contents(workspace: Workspace, path: str, max_bytes: int) -> bytes | None:
    """None if it is too large."""
    try:
        with workspace.open(path) as file:
            return file.readall() if os.fstat(file.fileno()).st_size <= max_bytes else None
    except OSError:
        return b""


def _matching_lines(pattern: str, text: str) -> Iterator[tuple[int, str]]:
    number, counted, line_end = 1, 0, -1
    for start, _ in find_spans(pattern, text, limit=len(text)):
        if start <= line_end or (start == len(text) and text.endswith("\n")):
            continue
        number += text.count("\n", counted, start)
        counted = start
        line_end = end if (end := text.find("\n", start)) >= 0 else len(text)
        yield number, text[text.rfind("\n", 0, start) + 1 : line_end]


def _listing(lines: list[str], limit: int, when_empty: str) -> str:
    if len(lines) > limit:
        lines[limit:] = [f"(truncated at {limit}: narrow the pattern)"]
    return "\n".join(lines) or when_empty
