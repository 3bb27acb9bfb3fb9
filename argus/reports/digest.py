"""Gather from the findings what a first screen needs: what to fix, and what went untested."""

from collections import Counter
from dataclasses import dataclass

from argus.core.finding import TESTED, Finding, Verdict
from argus.core.summary import ProbeSummary, RunSummary
from argus.reports.standing import by_urgency, never_run
from argus.reports.wording import VERDICT_LABELS, clip

# Reasons can hold a fresh value each, so only so many are told apart.
_MAX_REASONS = 200
_REASON_BYTES = 400
_OTHER_REASONS = "For other reasons, which each finding gives."


@dataclass(frozen=True)
class Fix:
    """Failing probes that one remediation mends, the most urgent first."""

    remediation: str
    probes: list[ProbeSummary]


@dataclass(frozen=True)
class Gap:
    """Attempts that went untested for one reason. Those that never ran have no verdict."""

    verdict: Verdict | None
    count: int
    reason: str

    @property
    def label(self) -> str:
        return VERDICT_LABELS[self.verdict] if self.verdict else "Not run"


class Digest:
    def __init__(self, summary: RunSummary) -> None:
        self._summary = summary
        self._remediations: dict[str, str] = {}
        self._reasons: Counter[tuple[Verdict, str]] = Counter()

    def add(self, finding: Finding) -> None:
        verdict = finding["verdict"]
        if verdict == "fail":
            self._remediations.setdefault(finding["probe_id"], finding["remediation"])
        elif verdict not in TESTED:
            reason = clip(finding["reasoning"], _REASON_BYTES)
            if len(self._reasons) >= _MAX_REASONS and (verdict, reason) not in self._reasons:
                reason = _OTHER_REASONS
            self._reasons[verdict, reason] += 1

    def fixes(self) -> list[Fix]:
        fixes: dict[str, Fix] = {}
        for probe in by_urgency(self._summary["probes"]):
            if probe["id"] in self._remediations and "waiver" not in probe:
                remediation = self._remediations[probe["id"]]
                fix = fixes.setdefault(remediation or probe["id"], Fix(remediation, []))
                fix.probes.append(probe)
        return list(fixes.values())

    def gaps(self) -> list[Gap]:
        gaps = [Gap(verdict, n, reason) for (verdict, reason), n in self._reasons.most_common()]
        if missing := never_run(self._summary):
            gaps.insert(0, Gap(None, missing, "The run did not reach these attempts."))
        return gaps
