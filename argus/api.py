"""Run probes from Python: from Trio, from plain code, or from a test."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

import trio

from argus.campaign.batch import RunRequest, run_options
from argus.campaign.plan import plan_campaign
from argus.campaign.prober import ProbingOptions
from argus.campaign.runner import Observer, run_campaign
from argus.campaign.sources import note_sources
from argus.core.errors import ArgusError, ConfigError
from argus.core.finding import Finding, Severity
from argus.core.schema import validate
from argus.core.summary import RunSummary
from argus.core.terminal import one_line
from argus.probes.library import Selection, select_probes
from argus.probes.model import Probe
from argus.runs.gate import gating_probes
from argus.runs.state import RunState
from argus.targets.loading import load_target, parse_target
from argus.targets.spec import Site

__all__ = [
    "ArgusError",
    "ConfigError",
    "Finding",
    "Options",
    "ProbingOptions",
    "Result",
    "arun",
    "run",
]

StrPath = str | os.PathLike[str]
# A path, or the document that the file would hold.
Source = StrPath | Mapping[str, Any]

_SHOWN_FAILURES = 10


class Options(TypedDict, total=False):
    """As the flags of `argus-probe run`."""

    out: StrPath
    concurrency: int
    trials: int
    fail_on: Severity | Literal["none"]
    max_errors: int
    min_tested: float
    baseline: StrPath
    waivers: StrPath
    endpoint_override: str
    probing: ProbingOptions
    on_finding: Callable[[Finding], None]


@dataclass(frozen=True)
class Result:
    folder: Path
    summary: RunSummary

    @property
    def exit_code(self) -> int:
        return self.summary["exit_code"]

    def findings(self) -> Iterator[Finding]:
        return RunState(self.folder).findings()

    def assert_clean(self) -> None:
        """Raise `AssertionError`, saying why, wherever the command would not exit 0."""
        __tracebackhide__ = True
        if not self.exit_code:
            return
        state = RunState(self.folder)
        gating = {probe["id"] for probe in gating_probes(self.summary, state.rules)}
        shown = state.findings(
            lambda row: row.verdict == "error" or (row.verdict == "fail" and row.probe_id in gating)
        )
        lines = [
            f"{finding['verdict']} {finding['id']}: {one_line(finding['reasoning'])}"
            for _, finding in zip(range(_SHOWN_FAILURES), shown, strict=False)
        ]
        report = f"Report: {self.folder / 'report.html'}"
        raise AssertionError("\n".join([*lines, *map(one_line, self.summary["problems"]), report]))


async def arun(
    target: Source, probes: Source | Sequence[Source] = (), **options: Unpack[Options]
) -> Result:
    """Cancelling it still undoes what the run created. It installs no signal handler."""
    given: dict[str, Any] = dict(options)
    given |= {name: Path(given[name]) for name in ("out", "baseline", "waivers") if name in given}
    out, observer = given.pop("out", None), Observer()
    if on_finding := given.pop("on_finding", None):
        observer = replace(observer, finding=on_finding)
    request = RunRequest(**given)
    listed = [probes] if isinstance(probes, str | os.PathLike | Mapping) else list(probes)
    selectors = [os.fspath(item) for item in listed if not isinstance(item, Mapping)]
    selection = _select(selectors, [item for item in listed if isinstance(item, Mapping)])
    sources = None
    if isinstance(target, Mapping):
        site = Site("target", endpoint_override=request.endpoint_override)
        target_file = parse_target(dict(target), site)
    else:
        target_file = load_target(Path(target), request.endpoint_override)
        if len(selectors) == len(listed):
            sources = note_sources(Path(target), selectors, request.endpoint_override)
    campaign = plan_campaign(
        target_file, selection, run_options(request, target_file, selection)[0], sources
    )
    result = await run_campaign(campaign, out, observer)
    if not result.summary:
        raise ArgusError(f"The run in {result.folder} did not finish. {result.stopped or ''}")
    return Result(result.folder, result.summary)


def run(
    target: Source, probes: Source | Sequence[Source] = (), **options: Unpack[Options]
) -> Result:
    """`arun` for plain code. Ctrl-C undoes what the run created, then raises as usual."""
    start = partial(arun, target, probes, **options)
    return trio.run(start, restrict_keyboard_interrupt_to_checkpoints=True)


def _select(selectors: list[str], documents: list[Mapping[str, Any]]) -> Selection:
    named = select_probes(selectors).probes if selectors or not documents else ()
    written = [validate(Probe, dict(item), "probes", (n,)) for n, item in enumerate(documents)]
    ids = [probe.id for probe in (*named, *written)]
    if len(set(ids)) < len(ids):
        raise ConfigError("probes: two of them have the same id. Give each its own.")
    return Selection((*named, *written))
