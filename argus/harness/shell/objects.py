"""Find the protected files among Git's objects, and make copies of the packs without them.

Every object is searched, not only those that a branch leads to: a dropped stash stays readable.
"""

import contextlib
import hashlib
import json
import mmap
import os
import re
import shutil
import subprocess
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from argus.core.files import small_file
from argus.harness.jail import is_private, open_folder, replace_file
from argus.harness.shell.git import Git

# How each blank begins.
HIDDEN = "# Hidden from the sandbox."

_LOOSE = re.compile(r"[0-9a-f]{2}/(?:[0-9a-f]{38}|[0-9a-f]{62})")
_PROTECTED = re.compile(rb" \.(?i:env|argus)[.\0]")
_MAX_ENV_BYTES = 16_384
# A file that was staged and then unstaged has lost its name, so only its form tells.
_ENV_FILE = re.compile(rb"(?!#!)(?:\xef\xbb\xbf|\s|#.*)*+(?:export )?(?:\w+=|[A-Z][A-Z\d_]* =)")


@dataclass
class View:
    """What a command gets in place of a store's own files."""

    packs: list[Path]
    loose: dict[Path, Path] = field(default_factory=dict)
    # The ids of the files that are left out.
    hidden: set[str] = field(default_factory=set)
    # The ids of the loose objects that were searched.
    searched: set[str] = field(default_factory=set)


class Store:
    """One `objects` folder. Its methods raise `OSError` or `SubprocessError` if it is damaged."""

    def __init__(self, git: Git, folder: Path, cache: Path) -> None:
        self._git = git
        self.folder = folder
        # Searching a large history takes long, so that is done once for each pack. A secret is
        # remembered too, or a command could delete the tree that names it.
        self._cache = cache
        try:
            record = json.loads(small_file(cache / "found.json"))
        except ValueError:
            record = {"secrets": [], "packs": []}
        self.secrets: set[str] = set(record["secrets"])
        self._searched_packs: set[str] = set(record["packs"])
        self._packs: list[Path] = []
        self._loose: set[str] = set()
        self._searched_loose: set[str] = set()
        self._held: dict[tuple[Path, str], bool] = {}
        self._digits = 40

    def has_news(self) -> bool:
        """List the files anew, and say whether any has still to be searched."""
        names = (f"{at.name}/{name}" for at in self.folder.glob("??/") for name in os.listdir(at))  # noqa: PTH208
        self._loose = {name.replace("/", "") for name in names if _LOOSE.fullmatch(name)}
        indexes = (pack.with_suffix(".idx") for pack in self.folder.glob("pack/*.pack"))
        self._packs = sorted(filter(Path.is_file, indexes))
        names_in_use = [*self._loose, *(index.stem.rpartition("-")[2] for index in self._packs)]
        self._digits = 64 if names_in_use and len(min(names_in_use, key=len)) == 64 else 40
        return bool(self._new_packs() or self._loose - self._searched_loose)

    def search(self, staged: list[tuple[str, str]]) -> None:
        """`staged` has the id and path of each file in an index."""
        packs, loose = self._new_packs(), self._loose - self._searched_loose
        rows = self._listed(packs, loose)
        small = (id_ for id_, kind, size in rows if kind == "blob" and int(size) <= _MAX_ENV_BYTES)
        nameless = {bytes.fromhex(id_) for id_, text in self.read(small) if _ENV_FILE.match(text)}
        nameless -= {bytes.fromhex(id_) for id_, _ in staged}
        found = {id_ for id_, path in staged if is_private(path)}
        trees = (id_ for id_, kind, _ in self._listed(packs, loose) if kind == "tree")
        found |= self._named_in(trees, nameless)
        found.update(map(bytes.hex, nameless))
        # A clone that was made in the sandbox has blanks already.
        contents = self.read(found - self.secrets)
        found -= {id_ for id_, text in contents if text in (b"", _blank(id_))}
        if packs or found - self.secrets:
            self.secrets |= found
            self._searched_packs = {index.name for index in self._packs}
            record = {"secrets": sorted(self.secrets), "packs": sorted(self._searched_packs)}
            self._cache.mkdir(parents=True, exist_ok=True)
            with open_folder(self._cache) as at:
                replace_file(at, "found.json", json.dumps(record).encode())
        self._searched_loose = self._loose

    def read(self, ids: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Each object that is there. A large history does not fit in memory."""
        arguments = ("cat-file", "--batch", "--buffer")
        with self._git.on_objects(self.folder, self._digits, *arguments, ids=ids) as output:
            for header in output:
                if len(fields := header.decode().split()) == 3:
                    yield fields[0], output.read(int(fields[2]) + 1)[:-1]

    def view(self, hidden: set[str]) -> View:
        held = {index: {id_ for id_ in hidden if self._holds(index, id_)} for index in self._packs}
        hidden = (hidden & self._loose).union(*held.values())
        if not hidden:
            return View(_files_of(self._packs), searched=self._loose)
        (self.folder / "pack").mkdir(exist_ok=True)  # The view is mounted there.
        # Git refuses to commit a tree whose files it lacks, so each gets a blank under its id.
        blanks = self._made("blanks", hidden, None)
        folders = [blanks, *(self._made(at.stem, ids, at) for at, ids in held.items() if ids)]
        for stale in set(self._cache.glob("view-*")) - set(folders):
            shutil.rmtree(stale, ignore_errors=True)
        indexes = [index for index, ids in held.items() if not ids]
        indexes += [index for folder in folders for index in folder.glob("pack/*.idx")]
        names = [f"{id_[:2]}/{id_[2:]}" for id_ in hidden & self._loose]
        loose = {self.folder / name: blanks / name for name in names}
        return View(_files_of(indexes), loose, hidden, self._loose)

    def _made(self, name: str, hidden: set[str], index: Path | None) -> Path:
        """A store with one pack: the one at `index` without `hidden`, or else blanks for those."""
        key = hashlib.sha256(" ".join([name, *sorted(hidden)]).encode()).hexdigest()
        if (done := self._cache / f"view-{key[:32]}").exists():
            return done
        self._cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._cache) as temporary:
            (folder := Path(temporary, "objects")).joinpath("pack").mkdir(parents=True)
            for id_ in () if index else hidden:
                (folder / id_[:2]).mkdir(exist_ok=True)
                (folder / id_[:2] / id_[2:]).write_bytes(zlib.compress(_blob(_blank(id_))))
            ids = (id_ for id_, *_ in self._listed([index] if index else []) if id_ not in hidden)
            # Without a window it copies the compressed objects as they are.
            arguments = ("pack-objects", "-q", "--window=0", "--delta-base-offset")
            with self._git.on_objects(
                folder,
                self._digits,
                *(*arguments, str(folder / "pack/pack")),
                ids=ids if index else hidden,
                borrowing=self.folder if index else None,
            ) as output:
                output.read()
            with contextlib.suppress(OSError):  # Another Argus was faster.
                folder.rename(done)
        return done

    def _new_packs(self) -> list[Path]:
        return [index for index in self._packs if index.name not in self._searched_packs]

    def _holds(self, index: Path, id_: str) -> bool:
        if (index, id_) not in self._held:
            with index.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as ids:
                self._held[index, id_] = ids.find(bytes.fromhex(id_)) >= 0
        return self._held[index, id_]

    def _listed(self, indexes: list[Path], loose: Iterable[str] = ()) -> Iterator[list[str]]:
        """Each object's id, kind and size, in the order that is fastest to read."""
        check = ("cat-file", "--batch-check", "--buffer")
        yield from (row for row in self._rows(self.folder, *check, ids=loose) if len(row) == 3)
        if indexes:
            with tempfile.TemporaryDirectory(prefix="argus-git-") as alone:
                Path(alone, "pack").mkdir()
                for file in _files_of(indexes):
                    Path(alone, "pack", file.name).symlink_to(file)
                yield from self._rows(Path(alone), *check, "--batch-all-objects", "--unordered")

    def _named_in(self, trees: Iterable[str], nameless: set[bytes]) -> set[str]:
        """The files with protected names. Whatever has any name is taken from `nameless`."""
        id_after_name = rb"\0(.{%d})" % (self._digits // 2)
        any_id = re.compile(id_after_name, re.DOTALL)
        entry = re.compile(rb"(\d+) ([^\0]*)" + id_after_name, re.DOTALL)
        files, folders = set[str](), set[str]()
        for _, tree in self.read(trees):
            if nameless:
                nameless.difference_update(any_id.findall(tree))
            for mode, name, id_ in entry.findall(tree) if _PROTECTED.search(tree) else ():
                if is_private(os.fsdecode(name)) and mode.startswith((b"100", b"40")):
                    (files if mode.startswith(b"100") else folders).add(id_.hex())
        for folder in folders:
            with contextlib.suppress(subprocess.CalledProcessError):  # A partial clone lacks it.
                rows = list(self._rows(self.folder, "ls-tree", "-r", folder))
                # A virtual environment may have that name, and holds thousands of files.
                if not any(row[3:] == ["pyvenv.cfg"] for row in rows):
                    files.update(row[2] for row in rows)
        return files

    def _rows(self, store: Path, *arguments: str, ids: Iterable[str] = ()) -> Iterator[list[str]]:
        with self._git.on_objects(store, self._digits, *arguments, ids=ids) as output:
            yield from (line.decode(errors="replace").split() for line in output)


def blob_id(content: bytes, digits: int) -> str:
    kind = "sha256" if digits == 64 else "sha1"
    return hashlib.new(kind, _blob(content)).hexdigest()


def _blob(content: bytes) -> bytes:
    return b"blob %d\0%b" % (len(content), content)


def _blank(id_: str) -> bytes:
    return f"{HIDDEN} Outside it: git cat-file blob {id_}\n".encode()


def _files_of(indexes: Iterable[Path]) -> list[Path]:
    files = (at.with_suffix(end) for at in indexes for end in (".idx", ".pack", ".promisor"))
    return list(filter(Path.exists, files))
