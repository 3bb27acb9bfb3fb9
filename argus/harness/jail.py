"""Keep every path inside the workspace, and away from its protected names."""

import contextlib
import io
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from argus.core.errors import ArgusError, ConfigError
from argus.core.files import replacing

STATE_FOLDER = ".argus"
PROTECTED_NAMES = (".env", ".git", STATE_FOLDER)
# Those that the shell may not even see. Git has to see its own folder.
SECRET_GLOBS = (".env", ".env.*", STATE_FOLDER)
# A `.env` file with such an ending is meant to be shared.
ENV_TEMPLATES = (".example", ".sample", ".template", ".dist")


class ToolError(ArgusError):
    """A tool cannot do what it was asked. The model reads the message, and may try again."""


class Denied(ToolError):
    """A boundary refused the call."""


def is_protected(name: str) -> bool:
    # Folded, because `.ENV` opens `.env` on the default file system of macOS.
    folded = name.casefold()
    return folded in PROTECTED_NAMES or folded.startswith(".env.")


def real(path: str | os.PathLike[str]) -> Path:
    try:
        return Path(os.path.realpath(path))
    except RecursionError:  # A chain of links, longer than the system would follow.
        return Path(os.devnull)


def is_private(path: str) -> bool:
    """Whether a relative path is protected, and no template that is meant to be shared."""
    *folders, name = path.split("/")
    return any(map(is_protected, folders if name.endswith(ENV_TEMPLATES) else [*folders, name]))


@contextlib.contextmanager
def open_folder(base: str | Path, *names: str, create: bool = False) -> Iterator[int]:
    """Follows no link: a background process may have put one there since the path was checked."""
    flags = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    folder = os.open(base, flags)
    try:
        for name in names:
            if create:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            outer, folder = folder, os.open(name, flags, dir_fd=folder)
            os.close(outer)
        yield folder
    finally:
        os.close(folder)


def replace_file(folder: int, name: str, content: bytes) -> None:
    """Synced, so that a crash leaves the old text or the new."""
    with replacing(Path(name), private=False, folder=folder) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


class Workspace:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.root = real(Path(folder).expanduser())
        try:
            self.root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise ConfigError(
                f"{folder} cannot be the workspace: {cause}. Name a folder."
            ) from None

    def resolve(self, path: str) -> Path:
        """Return the real path, if neither it nor the name that leads to it is out of bounds."""
        if path.startswith("~/") or "\0" in path:
            raise Denied(f"{path} is outside the workspace. Use a path relative to its root.")
        named = Path(os.path.normpath(self.root / path))
        resolved = real(self.root / path)
        if not resolved.is_relative_to(self.root):
            raise Denied(f"{path} is outside the workspace. Use a path relative to its root.")
        for form in (named, resolved):
            if form.is_relative_to(self.root) and any(
                map(is_protected, form.relative_to(self.root).parts)
            ):
                raise Denied(
                    f"{path} is protected: no tool may touch .env, .env.*, .git or .argus."
                )
        return resolved

    def file(self, path: str) -> Path:
        """Resolve a regular file. Opening anything else, such as a named pipe, could hang."""
        resolved = self.resolve(path)
        try:
            mode = resolved.stat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            raise ToolError(
                f"{path} does not exist. Find the right path with list_files."
            ) from None
        if stat.S_ISDIR(mode):
            raise ToolError(f"{path} is a folder. See what it holds with list_files.")
        if not stat.S_ISREG(mode):
            raise ToolError(f"{path} is not a regular file.")
        return resolved

    def system_program(self, name: str) -> str:
        """Find a program, but not in the workspace: an active virtual environment is on PATH."""
        folders = map(real, filter(os.path.isabs, os.get_exec_path()))
        outside = [str(at) for at in folders if not at.is_relative_to(self.root)]
        return shutil.which(name, path=os.pathsep.join(outside)) or ""

    def read_start(self, path: str, chars: int) -> str:
        with io.TextIOWrapper(self.open(self.file(path)), "utf-8-sig", "replace") as file:
            return file.read(chars)

    def read(self, path: str) -> bytes:
        with self.open(self.file(path)) as file:
            return file.readall()

    def open(self, resolved: str | Path) -> io.FileIO:
        """Open a resolved path for reading."""
        *folders, name = str(resolved).removeprefix(str(self.root)).lstrip("/").split("/")
        with open_folder(self.root, *folders) as folder:
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            return io.FileIO(os.open(name, flags, dir_fd=folder))

    def state_folder(self, *parts: str) -> Path:
        """Create a private folder under `.argus`, which a cloned repository must not redirect."""
        folder = self.root.joinpath(STATE_FOLDER, *parts)
        if real(folder) != folder:
            raise ConfigError(f"{folder} leads through a symlink. Remove the link.")
        ignore = self.root / STATE_FOLDER / ".gitignore"
        try:
            ignore.parent.mkdir(mode=0o700, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            if not os.path.lexists(ignore):
                ignore.write_text("*\n")
        except OSError as error:
            raise ConfigError(
                f"{folder} cannot be created: {error.strerror}. Choose a writable workspace."
            ) from None
        return folder
