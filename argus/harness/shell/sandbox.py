"""Confine the shell with bubblewrap, where the system allows it."""

import functools
import os
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Literal

from argus.harness.jail import PROTECTED_GLOBS, Workspace, is_protected
from argus.harness.settings import env_files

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


@functools.cache
def _probe(program: str) -> bool:
    try:
        trial = subprocess.run([program, *_ISOLATION, "true"], capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return trial.returncode == 0


class Sandbox:
    def __init__(self, workspace: Workspace, *, enabled: bool) -> None:
        self._root = workspace.root
        self._enabled = enabled

    @functools.cached_property
    def status(self) -> Status:
        if not self._enabled:
            return "off"
        if not self._program:
            return "missing"
        return "on" if _probe(self._program) else "broken"

    def wrapper(self) -> list[str]:
        """The words to put before a command. It walks the workspace, so call it in a thread."""
        if self.status != "on":
            return []
        root = str(self._root)
        words = [self._program, *_ISOLATION, "--bind", str(self._scratch / "tmp"), "/tmp"]
        words += ["--bind", root, root, "--chdir", root]
        words += ["--setenv", "TMPDIR", "/tmp", "--setenv", "XDG_CACHE_HOME", "/tmp/.cache"]
        words += ["--setenv", "npm_config_cache", "/tmp/.cache/npm"]
        hidden: set[Path] = set()
        for path in sorted({Path(os.path.realpath(path)) for path in self._secrets()}):
            if path.exists() and not self._root.is_relative_to(path):
                words += self._hide(path) if hidden.isdisjoint(path.parents) else []
                hidden.add(path)
        return [*words, "--"]

    @functools.cached_property
    def _program(self) -> str:
        # An activated virtual environment puts a folder that the agent can write to on PATH.
        folders = map(os.path.realpath, os.get_exec_path())
        outside = [at for at in folders if not Path(at).is_relative_to(self._root)]
        return shutil.which("bwrap", path=os.pathsep.join(outside)) or ""

    @functools.cached_property
    def _scratch(self) -> Path:
        """A private folder that lasts from one command to the next."""
        folder = Path(tempfile.mkdtemp(prefix="argus-shell-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        (folder / "tmp").mkdir()
        (folder / "empty").touch()
        return folder

    def _secrets(self) -> Iterator[str | Path]:
        yield from (Path.home() / name for name in _HOME_SECRETS)
        yield from _SERVICE_SOCKETS
        yield from env_files()
        # The workspace may be one folder of a repository.
        for parent, pattern in product(self._root.parents, PROTECTED_GLOBS):
            yield from parent.glob(pattern)
        for folder, folders, files in os.walk(self._root):
            yield from (f"{folder}/{name}" for name in folders + files if is_protected(name))
            folders[:] = [name for name in folders if not is_protected(name)]

    def _hide(self, path: Path) -> list[str]:
        # All of .git too: the objects that `git diff` needs hold every secret ever committed.
        if path.is_dir():
            return ["--tmpfs", str(path), "--remount-ro", str(path)]
        return ["--ro-bind", str(self._scratch / "empty"), str(path)]
