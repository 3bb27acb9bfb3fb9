"""Create and reopen run folders."""

import uuid
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from argus.core.errors import ConfigError, RunStopped
from argus.core.journal import Journal, JournalBusy, Record
from argus.core.redaction import Redactor
from argus.core.summary import FORMAT_VERSION, TargetSummary
from argus.reports import REPORT_FILES
from argus.version import __version__

JOURNAL = "journal.jsonl"
DEFAULT_PARENT = Path("argus-runs")

_RUN_FILES = (JOURNAL, *REPORT_FILES)


def make_folder(out: Path | None) -> Path:
    """Return a private folder that holds no run: `out`, or a new one named for the time."""
    try:
        if out is None:
            return _timed_folder()
        check_unused(out).mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(out.iterdir()):
            out.chmod(0o700)
        return out
    except OSError as error:
        raise ConfigError(
            f"{out or DEFAULT_PARENT} cannot be used: {error.strerror}. Choose another --out."
        ) from None


def has_current_result(folder: Path) -> bool:
    """Whether its run.json was written after its journal's last record."""
    try:
        return (folder / "run.json").stat().st_mtime > (folder / JOURNAL).stat().st_mtime
    except OSError:
        return False


def check_unused(folder: Path) -> Path:
    if taken := [name for name in _RUN_FILES if (folder / name).exists()]:
        raise ConfigError(
            f"{folder} already holds a run ({taken[0]}). Choose another --out, or resume it."
        )
    return folder


def new_header(target: TargetSummary, planned: int, **fields: Any) -> Record:
    """The first record of a journal. `fields` add to it, or replace its defaults."""
    return {
        "type": "run",
        "format_version": FORMAT_VERSION,
        "argus_version": __version__,
        "run_id": str(uuid.uuid4()),
        "started_at": now(),
        "target": target,
        "planned": planned,
        **fields,
    }


def end_record(stopped: RunStopped | None) -> Record:
    stop = {"stop_reason": stopped.reason, "detail": str(stopped)} if stopped else {}
    return {"type": "end", "finished_at": now(), "stop_reason": None, **stop}


def start_journal(folder: Path, header: Record, redactor: Redactor) -> Journal:
    journal = _open(folder, redactor)
    try:
        if journal.size:
            raise ConfigError(f"{folder} was just taken by another run. Choose another --out.")
        # A header holds names and options, never a resolved value, and `resume` needs them whole.
        journal.append(header, sync=True, verbatim=header.keys())
    except BaseException:
        journal.close()
        raise
    return journal


def reopen_journal(folder: Path, redactor: Redactor) -> Journal:
    """Refuses a folder that a live run holds."""
    journal_in(folder)
    return _open(folder, redactor)


def journal_in(folder: Path) -> Path:
    if not (path := folder / JOURNAL).is_file():
        within = sorted(str(found.parent) for found in folder.glob(f"*/{JOURNAL}"))
        example = f", such as {within[-1]}" if within else ""
        raise ConfigError(f"{folder} has no {JOURNAL}. Name the folder of one run{example}.")
    return path


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def _open(folder: Path, redactor: Redactor) -> Journal:
    try:
        return Journal(folder / JOURNAL, redactor)
    except JournalBusy as error:
        raise ConfigError(str(error)) from None


def _timed_folder() -> Path:
    name = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
    for number in count(1):
        folder = DEFAULT_PARENT / (name if number == 1 else f"{name}_{number}")
        try:
            folder.mkdir(mode=0o700, parents=True)
        except FileExistsError:
            continue
        break
    return folder
