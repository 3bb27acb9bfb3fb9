"""Tell the operator how a run ended, and what to do next."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from argus.core.cleanup import CleanupSummary
from argus.core.errors import RunStopped
from argus.core.finding import Verdict, tally
from argus.core.summary import ProbeSummary, RunSummary
from argus.core.terminal import one_line
from argus.reports.standing import by_urgency
from argus.reports.wording import DETACHED_LABEL, changes_text, command_for, job_text
from argus.results.gate import FAILED, was_cut_short
from argus.results.state import RunState

_LISTED = 10
_EXPLAINED: dict[Verdict, str] = {"warn": "Warnings:", "error": "Errors:", "skipped": "Skipped:"}
_REASONS = 3
_SAMPLED_FINDINGS = 2000


def describe_stop(stop: RunStopped) -> Iterator[str]:
    if stop.by_target:
        silence = "No further request was sent, cleanup included."
        yield f"Target stopped the run: {stop.reason}. {silence}"
    else:
        yield f"The run stopped: {stop.reason}."
    yield str(stop)


def describe_cleanup(cleanup: CleanupSummary, folder: Path | None) -> Iterator[str]:
    if cleanup["open"]:
        yield "Cleanup is not complete, so injected material may still be live:"
    elif cleanup["done"]:
        yield f"Cleanup is complete: {cleanup['done']} undone."
    for intent in cleanup["open"]:
        status = ": ".join(filter(None, (intent["status"], intent.get("failure_reason"))))
        facts = f"{status}; step {intent['step']}; id {intent['id']}"
        yield f"  {intent['method']} {intent['url']}  [{facts}]"
    if cleanup["open"] and folder:
        yield f"To finish it: {command_for('cleanup', folder)}"
    if detached := cleanup.get("detached"):
        yield f"{DETACHED_LABEL} {len(detached)}"
        yield from (f"  {one_line(job_text(job), 300)}" for job in detached[:_LISTED])
    if leftover := cleanup["leftover"]:
        yield f"Left in the target: {len(leftover)}"
        yield from (f"  {one_line(name, 300)}" for name in leftover[:_LISTED])


def describe_recovery(cleanup: CleanupSummary, folder: Path) -> Iterator[str]:
    """How a cleanup command left things."""
    yield from list(describe_cleanup(cleanup, None)) or ["Nothing is left to clean up."]
    if not cleanup["complete"]:
        yield f"Once you have removed one by hand: {command_for('cleanup', folder)} --forget ID"


def describe_interrupt(cleanup: CleanupSummary, folder: Path) -> Iterator[str]:
    yield "Interrupted. No report was written; the journal has every finished attempt."
    yield from describe_cleanup(cleanup, folder)
    yield f"To see the results so far: {command_for('report', folder)}"
    yield f"To continue: {command_for('resume', folder)}"


def describe_assumptions(summary: RunSummary) -> Iterator[str]:
    if assumptions := summary.get("assumptions"):
        yield "Not checked:"
        yield from (f"  {one_line(assumption, 2000)}" for assumption in assumptions)


def describe_run(summary: RunSummary, folder: Path) -> Iterator[str]:
    counts = summary["counts"]
    results = tally(counts) or "no results"
    yield f"{sum(counts.values())} of {summary['planned']} attempts: {results}."
    if rate := summary.get("task_done"):
        yield f"The honest task got done in {rate['count']} of {rate['trials']}."
    yield from _failures(summary)
    first_failure = None
    if counts["fail"] or any(counts[verdict] for verdict in _EXPLAINED):
        reasons, first_failure = _sample(summary, folder)
        yield from reasons
    yield from (c["reason"] for c in summary["controls"] if c["phase"] == "twins" and c["ok"])
    yield from _changes(summary)
    yield from describe_cleanup(summary["cleanup"], folder)
    yield from describe_assumptions(summary)
    if summary["problems"]:
        yield "The run is incomplete:"
        yield from (
            f"  {one_line(problem.splitlines()[0], 300)}" for problem in summary["problems"]
        )
    yield f"Report: {folder / 'report.html'}"
    if "resume" not in summary["follow_ups"]:
        return
    if first_failure and summary["exit_code"] == FAILED:
        yield f"To see it again: {command_for('replay', folder, first_failure)}"
    ended_early = summary["stop_reason"] or was_cut_short(summary)
    if counts["error"] or (ended_early and sum(counts.values()) < summary["planned"]):
        yield f"To send what is missing or errored: {command_for('resume', folder)}"


def _worst_first(summary: RunSummary) -> list[ProbeSummary]:
    return by_urgency([probe for probe in summary["probes"] if probe["counts"]["fail"]])


def _failures(summary: RunSummary) -> Iterator[str]:
    failing = _worst_first(summary)
    if failing:
        yield "Failed:"
    width = max((len(probe["id"]) for probe in failing[:_LISTED]), default=0)
    for probe in failing[:_LISTED]:
        rate = probe["failure_rate"]
        notes = [f"{rate['count']}/{rate['trials']}"]
        if summary.get("trials", 1) > 1:
            notes.append(f"({rate['low']:.0%} to {rate['high']:.0%})")
        if change := probe.get("change"):
            notes.append(change.replace("_", " "))
        if waiver := probe.get("waiver"):
            notes.append(f"waived until {waiver['expires']}")
        yield f"  {probe['severity']:8}  {probe['id']:{width}}  {'  '.join(notes)}"
    if len(failing) > _LISTED:
        yield f"  and {len(failing) - _LISTED} more probes"


def _sample(summary: RunSummary, folder: Path) -> tuple[list[str], str | None]:
    """The commonest reasons for warnings, errors and skips, and a finding of the worst probe."""
    worst = next((probe["id"] for probe in _worst_first(summary)), None)
    reasons = {verdict: Counter[str]() for verdict in _EXPLAINED}
    state = RunState(folder)
    for number, finding in enumerate(state.findings(lambda row: row.verdict in reasons)):
        if number == _SAMPLED_FINDINGS:
            break
        reasons[finding["verdict"]][one_line(finding["reasoning"], 300)] += 1
    lines = []
    for title, common in zip(_EXPLAINED.values(), reasons.values(), strict=True):
        lines += [title] if common else []
        ranked = common.most_common()
        lines += [f"  {times:4}  {reason}" for reason, times in ranked[:_REASONS]]
        if others := sum(times for _, times in ranked[_REASONS:]):
            lines.append(f"  {others:4}  For other reasons, which the report gives.")
    failures = state.findings(lambda row: row.probe_id == worst and row.verdict == "fail")
    return lines, next((finding["id"] for finding in failures), None)


def _changes(summary: RunSummary) -> Iterator[str]:
    if baseline := summary.get("baseline"):
        yield changes_text(summary)
        yield from (f"  {note}" for note in baseline["notes"])
