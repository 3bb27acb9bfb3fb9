"""The life cycle of every run: open its journal, work under one supervisor, write its reports."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import trio

from argus.attacks.library import select_probes
from argus.core.cleanup import CleanupLedger, CleanupSummary
from argus.core.context import RunContext
from argus.core.errors import RunStopped
from argus.core.journal import Journal, Record
from argus.core.signals import listen_for_signals
from argus.core.summary import RunSummary
from argus.core.supervisor import supervise
from argus.reports import discard_reports
from argus.results.folder import check_unused, end_record, make_folder, start_journal
from argus.results.summary import publish
from argus.run.plan import Campaign, note_sources, read_options
from argus.run.sender import Observer, open_sender
from argus.targets.loading import load_target


class RunResult(NamedTuple):
    folder: Path
    stopped: RunStopped | None
    cleanup: CleanupSummary
    # None after an interrupt, or when the journal could not be written.
    summary: RunSummary | None
    interrupted: bool = False


class Run:
    """A new run from this machine. One that is resumed, replayed or served changes a step."""

    def __init__(
        self, campaign: Campaign, out: Path | None, name: str = "", notes: Sequence[str] = ()
    ) -> None:
        self.campaign = campaign
        self.out = out
        # Tells the runs of a batch apart.
        self.name = name
        self.notes = list(notes)
        self.ledger = CleanupLedger()

    @cached_property
    def header(self) -> Record:
        return self.campaign.header()

    def warnings(self) -> list[str]:
        return [*self.notes, *self.campaign.warnings(self.campaign.entries())]

    async def start(self, observer: Observer) -> RunResult:
        log, redactor = observer.log, self.campaign.redactor
        with self.open_journal() as journal:
            async with supervise() as supervisor:
                run_id = self.header["run_id"]
                run = RunContext(run_id, supervisor, redactor, journal, log, self.ledger)
                log("run_started", run_id=run_id, target=self.campaign.target_file.target.kind)
                with listen_for_signals(lambda number: log("interrupt", signal=number)):
                    await self.work(run, observer)
            summary = await self.conclude(run, journal.path.parent)
        log("run_ended", interrupted=supervisor.interrupted)
        cleanup = redactor.data(run.ledger.summary())
        return RunResult(journal.path.parent, run.stopped, cleanup, summary, supervisor.interrupted)

    def open_journal(self) -> Journal:
        return start_journal(make_folder(self.out), self.header, self.campaign.redactor)

    async def work(self, run: RunContext, observer: Observer) -> None:
        observer.planned(self.campaign.size)
        async with open_sender(self.campaign, run, observer) as sender:
            await sender.send_plan(lambda: iter(self.campaign.schedule))

    async def conclude(self, run: RunContext, folder: Path) -> RunSummary | None:
        if run.supervisor.interrupted:
            # Any that `report` wrote while the run was live.
            discard_reports(folder)
            return None
        run.note(end_record(run.stopped))
        return None if run.journal_failed else await trio.to_thread.run_sync(publish, folder)


def plan_runs(
    targets: Sequence[Path],
    selectors: Sequence[str],
    given: Mapping[str, Any],
    endpoint_override: str | None = None,
    *,
    resolves: bool = True,
) -> list[Run]:
    """One run a target, all checked before any starts. Each may have a baseline of its own, in a
    subfolder of its name."""
    target_files = [load_target(path, endpoint_override) for path in targets]
    selection, runs = select_probes(selectors), list[Run]()
    for path, target_file in zip(targets, target_files, strict=True):
        name, number = path.stem, 1
        while any(run.name == name for run in runs):
            number += 1
            name = f"{path.stem}-{number}"
        own = dict(given)
        if len(targets) > 1 and own.get("baseline") and (own["baseline"] / name).is_dir():
            own["baseline"] /= name
        options, notes = read_options(own, target_file, selection)
        sources = note_sources(target_file, selectors)
        runs.append(
            Run(Campaign(target_file, selection, options, sources, resolves), None, name, notes)
        )
    return runs


def give_folders(runs: Sequence[Run], out: Path | None) -> None:
    """With several runs, `out` has a subfolder for each."""
    parent = make_folder(out) if len(runs) > 1 else None
    for run in runs:
        run.out = check_unused(parent / run.name) if parent else out
