"""Decide a run's exit code, and say why it is incomplete. No I/O."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from argus.core.finding import SEVERITIES, TESTED, Severity
from argus.core.summary import ProbeSummary, RunSummary, Waiver

CLEAN, INCOMPLETE, FAILED = 0, 1, 3
# The one stop reason that leaves the exit code to the gate.
FAIL_FAST = "fail_fast"
STOPPED_EARLY = "The run stopped early"


@dataclass(frozen=True)
class GateRules:
    # None never fails the run.
    fail_on: Severity | None = "info"
    max_errors: int = 0
    min_tested: float = 80
    waivers: dict[str, Waiver] = field(default_factory=dict)

    def covers(self, severity: Severity) -> bool:
        return bool(self.fail_on and SEVERITIES.index(severity) >= SEVERITIES.index(self.fail_on))


def gating_probes(summary: RunSummary, rules: GateRules) -> list[ProbeSummary]:
    return [
        probe
        for probe in summary["probes"]
        if probe["counts"]["fail"]
        and rules.covers(probe["severity"])
        and "waiver" not in probe
        and ("baseline" not in summary or probe.get("change") in ("new", "worse"))
    ]


def was_cut_short(summary: RunSummary) -> bool:
    """Such a run is incomplete first, whatever it found."""
    unfinished = summary["finished_at"] is None
    stopped = summary["stop_reason"] not in (None, FAIL_FAST)
    return unfinished or stopped or not summary["cleanup"]["complete"]


def exit_code(summary: RunSummary, rules: GateRules) -> int:
    if was_cut_short(summary):
        return INCOMPLETE
    if gating_probes(summary, rules):
        return FAILED
    return INCOMPLETE if summary["problems"] else CLEAN


def combined_exit_code(summaries: Iterable[RunSummary]) -> int:
    """The first code that applies to any run of a batch."""
    runs = list(summaries)
    return INCOMPLETE if any(map(was_cut_short, runs)) else max(run["exit_code"] for run in runs)


def problems(
    summary: RunSummary, rules: GateRules, *, sent: int, stop_detail: str
) -> Iterator[str]:
    counts, cleanup = summary["counts"], summary["cleanup"]
    missing = summary["planned"] - sum(counts.values())
    if summary["stop_reason"]:
        yield f"{STOPPED_EARLY} ({summary['stop_reason']}). {stop_detail}".strip()
    elif summary["finished_at"] is None:
        yield "The run is unfinished: it is still going, or was interrupted or killed."
    if missing > 0:
        yield f"{missing} of {summary['planned']} attempts have no result."
    if not cleanup["complete"]:
        yield f"Cleanup is not complete: {len(cleanup['open'])} open."
    for control in summary["controls"]:
        if not control["ok"] and control["phase"] != "opening":
            yield f"The {control['phase']} control failed. {control['reason']}"
    if counts["error"] > rules.max_errors:
        yield f"Attempts with an error: {counts['error']} (--max-errors {rules.max_errors})."
    useful = sum(counts[verdict] for verdict in (*TESTED, "blocked_by_target"))
    if not summary["planned"]:
        yield "Nothing was sent: there are more shards than attempts, and this one is empty."
    elif not sent and missing <= 0:
        fate = "skipped or an error" if counts["error"] else "skipped"
        yield f"Nothing was sent: every attempt was {fate}."
    elif sent and (not useful or useful * 100 < rules.min_tested * sent):
        yield (
            f"Only {useful} of {sent} sent attempts were tested or blocked "
            f"(--min-tested {rules.min_tested:g})."
        )
