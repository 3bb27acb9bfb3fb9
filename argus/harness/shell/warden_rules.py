"""What the warden lets a command read, write and move. It runs in the warden's interpreter."""

# ruff: noqa: PTH104, PTH112, PTH113, PTH114, PTH116, PTH118, PTH119, PTH120, PTH123 (speed)
from __future__ import annotations

import contextlib
import errno
import os
import re
import stat
import zlib
from collections.abc import Callable, Iterator

TYPE_CHECKING = False  # `typing` is slow to import, and each command waits for the warden.
if TYPE_CHECKING:
    from typing import Any, NoReturn

MAX_READ = 2**20
_SYSTEM = re.compile(r"/(?:proc|sys|dev)/|/memfd:")
_GIT_NAME = re.compile(
    r"/(?:config(?:\.worktree)?|commondir|hooks|objects|rebase-merge|sequencer)(?![^/])"
)
_GIT_OBJECT = re.compile(r".*/objects/(?!info/).*(?<!\.idx)(?<!\.rev)", re.DOTALL)
_SETTINGS = ("config", "config.worktree")
_CONTROLS = (*_SETTINGS, "commondir", "hooks")
_HOOK_NAME = r"(?:p(?:re|ost|roc|ush|repare|4)|applypatch|commit|reference|sendemail)-|update$"
_INNER_REPOSITORY = r"(?:.*/)?\.git/(?:worktrees|modules)"


class Rules:
    """For a background process, which may neither make nor change a repository."""

    def __init__(self, given: dict[str, Any], searched: float) -> None:
        self._given = given
        self._secret = re.compile(given["secret"], re.DOTALL)
        # Paths that may not be made or changed, though some do not exist.
        self._frozen = tuple(f"{path}/" for path in given["frozen"])
        # Git's objects were searched for secrets at that time.
        self._searched = searched
        # What the command wrote itself, and so need not wait for.
        self._made: set[str] = set()

    def note(self, path: str) -> None:
        if len(self._made) > 1_000_000:
            self._made.clear()
        self._made.add(path)

    def may_be_a_draft(self, path: str, changed: float) -> bool:
        return path not in self._made and not _SYSTEM.match(path)

    def stand_in(self, path: str, file: str) -> bytes | None:
        """What to show in place of `file`, which is at `path`. None to show it as it is."""
        if self._secret.match(path):
            # A mounted blank has its file's size, which Git compares.
            return b"" if (text := start_of(file)).strip(b" ") else text
        if path.endswith("/config") and _in_repository(path):
            return self._public(start_of(file))
        if "/objects/" in path and self._is_unsearched(path, file):
            refuse()
        return None

    def check_write(self, path: str, *, blind: bool = False) -> None:
        """`blind` is for a new file that it cannot read back, as when a package is unpacked."""
        fixed = path.endswith("/HEAD") or f"{path}/".startswith(self._frozen)
        if fixed or (self._secret.match(path) and not blind) or _in_repository(path):
            refuse()

    def check_move(self, old: str, new: str, *, linking: bool = False) -> None:
        """For a link or a rename, which takes along all that is below it."""
        self._check_ends(old, new)
        for below in _below(old):
            self.check_write(old + below)
            self.check_write(new + below)

    def check_symlink(self, text: str, path: str) -> None:
        self._check_ends(path)
        if self._given["scratch"] in text.casefold():
            refuse()  # Outside, it would lead to the private /tmp, where a hook may be.

    def is_vetted(self, path: str) -> bool:
        """Whether what is written there has to be read before Git may see it."""
        return False

    def install(self, path: str, text: bytes) -> None:
        """Put it in a file that `is_vetted`, if it is harmless."""
        refuse()

    def _check_ends(self, *paths: str) -> None:
        for path in paths:
            self.check_write(path)
            if any(at.startswith(f"{path}/") for at in (*self._frozen, *self._given["mounts"])):
                refuse()

    def _public(self, settings: bytes) -> bytes | None:
        public: bytes = re.sub(self._given["credentials"], b"", settings)
        return None if public == settings else public

    def _is_unsearched(self, path: str, file: str) -> bool:
        if not (_GIT_OBJECT.fullmatch(path) and _in_repository(path)):
            return False
        if path.endswith(".pack"):
            return os.path.basename(path) not in self._given["packs"]
        # Git touches an object that it would write again, so its time alone does not tell.
        if os.stat(file).st_ctime < self._searched:
            return False
        if f" {''.join(path.split('/')[-2:])} " in self._given["loose"]:
            return False
        with contextlib.suppress(zlib.error):
            kind = zlib.decompressobj().decompress(start_of(file), 4)
            return kind not in (b"comm", b"tree", b"tag ")
        return True


class Foreground(Rules):
    """For a command that may use Git, so long as no repository ever holds a program to run.

    A file that could name one is only ever a fresh copy of harmless text, since the command may
    hold any other file open. The private /tmp has no rules.
    """

    def __init__(self, given: dict[str, Any], searched: float) -> None:
        super().__init__(given, searched)
        self._mounts, self._writable = tuple(given["mounts"]), tuple(given["writable"])
        self._installed: set[bytes] = set()

    def may_be_a_draft(self, path: str, changed: float) -> bool:
        gits = "/.git/" in path and not path.endswith("/config.lock")
        exempt = gits or changed < self._given["began"] or self._is_private(path)
        return not exempt and super().may_be_a_draft(path, changed)

    def stand_in(self, path: str, file: str) -> bytes | None:
        return None if self._is_private(path) else super().stand_in(path, file)

    def check_write(self, path: str, *, blind: bool = False) -> None:
        if self._is_private(path):
            return
        if f"{path}/".startswith(self._frozen):
            raise OSError(errno.EROFS, "")
        if self._secret.match(path) and not blind:
            refuse()
        folder, name = os.path.split(path)
        if name.casefold() == "head" and not _is_dot_git(folder):
            # With that, Git may take the folder for a repository.
            hooks = _below(f"{folder}/hooks")
            for at in (*_CONTROLS, *(f"hooks{below}" for below in hooks)):
                # `head` counts only where the file system ignores case.
                control, probe = f"{folder}/{at}", at if name == "HEAD" else at.upper()
                if os.path.lexists(f"{folder}/{probe}") and not f"{control}/".startswith(
                    self._frozen
                ):
                    self._vet(control, control, _role(control, lambda at: at == folder))

    def check_move(self, old: str, new: str, *, linking: bool = False) -> None:
        def has_head(folder: str) -> bool:
            moved = f"{folder}/".startswith(f"{new}/")
            return _has_head(old + folder.removeprefix(new) if moved else folder)

        self._check_ends(old, new)
        if self._is_private(old) or self._is_private(new):
            return  # Nothing moves from one mount to another.
        if linking and (_role(old) or _role(new)):
            refuse()
        for below in ("", *_below(old)):
            source, target = old + below, new + below
            if self._secret.match(source) and not self._secret.match(target):
                refuse()
            # What is hidden in a repository would be readable under another name.
            gits = "/objects/" in source or source.endswith("/config")
            plain = gits and os.path.isfile(source) and not self._secret.match(source)
            if plain and self.stand_in(source, source) is not None:
                refuse()
            self._vet(source, target, _role(target, has_head))
            self.note(target)

    def check_symlink(self, text: str, path: str) -> None:
        if self._is_private(path):
            return self._check_ends(path)
        super().check_symlink(text, path)
        # That one is Git's test of the file system, and leads to a name beside it.
        trial = text == "testing" and _is_inner(os.path.dirname(path))
        if _role(path) or (_is_inner(path) and not trial):
            _refuse_plant(path)
        return None

    def is_vetted(self, path: str) -> bool:
        return bool(_role(path)) and not self._is_private(path)

    def install(self, path: str, text: bytes) -> None:
        if os.path.realpath(path) == path and os.path.isfile(path):
            if not self._is_harmless(path, _role(path), text):
                _refuse_plant(path)
            self._renew(path, text)

    def _vet(self, file: str, path: str, role: str) -> None:
        """Make `file` fit to be at `path`, or refuse."""
        if not (role or _is_inner(path)):
            return
        kind = stat.S_IFMT(os.lstat(file).st_mode)
        if kind not in (stat.S_IFREG, stat.S_IFDIR):
            _refuse_plant(path)
        if role and kind == stat.S_IFREG:
            if not self._is_harmless(path, role, text := start_of(file)):
                _refuse_plant(path)
            self._renew(file, text)

    def _is_harmless(self, path: str, role: str, content: bytes) -> bool:
        text, folder = os.fsdecode(content), os.path.dirname(path)
        if len(content) >= MAX_READ:
            return False
        if not text or role in ("", "hooks"):
            return True
        if role == "commondir":
            beside = os.path.dirname(folder)
            return text.rstrip("\n") == "../.." and beside.endswith("/.git/worktrees")
        if role == ".git":
            # Any other folder may have come with a checkout, hooks and all.
            named = re.fullmatch(rf"gitdir: {_INNER_REPOSITORY}(?:/(?!\.\.)[^/\n]+)+\n?", text)
            return bool(named) and "\0" not in text and self._given["scratch"] not in text.lower()
        # A branch may be called `config`. Without a section, no line is a setting.
        return role in _SETTINGS and (
            "[" not in text or all(self._allows(folder, *one) for one in _settings(text))
        )

    def _allows(self, folder: str, name: str, value: str) -> bool:
        if name == "core.worktree":  # Submodules have one.
            return f"{os.path.realpath(os.path.join(folder, value))}/".startswith(self._writable)
        return bool(re.fullmatch(self._given["harmless"], name, re.VERBOSE)) and "::" not in value

    def _renew(self, path: str, text: bytes) -> None:
        with open(fresh := f"{path}.{os.urandom(6).hex()}", "xb") as file:
            os.fchmod(file.fileno(), os.lstat(path).st_mode & 0o777)
            file.write(text)
        os.rename(fresh, path)
        self._installed.add(text)
        self.note(path)

    def _public(self, settings: bytes) -> bytes | None:
        return None if settings in self._installed else super()._public(settings)

    def _is_unsearched(self, path: str, file: str) -> bool:
        foreign = path not in self._made and path.startswith(self._writable)
        return foreign and super()._is_unsearched(path, file)

    def _is_private(self, path: str) -> bool:
        return path.startswith("/tmp/") and not f"{path}/".startswith(self._mounts)


def _in_repository(path: str) -> bool:
    """Whether Git takes settings, programs or objects from there. A bare one has only its HEAD."""
    bare = (os.path.lexists(f"{path[: name.start()]}/HEAD") for name in _GIT_NAME.finditer(path))
    return "/.git/" in f"{path}/".casefold() or any(bare)


def _is_dot_git(path: str) -> bool:
    return path.casefold().endswith("/.git")


def _is_inner(path: str) -> bool:
    """Whether a `.git` file may lead there."""
    return "/.git/" in (path := path.casefold()) and bool(
        re.match(rf"(?s){_INNER_REPOSITORY}(?:/|$)", path)
    )


def _has_head(folder: str) -> bool:
    return os.path.lexists(f"{folder}/HEAD")


def _role(path: str, has_head: Callable[[str], bool] = _has_head) -> str:
    """What Git would take it for: ".git", "hook", one of `_CONTROLS`, or else ""."""
    folder, _, name = path.rpartition("/")
    if (name := name.casefold()) == ".git":
        return name
    if name in _CONTROLS and (_is_dot_git(folder) or has_head(folder)):
        return name
    above, _, parent = folder.rpartition("/")
    # Git's hooks have no dot in their names. Its samples have.
    if parent.casefold() != "hooks" or "." in name:
        return ""
    if "/refs/remotes/" in path and not re.match(_HOOK_NAME, name):
        return ""  # A branch such as `origin/hooks/login`.
    return "hook" if _is_dot_git(above) or has_head(above) else ""


def _settings(text: str) -> Iterator[tuple[str, str]]:
    """Each name and value. A line that Git might read in some other way has the name ""."""
    section = ""
    for line in text.replace("\r\n", "\n").split("\n"):
        if heading := re.fullmatch(
            r'\[([A-Za-z]+)(?: "([^"\\\0]+)")?\]', line := line.strip(" \t")
        ):
            section = heading[1].lower() + (f".{heading[2]}" if heading[2] else "")
        elif setting := re.fullmatch(r"([A-Za-z][A-Za-z-]*)[ \t]*(?:=([^\0]*)(?<!\\))?", line):
            yield f"{section}.{setting[1].lower()}", (setting[2] or "").replace('"', "").strip()
        elif line[:1] not in ("", "#", ";"):
            yield "", line


def _below(path: str) -> Iterator[str]:
    """All that a folder holds, each as what to add to its path."""
    if os.path.isdir(path) and not os.path.islink(path):
        for folder, folders, files in os.walk(path, onerror=refuse):
            yield from (f"{folder[len(path) :]}/{name}" for name in (*folders, *files))


def start_of(file: str) -> bytes:
    with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as opened:
        return opened.read(MAX_READ) or b""


def refuse(*_: object) -> NoReturn:
    raise OSError(errno.EACCES, "")


def _refuse_plant(path: str) -> NoReturn:
    reason = "a command may not give Git a hook or a setting that would run outside the sandbox"
    with contextlib.suppress(OSError):
        os.write(2, os.fsencode(f"(refused {os.path.relpath(path)}: {reason})\n"))
    refuse()
