"""Confine the shell with bubblewrap, where the system allows it."""

import functools
import hashlib
import os
import shutil
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from itertools import filterfalse, product
from pathlib import Path
from typing import Literal

from argus.core.errors import ConfigError
from argus.harness.jail import SECRET_GLOBS, Workspace
from argus.harness.settings import env_files
from argus.harness.shell.git import Git, real, small_file, without_credentials
from argus.harness.shell.git_guard import GitGuard, nearest_dot_git, outer_folders, own_folders
from argus.harness.shell.survey import Survey

Status = Literal["on", "off", "missing", "broken"]

_ISOLATION = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    *("--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent"),
)
_HOME_SECRETS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".config/gcloud", ".config/gh"),
    *(".netrc", ".git-credentials", ".pypirc"),
)
# A read-only mount does not stop a connection to a socket, and these start programs outside.
_SERVICE_SOCKETS = ("/run/docker.sock", "/run/podman", "/run/containerd", "/run/dbus", "/run/user")
# Git sees blanks in place of a `.env`. So it is told to add none, to take a tracked one as it is
# in the index, and to print none's history. Each is added to the user's own file of that kind.
_GIT_FILES = {
    "core.excludesfile": ("ignore", ".env\n.env.*\n"),
    "core.attributesfile": (
        "attributes",
        ".env filter=argus -diff\n.env.* filter=argus -diff\n",
    ),
}
_GIT_FILTER = {"filter.argus.clean": "git cat-file blob :%f"}
_MAX_BLANK_BYTES = 2**20


@functools.cache
def _probe(program: str) -> bool:
    try:
        trial = subprocess.run([program, *_ISOLATION, "true"], capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return trial.returncode == 0


class Sandbox:
    """`enter` and `leave` walk the workspace, so call them in a thread."""

    def __init__(
        self,
        workspace: Workspace,
        *,
        enabled: bool,
        writable: Iterable[str | os.PathLike[str]] = (),
        scratch: Path | None = None,
    ) -> None:
        """`scratch` is a folder to make for its own files, which the caller removes."""
        self._given_scratch = scratch
        self._workspace = workspace
        self._root = workspace.root
        self._enabled = enabled
        self._further = [real(Path(path).expanduser()) for path in writable]
        if missing := [path for path in self._further if not path.exists()]:
            raise ConfigError(
                f"{missing[0]} cannot be made writable: it does not exist. Create it."
            )
        self._inside = 0
        self._lock = threading.Lock()

    @functools.cached_property
    def status(self) -> Status:
        if not self._enabled:
            return "off"
        if not (program := self._workspace.system_program("bwrap")):
            return "missing"
        return "on" if _probe(program) else "broken"

    @functools.cached_property
    def git(self) -> Git:
        return Git(self._workspace.system_program("git"))

    @functools.cached_property
    def guard(self) -> GitGuard:
        return GitGuard(self.git, self._root, [*self._writable, self._scratch / "tmp"])

    def enter(self, *, lasting: bool) -> list[str]:
        """Return the words to put before a command. Call `leave` when that has ended."""
        if self.status != "on":
            return []
        with self._lock:
            found = self.guard.survey()
            if not self._inside:
                self.guard.trust(found)
            words = [self._workspace.system_program("bwrap"), *_ISOLATION]
            words += ["--bind", str(self._scratch / "tmp"), "/tmp"]
            words += [*self._mounts(found, lasting), *self._covers(found), *self._variables]
            self._inside += 1
        return [*words, "--chdir", str(self._root), "--"]

    def enclose(self, needed: Iterable[str]) -> list[str]:
        """Like `enter`, for a workspace that will be thrown away, so nothing in it is guarded.

        Of the real /tmp, only the folders that hold a `needed` path can be seen.
        """
        if self.status != "on":
            return []
        words = [self._workspace.system_program("bwrap"), *_ISOLATION]
        words += ["--bind", str(self._scratch / "tmp"), "/tmp"]
        paths = {form for path in needed for form in (Path(path), real(path))}
        tops = {Path(*at.parts[:3]) for at in paths if Path("/tmp") in at.parents}
        for top in sorted(filter(os.path.exists, tops)):
            words += ["--ro-bind-try", str(top), str(top)]
        for path in (self._root, *self._further):
            words += ["--bind", str(path), str(path)]
        return [*words, *self._hidden(self._secrets()), "--chdir", str(self._root), "--"]

    def leave(self) -> list[str]:
        """Return a note for each Git hook or setting that had to be set aside."""
        if self.status != "on":
            return []
        with self._lock:
            swept = self.guard.sweep()
            self._inside -= 1
        return [
            f"(set aside {os.path.relpath(path, self._root)}: a command may not leave Git a hook "
            "or a setting that would run outside the sandbox)"
            for path in swept
        ]

    @functools.cached_property
    def _writable(self) -> list[Path]:
        return [self._root, *self._further, *outer_folders(self.git, self._root)]

    @functools.cached_property
    def _scratch(self) -> Path:
        """A private folder that lasts from one command to the next."""
        if not (folder := self._given_scratch):
            folder = real(tempfile.mkdtemp(prefix="argus-shell-"))
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        (folder / "tmp").mkdir(parents=True)
        return folder

    def _mounts(self, found: Survey, lasting: bool) -> Iterator[str]:
        fixed, frozen = self.guard.pins(found)
        if lasting:
            # A file's mount is lost when the user saves it anew, which a server lives to see.
            frozen += [folder for folder in fixed if folder in found.repositories]
            # Or it could move a secret about, and have the next command's survey miss it.
            above = {parent for path in (*found.secrets, *fixed) for parent in path.parents}
            fixed += [at for at in above if any(map(at.is_relative_to, self._writable))]
        # The repository around the workspace may be in the /tmp that has just been replaced.
        dot_git = nearest_dot_git(self._root)
        around = [dot_git.parent, *own_folders(self._root)] if dot_git else []
        kinds = {at: "--ro-bind" for at in around if Path("/tmp") in at.parents and at.exists()}
        kinds |= dict.fromkeys([*self._writable, *fixed], "--bind")
        kinds |= {
            at: "--ro-bind" for at in [*kinds, *frozen] if any(map(at.is_relative_to, frozen))
        }
        for path in sorted(kinds):
            if not path.is_relative_to(self._scratch):
                yield from (kinds[path], str(path), str(path))

    def _covers(self, found: Survey) -> Iterator[str]:
        """Hide each secret behind something empty."""
        for config in (real(folder / "config") for folder in found.repositories):
            text = small_file(config)
            if (public := without_credentials(text)) != text:
                yield from ("--ro-bind", self._stand_in(public), str(config))
        # A hidden file cannot be replaced or deleted, which would stop many a checkout.
        private = filterfalse(self.git.shares, found.secrets)
        yield from self._hidden([*self._secrets(), *private])

    def _hidden(self, secrets: Iterable[str | Path]) -> Iterator[str]:
        hidden: set[Path] = set()
        for path in sorted(set(map(real, secrets))):
            if not os.path.exists(path) or self._root.is_relative_to(path):  # noqa: PTH110
                continue
            if hidden.isdisjoint(path.parents) and not path.is_relative_to(self._scratch):
                hidden.add(path)
                yield from self._hide(path)

    def _secrets(self) -> Iterator[str | Path]:
        yield from (Path.home() / name for name in _HOME_SECRETS)
        yield from _SERVICE_SOCKETS
        yield from env_files()
        # The workspace may be one folder of a repository.
        for parent, pattern in product(self._root.parents, SECRET_GLOBS):
            yield from parent.glob(pattern)

    def _hide(self, path: Path) -> list[str]:
        if path.is_dir():
            return ["--tmpfs", str(path), "--remount-ro", str(path)]
        # Of the same size and mode, or Git would call a tracked file changed without reading it.
        facts = path.stat()
        size = min(facts.st_size, _MAX_BLANK_BYTES) if path.name.startswith(".env") else 0
        return ["--ro-bind", self._stand_in(b" " * size, facts.st_mode & 0o100), str(path)]

    def _stand_in(self, content: bytes, mode: int = 0) -> str:
        path = self._scratch / f"{hashlib.sha256(content).hexdigest()}-{mode}"
        if not path.exists():
            path.write_bytes(content)
            path.chmod(0o600 | mode)
        return str(path)

    @functools.cached_property
    def _variables(self) -> list[str]:
        words, settings = list[str](), dict(_GIT_FILTER)
        users = dict(self.git.settings("--global", "--includes") or ())
        config_home = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        for setting, (name, rules) in _GIT_FILES.items():
            own = Path(os.path.expanduser(users.get(setting, f"{config_home}/git/{name}")))  # noqa: PTH111
            settings[setting] = f"/dev/argus-git-{name}"
            text = small_file(own) + b"\n" + rules.encode()
            words += ["--ro-bind", self._stand_in(text), settings[setting]]
        given = os.environ.get("GIT_CONFIG_COUNT", "")
        first = int(given) if given.isdecimal() else 0
        variables = {"TMPDIR": "/tmp", "XDG_CACHE_HOME": "/tmp/.cache"}
        variables |= {"npm_config_cache": "/tmp/.cache/npm"}
        variables |= {"GIT_CONFIG_COUNT": str(first + len(settings))}
        for number, (setting, value) in enumerate(settings.items(), first):
            variables |= {f"GIT_CONFIG_KEY_{number}": setting, f"GIT_CONFIG_VALUE_{number}": value}
        return words + [word for pair in variables.items() for word in ("--setenv", *pair)]
