"""Turn what an operator asked for into one campaign a target, before any of them starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Literal

from argus.campaign.plan import Campaign, RunOptions, plan_campaign
from argus.campaign.prober import ProbingOptions
from argus.campaign.runner import Observer, RunResult, run_campaign
from argus.campaign.sources import note_sources
from argus.core.errors import ConfigError, suggest
from argus.core.finding import SEVERITIES, Severity
from argus.core.redaction import Redactor
from argus.probes.library import Selection, select_probes
from argus.runs.baseline import load_baseline
from argus.runs.folder import check_unused, make_folder
from argus.runs.gate import GateRules
from argus.runs.waivers import load_waivers
from argus.targets.loading import TargetFile, load_target


@dataclass(frozen=True)
class RunRequest:
    probes: Sequence[str] = ()
    concurrency: int | None = None
    trials: int = 1
    fail_on: Severity | Literal["none"] = "info"
    max_errors: int = 0
    min_tested: float = 80
    baseline: Path | None = None
    waivers: Path | None = None
    shard: tuple[int, int] | None = None
    endpoint_override: str | None = None
    probing: ProbingOptions = field(default_factory=ProbingOptions)

    def __post_init__(self) -> None:
        if self.fail_on not in (*SEVERITIES, "none"):
            raise ConfigError(f"fail_on is not a severity. {suggest(self.fail_on, SEVERITIES)}")
        if self.trials < 1 or (self.concurrency is not None and self.concurrency < 1):
            raise ConfigError("trials and concurrency must be at least 1.")
        if not 0 <= self.min_tested <= 100:
            raise ConfigError("--min-tested must be a percentage from 0 to 100.")


@dataclass(frozen=True)
class PlannedRun:
    name: str
    campaign: Campaign
    out: Path | None
    notes: Sequence[str]

    def warnings(self) -> list[str]:
        return [*self.notes, *self.campaign.budget_warnings(self.campaign.schedule)]

    async def start(self, observer: Observer) -> RunResult:
        return await run_campaign(self.campaign, self.out, observer)


def plan_batch(
    targets: Sequence[Path], request: RunRequest, out: Path | None, *, dry_run: bool = False
) -> list[PlannedRun]:
    """With several targets, `out` and a baseline folder have a subfolder for each."""
    target_files = [load_target(path, request.endpoint_override) for path in targets]
    selection = select_probes(request.probes)
    names = _distinct_names(targets)
    runs = []
    for path, target_file, name in zip(targets, target_files, names, strict=True):
        own = request
        if len(targets) > 1 and request.baseline and (request.baseline / name).is_dir():
            own = replace(request, baseline=request.baseline / name)
        options, notes = run_options(own, target_file, selection)
        sources = note_sources(path, request.probes, request.endpoint_override)
        if dry_run:
            campaign = Campaign(target_file, selection, options, target_file.sketch(), Redactor())
        else:
            campaign = plan_campaign(target_file, selection, options, sources)
        runs.append(PlannedRun(name, campaign, out, notes))
    if len(runs) == 1 or dry_run:
        return runs
    parent = make_folder(out)
    return [replace(run, out=check_unused(parent / run.name)) for run in runs]


def run_options(
    request: RunRequest, target_file: TargetFile, selection: Selection
) -> tuple[RunOptions, list[str]]:
    """Read the files that the request names. Also returns warnings about them."""
    fail_on = None if request.fail_on == "none" else request.fail_on
    gate, notes = GateRules(fail_on, request.max_errors, request.min_tested), list[str]()
    identity = target_file.target.identity
    baseline = load_baseline(request.baseline, identity) if request.baseline else None
    if request.waivers:
        known = [
            *(probe.id for probe in selection.probes),
            *(baseline["probes"] if baseline else ()),
        ]
        waivers, notes = load_waivers(request.waivers, known, date.today())
        gate = replace(gate, waivers=waivers)
    options = RunOptions(
        request.concurrency, request.trials, request.shard, request.probing, gate, baseline
    )
    return options, notes


def _distinct_names(targets: Sequence[Path]) -> list[str]:
    names: list[str] = []
    for path in targets:
        name, number = path.stem, 1
        while name in names:
            number += 1
            name = f"{path.stem}-{number}"
        names.append(name)
    return names
