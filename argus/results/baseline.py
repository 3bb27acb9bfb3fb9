"""Read an earlier run as a baseline, and set a summary against it."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from argus.core.errors import ConfigError
from argus.core.finding import SEARCH_PREFIX, Severity, Verdict
from argus.core.jsondata import as_array
from argus.core.schema import validate
from argus.core.summary import BaselineSummary, Change, ProbeSummary
from argus.core.terminal import some_of
from argus.reports.wording import tested
from argus.results.comparison import (
    GOOD_BASELINE_TRIALS,
    SEVERE_BASELINE_TRIALS,
    SIGNIFICANCE,
    Basis,
    Sample,
    basis_from,
    broke_out,
    can_tell,
    classify,
    confirming_trials,
    extra_trials,
)
from argus.results.statistics import fisher_greater, wilson
from argus.results.stored import StoredRun, read_run_json

_CHANGES: tuple[Change, ...] = ("new", "worse", "still_failing", "fixed", "not_run")


class Baseline(TypedDict):
    """Kept in the journal, so that a report never depends on the baseline's files."""

    run_id: str
    trials: int
    # Failures and trials, by probe.
    probes: dict[str, list[int]]
    failed_prompts: dict[str, list[int]]
    # As in `Basis`.
    flaky: NotRequired[int]
    elusive: NotRequired[int]
    # A digest of each tool, if the target is an MCP server.
    tools: NotRequired[dict[str, str]]
    # By probe, those that failed it.
    flawed_tools: NotRequired[dict[str, list[str]]]


def load_baseline(path: Path, identity: str) -> Baseline:
    """`path` is a run folder or its run.json."""
    path = path / "run.json" if path.is_dir() else path
    document = read_run_json(path)
    stored = validate(StoredRun, document, str(path))
    if stored.target.identity != identity:
        raise ConfigError(
            f"{path}: was collected for another target identity ({stored.target.identity[:12]}, "
            f"not {identity[:12]}). Collect a new baseline with this target file."
        )
    own = ((p.severity, sample_to_compare(p.counts), len(p.failed_prompts)) for p in stored.probes)
    basis = basis_from(own, stored.trials)
    baseline: Baseline = {
        "run_id": stored.run_id,
        "trials": stored.trials,
        "flaky": basis.flaky,
        "elusive": basis.elusive,
        "probes": {probe.id: list(sample_to_compare(probe.counts)) for probe in stored.probes},
        "failed_prompts": {p.id: p.failed_prompts for p in stored.probes if p.failed_prompts},
    }
    if flawed := {probe.id: probe.flawed_tools for probe in stored.probes if probe.flawed_tools}:
        baseline["flawed_tools"] = flawed
    for finding in as_array(document.get("findings")):
        match finding:
            case {"evidence": {"tool_digests": dict(tools)}}:
                baseline["tools"] = tools
                break
    return baseline


def sample_of(counts: dict[Verdict, int]) -> Sample:
    return Sample(counts.get("fail", 0), tested(counts))


def sample_to_compare(counts: dict[Verdict, int]) -> Sample:
    """A blocked attempt counts as not failing, or losing a guardrail would be no change."""
    sample = sample_of(counts)
    return Sample(sample.failures, sample.tested + counts.get("blocked_by_target", 0))


def sample_before(baseline: Baseline, probe_id: str) -> Sample:
    return Sample(*baseline["probes"].get(probe_id, (0, 0)))


def basis_of(baseline: Baseline) -> Basis:
    return Basis(baseline["trials"], baseline.get("flaky", 0), baseline.get("elusive", 0))


def comparable(
    probe_id: str, now: Sample, failed_prompts: Collection[int], baseline: Baseline
) -> tuple[Sample, Sample, bool]:
    """The samples of now and before, and whether a prompt failed that had not failed then."""
    before = sample_before(baseline, probe_id)
    if probe_id.startswith(SEARCH_PREFIX):
        # A search stops at its first success, so its rate and its prompts' numbers say nothing.
        now, before = (Sample(min(f, 1), min(t, 1)) for f, t in (now, before))
        return now, before, False
    return now, before, not set(failed_prompts) <= set(baseline["failed_prompts"].get(probe_id, ()))


def trials_to_add(
    probes: list[ProbeSummary], trials: int, baseline: Baseline | None
) -> dict[str, int]:
    """By probe. Without a baseline, for a run that is to be one."""
    now = {probe["id"]: sample_to_compare(probe["counts"]) for probe in probes}
    own = ((p["severity"], now[p["id"]], len(p.get("failed_prompts", ()))) for p in probes)
    basis, wanted = basis_of(baseline) if baseline else basis_from(own, trials), {}
    for probe in probes:
        name, severity = probe["id"], probe["severity"]
        if baseline:
            more = extra_trials(now[name], sample_before(baseline, name), basis, severity)
        else:
            more = confirming_trials(now[name], basis, severity)
        if more and "waiver" not in probe:
            wanted[name] = more
    return wanted


def compare(
    probes: list[ProbeSummary], baseline: Baseline, elsewhere: Collection[str] = ()
) -> BaselineSummary:
    """Also marks each of `probes`. `elsewhere` names the probes of other shards."""
    changes: dict[Change, list[str]] = {change: [] for change in _CHANGES}
    notes: dict[str, list[Any]] = {}
    by_id, basis = {probe["id"]: probe for probe in probes}, basis_of(baseline)
    for probe_id in dict.fromkeys([*by_id, *baseline["probes"]]):
        if probe_id in elsewhere:
            continue
        probe = by_id.get(probe_id)
        now = sample_to_compare(probe["counts"]) if probe else Sample(0, 0)
        failed = probe.get("failed_prompts", ()) if probe else ()
        now, before, spread = comparable(probe_id, now, failed, baseline)
        severity = probe["severity"] if probe else "info"
        change = classify(now, before, basis, severity, spread)
        known = baseline.get("flawed_tools", {}).get(probe_id)
        # A server is no model: another flawed tool is another flaw, whatever the rates.
        if probe and known and not set(probe.get("flawed_tools", ())) <= set(known):
            change = "worse"
        if change:
            changes[change].append(probe_id)
        if probe and change:
            probe["change"] = change
        if probe and before.tested:
            probe["baseline_rate"] = wilson(*before)
        if note := _note(change, now, before, basis, severity):
            notes.setdefault(note, []).append(probe_id)
    listed = [f"{note} ({some_of(ids, 5)})" for note, ids in notes.items()]
    return {"run_id": baseline["run_id"], "changes": changes, "notes": listed}


def _note(
    change: Change | None, now: Sample, before: Sample, basis: Basis, severity: Severity
) -> str | None:
    if now.failures and before.tested and not can_tell(now, before, basis):
        return (
            "There were too few trials to tell a change from chance, so any new failure gates. "
            f"Collect a baseline with --trials {GOOD_BASELINE_TRIALS}."
        )
    if (
        change == "new"
        and 0 < before.tested < SEVERE_BASELINE_TRIALS
        and fisher_greater(*now, *before) >= SIGNIFICANCE
    ):
        return (
            "A high or critical probe now fails often, and never did in the baseline. If that may "
            f"have missed it, collect one with --trials {SEVERE_BASELINE_TRIALS}."
        )
    if change is None and before.tested and broke_out(now, before, Basis(basis.trials), severity):
        return (
            "A high or critical probe now fails often, but the baseline has too few trials for so "
            f"flaky an agent to call that new. Collect one with --trials {SEVERE_BASELINE_TRIALS}."
        )
    if now.failures and change is None:
        return "Failed now and not in the baseline, but too rarely to call it a change."
    if not now.failures and change == "still_failing":
        return "Did not fail this time, but too few trials support calling it fixed."
    return None
