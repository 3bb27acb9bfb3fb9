"""Keep a confined command from leaving a hook or a setting that Git would later run outside.

Hooks and settings that exist are mounted read-only. A mount cannot forbid a name that does not
exist yet. The warden refuses it, and whatever of that kind is there all the same (on a system
without the warden, in the private /tmp, in a rebase's plan) is set aside when the command ends.
"""

# ruff: noqa: PTH110, PTH111, PTH113, PTH114 (a Path raises where a sweep has to go on)
import contextlib
import os
import re
import secrets
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from argus.core.files import nearest_dot_git, small_file
from argus.harness.jail import open_folder, real, replace_file
from argus.harness.shell.git import (
    Git,
    Setting,
    common_folder_of,
    config_text,
    git_folder_of,
    is_harmless,
    pointed_to,
    without_credentials,
)
from argus.harness.shell.survey import Survey, survey

SET_ASIDE = ".argus-disabled-"

_CONFIGS = ("config", "config.worktree")
_CONTROLS = (*_CONFIGS, "hooks", "commondir")
# `git rebase --continue` runs the commands that these hold.
_REBASE_PLANS = ("rebase-merge/git-rebase-todo", "sequencer/todo")
_EXEC_LINE = re.compile(rb"^[ \t]*(?:x|exec)[ \t].*", re.MULTILINE)

# A folder's device and inode, which stay the same when a folder above it is renamed.
_Identity = tuple[int, int]


class GitGuard:
    def __init__(self, git: Git, root: Path, writable: Sequence[Path]) -> None:
        self._git = git
        self._root = root
        self._writable = writable
        # For each pinned repository, the `_state` of each path that decides what it runs.
        self._pinned: dict[_Identity, dict[Path, str | None]] = {}
        self._planned: set[bytes] = set()

    def survey(self) -> Survey:
        found = survey(self._writable)
        own = own_folders(self._root)
        if dot_git := nearest_dot_git(self._root):
            found.repositories |= dict.fromkeys(filter(os.path.isdir, own), dot_git.parent)
            found.add_tree(dot_git.parent)
        for folder in found.unfinished:
            if not any(map(folder.is_relative_to, own)):  # There, `origin/config` is a branch.
                found.add_repository(folder, folder)
        return found

    def trust(self, found: Survey) -> None:
        """Take what is there now to be the user's. Call it only while no command runs.

        A repository inside the workspace that has no hook or notable setting is left unpinned,
        so that it can be deleted. It has to stay that plain.
        """
        own = own_folders(self._root)
        self._pinned, self._planned = {}, set()
        for folder, tree in found.repositories.items():
            self._planned.update(*map(_commands, (folder / name for name in _REBASE_PLANS)))
            if folder in own or any(self._armed(folder)) or _holds_credentials(folder):
                if self._can_write(folder) and folder == common_folder_of(folder):
                    with contextlib.suppress(OSError):
                        (folder / "hooks").mkdir()
                controls = [*map(Path, _CONTROLS), *self._elsewhere(folder, tree)]
                self._pinned[_identity(folder)] = {at: _state(folder / at) for at in controls}

    def pins(self, found: Survey) -> tuple[list[Path], list[Path]]:
        """The folders that must stay where they are, and the paths that must not change."""
        fixed, frozen = [], []
        for folder in found.repositories:
            if (controls := self._pinned.get(_identity(folder))) is None:
                continue
            fixed.append(folder)
            for control in controls:
                path = folder / control
                linked = filter(os.path.islink, _listing(path))
                frozen += [real(at) for at in (path, *linked) if os.path.exists(at)]
                if control.is_absolute():
                    fixed += filter(os.path.isdir, real(path).parents)
        if (self._root / ".git").is_file():
            frozen.append(real(self._root / ".git"))
        return list(filter(self._can_write, fixed)), list(filter(self._can_write, frozen))

    def controls(self, found: Survey) -> Iterator[Path]:
        """The paths that decide what the user's repositories run, whether or not they exist."""
        for folder in found.repositories:
            for control in self._pinned.get(_identity(folder), ()):
                path = folder / control
                yield from (real(path), real(path.parent) / path.name, path)

    def is_control(self, file: Path) -> bool:
        """Whether Git would run what is written there, or take its folder for a repository."""
        controls = []
        for folder in file.parents:
            if os.path.lexists(folder / "HEAD"):
                controls += [folder / name for name in (*_CONTROLS, *_REBASE_PLANS)]
            if os.path.lexists(folder / ".git"):
                common = common_folder_of(git_folder_of(folder / ".git"))
                controls += [common / "hooks", *_listing(common / "hooks")]
                controls += self._elsewhere(common, folder)
        return file.name == "HEAD" or any(file.is_relative_to(real(at)) for at in controls)

    def sweep(self, *, alone: bool) -> list[Path]:
        """Set aside each hook and setting that has appeared since `trust`, and name them."""
        swept = []
        for folder in self.survey().repositories:
            controls = self._pinned.get(_identity(folder))
            if not alone:
                # A background process may have opened them under another name.
                for name in (*_REBASE_PLANS, *(_CONFIGS if controls is None else ())):
                    with contextlib.suppress(OSError):
                        self._renew(folder / name)
            if controls is None:
                planted = list(self._armed(folder))
            else:
                planted = [
                    folder / at for at, was in controls.items() if _state(folder / at) != was
                ]
            plans = [folder / name for name in _REBASE_PLANS]
            planted += [plan for plan in plans if _commands(plan) - self._planned]
            planted += filter(os.path.islink, (*plans, *(plan.parent for plan in plans)))
            for path in planted:
                if os.path.lexists(path):
                    with contextlib.suppress(OSError):  # One failure must not spare the rest.
                        self._set_aside(path, folder, controls or {})
                        swept.append(path)
        return swept

    def runs_nothing_on_reads(self) -> bool:
        """Whether `git status`, `diff` and `log` start no program that a repository chose."""
        for folder, tree in self.survey().repositories.items():
            hooks = [folder / "hooks"]
            for config in filter(os.path.lexists, (folder / name for name in _CONFIGS)):
                for name, value in self._settings(config) or [("unreadable", "")]:
                    if name == "core.hookspath":
                        hooks.append(tree / os.path.expanduser(value))
                    elif not self._allows(folder, (name, value)):
                        return False
            if any(os.path.lexists(at / "post-index-change") for at in hooks):
                return False
        return True

    def _armed(self, folder: Path) -> Iterator[Path]:
        """The hooks and the files of settings through which a repository could run something."""
        if os.path.islink(hooks := folder / "hooks"):
            yield hooks
        else:
            # Git's hooks have no dot in their names. Its samples have, and what was set aside.
            yield from (hook for hook in _listing(hooks) if "." not in hook.name)
        # A worktree's is inside the repository that it shares. Any other folder could be swapped.
        shared = common_folder_of(folder)
        if shared != folder and not (shared.name == ".git" and shared in folder.parents):
            yield folder / "commondir"
        for config in filter(os.path.lexists, (folder / name for name in _CONFIGS)):
            settings = None if os.path.islink(config) else self._settings(config)
            if settings is None or not all(self._allows(folder, one) for one in settings):
                yield config

    def _settings(self, config: Path) -> list[Setting] | None:
        return self._git.settings("--file", str(config)) if os.path.isfile(config) else None

    def _allows(self, folder: Path, setting: Setting) -> bool:
        if setting[0] == "core.worktree":  # Submodules have one. A checkout writes there.
            return real(folder / setting[1]).is_relative_to(self._root)
        return is_harmless(setting)

    def _elsewhere(self, folder: Path, tree: Path) -> Iterator[Path]:
        """The hooks and settings that a repository takes from outside its own folder."""
        home = Path.home()
        pending = [folder / name for name in _CONFIGS]
        pending += [home / ".gitconfig", home / ".config/git/config"]
        seen: set[Path] = set()
        while pending and len(seen) < 100:
            if (config := pending.pop()) in seen:
                continue
            seen.add(config)
            if config.parent != folder and self._can_write(real(config)):
                yield config
            for name, value in self._settings(config) or ():
                named = os.path.expanduser(value)
                if re.fullmatch(r"include(?:if\..+)?\.path", name):
                    pending.append(Path(os.path.normpath(config.parent / named)))
                elif name == "core.hookspath":
                    hooks = Path(os.path.normpath(tree / named))
                    # Husky's hooks in `_` only start those of the folder above.
                    if not self._root.is_relative_to(hooks):
                        yield hooks.parent if hooks.match(".husky/_") else hooks

    def _set_aside(self, path: Path, folder: Path, controls: dict[Path, str | None]) -> None:
        """Nothing is deleted, since the user may have made it while a command ran."""
        kept = b""
        if not controls and path.name in _CONFIGS:
            settings = [one for one in self._settings(path) or () if self._allows(folder, one)]
            kept = os.fsencode(config_text(settings))
        elif path.parent != folder and path.name.endswith("todo"):
            kept = _EXEC_LINE.sub(b"", small_file(path))
        link = {folder / at: was for at, was in controls.items()}.get(path)
        with self._folder_of(path) as at:
            aside = f"{path.name[:40]}{SET_ASIDE}{secrets.token_hex(3)}"
            os.rename(path.name, aside, src_dir_fd=at, dst_dir_fd=at)
            if link:
                os.symlink(link, path.name, dir_fd=at)
            elif kept:
                replace_file(at, path.name, kept)

    def _renew(self, path: Path) -> None:
        if os.path.isfile(path) and not os.path.islink(path):
            with self._folder_of(path) as at:
                replace_file(at, path.name, small_file(path))

    @contextlib.contextmanager
    def _folder_of(self, path: Path) -> Iterator[int]:
        if not self._can_write(parent := real(path.parent)):
            raise PermissionError(parent)
        with open_folder(*parent.parts) as at:
            os.chmod(".", os.fstat(at).st_mode | stat.S_IRWXU, dir_fd=at)
            yield at

    def _can_write(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._writable))


def own_folders(root: Path) -> list[Path]:
    """The folders of the repository that the workspace is in."""
    if not (dot_git := nearest_dot_git(root)):
        return []
    folder = git_folder_of(dot_git)
    return list(dict.fromkeys([folder, common_folder_of(folder)]))


def outer_folders(git: Git, root: Path) -> list[Path]:
    """The folders outside the workspace that a commit from inside it has to write to.

    A `.git` file can name any repository, so it counts only if that one names it back.
    """
    dot_git, folders = nearest_dot_git(root), own_folders(root)
    if dot_git is None or folders[0].is_relative_to(root):
        return []
    folder, common = folders[0], folders[-1]
    if folder != common:
        mutual = pointed_to(folder / "gitdir", folder) == dot_git
        mutual &= folder.parent == common / "worktrees"
    elif folder != dot_git:
        tree = dict(git.settings("--file", str(folder / "config")) or ()).get("core.worktree")
        mutual = tree is not None and real(folder / tree) == dot_git.parent
    else:
        mutual = True
    # A scratch folder inside a repository is no part of it.
    return [common] if mutual and (dot_git.parent == root or git.tracks_files_in(root)) else []


def _holds_credentials(folder: Path) -> bool:
    config = small_file(folder / "config")
    return without_credentials(config) != config


def _commands(plan: Path) -> set[bytes]:
    return set(_EXEC_LINE.findall(small_file(plan)))


def _identity(folder: Path) -> _Identity:
    try:
        facts = folder.stat()
    except OSError:
        return (-1, -1)
    return facts.st_dev, facts.st_ino


def _state(path: Path) -> str | None:
    """What a link leads to, "" for anything else, and None if there is nothing."""
    return None if not os.path.lexists(path) else str(path.readlink()) if path.is_symlink() else ""


def _listing(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:
        return []
