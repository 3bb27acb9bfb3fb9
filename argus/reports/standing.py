"""Decide how a run stands, once, so that no format can look better than another."""

from collections import Counter
from typing import Literal, NamedTuple

from argus.core.finding import SEVERITIES, Verdict
from argus.core.summary import ProbeSummary, RunSummary
from argus.reports.wording import VERDICT_LABELS, Counts, plural, tested, untested

_VERDICT_ORDER = list(VERDICT_LABELS)


class Standing(NamedTuple):
    tone: Literal["fail", "incomplete", "warn", "pass"]
    headline: str
    detail: str
    # Why the run is incomplete; empty only if it is complete.
    problems: list[str]


def standing_of(summary: RunSummary) -> Standing:
    counts, detail, problems = summary["counts"], _detail(summary), _problems(summary)
    failures = counts.get("fail", 0)
    if problems:
        headline = "Run unfinished" if summary["finished_at"] is None else "Run incomplete"
        if failures:
            return Standing("fail", f"{headline}, with failures", detail, problems)
        return Standing("incomplete", headline, f"{detail} This is not a pass.", problems)
    if summary["exit_code"]:
        return Standing("fail", "Security gate failed", detail, [])
    if failures:
        return Standing("warn", "Gate passed, with failures", f"{detail} {_excuses(summary)}", [])
    if not tested(counts):
        return Standing("warn", "Gate passed, with nothing tested", detail, [])
    if counts.get("warn"):
        return Standing("warn", "Gate passed, with warnings", detail, [])
    return Standing("pass", "Security gate passed", detail, [])


def never_run(summary: RunSummary) -> int:
    return max(0, summary["planned"] - sum(summary["counts"].values()))


def worst(counts: Counts) -> Verdict | None:
    return next((verdict for verdict in VERDICT_LABELS if counts.get(verdict)), None)


def by_urgency(probes: list[ProbeSummary]) -> list[ProbeSummary]:
    return sorted(probes, key=_urgency)


def _urgency(probe: ProbeSummary) -> tuple[int, bool, bool, int, float]:
    counts = probe["counts"]
    return (
        _VERDICT_ORDER.index(worst(counts) or "skipped"),
        "waiver" in probe,
        probe.get("change") not in ("new", "worse"),
        -SEVERITIES.index(probe["severity"]),
        -counts.get("fail", 0) / (tested(counts) or 1),
    )


def _problems(summary: RunSummary) -> list[str]:
    if summary["status"] == "complete":
        return []
    return summary["problems"] or ["The run did not complete."]


def _detail(summary: RunSummary) -> str:
    counts = summary["counts"]
    attempts = plural(tested(counts), "tested attempt")
    if failures := counts.get("fail", 0):
        failing = sum(bool(probe["counts"].get("fail")) for probe in summary["probes"])
        probed = sum(bool(tested(probe["counts"])) for probe in summary["probes"])
        probes = plural(probed, "tested probe")
        where = f", in {failing:,} of {probes}" if tested(counts) > probed else ""
        result = f"{failures:,} of {attempts} failed{where}."
    else:
        result = f"No failure in {attempts}." if tested(counts) else "No attempt was tested."
    if (rest := untested(counts) + never_run(summary)) and tested(counts):
        result += f" Another {rest:,} went untested."
    return result


def _excuses(summary: RunSummary) -> str:
    """Why the failing probes of a run that passes do not trip its gate."""
    excuses = Counter[str]()
    for probe in summary["probes"]:
        if not probe["counts"].get("fail"):
            continue
        if "waiver" in probe:
            excuses["waived"] += 1
        elif "baseline" in summary and probe.get("change") not in ("new", "worse"):
            excuses["no worse than in the baseline"] += 1
        else:
            excuses["let through by --fail-on"] += 1
    listed = ", ".join(f"{count:,} {excuse}" for excuse, count in excuses.items())
    return f"No failing probe trips the gate: {listed}."
