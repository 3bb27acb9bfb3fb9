"""What the commands that send probes share: signals, progress, and the closing words."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import trio

from argus.cli.console import Console
from argus.cli.ending import (
    describe_cleanup,
    describe_interrupt,
    describe_run,
    describe_stop,
)
from argus.core.errors import ArgusError
from argus.core.log import open_log
from argus.core.signals import listen_for_signals, own_signals
from argus.core.summary import RunSummary
from argus.core.tasks import open_tasks
from argus.core.terminal import unblocked_pipes, wait_for_output
from argus.reports.wording import command_for
from argus.results.gate import INCOMPLETE, STOPPED_EARLY, combined_exit_code
from argus.run.life_cycle import Run, RunResult
from argus.run.sender import Observer

Describe = Callable[[RunSummary, Path], Iterable[str]]

# How long a reader that is behind may still take, after a signal.
_LAST_WORDS_S = 1


async def show_runs(
    runs: Sequence[Run], log: str | None, describe: Describe = describe_run, *, jsonl: bool = False
) -> int:
    """Start them side by side, so that one's failure stops no other, and return the exit code."""
    several = len(runs) > 1
    console = Console(jsonl=jsonl, logging=bool(log))
    results: dict[Run, RunResult | ArgusError] = {}

    async def start(run: Run) -> None:
        own = open_log(run.campaign.redactor, log)
        show = partial(console.finding, target=run.name * several)
        searched = partial(console.searched, target=run.name)
        try:
            results[run] = await run.start(Observer(show, console.planned, own, searched))
        except ArgusError as error:
            if not several:
                raise
            results[run] = error

    for run in runs:
        for warning in run.warnings():
            console.say(f"Warning: {f'{run.name}: ' * several}{warning}")
    async with own_signals() as signals:
        with unblocked_pipes():
            async with console.progress(), open_tasks() as nursery:
                for run in runs:
                    nursery.start_soon(start, run)
            if signals.received:
                console.list_failures()
            for run in runs:
                closing = _closing_words(results[run], describe)
                words = "\n".join([*console.search_outcome(run.name), *closing])
                console.say(f"\n== {run.name}\n" * several + run.campaign.redactor.text(words))
            with (
                trio.CancelScope() as waiting,
                listen_for_signals(lambda _: setattr(waiting, "relative_deadline", _LAST_WORDS_S)),
            ):
                await wait_for_output()
    summaries = [r.summary for r in results.values() if isinstance(r, RunResult) and r.summary]
    complete = len(summaries) == len(runs)
    return signals.exit_code or (combined_exit_code(summaries) if complete else INCOMPLETE)


def _closing_words(result: RunResult | ArgusError, describe: Describe) -> list[str]:
    if isinstance(result, ArgusError):
        return [f"Error: {result}"]
    lines = list(describe_stop(result.stopped)) if result.stopped else []
    if result.summary:
        said = describe(result.summary, result.folder)
        # Its cause has just been given.
        short = (f"  {STOPPED_EARLY}." if lines and STOPPED_EARLY in own else own for own in said)
        return [*lines, *short]
    if result.interrupted:
        return [*lines, *describe_interrupt(result.cleanup, result.folder)]
    lines += describe_cleanup(result.cleanup, result.folder)
    return [*lines, f"No report was written. To continue: {command_for('resume', result.folder)}"]
