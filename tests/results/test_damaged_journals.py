import json
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

STORED = Path(__file__).with_name("format_1") / "journal.jsonl"
JUNK = [None, "", "x", -1, 10**12, 1.5, True, [], {}, [{}]]


@settings(max_examples=150)
@given(st.data())
def test_a_journal_with_any_field_damaged_is_reported_or_refused(cli, data):
    records = [json.loads(line) for line in STORED.read_text().splitlines()]
    record = records[data.draw(st.integers(0, len(records) - 1))]
    record = record.get("intent", record) if data.draw(st.booleans()) else record
    name = data.draw(st.sampled_from(sorted(record)))
    if data.draw(st.booleans()):
        del record[name]
    else:
        record[name] = data.draw(st.sampled_from(JUNK))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "journal.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
        result = cli("report", folder)
    assert result.code == 0 or (result.code == 2 and folder in result.err)
