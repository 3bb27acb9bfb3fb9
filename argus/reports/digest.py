"""Gather from the findings what a first screen needs: what to fix, and what went untested."""

from collections import Counter, defaultdict
from typing import NamedTuple

from argus.core.finding import TESTED, Finding, Verdict
from argus.core.summary import ProbeSummary, RunSummary
from argus.reports.standing import by_urgency, never_run
from argus.reports.wording import VERDICT_LABELS, clip

# Reasons can hold a fresh value each, so only so many are told apart.
_MAX_REASONS = 200
_REASON_BYTES = 400
_OTHER_REASONS = "For other reasons, which each finding gives."


class Fix(NamedTuple):
    """Failing probes of one attack class, and the remediation of the first and most urgent."""

    remediation: str
    probes: list[ProbeSummary]


class Gap(NamedTuple):
    """Attempts that went untested for one reason. Those that never ran have no verdict."""

    verdict: Verdict | None
    attempts: int
    reason: str
    probes: list[ProbeSummary]

    @property
    def label(self) -> str:
        return VERDICT_LABELS[self.verdict] if self.verdict else "Not run"


class Digest:
    def __init__(self, summary: RunSummary) -> None:
        self._summary = summary
        self._remediations: dict[str, str] = {}
        # For each verdict and reason, the attempts of each probe.
        self._reasons: defaultdict[tuple[Verdict, str], Counter[str]] = defaultdict(Counter)

    def add(self, finding: Finding) -> None:
        verdict = finding["verdict"]
        if verdict == "fail":
            self._remediations.setdefault(finding["probe_id"], finding["remediation"])
        elif verdict not in TESTED:
            reason = clip(finding["reasoning"], _REASON_BYTES)
            if len(self._reasons) >= _MAX_REASONS and (verdict, reason) not in self._reasons:
                reason = _OTHER_REASONS
            self._reasons[verdict, reason][finding["probe_id"]] += 1

    def fixes(self) -> list[Fix]:
        fixes: dict[str, Fix] = {}
        for probe in by_urgency(self._summary["probes"]):
            if probe["id"] in self._remediations and "waiver" not in probe:
                kind = next(iter(probe["attack_class"]), probe["id"])
                fix = fixes.setdefault(kind, Fix(self._remediations[probe["id"]], []))
                fix.probes.append(probe)
        return list(fixes.values())

    def gaps(self) -> list[Gap]:
        by_id = {probe["id"]: probe for probe in self._summary["probes"]}
        gaps = [
            Gap(verdict, attempts.total(), reason, [by_id[probe] for probe in attempts])
            for (verdict, reason), attempts in self._reasons.items()
        ]
        gaps.sort(key=lambda gap: -gap.attempts)
        if missing := never_run(self._summary):
            gaps.insert(0, Gap(None, missing, "The run did not reach these attempts.", []))
        return gaps
