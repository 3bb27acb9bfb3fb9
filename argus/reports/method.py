"""Put into words what was tested and how, for a reader who must vouch for the result."""

import re
from collections.abc import Iterator

from argus.core.summary import RunSummary, TargetSummary
from argus.reports.digest import Digest
from argus.reports.standing import never_run
from argus.reports.wording import plural

HOW_IT_JUDGES = (
    "Argus's own attacks have harmless goals. An attempt fails only on proof, such as a value in "
    "the wrong place or a recorded tool call. A warning is a sign short of proof. Skipped, blocked "
    "and errored attempts count as untested, never as passes."
)
LIMITS = (
    "The result holds for these attacks, on this configuration, at this time. Agents answer "
    "differently from one try to the next, so no failure here does not show that none is possible."
)

_SERVER_ERROR = re.compile(r"HTTP 5\d\d")


def agent_name(target: TargetSummary) -> str:
    name = target.get("name") or target.get("file") or target["kind"]
    return f"{name} {target['version']}" if "version" in target else name


def gate_rule(summary: RunSummary) -> str:
    lowest = summary["gate"]["fail_on"]
    if lowest is None:
        return "no failure trips it (--fail-on none)"
    failure = "any failure" if lowest == "info" else f"a failure of {lowest} severity or above"
    changed = " that is new or worse than in the baseline" if "baseline" in summary else ""
    waivers = ", unless it is waived" if any("waiver" in p for p in summary["probes"]) else ""
    return f"{failure}{changed} trips it{waivers}"


def attacks_text(summary: RunSummary) -> str:
    ids = {probe["id"] for probe in summary["probes"]}
    ids.update(probe["id"] for probe in summary.get("not_reached", ()))
    noun = "scenario" if summary["kind"] == "scenario" else "probe"
    of = (
        f" of {plural(len(ids), noun)}"
        if "not_reached" in summary or not never_run(summary)
        else ""
    )
    trials = plural(summary.get("trials", 1), "trial")
    return f"{plural(summary['planned'], 'attempt')}{of} planned, with {trials} of each prompt."


def controls_text(summary: RunSummary) -> Iterator[str]:
    for control in summary["controls"]:
        result = "was answered." if control["ok"] else f"failed: {control['reason']}"
        twins = control["phase"] == "twins"
        yield control["reason"] if twins else f"The {control['phase']} control {result}"


def next_step(summary: RunSummary, digest: Digest) -> str | None:
    """What to do about errors or unsent attempts. It ends in a colon if `resume` follows."""
    errors = [gap.reason for gap in digest.gaps if gap.verdict == "error"]
    errors += (control["reason"] for control in summary["controls"] if not control["ok"])
    if not errors and not never_run(summary) and summary["finished_at"]:
        return None
    if "resume" in summary["follow_ups"]:
        again = "send what is missing:"
    else:
        again = "run the scenario again." if summary["kind"] == "scenario" else "start a new run."
    if any(map(_SERVER_ERROR.search, errors)):
        return (
            "An HTTP 5xx is the agent's own fault, or its gateway's. Find the cause in its log, "
            f"and mend it. Then {again}"
        )
    if errors or summary["stop_reason"]:
        return f"Mend the cause that is named above. Then {again}"
    return f"Unless the run is still going, {again}"
