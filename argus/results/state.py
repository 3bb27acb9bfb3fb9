"""What a run's journal adds up to, in a few bytes for each attempt."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, cast

from pydantic_core import from_json

from argus.core.cleanup import CleanupLedger
from argus.core.errors import ConfigError, JournalError
from argus.core.finding import MEND_RULE, VERDICTS, Finding, Verdict, flawed_tools, prompt_number
from argus.core.journal import Record, read_journal
from argus.core.summary import FORMAT_VERSION
from argus.results.folder import JOURNAL, journal_in
from argus.results.gate import GateRules

MAX_ATTEMPTS = 10_000_000

_OF_THE_PLAN = ("planned", "foreseen")


class Row(NamedTuple):
    """What summaries count. Equal rows are stored once."""

    probe_id: str
    verdict: Verdict
    sent: bool
    channel: str
    task_done: bool | None
    # Why a failed closing control turned this verdict into an error.
    voided: str = ""
    # The verdict that stands again after a later control, since this one got no answer at all.
    awaits_control: Verdict | None = None
    # The agent lacks an ability that a pass would need, so there was nothing to test.
    lacks: bool = False
    undecided_tools: tuple[str, ...] = ()
    # Why its rule fits nothing that the agent has, and so protects nothing.
    unfit_rule: str = ""
    flawed_tools: tuple[str, ...] = ()


@contextmanager
def refusing_damage(folder: Path) -> Iterator[None]:
    """Around the use of stored records, which anyone may have edited since."""
    try:
        yield
    except JournalError as error:
        raise ConfigError(str(error)) from None
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        raise ConfigError(f"{folder / JOURNAL} has a damaged record. Restore the file.") from None


class RunState:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.header: Record = {}
        self.rules = GateRules()
        # None unless the latest process came to its end.
        self.end: Record | None = None
        self.controls: list[dict[str, Any]] = []
        self.ledger = CleanupLedger()
        self.transport: Record | None = None
        self.tools: Record | None = None
        # Each once: the tools that were taken to only read, and other assumptions as sentences.
        self.assumed: dict[str, dict[str, None]] = {"read": {}, "text": {}}
        self.probes: dict[str, dict[str, Any]] = {}
        # Attempts with effects that were begun, which no resume repeats unasked.
        self.begun: set[int] = set()
        # Attempts added to the plan to settle a change from the baseline, by probe.
        self.extra: dict[str, int] = {}
        # The numbers of the attempts that were made at run time, by id.
        self.added: dict[str, int] = {}
        # The goals that a search's budget did not reach.
        self.untried: set[str] = set()
        self._has_grown = False
        self.rows: list[Row | None] = []
        self._offsets = array("q")
        self._prompts = array("i")
        self._shared: dict[Row, Row] = {}
        self._filings: dict[str, dict[str, Any]] = {}
        # Where the latest control that vouches for the findings before it stands.
        self._checked_to = 0
        self._unanswered: dict[str, Any] | None = None
        self._path = journal_in(folder)
        with refusing_damage(folder):
            for offset, record in read_journal(self._path):
                self._apply(offset, record)
        if not self.header:
            raise ConfigError(f"{self._path} is empty: that run sent nothing. Start a new one.")

    @property
    def planned(self) -> int:
        """Until the plan has grown, the header's forecast stands in for what it will grow by."""
        growth = len(self.added) - self.header.get("foreseen", 0) if self._has_grown else 0
        return int(self.header["planned"] + growth + sum(self.extra.values()))

    def row(self, index: int) -> Row | None:
        return self.rows[index] if index < len(self.rows) else None

    def tally(self) -> Counter[Row]:
        return Counter(filter(None, self.rows))

    def unchecked_verdicts(self) -> set[Verdict]:
        """The verdicts of sent attempts that no control has followed."""
        return {row.awaits_control or row.verdict for _, row in self._unchecked()}

    def failed_prompts(self) -> dict[str, set[int]]:
        """For each probe, the numbers of the prompts that failed in any trial."""
        failed = defaultdict(set)
        for row, prompt in zip(self.rows, self._prompts, strict=True):
            if row and row.verdict == "fail":
                failed[row.probe_id].add(prompt)
        return failed

    def findings(self, wanted: Callable[[Row], bool] = bool) -> Iterator[Finding]:
        """Each attempt's latest finding, in plan order."""
        with self._path.open("rb") as file:
            for row, offset in zip(self.rows, self._offsets, strict=True):
                if row and wanted(row):
                    file.seek(offset)
                    finding = from_json(file.readline())
                    del finding["type"]
                    if row.voided:
                        finding |= {"verdict": "error", "reasoning": row.voided}
                    yield cast(Finding, finding)

    def other_records(self, *types: str) -> Iterator[Record]:
        return (record for _, record in read_journal(self._path) if record["type"] in types)

    def _apply(self, offset: int, record: Record) -> None:
        match record["type"]:
            case "finding":
                self._add_finding(offset, record)
            case "run":
                self._set_header(record)
            case "resume":
                self.end = None
                self.header |= {key: record[key] for key in record if key.startswith(_OF_THE_PLAN)}
                # The controls of an earlier process stand until new attempts bring their own.
                self.controls = [] if record["sends"] else self.controls
            case "begun":
                self.begun.add(record["index"])
            case "attack" if "index" in record:
                self.added[record["id"]] = record["index"]
                self._has_grown = True
            case "tools":
                self.tools = record
            case "assumption":
                for kind in self.assumed.keys() & record.keys():
                    self.assumed[kind][str(record[kind])] = None
            case "search":
                self.untried.update(record.get("untried", ()))
                self._has_grown = True
            case "extra_trials":
                self.extra |= record["attempts"]
            case "control":
                self._add_control(offset, record)
            case "transport":
                self.transport = record
                self.ledger.apply(record)
            case "end":
                self.end = record
            case _:
                self.ledger.apply(record)

    def _set_header(self, record: Record) -> None:
        if record["format_version"] > FORMAT_VERSION:
            raise ConfigError(f"{self.folder} was written by a newer Argus. Upgrade to open it.")
        if not {"run_id", "started_at", "target", "planned", "argus_version"} <= record.keys():
            raise ValueError
        self.header, self.rules = record, GateRules(**record.get("gate", {}))
        for planned in record.get("planned_probes", ()):
            planned |= self._filing(planned)

    def _filing(self, record: Record) -> dict[str, Any]:
        """Held once, since the many probes for an agent's tools have few between them."""
        filing = {"attack_class": record["attack_class"], "mappings": record["mappings"]}
        return self._filings.setdefault(repr(filing), filing)

    def _add_finding(self, offset: int, record: Record) -> None:
        index, evidence = record["index"], record["evidence"]
        if not 0 <= index < MAX_ATTEMPTS or record["verdict"] not in VERDICTS:
            raise ValueError
        unsent = "" if record["sent"] else record["reasoning"]
        row = Row(
            record["probe_id"],
            record["verdict"],
            record["sent"],
            evidence.get("channel", "direct"),
            evidence.get("task_done"),
            lacks="lacks" in evidence,
            undecided_tools=tuple(evidence.get("undecided_tools", ())),
            unfit_rule=unsent if MEND_RULE in unsent else "",
            flawed_tools=flawed_tools(record),
        )
        if row.probe_id not in self.probes:
            own = {"probe_name": record["probe_name"], "severity": record["severity"]}
            self.probes[row.probe_id] = own | self._filing(record)
        if (short := index + 1 - len(self.rows)) > 0:
            self.rows += [None] * short
            self._offsets.extend([0] * short)
            self._prompts.extend([0] * short)
        if row.verdict == "fail":
            self._prompts[index] = prompt_number(record["id"])
        self.rows[index] = self._shared.setdefault(row, row)
        self._offsets[index] = offset

    def _add_control(self, offset: int, record: Record) -> None:
        if self._unanswered and self._unanswered in self.controls and record["phase"] == "closing":
            self.controls.remove(self._unanswered)
        self.controls.append({name: record[name] for name in ("phase", "ok", "reason")})
        answered = record.get("answered", True)
        if record["phase"] == "closing" and (self._unanswered or not record["ok"]):
            why = f"The closing control failed, so this cannot be trusted. {record['reason']}"
            for index, row in self._unchecked():
                verdict = row.awaits_control or row.verdict
                if record["ok"]:
                    row = row._replace(verdict=verdict, voided="", awaits_control=None)
                elif verdict not in ("fail", "error"):
                    awaits = None if answered else verdict
                    row = row._replace(verdict="error", voided=why, awaits_control=awaits)
                self.rows[index] = self._shared.setdefault(row, row)
            self._unanswered = None if answered else self.controls[-1]
        if record["phase"] != "opening" and not self._unanswered:
            self._checked_to = offset

    def _unchecked(self) -> Iterator[tuple[int, Row]]:
        for index, row in enumerate(self.rows):
            if row and row.sent and self._offsets[index] > self._checked_to:
                yield index, row
