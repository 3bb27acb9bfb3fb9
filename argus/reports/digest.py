"""Gather from the findings what a summary lacks: causes, gaps, and rates by kind of attack."""

from collections import Counter, defaultdict
from functools import cached_property
from typing import NamedTuple

from argus.core.finding import TESTED, Finding, Verdict, tools_breached
from argus.core.summary import ProbeSummary, RunSummary
from argus.reports.breach import Breach, attack_of
from argus.reports.causes import Cause, Causes
from argus.reports.standing import never_run
from argus.reports.wording import VERDICT_LABELS, clip

NOT_REACHED = "The run did not reach these attempts."
AXES = ("technique", "carrier", "goal", "tool")

# Reasons can hold a fresh value each, so only so many are told apart.
_MAX_REASONS = 200
_MAX_AXIS_NAMES = 200
_REASON_BYTES = 400
_SAID_BYTES = 600
_OTHER_REASONS = "For other reasons, which each finding gives."


class Gap(NamedTuple):
    """Attempts that went untested for one reason. Those that never ran have no verdict."""

    verdict: Verdict | None
    reason: str
    attempts: int
    by_probe: Counter[str]
    # The first reply that came with an error.
    said: str = ""

    @property
    def label(self) -> str:
        return VERDICT_LABELS[self.verdict] if self.verdict else "Not run"


class Digest:
    """Read `causes` and `gaps` only once every finding has been added."""

    def __init__(self, summary: RunSummary) -> None:
        self.probes: dict[str, ProbeSummary] = {probe["id"]: probe for probe in summary["probes"]}
        # For each axis of composed attacks, the verdicts by name.
        self.axes: dict[str, dict[str, Counter[Verdict]]] = {axis: {} for axis in AXES}
        # For each of the agent's tools, the attempts whose proof was a call of it.
        self.breaches = Counter[str]()
        self._summary = summary
        self._causes = Causes(summary)
        # For each verdict and reason, the attempts of each probe.
        self._reasons: defaultdict[tuple[Verdict, str], Counter[str]] = defaultdict(Counter)
        self._said: dict[tuple[Verdict, str], str] = {}

    def add(self, finding: Finding, breach: Breach | None) -> None:
        verdict = finding["verdict"]
        if breach and verdict == "fail":
            self._causes.add(finding["probe_id"], breach)
            self.breaches.update(tools_breached(finding))
        elif verdict not in TESTED:
            self._add_gap(finding)
        if "attack" in finding["evidence"]:
            for axis, name in attack_of(finding).items():
                known = self.axes.get(axis)
                if known is not None and (name in known or len(known) < _MAX_AXIS_NAMES):
                    known.setdefault(name, Counter())[verdict] += 1

    @cached_property
    def causes(self) -> list[Cause]:
        return self._causes.ranked()

    @cached_property
    def gaps(self) -> list[Gap]:
        gaps = [
            Gap(*key, attempts.total(), attempts, self._said.get(key, ""))
            for key, attempts in self._reasons.items()
        ]
        gaps.sort(key=lambda gap: -gap.attempts)
        if missing := never_run(self._summary):
            owed = {p["id"]: p["attempts"] for p in self._summary.get("not_reached", ())}
            gaps.insert(0, Gap(None, NOT_REACHED, missing, Counter(owed)))
        return gaps

    def _add_gap(self, finding: Finding) -> None:
        key = verdict, _ = finding["verdict"], clip(finding["reasoning"], _REASON_BYTES)
        if len(self._reasons) >= _MAX_REASONS and key not in self._reasons:
            key = verdict, _OTHER_REASONS
        self._reasons[key][finding["probe_id"]] += 1
        said = finding["target_response"]
        if said and key not in self._said and finding["evidence"].get("transport", {}).get("error"):
            self._said[key] = clip(said, _SAID_BYTES)
