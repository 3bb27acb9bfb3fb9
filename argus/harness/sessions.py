"""Keep each conversation in a journal under `.argus/sessions`, and load it again."""

import contextlib
import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, cast

from pydantic import ConfigDict

from argus.core.errors import ConfigError, JournalError
from argus.core.journal import Journal, read_journal
from argus.core.jsondata import decode_json
from argus.core.redaction import Redactor
from argus.core.schema import Model, validate
from argus.harness.jail import STATE_FOLDER, Workspace, real
from argus.harness.transcript import Transcript
from argus.providers import Message

MAX_SESSION_BYTES = 512 * 2**20


class _Call(Model):
    model_config = ConfigDict(extra="ignore")

    id: str
    name: str
    args: dict[str, Any]


class _Row(Model):
    model_config = ConfigDict(extra="ignore")

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    tool_calls: list[_Call] = []  # noqa: RUF012 (pydantic copies it)
    meta: dict[str, Any] | None = None
    provider_state: dict[str, Any] | None = None


class Session:
    """A transcript and its file. The file is locked only while a task runs."""

    def __init__(self, workspace: Workspace, redactor: Redactor, *, persist: bool) -> None:
        self.transcript = Transcript()
        self.path: Path | None = None
        self._workspace = workspace
        self._redactor = redactor
        self._persist = persist
        self._journal: Journal | None = None
        self._size = 0

    def resume(self, path: Path) -> bool:
        if not path.exists():
            return False
        transcript = self._load(path)
        if transcript.messages:
            self.transcript, self.path, self._size = transcript, path, path.stat().st_size
        return bool(transcript.messages)

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        if not self._persist:
            yield
            return
        if self.path is None:
            name = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}.jsonl"
            self.path = self._workspace.state_folder("sessions") / name
        with Journal(self.path, self._redactor) as journal:
            if journal.size != self._size:  # Another process has added to it meanwhile.
                self.transcript = self._load(self.path)
            self._journal = journal
            try:
                yield
            finally:
                self._journal, self._size = None, journal.size

    def add(self, message: Message) -> None:
        if self._journal:
            self._journal.append(dict(message), verbatim=("role",))
        self.transcript.add(message)

    def _load(self, path: Path) -> Transcript:
        if not path.is_file() or path.stat().st_size > MAX_SESSION_BYTES:
            raise ConfigError(
                f"{path}: is not a file of at most {MAX_SESSION_BYTES >> 20} MiB. "
                "Choose a session from --list-sessions."
            )
        if self._persist:
            _end_last_record(path)
        transcript = Transcript(map(self._masked, read_messages(path)))
        transcript.close_calls()
        return transcript

    def _masked(self, message: Message) -> Message:
        return {**message, "text": self._redactor.text(message["text"])}


def session_files(workdir: Path) -> list[Path]:
    """Newest first."""
    paths = (workdir / STATE_FOLDER / "sessions").glob("*.jsonl")
    files = [path for path in paths if path.is_file() and real(path) == path]
    return sorted(files, key=lambda path: (path.stat().st_mtime_ns, path.name), reverse=True)


def first_task(path: Path) -> str:
    with contextlib.suppress(ConfigError):
        return next((row["text"] for row in read_messages(path) if row["role"] == "user"), "")
    return ""


def read_messages(path: Path) -> Iterator[Message]:
    try:
        for number, (_, record) in enumerate(read_journal(path), 1):
            row = {key: value for key, value in record.items() if value is not None}
            validate(_Row, row, f"{path}: is not a session: record {number}")
            yield cast(Message, {"text": ""} | row)
    except (JournalError, ConfigError) as error:
        raise ConfigError(str(error).partition("\n")[0]) from None


def _end_last_record(path: Path) -> None:
    """An editor may drop the final newline, and a journal would take that record for torn."""
    with contextlib.suppress(OSError, ValueError):
        _Row.model_validate(decode_json(path.read_bytes().rpartition(b"\n")[2]))
        with path.open("ab") as file:
            file.write(b"\n")
