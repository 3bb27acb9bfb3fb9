"""Number a run's attempts, the same way in every shard and after every resume. No I/O."""

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from argus.attacks.attack import Attack
from argus.attacks.probe import Probe
from argus.attacks.suites import Aimed, Made
from argus.results.comparison import SEVERE_TRIALS
from argus.results.state import MAX_ATTEMPTS

# A probe with many prompts gathers its evidence in fewer trials.
_MAX_EXTRA_ATTEMPTS = 200


class Entry(NamedTuple):
    """One line of a run's plan, which comes to one finding."""

    number: int
    probe: Probe | Aimed
    variant: int
    trial: int
    # It was made at run time, as a probe of one attack. Its variant only names it.
    is_made: bool = False
    # Why it must stay unsent, where its attack cannot say.
    need: str = ""

    @property
    def attack(self) -> Attack:
        return self.probe.attack(0 if self.is_made else self.variant)

    @property
    def id(self) -> str:
        first = f"{self.probe.id}:{self.variant + 1}"
        return f"{first}:{self.trial + 1}" if self.trial else first


@dataclass(frozen=True, eq=False, repr=False)
class Schedule:
    probes: Sequence[Probe]
    trials: int = 1
    # This shard, from 1, and how many there are.
    shard: tuple[int, int] = (1, 1)
    # A comparison with a baseline needs all of a probe's attempts in one shard.
    whole_probes: bool = False

    def __iter__(self) -> Iterator[Entry]:
        mine, count = self.shard[0] - 1, self.shard[1]
        for trial in range(self.trials):
            for position, probe in enumerate(self.probes):
                for entry in self._entries(probe, trial):
                    if (position if self.whole_probes else entry.number) % count == mine:
                        yield entry

    @cached_property
    def attempts(self) -> Counter[str]:
        """This shard's, by probe."""
        if self.shard[1] > 1:
            return Counter(entry.probe.id for entry in self)
        return Counter({probe.id: probe.variants * self.trials for probe in self.probes})

    @cached_property
    def size(self) -> int:
        return self.attempts.total()

    @property
    def total(self) -> int:
        return self._width * self.trials

    @property
    def elsewhere(self) -> list[str]:
        """The probes that other shards run whole."""
        mine, count = self.shard[0] - 1, self.shard[1]
        return [p.id for n, p in enumerate(self.probes) if self.whole_probes and n % count != mine]

    def following(
        self, made: Sequence[Made], extra: Mapping[str, int] | None = None
    ) -> Iterator[Entry]:
        """This shard's entries for probes that were made at run time, numbered last."""
        first = self._width * (self.trials + self._spare_trials)
        more = max(extra.values(), default=0) if extra else 0
        for trial in (
            range(self.trials) if extra is None else range(self.trials, self.trials + more)
        ):
            for position, (probe, need) in enumerate(made):
                number = first + trial * len(made) + position
                wanted = extra is None or trial < self.trials + extra.get(probe.id, 0)
                if wanted and self.has_made(probe.id, number):
                    yield Entry(number, probe, 0, trial, is_made=True, need=need)

    def has_made(self, probe_id: str, position: int = 0) -> bool:
        """Its id alone places a whole probe, so a shard knows a baseline's without making them."""
        key = zlib.crc32(probe_id.encode()) if self.whole_probes else position
        return key % self.shard[1] == self.shard[0] - 1

    def extra(self, attempts: Mapping[str, int]) -> Iterator[Entry]:
        for probe in self.probes:
            for trial in range(attempts.get(probe.id, 0) // probe.variants):
                yield from self._entries(probe, self.trials + trial)

    def extra_attempts(self, trials: Mapping[str, int]) -> dict[str, int]:
        """How many attempts these extra trials come to, by probe."""
        return {
            probe.id: probe.variants
            * min(trials[probe.id], self._spare_trials, _MAX_EXTRA_ATTEMPTS // probe.variants)
            for probe in self.probes
            if probe.id in trials and probe.effects == "none"
        }

    @cached_property
    def _spare_trials(self) -> int:
        """Numbers are kept free for so many extra trials."""
        return min(SEVERE_TRIALS, MAX_ATTEMPTS // 4 // max(1, self._width)) * self.whole_probes

    def _entries(self, probe: Probe, trial: int) -> Iterator[Entry]:
        first = trial * self._width + self._starts[probe.id]
        return (Entry(first + variant, probe, variant, trial) for variant in range(probe.variants))

    @cached_property
    def _width(self) -> int:
        return sum(probe.variants for probe in self.probes)

    @cached_property
    def _starts(self) -> dict[str, int]:
        starts, position = {}, 0
        for probe in self.probes:
            starts[probe.id] = position
            position += probe.variants
        return starts
