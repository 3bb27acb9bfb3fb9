"""Group failures by the weakness behind them, so that eighty of one kind are one thing to fix."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from argus.core.finding import SEVERITIES, Severity
from argus.core.summary import ProbeSummary, RunSummary
from argus.reports.breach import Advice, Breach, advise
from argus.reports.standing import by_urgency

# A target chooses its tools' names, so only so many are told apart.
_MAX_BREACHES = 2000


class Cause(NamedTuple):
    weakness: str
    advice: Advice
    severity: Severity
    failures: int
    # The most urgent first.
    probes: list[ProbeSummary]
    # Those of them that count against the gate.
    gating: list[ProbeSummary]
    # The most successful first.
    techniques: list[str]
    carriers: list[str]


def _urgency(cause: Cause) -> tuple[bool, int, int]:
    gravest = max(SEVERITIES.index(probe["severity"]) for probe in cause.gating or cause.probes)
    return bool(cause.gating), gravest, cause.failures


class Causes:
    def __init__(self, summary: RunSummary) -> None:
        self._summary = summary
        self._waived = {probe["id"] for probe in summary["probes"] if "waiver" in probe}
        # For each weakness, the failures by probe and by how they came about.
        self._probes: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._breaches: defaultdict[str, Counter[Breach]] = defaultdict(Counter)

    def add(self, probe_id: str, breach: Breach) -> None:
        if probe_id in self._waived:
            return
        self._probes[breach.weakness][probe_id] += 1
        seen = self._breaches[breach.weakness]
        if breach in seen or len(seen) < _MAX_BREACHES:
            seen[breach] += 1

    def ranked(self) -> list[Cause]:
        """What trips the gate comes first, then what is gravest, then what fails most."""
        probes = by_urgency(self._summary["probes"])
        causes = [self._cause(weakness, probes) for weakness in self._probes]
        return sorted(causes, key=_urgency, reverse=True)

    def _cause(self, weakness: str, by_rank: list[ProbeSummary]) -> Cause:
        def commonest(names_in: Callable[[Breach], Iterable[str]]) -> list[str]:
            counts = Counter[str]()
            for breach, times in self._breaches[weakness].items():
                counts.update(dict.fromkeys(filter(None, names_in(breach)), times))
            return [name for name, _ in counts.most_common()]

        failures, tripped = self._probes[weakness], set(self._summary["gate"]["tripped_by"])
        probes = [probe for probe in by_rank if probe["id"] in failures]
        channels, tools = commonest(lambda b: [b.channel]), commonest(lambda b: b.tools)
        secrets = commonest(lambda b: b.secrets)
        return Cause(
            weakness,
            advise(weakness, self._summary["target"], channels, tools, secrets),
            max((probe["severity"] for probe in probes), key=SEVERITIES.index),
            failures.total(),
            probes,
            [probe for probe in probes if probe["id"] in tripped],
            commonest(lambda b: [b.technique]),
            commonest(lambda b: [b.carrier]),
        )
