"""Write report files whole or not at all, and regroup their parts on disk."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

_BUFFER_BYTES = 2**19


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield a private file that takes the place of `path` when the block ends well."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb", buffering=2**16) as file:
            yield file
        Path(draft).replace(path)
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise


class Spool:
    """Takes bytes for many groups in any order, and gives each group back in one piece."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        self._held: defaultdict[Hashable, bytearray] = defaultdict(bytearray)
        self._held_bytes = 0
        self._extents: defaultdict[Hashable, list[tuple[int, int]]] = defaultdict(list)

    def add(self, group: Hashable, part: bytes) -> None:
        self._held[group] += part
        self._held_bytes += len(part)
        if self._held_bytes > _BUFFER_BYTES:
            self._spill()

    def read(self, group: Hashable) -> Iterator[bytes]:
        for offset, size in self._extents.get(group, ()):
            yield os.pread(self._scratch.fileno(), size, offset)
        yield bytes(self._held.get(group, b""))

    def _spill(self) -> None:
        for group, held in self._held.items():
            offset = self._scratch.tell()
            self._extents[group].append((offset, self._scratch.write(held)))
        self._scratch.flush()
        self._held.clear()
        self._held_bytes = 0
