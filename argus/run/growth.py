"""The one way in which a plan grows: by attacks that are made once the run has begun.

Each is journalled, whole and with its number, before it is sent. From then on it is an entry like
any other, which `resume` and `replay` read back.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from argus.attacks.attack import Attack
from argus.attacks.probe import LibraryProbe, Probe, write_probe
from argus.attacks.suites import Aimed
from argus.core.context import RunContext
from argus.core.finding import SEARCH_PREFIX, prompt_number
from argus.core.journal import Record
from argus.core.schema import validate
from argus.results.state import RunState
from argus.run.plan import Campaign
from argus.run.schedule import Entry


class Growth:
    def __init__(self, campaign: Campaign, run: RunContext) -> None:
        self._campaign = campaign
        self._run = run
        self._numbers: dict[str, int] = {}
        self._taken = set[int]()
        self._variants = Counter[str]()
        self._next = campaign.schedule.shard[0] - 1

    def recall(self, added: Mapping[str, int]) -> None:
        """`added` has the numbers that earlier processes gave, by id."""
        for name, number in added.items():
            self._count(name, number)

    def __len__(self) -> int:
        return len(self._numbers)

    def has(self, name: str) -> bool:
        return name in self._numbers

    def add(self, entry: Entry, **notes: Any) -> Entry:
        # Only where the agent's tools changed between two processes is a number taken.
        while entry.number in self._taken:
            entry = entry._replace(number=entry.number + self._campaign.schedule.shard[1])
        self._count(entry.id, entry.number)
        mutations = self._campaign.options.probing.mutations
        record = attack_record(entry.id, entry.attack) | {"mutations": mutations}
        need = {"need": entry.need} if entry.need else {}
        self._run.note(record | {"index": entry.number} | need | notes)
        return entry

    def append(self, probe: Probe | Aimed, need: str = "", **notes: Any) -> Entry:
        """As the next attempt of its probe, for a plan that nobody could number beforehand."""
        while self._next in self._taken:
            self._next += self._campaign.schedule.shard[1]
        variant = self._variants[probe.id]
        return self.add(Entry(self._next, probe, variant, 0, is_made=True, need=need), **notes)

    def _count(self, name: str, number: int) -> None:
        self._numbers[name] = number
        self._taken.add(number)
        self._variants[name.partition(":")[0]] += 1


def attack_record(name: str, attack: Attack) -> Record:
    probe = write_probe(attack)
    if attack.goal.real_secrets:
        del probe["fail_if"]  # Masking would spoil them, and its probe's file has them.
    record = {"type": "attack", "id": name, "probe": probe, "mutations": attack.technique.mutations}
    return record | {"in_library": attack.label.in_library}


def probe_in(record: Record, probes: Iterable[Probe]) -> Probe | None:
    """None if it needs one that is no longer among `probes`."""
    own_id, written = record["id"].partition(":")[0], record["probe"]
    names = (own_id, own_id.removeprefix(SEARCH_PREFIX))
    source = next((probe for probe in probes if probe.id in names), None)
    if "fail_if" not in written:
        if not source:
            return None
        written = written | {"fail_if": source.fail_if}
    in_library = record.get("in_library", source and source.in_library)
    return validate(LibraryProbe if in_library else Probe, written, record["id"])


def added_entries(
    state: RunState, campaign: Campaign, wanted: Callable[[int], bool]
) -> Iterator[Entry]:
    """Those that an earlier process added, and whose numbers are `wanted`."""
    probes = campaign.selection.probes
    for record in state.other_records("attack") if state.added else ():
        # The journal may have grown since `state` was read.
        is_earlier = "index" in record and record["id"] in state.added
        if is_earlier and wanted(record["index"]) and (probe := probe_in(record, probes)):
            trial = int((record["id"].split(":")[2:] or [1])[0]) - 1
            variant, need = prompt_number(record["id"]) - 1, record.get("need", "")
            yield Entry(record["index"], probe, variant, trial, is_made=True, need=need)
