"""Regroup the parts of a report on disk."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import IO

_BUFFER_BYTES = 2**19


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
