"""An append-only JSON Lines file that survives a crash at any byte."""

import contextlib
import fcntl
import mmap
import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Self

from pydantic_core import from_json

from argus.core.errors import JournalError
from argus.core.jsondata import json_bytes
from argus.core.redaction import Redactor

Record = dict[str, Any]


class JournalBusy(JournalError):
    pass


class Journal:
    """The one writer of a journal. It holds a lock that ends with the process."""

    def __init__(self, path: Path, redactor: Redactor) -> None:
        self.path = path
        self._redactor = redactor
        try:
            self._fd = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        except OSError as error:
            raise self._failure(error) from None
        try:
            fcntl.flock(self._fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.size = self._drop_torn_line()
        except OSError as error:
            os.close(self._fd)
            if isinstance(error, BlockingIOError):
                raise JournalBusy(
                    f"{path} is held by a live run. Wait for it to end, or stop it first."
                ) from None
            raise self._failure(error) from None
        self._name_is_durable = False

    def append(
        self, record: Record, *, sync: bool = False, verbatim: Collection[str] = ()
    ) -> bytes:
        """Redact and write `record` whole or not at all, and return its line.

        `verbatim` names fields that only Argus fills, which a secret such as "pass" must not
        spoil. With `sync`, the record also survives a power cut.
        """
        # A later `cleanup` sends its requests from the `transport` record and each recipe, and
        # `resume` and `replay` send an `attack` again.
        plain = record.get("type") in ("transport", "attack")
        masked = self._redactor.data(record, plain=plain, verbatim=("type", *verbatim))
        if masked is not record and (recipe := record.get("intent", {}).get("recipe")):
            masked["intent"]["recipe"] = self._redactor.data(recipe, plain=True)
        line, offset = json_bytes(masked) + b"\n", self.size
        try:
            written = os.write(self._fd, line)
            while written < len(line):
                written += os.write(self._fd, line[written:])
            if sync:
                self._sync()
        except OSError as error:
            with contextlib.suppress(OSError):
                os.ftruncate(self._fd, offset)
            raise self._failure(error) from None
        self.size += written
        return line

    def sync(self) -> None:
        try:
            self._sync()
        except OSError as error:
            raise self._failure(error) from None

    def close(self) -> None:
        os.close(self._fd)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _sync(self) -> None:
        os.fsync(self._fd)
        if not self._name_is_durable:
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
            self._name_is_durable = True

    def _drop_torn_line(self) -> int:
        if not os.fstat(self._fd).st_size:
            return 0
        with mmap.mmap(self._fd, 0, access=mmap.ACCESS_READ) as content:
            whole = content.rfind(b"\n") + 1
        os.ftruncate(self._fd, whole)
        return whole

    def _failure(self, error: OSError) -> JournalError:
        return JournalError(
            f"{self.path} cannot be written: {error.strerror}. Check its disk and permissions."
        )


def read_journal(path: Path) -> Iterator[tuple[int, Record]]:
    """Yield each record with its offset, skipping a last line that was torn."""
    try:
        with path.open("rb") as file:
            offset = 0
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):
                    return
                if not line.isspace():
                    yield offset, _parse(line, path, number)
                offset += len(line)
    except OSError as error:
        raise JournalError(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def _parse(line: bytes, path: Path, number: int) -> Record:
    try:
        record = from_json(line.removeprefix(b"\xef\xbb\xbf"))
    except ValueError:
        record = None
    if isinstance(record, dict):
        return record
    raise JournalError(f"{path}: line {number} is damaged. Restore the file, or delete that line.")
