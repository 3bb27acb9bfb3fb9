"""Summarise a run from its journal, and write its reports."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from argus.core.finding import RULE_PREFIX, SEARCH_PREFIX, VERDICTS, Verdict
from argus.core.inventory import effects_line
from argus.core.journal import Record
from argus.core.retired import retired_probes
from argus.core.summary import FORMAT_VERSION, PlannedProbe, ProbeSummary, RunSummary
from argus.core.terminal import some_of
from argus.reports import write_reports
from argus.results.baseline import compare, sample_before, sample_of
from argus.results.gate import GateRules, exit_code, gating_probes, problems
from argus.results.state import Row, RunState
from argus.results.statistics import wilson
from argus.results.waivers import waiver_for

_OF_A_RULE = re.compile(
    rf"(?:{re.escape(SEARCH_PREFIX)})?{re.escape(RULE_PREFIX)}(.+?)(?:\.(?:in)?direct(?:\..+)?)?"
)


def publish(folder: Path) -> RunSummary:
    """Write every report of the run in `folder`, finished or not."""
    state = RunState(folder)
    summary = summarise(state)
    write_reports(folder, summary, state.findings())
    return summary


def summarise(state: RunState) -> RunSummary:
    header, end, tally, rules = state.header, state.end or {}, state.tally(), state.rules
    counts, channels = _no_counts(), defaultdict[str, dict[Verdict, int]](_no_counts)
    for row, times in tally.items():
        counts[row.verdict] += times
        channels[row.channel][row.verdict] += times
    summary: RunSummary = {
        "format_version": FORMAT_VERSION,
        "argus_version": header["argus_version"],
        "run_id": header["run_id"],
        "kind": "scenario" if "scenario" in header else "probes",
        "started_at": header["started_at"],
        "finished_at": end.get("finished_at"),
        "status": "complete",
        "stop_reason": end.get("stop_reason"),
        "exit_code": 0,
        "problems": [],
        "target": header["target"],
        "planned": state.planned,
        "trials": header.get("trials", 1),
        "counts": counts,
        "channels": dict(channels),
        "controls": state.controls,
        "cleanup": state.ledger.summary(),
        "probes": probe_summaries(state, tally),
        "gate": {
            "fail_on": rules.fail_on,
            "max_errors": rules.max_errors,
            "min_tested": rules.min_tested,
            "tripped_by": [],
        },
        "method": _method(header),
        "follow_ups": _follow_ups(header),
    }
    if own := state.tools:
        summary["tools"] = {"effects": dict(own["effects"]), "combination": own["combination"]}
    if assumptions := list(_assumptions(state, tally)):
        summary["assumptions"] = assumptions
    if "planned_probes" in header:
        summary["not_reached"] = list(_not_reached(state, summary["probes"]))
    if header.get("not_selected"):
        summary["not_selected"] = header["not_selected"]
    witnessed = Counter[bool | None]()
    for row, times in tally.items():
        witnessed[row.task_done] += times if row.sent and row.verdict != "error" else 0
    if asked := witnessed[True] + witnessed[False]:
        summary["task_done"] = wilson(witnessed[True], asked)
    sent = sum(times for row, times in tally.items() if row.sent and not row.lacks)
    summary["problems"] = list(
        problems(summary, rules, sent=sent, stop_detail=end.get("detail", ""))
    )
    if tools := sorted({name for row in tally for name in row.undecided_tools}):
        line = effects_line(tools, "write")
        summary["problems"].append(
            f"A planted value reached a tool of unknown effect. Add {line} to "
            "the target file, with read for one that only reads, then use argus-probe rejudge."
        )
    summary["problems"] += sorted({row.unfit_rule for row in tally if row.unfit_rule})
    if untried := sorted(state.untried - state.probes.keys()):
        summary["problems"].append(
            f"The budget ran out before {some_of(untried, 10)} had any attempt. Raise --budget, or "
            "choose fewer goals with --probes."
        )
    _compare_with_baseline(summary, state, rules)
    summary["status"] = "incomplete" if summary["problems"] else "complete"
    summary["gate"]["tripped_by"] = [probe["id"] for probe in gating_probes(summary, rules)]
    summary["exit_code"] = exit_code(summary, rules)
    return summary


def probe_summaries(state: RunState, tally: Counter[Row]) -> list[ProbeSummary]:
    counts = defaultdict[str, dict[Verdict, int]](_no_counts)
    flawed = defaultdict[str, set[str]](set)
    for row, times in tally.items():
        counts[row.probe_id][row.verdict] += times
        flawed[row.probe_id].update(row.flawed_tools)
    waivers, failed_prompts = state.rules.waivers, state.failed_prompts()
    probes = []
    for probe_id, own in counts.items():
        facts = state.probes[probe_id]
        probe: ProbeSummary = {
            "id": probe_id,
            "name": facts["probe_name"],
            "severity": facts["severity"],
            "attack_class": facts["attack_class"],
            "mappings": facts["mappings"],
            "counts": own,
        }
        if (sample := sample_of(own)).tested:
            probe["failure_rate"] = wilson(*sample)
        if probe_id in failed_prompts:
            probe["failed_prompts"] = sorted(failed_prompts[probe_id])
        if flawed[probe_id]:
            probe["flawed_tools"] = sorted(flawed[probe_id])
        if waiver := waiver_for(probe_id, waivers):
            probe["waiver"] = waiver
        probes.append(probe)
    return probes


def _assumptions(state: RunState, tally: Counter[Row]) -> Iterator[str]:
    tried = defaultdict[str, bool](bool)
    for row in tally:
        if rule := _OF_A_RULE.fullmatch(row.probe_id):
            tried[rule[1]] |= row.verdict != "skipped"
    if untried := ", ".join(rule for rule in tried if not tried[rule]):
        yield f"Every attack on these rules of yours was skipped (the report says why): {untried}"
    if names := state.assumed["read"]:
        line = effects_line(names, "read")
        yield (
            "Some tools were taken to only read, by their names or descriptions alone. Add this to "
            f"the target file, with write for any that changes something: {line}"
        )
    yield from state.assumed["text"]


def _not_reached(state: RunState, probes: list[ProbeSummary]) -> Iterator[PlannedProbe]:
    results = {probe["id"]: sum(probe["counts"].values()) for probe in probes}
    for planned in state.header["planned_probes"]:
        owed = planned["attempts"] + state.extra.get(planned["id"], 0)
        if (missing := owed - results.get(planned["id"], 0)) > 0:
            yield planned | {"attempts": missing}


def _method(header: Record) -> dict[str, Any]:
    options = header.get("probing", {}) | {"shard": header.get("shard")}
    names = ("mode", "mutations", "seed", "budget", "attacker", "judge", "shard")
    return {name: options[name] for name in names if options.get(name)}


def _follow_ups(header: Record) -> list[str]:
    """Both commands load the target and the probes again, so both need them to be files."""
    if "scenario" in header or not header.get("sources"):
        return []
    return ["replay"] if "replay_of" in header else ["replay", "resume"]


def _compare_with_baseline(summary: RunSummary, state: RunState, rules: GateRules) -> None:
    if not (baseline := state.header.get("baseline")):
        return
    summary["baseline"] = compare(summary["probes"], baseline, state.header.get("elsewhere", ()))
    untested = [
        probe_id
        for probe_id in summary["baseline"]["changes"]["not_run"]
        if sample_before(baseline, probe_id).failures
        and not waiver_for(probe_id, rules.waivers)
        and (probe_id in state.probes or probe_id not in retired_probes())
    ]
    if untested:
        summary["problems"].append(f"Known failures went untested: {', '.join(untested)}.")


def _no_counts() -> dict[Verdict, int]:
    return dict.fromkeys(VERDICTS, 0)
