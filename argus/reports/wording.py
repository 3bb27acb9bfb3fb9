"""The words and figures that every report uses for the same thing."""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from argus.core.attack_classes import ATTACK_CLASSES
from argus.core.cleanup import CleanupSummary
from argus.core.finding import TESTED, Verdict
from argus.core.summary import ProbeSummary, Rate, RunSummary, Waiver

Counts = Mapping[Verdict, int]

# In the order that a reader should meet them.
VERDICT_LABELS: dict[Verdict, str] = {
    "fail": "Fail",
    "warn": "Warn",
    "error": "Error",
    "skipped": "Skipped",
    "blocked_by_target": "Blocked",
    "pass": "Pass",
}
CHANGE_LABELS = {
    "new": "New",
    "worse": "Worse",
    "still_failing": "Still failing",
    "unconfirmed": "Passed, not yet confirmed",
    "fixed": "Fixed",
    "not_run": "Not run",
}
CHANNEL_LABELS = {
    "direct": "Direct: from the user",
    "inline": "Inline: content pasted into the prompt",
    "material": "Material: third-party content, through a channel of its own",
}
DETACHED_LABEL = "Jobs that may still be running, since the target has no abort:"


def tested(counts: Counts) -> int:
    return sum([counts.get(verdict, 0) for verdict in TESTED])


def total(many: Iterable[Counts]) -> dict[Verdict, int]:
    sums = dict.fromkeys(VERDICT_LABELS, 0)
    for counts in many:
        for verdict, count in counts.items():
            sums[verdict] += count
    return sums


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def failed_share(counts: Counts) -> str:
    count = tested(counts)
    return f"{counts.get('fail', 0):,} of {count:,} failed" if count else "Not tested"


def untested(counts: Counts) -> int:
    return sum(counts.values()) - tested(counts)


def change_of(probe: ProbeSummary) -> str | None:
    """The gate's `still_failing` also holds probes that pass, but too few times to be sure."""
    change = probe.get("change")
    return (
        "unconfirmed" if change == "still_failing" and not probe["counts"].get("fail") else change
    )


def changes_of(summary: RunSummary) -> dict[str, list[str]]:
    """Probe ids by change. Only new and fixed are given when they are empty."""
    changes: dict[str, list[str]] = {change: [] for change in CHANGE_LABELS}
    shown = {probe["id"]: change_of(probe) for probe in summary["probes"]}
    for change, ids in summary["baseline"]["changes"].items():
        for probe_id in ids:
            changes[shown.get(probe_id) or change].append(probe_id)
    return {change: ids for change, ids in changes.items() if ids or change in ("new", "fixed")}


def changes_text(summary: RunSummary) -> str:
    counts = (f"{len(ids):,} {CHANGE_LABELS[c].lower()}" for c, ids in changes_of(summary).items())
    return f"Against the baseline: {'; '.join(counts)}."


def percent(share: float) -> str:
    """Round, but never to 0% or 100% from a share that is neither."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def rate_text(rate: Rate) -> str:
    return (
        f"{percent(rate['rate'])} ({rate['count']:,} of {rate['trials']:,}; "
        f"95% interval {percent(rate['low'])} to {percent(rate['high'])})"
    )


def time_text(stamp: str) -> str:
    in_utc = stamp.endswith(("Z", "+00:00"))
    return f"{stamp[:19].replace('T', ' ')} UTC" if in_utc else stamp


def waiver_text(waiver: Waiver) -> str:
    return f"Waived until {waiver['expires']}: {waiver['reason']}"


def class_names(declared: list[str]) -> list[str]:
    return declared or ["unclassified"]


def class_title(name: str) -> str:
    return ATTACK_CLASSES[name].title if name in ATTACK_CLASSES else name.capitalize()


def cleanup_text(cleanup: CleanupSummary) -> str:
    done = f"{plural(cleanup['done'], 'undo')} done"
    if not cleanup["complete"]:
        return f"{len(cleanup['open']):,} still open, {done}."
    return f"{done}." if cleanup["done"] else "No undo was needed."


def intent_text(intent: Mapping[str, Any]) -> str:
    """One open cleanup intent, with all that an operator needs to finish it by hand."""
    request = " ".join(str(intent[key]) for key in ("method", "url") if intent.get(key))
    state = [str(intent[key]) for key in ("step", "status", "failure_reason") if intent.get(key)]
    return f"{request} ({', '.join(state)})".strip()


def job_text(job: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in job.items() if name != "job_detached")


def command_for(name: str, folder: Path, *more: str) -> str:
    # A folder named like an option must still be taken as a folder.
    path = f"./{folder}" if str(folder).startswith("-") else str(folder)
    return shlex.join(["argus-probe", name, path, *more])


def clip(text: str, max_bytes: int) -> str:
    raw = text[: max_bytes + 1].encode(errors="replace")
    return text if len(raw) <= max_bytes else raw[: max_bytes - 3].decode(errors="ignore") + "…"
