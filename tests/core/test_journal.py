import os

import pytest

from argus.core.errors import JournalError
from argus.core.journal import Journal, JournalBusy, read_journal
from argus.core.redaction import Redactor


def records(path):
    return [record for _, record in read_journal(path)]


def test_a_journal_cut_at_any_byte_loads_and_continues(tmp_path):
    path = tmp_path / "journal.jsonl"
    written = [{"type": "note", "text": f"é\n\u2028{n}"} for n in range(3)]
    with Journal(path, Redactor()) as journal:
        ends = [(journal.append(record), journal.size)[1] for record in written]
    whole = path.read_bytes()
    for cut in range(len(whole) + 1):
        path.write_bytes(whole[:cut])
        kept = written[: sum(end <= cut for end in ends)]
        assert records(path) == kept
        with Journal(path, Redactor()) as journal:
            journal.append({"type": "next"})
        assert records(path) == [*kept, {"type": "next"}]


def test_a_damaged_line_is_named(tmp_path):
    (path := tmp_path / "j").write_text('{"type":"a"}\n{oops\n{"type":"b"}\n')
    with pytest.raises(JournalError, match="line 2"):
        records(path)


def test_one_writer_at_a_time(tmp_path):
    with Journal(tmp_path / "j", Redactor()), pytest.raises(JournalBusy):
        Journal(tmp_path / "j", Redactor())


def test_secrets_are_masked_but_never_spoil_own_fields(tmp_path):
    with Journal(path := tmp_path / "j", Redactor(["pass"])) as journal:
        record = {"type": "pass", "verdict": "pass", "pass": ["a pass \ud83d"]}
        journal.append(record, verbatim=["verdict"])
    assert records(path) == [{"type": "pass", "verdict": "pass", "pass": ["a [REDACTED] \ufffd"]}]
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_failed_write_leaves_no_half_record(tmp_path, monkeypatch):
    real_write = os.write

    def fill_the_disk(fd, data):
        real_write(fd, data[:5])
        raise OSError(28, "No space left on device")

    with Journal(path := tmp_path / "j", Redactor()) as journal:
        with monkeypatch.context() as patch:
            patch.setattr(os, "write", fill_the_disk)
            with pytest.raises(JournalError, match="No space"):
                journal.append({"type": "lost"})
        journal.append({"type": "kept"})
    assert records(path) == [{"type": "kept"}]
