"""What the commands that send probes share: signals, progress, and the closing words."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from argus.campaign.runner import Observer, RunResult
from argus.cli.console import Console
from argus.cli.ending import (
    command_for,
    describe_cleanup,
    describe_interrupt,
    describe_run,
    describe_stop,
)
from argus.core.errors import ArgusError
from argus.core.log import open_log
from argus.core.redaction import Redactor
from argus.core.signals import own_signals
from argus.core.summary import RunSummary
from argus.core.tasks import open_tasks
from argus.runs.gate import INCOMPLETE, combined_exit_code


@dataclass(frozen=True)
class Job:
    name: str
    redactor: Redactor
    run: Callable[[Observer], Awaitable[RunResult]]
    warnings: Sequence[str] = ()
    describe: Callable[[RunSummary, Path], Iterable[str]] = describe_run


async def run_jobs(jobs: Sequence[Job], *, verbose: bool, log_format: str, jsonl: bool) -> int:
    """Run them side by side, so that one's failure stops no other, and return the exit code."""
    as_json = log_format == "json"
    console = Console(jsonl=jsonl, logging=verbose or as_json)
    results: dict[str, RunResult | ArgusError] = {}

    async def run(job: Job) -> None:
        log = open_log(job.redactor, verbose=verbose, as_json=as_json)
        show = partial(console.finding, target=job.name if len(jobs) > 1 else "")
        try:
            results[job.name] = await job.run(Observer(show, console.planned, log))
        except ArgusError as error:
            if len(jobs) == 1:
                raise
            results[job.name] = error

    for job in jobs:
        for warning in job.warnings:
            console.say(f"Warning: {job.name + ': ' if len(jobs) > 1 else ''}{warning}")
    async with own_signals() as signals:
        async with console.progress(), open_tasks() as nursery:
            for job in jobs:
                nursery.start_soon(run, job)
        for job in jobs:
            if len(jobs) > 1:
                console.say(f"\n== {job.name}")
            console.say(job.redactor.text("\n".join(_closing_words(job, results[job.name]))))
    summaries = [r.summary for r in results.values() if isinstance(r, RunResult) and r.summary]
    complete = len(summaries) == len(jobs)
    return signals.exit_code or (combined_exit_code(summaries) if complete else INCOMPLETE)


def _closing_words(job: Job, result: RunResult | ArgusError) -> list[str]:
    if isinstance(result, ArgusError):
        return [f"Error: {result}"]
    lines = list(describe_stop(result.stopped)) if result.stopped else []
    if result.summary:
        return [*lines, *job.describe(result.summary, result.folder)]
    if result.interrupted:
        return [*lines, *describe_interrupt(result.cleanup, result.folder)]
    lines += describe_cleanup(result.cleanup, result.folder)
    return [*lines, f"No report was written. To continue: {command_for('resume', result.folder)}"]
