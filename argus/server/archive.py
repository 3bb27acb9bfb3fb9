"""The run folders under `runs_dir`: find them, describe them, and prune those that are done."""

import fcntl
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import trio

from argus.core.errors import ArgusError
from argus.core.journal import Record, read_journal
from argus.core.log import Log
from argus.core.tasks import Changes
from argus.results.folder import JOURNAL, has_current_result
from argus.results.state import RunState
from argus.results.summary import publish, summarise
from argus.server.config import Keep

EVENTS = "events.sse"
NO_SUCH_RUN = "This server has no run with this id. It may have been pruned."

# A folder has the first name while anything may be left to undo, and so after a crash.
_OPEN, _DONE = "run-", "records-"
_LISTED_FIELDS = (
    *("run_id", "kind", "status", "started_at", "finished_at", "stop_reason", "exit_code"),
    *("target", "planned", "counts"),
)


class Folder:
    """Its readers run in threads, and find nothing in one that is damaged or gone."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # A request is working in it.
        self.live = False
        # Notified of each event, and when it stops being live.
        self.changes = Changes()
        self._header: Record = {}
        self._entry: tuple[float, dict[str, Any]] = (0, {})

    def header(self) -> Record:
        with suppress(ArgusError):
            self._header = self._header or next(read_journal(self.path / JOURNAL), (0, {}))[1]
        return self._header

    def changed_at(self) -> float:
        with suppress(OSError):
            return (self.path / JOURNAL).stat().st_mtime
        return 0

    def entry(self) -> dict[str, Any]:
        if (changed_at := self.changed_at()) != self._entry[0] or self.live:
            with suppress(ArgusError):
                summary: Any = summarise(RunState(self.path))
                entry = {name: summary[name] for name in _LISTED_FIELDS}
                entry["organization_id"] = self.header().get("organization_id")
                entry["cleanup_complete"] = summary["cleanup"]["complete"]
                self._entry = (0 if self.live else changed_at, entry)
        running = {"status": "running", "exit_code": None} if self.live else {}
        return self._entry[1] and self._entry[1] | running | {"folder": self.path.name}

    def is_cleaned_up(self) -> bool:
        """By its journal, since `cleanup` may have finished it. Not while a process holds that."""
        with suppress(OSError), (self.path / JOURNAL).open("rb") as journal:
            fcntl.flock(journal, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(journal, fcntl.LOCK_UN)
            return bool(self.entry().get("cleanup_complete"))
        return False

    def rename(self, *, done: bool) -> None:
        name = (_DONE if done else _OPEN) + self.path.name.partition("-")[2]
        with suppress(OSError):
            self.path = self.path.rename(self.path.with_name(name))


class Archive:
    def __init__(self, path: Path, keep: Keep, log: Log) -> None:
        self._path, self._keep, self._log = path, keep, log
        self._folders: list[Folder] = []
        self._pruning = trio.Lock()
        self._publishing = trio.CapacityLimiter(1)

    def unfinished(self) -> list[Path]:
        """The folders whose runs may have left something behind."""
        named = (folder for folder in self._scan() if folder.path.name.startswith(_OPEN))
        return sorted(folder.path for folder in named if not folder.is_cleaned_up())

    @contextmanager
    def use(self, folder: Folder | None = None) -> Iterator[Folder]:
        """Work in a folder, by default a new one, which nothing prunes meanwhile."""
        folder = folder or self._create()
        folder.live = True
        try:
            yield folder
        finally:
            folder.live = False
            folder.changes.notify()
            if not folder.changed_at():
                shutil.rmtree(folder.path, ignore_errors=True)

    async def find(self, run_id: str) -> Folder | None:
        """The latest, if a caller has used the id again."""

        def search(folders: list[Folder]) -> Folder | None:
            own = [folder for folder in folders if folder.header().get("run_id") == run_id]
            return max(own, key=Folder.changed_at, default=None)

        found = await trio.to_thread.run_sync(search, self._scan())
        return found if found in self._folders else None

    async def resumed(self, header: Record) -> Folder | None:
        """That of the run which `header` resumes, unless it is pruned or its plan was another."""
        folder = await self.find(header["run_id"])
        return folder if folder and _plan_of(folder.header()) == _plan_of(header) else None

    async def entries(self, limit: int) -> list[dict[str, Any]]:
        def describe(folders: list[Folder]) -> list[dict[str, Any]]:
            folders.sort(key=lambda folder: (folder.live, folder.changed_at()), reverse=True)
            return list(filter(None, map(Folder.entry, folders[:limit])))

        return await trio.to_thread.run_sync(describe, self._scan())

    async def result(self, folder: Folder) -> Path:
        """Reports are written when they are first asked for, since most callers write their own."""

        def write() -> Path:
            if not has_current_result(folder.path):
                publish(folder.path)
            return folder.path / "run.json"

        return await trio.to_thread.run_sync(write, limiter=self._publishing)

    async def prune(self) -> None:
        async with self._pruning:
            for folder in await trio.to_thread.run_sync(self._outdated, self._scan()):
                if not folder.live and folder in self._folders:
                    self._folders.remove(folder)
                    await trio.to_thread.run_sync(shutil.rmtree, folder.path, True)
                    self._log("folder_pruned", folder=str(folder.path))

    def _outdated(self, folders: list[Folder]) -> list[Folder]:
        oldest = time.time() - self._keep.days * 86_400
        if not self._keep.model_fields_set:
            # Version 0.1.0, which wrote no events, kept its records for good.
            folders = [folder for folder in folders if (folder.path / EVENTS).exists()]
        ended = sorted((f for f in folders if not f.live), key=Folder.changed_at, reverse=True)
        return [
            folder
            for place, folder in enumerate(ended)
            if (place >= self._keep.runs or folder.changed_at() < oldest) and folder.is_cleaned_up()
        ]

    def _create(self) -> Folder:
        self._path.mkdir(mode=0o700, parents=True, exist_ok=True)
        name = Path(tempfile.mkdtemp(prefix=_OPEN, dir=self._path)).name
        self._folders.append(folder := Folder(self._path / name))
        return folder

    def _scan(self) -> list[Folder]:
        known, paths = {folder.path.name: folder for folder in self._folders}, []
        with suppress(OSError):
            paths = [path for path in self._path.iterdir() if path.name.startswith((_OPEN, _DONE))]
        self._folders = [known.get(path.name) or Folder(path) for path in paths]
        return list(self._folders)


def _plan_of(header: Record) -> list[Any]:
    shard = list(header.get("shard") or ())
    return [header["target"].get("identity"), header.get("digests"), header.get("trials"), shard]
