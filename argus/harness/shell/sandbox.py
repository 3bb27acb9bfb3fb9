"""Confine the shell with bubblewrap, where the system allows it."""

import functools
import hashlib
import importlib.util
import marshal
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import filterfalse, product
from pathlib import Path
from typing import Literal

from argus.core.errors import ConfigError
from argus.core.files import nearest_dot_git, small_file
from argus.harness.jail import ENV_TEMPLATES, SECRET_GLOBS, Denied, Workspace, real
from argus.harness.settings import env_files
from argus.harness.shell import git_inside
from argus.harness.shell.git import CREDENTIALS, HARMLESS, Git, without_credentials
from argus.harness.shell.git_guard import GitGuard, outer_folders, own_folders
from argus.harness.shell.history import History, Past, cache_folder
from argus.harness.shell.process import BARE_PYTHON
from argus.harness.shell.survey import Survey

Status = Literal["on", "off", "missing", "broken"]

_ISOLATION = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    *("--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"),
)
_HOME_SECRETS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".config/gcloud", ".config/gh"),
    *(".netrc", ".git-credentials", ".pypirc"),
)
# A read-only mount does not stop a connection to a socket, and these start programs outside.
_SERVICE_SOCKETS = ("/run/docker.sock", "/run/podman", "/run/containerd", "/run/dbus", "/run/user")
_TEMPORARY = {
    "TMPDIR": "/tmp",
    "XDG_CACHE_HOME": "/tmp/.cache",
    "npm_config_cache": "/tmp/.cache/npm",
}
_MAX_BLANK_BYTES = 2**20
# With the copies that editors keep, such as `.env~`.
_SECRET_NAME = r"(?i:[.#]?\.env(?:[.~#_][^/]*)?|\.argus)"
# Each file of the warden's program. They are read now, since they could be in the workspace.
_WARDEN = {
    "__main__.pyc": Path(__file__).with_name("warden.py").read_text(),
    "argus/harness/shell/warden_rules.pyc": Path(__file__).with_name("warden_rules.py").read_text(),
}
_TRIAL = ("/bin/sh", "-c", ": < /dev/null")
# For each bubblewrap, whether the warden works under it.
_wardens: dict[str, bool] = {}


@functools.cache
def _compiled(source: str) -> bytes:
    code = compile(source, "warden", "exec")
    return importlib.util.MAGIC_NUMBER + bytes(12) + marshal.dumps(code)


@functools.cache
def _probe(program: str) -> bool:
    return _succeeds([program, *_ISOLATION, "true"])


def _succeeds(command: list[str]) -> bool:
    try:
        trial = subprocess.run(command, capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return trial.returncode == 0


class Sandbox:
    """`enter` walks the workspace and may search Git's history, so call it in a thread."""

    def __init__(
        self,
        workspace: Workspace,
        *,
        enabled: bool,
        writable: Iterable[str | os.PathLike[str]] = (),
        scratch: Path | None = None,
        learn: Callable[[bytes], None] = lambda content: None,
    ) -> None:
        """`scratch` is a folder to make for its own files, which the caller removes.

        `learn` is told each protected file that is found in Git's history.
        """
        self._learn = learn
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

    def check_edit(self, file: Path) -> None:
        """The file tools run outside, and must not plant what a command cannot."""
        if self.status == "on" and self.guard.is_control(file):
            raise Denied(
                f"{file.relative_to(self._root)} is one of Git's hooks or settings, which run "
                "outside the sandbox. Ask the user to change it."
            )

    @functools.cached_property
    def shows_old_secrets(self) -> bool:
        """Whether Git could print a protected file. If so, `learn` has been told of it."""
        return self.status != "on" and self._history.has_secrets(self.guard.survey())

    def enter(self, command: str, *, lasting: bool) -> tuple[list[str], Callable[[], list[str]]]:
        """Return the words to put before a command, and what to call when that has ended.

        That returns a note for each Git hook or setting that had to be set aside.
        """
        if self.status != "on":
            _ = self.shows_old_secrets
            return [], list
        with self._lock:
            began = time.time()
            found = self.guard.survey()
            past = self._history.look(found)
            if not self._inside:
                self.guard.trust(found)
            mounts = self._mounts(found, past, lasting)
            # A hidden file cannot be replaced or deleted, which would stop many a checkout.
            private = list(filterfalse(self.git.shares, found.secrets))
            words = [word for at in sorted(mounts) for word in (mounts[at], str(at), str(at))]
            words = [*self._start, *words, *self._covers(found, past, private)]
            strict = past.has_secrets and not (lasting or git_inside.untracks_a_secret(command))
            words += self._variables(packs_hidden=past.has_secrets, passing_over=strict)
            marks = ExitStack()
            for tree, files in past.tracked.items() if strict else ():
                there = [*words, "--chdir", str(tree), "--"]
                marks.enter_context(git_inside.passed_over(self.git, files, there))
            words += ["--die-with-parent", "--chdir", str(self._root)]
            # The warden needs its interpreter, which may be in a folder named `.env`.
            startable = not any(map(Path(BARE_PYTHON[0]).is_relative_to, private))
            if lasting or (startable and self._has_warden):
                secrets = found.secrets if lasting else private
                words += self._warden(self._rules(found, past, secrets, mounts, lasting), began)
            else:
                words.append("--")
            self._inside += 1
        return words, functools.partial(self._leave, marks)

    def enclose(self, needed: Iterable[str]) -> list[str]:
        """Like `enter`, for a workspace that will be thrown away, so nothing in it is guarded.

        Of the real /tmp, only the folders that hold a `needed` path can be seen.
        """
        if self.status != "on":
            return []
        words = [*self._start, "--die-with-parent"]
        paths = {form for path in needed for form in (Path(path), real(path))}
        tops = {Path(*at.parts[:3]) for at in paths if Path("/tmp") in at.parents}
        for top in sorted(filter(os.path.exists, tops)):
            words += ["--ro-bind-try", str(top), str(top)]
        for path in (self._root, *self._further):
            words += ["--bind", str(path), str(path)]
        return [*words, *self._hidden(self._secrets()), "--chdir", str(self._root), "--"]

    def _leave(self, marks: ExitStack) -> list[str]:
        marks.close()
        with self._lock:
            self._inside -= 1
            swept = self.guard.sweep(alone=not self._inside)
        return [
            f"(set aside {os.path.relpath(path, self._root)}: a command may not leave Git a hook "
            "or a setting that would run outside the sandbox)"
            for path in swept
        ]

    def _warden(self, rules: bytes, began: float) -> list[str]:
        # As files, or each `ps` would print them.
        folder = "/dev/argus-warden"
        files = {name: _compiled(source) for name, source in _WARDEN.items()} | {"rules": rules}
        words = ["--tmpfs", folder]
        for name, content in files.items():
            words += ["--ro-bind", self._stand_in(content), f"{folder}/{name}"]
        words += ["--remount-ro", folder, "--as-pid-1", "--"]
        return [*words, *BARE_PYTHON[:-1], folder, f"{folder}/rules", str(began)]

    def _rules(
        self,
        found: Survey,
        past: Past,
        secrets: Iterable[Path],
        mounts: Iterable[Path],
        lasting: bool,
    ) -> bytes:
        def any_of(paths: Iterable[str | Path]) -> str:
            return "|".join(re.escape(str(path).rstrip("/")) for path in paths)

        def folders_of(paths: Iterable[Path]) -> list[str]:
            return [f"{str(path).rstrip('/')}/" for path in paths]

        folders = f"(?:{any_of(self._writable)})(?:/.*)?|{any_of(self._root.parents)}"
        # In the foreground, Git has to check out templates. One that has changed is in `secrets`.
        template = "" if lasting else f"(?![^/]*(?:{any_of(ENV_TEMPLATES)})$)"
        by_name = f"(?:{folders})/{template}{_SECRET_NAME}"
        hidden = [
            path
            for path in map(real, (*self._secrets(), *secrets))
            if not self._root.is_relative_to(path)
            and (lasting or not re.fullmatch(by_name, str(path), re.DOTALL))
        ]
        views = list(filter(None, past.views.values()))
        rules = {
            "lasting": lasting,
            "secret": f"(?:{by_name}|{any_of(hidden)})(?:/|$)",
            "credentials": CREDENTIALS.pattern,
            "harmless": HARMLESS.pattern,
            "frozen": sorted(map(str, {*self.guard.controls(found), *hidden, self._scratch})),
            "writable": folders_of(self._writable),
            "mounts": folders_of(sorted(mounts)),
            "scratch": self._scratch.name.casefold(),
            "packs": [pack.name for view in views for pack in view.packs],
            "loose": " ".join(["", *(id_ for view in views for id_ in view.searched), ""]),
        }
        return marshal.dumps(rules, 2)

    @functools.cached_property
    def _has_warden(self) -> bool:
        """Without it, a command in the foreground has only the mounts and the sweep."""
        python = ["--ro-bind", sys.base_prefix, sys.base_prefix] if sys.base_prefix != "/" else []
        if (program := self._start[0]) not in _wardens:
            rules = self._rules(Survey(), Past(), (), (), lasting=False)
            _wardens[program] = _succeeds([*self._start, *python, *self._warden(rules, 0), *_TRIAL])
        return _wardens[program]

    @property
    def _start(self) -> list[str]:
        program = self._workspace.system_program("bwrap")
        return [program, *_ISOLATION, "--bind", str(self._scratch / "tmp"), "/tmp"]

    @functools.cached_property
    def _history(self) -> History:
        return History(self.git, self._scratch, self._learn)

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

    def _mounts(self, found: Survey, past: Past, lasting: bool) -> dict[Path, str]:
        fixed, frozen = self.guard.pins(found)
        if lasting:
            frozen += [folder for folder in fixed if folder in found.repositories]
        for store, view in past.views.items():
            if view and view.hidden and any(map(store.is_relative_to, self._writable)):
                # Or a command could move them to where the next search would not look.
                fixed += [store, *(file.parent for file in view.loose)]
        # The repository around the workspace may be in the /tmp that has just been replaced.
        dot_git = nearest_dot_git(self._root)
        around = [dot_git.parent, *own_folders(self._root)] if dot_git else []
        around.append(Path(sys.base_prefix))
        kinds = {at: "--ro-bind" for at in around if Path("/tmp") in at.parents and at.exists()}
        kinds |= dict.fromkeys([*self._writable, *fixed], "--bind")
        kinds |= {
            at: "--ro-bind" for at in [*kinds, *frozen] if any(map(at.is_relative_to, frozen))
        }
        return {at: kind for at, kind in kinds.items() if not at.is_relative_to(self._scratch)}

    def _covers(self, found: Survey, past: Past, private: list[Path]) -> Iterator[str]:
        """Hide each secret behind something empty."""
        for store, view in past.views.items():
            if view and view.hidden:
                yield from ("--tmpfs", str(packs := real(store / "pack")))
                for file in view.packs:
                    yield from ("--ro-bind-try", str(file), str(packs / file.name))
                yield from ("--remount-ro", str(packs))
                for file, blank in view.loose.items():
                    yield from ("--ro-bind", str(blank), str(file))
        for config in (real(folder / "config") for folder in found.repositories):
            text = small_file(config)
            if (public := without_credentials(text)) != text:
                yield from ("--ro-bind", self._stand_in(public), str(config))
        unsearched = [store for store, view in past.views.items() if view is None]
        yield from self._hidden([*self._secrets(), *private, *unsearched])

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
        yield from (*_SERVICE_SOCKETS, cache_folder())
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
    def _git_files(self) -> list[str]:
        files = git_inside.rule_files(self.git).items()
        return [word for path, text in files for word in ("--ro-bind", self._stand_in(text), path)]

    def _variables(self, **about_git: bool) -> list[str]:
        pairs = (_TEMPORARY | git_inside.variables(**about_git)).items()
        return self._git_files + [word for pair in pairs for word in ("--setenv", *pair)]
