"""Follow what the workspace's repositories hold of protected files, from command to command."""

import functools
import os
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from argus.core.files import small_file
from argus.harness.jail import is_private, real
from argus.harness.shell.git import Git, common_folder_of, git_folder_of
from argus.harness.shell.objects import Store, View, blob_id
from argus.harness.shell.survey import Survey

_DAMAGE = (OSError, ValueError, subprocess.SubprocessError)


@dataclass
class Past:
    # For each `objects` folder. None if it could not be searched.
    views: dict[Path, View | None] = field(default_factory=dict)
    # For each working tree, the files in its index whose content is hidden.
    tracked: dict[Path, list[str]] = field(default_factory=dict)

    @property
    def has_secrets(self) -> bool:
        return any(view is None or view.hidden for view in self.views.values())


def cache_folder() -> Path:
    return real(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "argus", "git"))


class History:
    """`learn` is told the content of each protected file that is found."""

    def __init__(self, git: Git, scratch: Path, learn: Callable[[bytes], None]) -> None:
        self._git = git
        self._scratch = scratch
        self._learn = learn
        self._stores: dict[tuple[Path, int], Store] = {}
        self._learnt: set[str] = set()
        self._indexes: dict[Path, tuple[object, list[tuple[str, str]]]] = {}

    def has_secrets(self, found: Survey) -> bool:
        try:
            # A list, so that `learn` hears of every store.
            return any([self._searched(*store).secrets for store in self._stores_in(found)])  # noqa: C419
        except _DAMAGE:
            return True

    def look(self, found: Survey) -> Past:
        past = Past()
        for folder, trees in self._stores_in(found):
            try:
                store = self._searched(folder, trees)
                view = past.views[folder] = store.view(self._private(store.secrets, trees))
            except _DAMAGE:
                past.views[folder] = None
                continue
            for tree in trees if view.hidden else ():
                if names := [name for id_, name in self._staged(tree) if id_ in view.hidden]:
                    past.tracked[tree] = names
        return past

    def _stores_in(self, found: Survey) -> Iterator[tuple[Path, list[Path]]]:
        """Each `objects` folder and its working trees. Those in the private /tmp are commands'."""
        owners = {tree: _store_of(tree) for tree in found.trees}
        for folder in _with_alternates(found.stores) if self._git.program else ():
            if not folder.is_relative_to(self._scratch):
                yield folder, [tree for tree, store in owners.items() if store == folder]

    def _searched(self, folder: Path, trees: list[Path]) -> Store:
        facts = folder.stat()
        if (store := self._stores.get((folder, facts.st_ino))) is None:
            # Not by its path, since a command can rename a folder above it.
            store = Store(self._git, folder, self._cache / f"{facts.st_dev}-{facts.st_ino}")
            self._stores[folder, facts.st_ino] = store
        if store.has_news():
            store.search([entry for tree in trees for entry in self._staged(tree)])
        if new := store.secrets - self._learnt:
            for _, content in store.read(new):
                self._learn(content)
            self._learnt |= new
        return store

    def _private(self, secrets: set[str], trees: list[Path]) -> set[str]:
        """A `.env` that began as a copy of the template is no secret."""
        files = ((tree, *entry) for tree in trees if secrets for entry in self._staged(tree))
        return secrets - {
            id_ for tree, id_, name in files if id_ in secrets and _shows(tree, name, id_)
        }

    def _staged(self, tree: Path) -> list[tuple[str, str]]:
        try:
            facts = (git_folder_of(tree / ".git") / "index").stat()
        except OSError:
            return []
        state = (facts.st_ino, facts.st_ctime_ns, facts.st_size)
        if tree not in self._indexes or self._indexes[tree][0] != state:
            self._indexes[tree] = state, self._git.staged(tree)
        return self._indexes[tree][1]

    @functools.cached_property
    def _cache(self) -> Path:
        nearest = next(filter(os.path.exists, (cache_folder(), *cache_folder().parents)))
        # In a container there is often no home folder.
        return cache_folder() if os.access(nearest, os.W_OK) else self._scratch / "git"


def _shows(tree: Path, name: str, id_: str) -> bool:
    """Whether a command can read that very content in the working tree."""
    file = tree / name
    if is_private(name) or real(file) != file or not file.is_relative_to(tree):
        return False
    return blob_id(small_file(file), len(id_)) == id_


def _store_of(tree: Path) -> Path:
    return real(common_folder_of(git_folder_of(tree / ".git")) / "objects")


def _with_alternates(stores: list[Path]) -> Iterator[Path]:
    found = list(dict.fromkeys(filter(os.path.isdir, map(real, stores))))
    for store in found:
        yield store
        for line in os.fsdecode(small_file(store / "info/alternates")).splitlines():
            lender = real(store / line.replace("\0", ""))
            if lender not in found and os.path.isdir(lender / "pack"):  # noqa: PTH112
                found.append(lender)
