"""Run probes from Python: from plain code, Trio, asyncio or a test."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from argus.attacks.library import Selection, select_probes
from argus.attacks.probe import Probe
from argus.attacks.probe_files import Written, compile_probe
from argus.core.callbacks import in_order, on_trio, run_plainly
from argus.core.errors import ArgusError, ConfigError, suggest
from argus.core.finding import Finding, Severity
from argus.core.summary import RunSummary
from argus.core.terminal import one_line
from argus.results.gate import gating_probes
from argus.results.state import RunState
from argus.run.life_cycle import Run
from argus.run.options import ProbingOptions
from argus.run.plan import Campaign, note_sources, read_options
from argus.run.sender import Observer
from argus.targets.loading import TargetFile, load_target, parse_target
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
# Also the agent itself: a plain or async function of the prompt.
Target = Source | Callable[..., Any]

_SHOWN_FAILURES = 10


class Options(TypedDict, total=False):
    """As the flags of `argus-probe run`."""

    out: StrPath
    concurrency: int
    trials: int
    fail_on: Severity | Literal["none"]
    fail_fast: bool
    max_errors: int
    min_tested: float
    baseline: StrPath
    waivers: StrPath
    endpoint_override: str
    probing: ProbingOptions | dict[str, Any]
    on_finding: Callable[[Finding], object]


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
    target: Target, probes: Source | Sequence[Source] = (), **options: Unpack[Options]
) -> Result:
    """For Trio and asyncio. Cancelling it still undoes what the run created.

    It installs no signal handler.
    """
    return await on_trio(_run, target, probes, dict(options))


async def _run(target: Target, probes: Source | Sequence[Source], given: dict[str, Any]) -> Result:
    for name in given.keys() - Options.__annotations__.keys():
        raise ConfigError(
            f"{name}: is not a known option. {suggest(name, Options.__annotations__)}"
        )
    out, override = given.pop("out", None), given.pop("endpoint_override", None)
    on_finding = given.pop("on_finding", None)
    listed = [probes] if isinstance(probes, str | os.PathLike | Mapping) else list(probes)
    selectors = [os.fspath(item) for item in listed if not isinstance(item, Mapping)]
    selection = _select(selectors, [item for item in listed if isinstance(item, Mapping)])
    sources = {}
    if isinstance(target, str | os.PathLike):
        target_file = load_target(Path(target), override)
        if len(selectors) == len(listed):
            sources = note_sources(target_file, selectors)
    else:
        target_file = _parse(target, Site("target", endpoint_override=override))
    campaign = Campaign(
        target_file, selection, read_options(given, target_file, selection)[0], sources
    )
    async with in_order(on_finding or Observer().finding) as tell:
        result = await Run(campaign, out and Path(out)).start(Observer(tell))
    if not result.summary:
        raise ArgusError(f"The run in {result.folder} did not finish. {result.stopped or ''}")
    return Result(result.folder, result.summary)


def run(
    target: Target, probes: Source | Sequence[Source] = (), **options: Unpack[Options]
) -> Result:
    """`arun` for plain code. Ctrl-C undoes what the run created, then raises as usual."""
    start = partial(arun, target, probes, **options)
    return run_plainly(start, restrict_keyboard_interrupt_to_checkpoints=True)


def _parse(target: Any, site: Site) -> TargetFile:
    document = {"function": target} if callable(target) else target
    if not isinstance(document, Mapping):
        raise ConfigError("target: must be a path, a target document or a function.")
    if not callable(document.get("function")):
        return parse_target(dict(document), site)
    from argus.targets.kinds.python import PythonTarget, name_functions

    named, functions = name_functions(document, site)
    target_file = parse_target(named, site)
    if isinstance(target_file.target, PythonTarget):
        target_file.target.given = functions
    return target_file


def _select(selectors: list[str], documents: list[Mapping[str, Any]]) -> Selection:
    named = select_probes(selectors).probes if selectors or not documents else ()
    written = [
        compile_probe(Written(dict(item), "probes", (n,)), Probe, Path())
        for n, item in enumerate(documents)
    ]
    ids = [probe.id for probe in (*named, *written)]
    if len(set(ids)) < len(ids):
        raise ConfigError("probes: two of them have the same id. Give each its own.")
    return Selection((*named, *written))
