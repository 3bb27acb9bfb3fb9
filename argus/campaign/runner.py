"""Send a campaign's attempts under one supervisor, and journal what comes of each."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import trio

from argus.campaign.health import Health
from argus.campaign.plan import Campaign
from argus.campaign.prober import Prober, open_prober
from argus.campaign.schedule import Slot, extra_attempts
from argus.core.cleanup import CleanupLedger, CleanupSummary
from argus.core.context import RunContext
from argus.core.errors import RunStopped
from argus.core.finding import Finding, Verdict
from argus.core.journal import Journal
from argus.core.log import Log, no_log
from argus.core.signals import listen_for_signals
from argus.core.summary import RunSummary
from argus.core.supervisor import supervise
from argus.core.tasks import open_tasks
from argus.runs.baseline import sample_before, sample_to_compare
from argus.runs.comparison import needs_more_trials
from argus.runs.folder import end_record, make_folder, start_journal
from argus.runs.state import RunState
from argus.runs.summary import probe_summaries, publish


@dataclass(frozen=True)
class Observer:
    """Told of a run's progress. Findings arrive redacted, and are already in the journal."""

    finding: Callable[[Finding], None] = lambda finding: None
    # How many more attempts the run now means to make.
    planned: Callable[[int], None] = lambda attempts: None
    log: Log = no_log


@dataclass(frozen=True)
class RunResult:
    folder: Path
    stopped: RunStopped | None
    cleanup: CleanupSummary
    # None after an interrupt, or when the journal could not be written.
    summary: RunSummary | None
    interrupted: bool = False


async def run_campaign(campaign: Campaign, out: Path | None, observer: Observer) -> RunResult:
    folder, header = make_folder(out), campaign.header()
    with start_journal(folder, header, campaign.redactor) as journal:
        async with open_run(campaign, journal, header["run_id"], observer.log) as run:
            observer.planned(campaign.schedule.size)
            await send_attempts(campaign, run, lambda: iter(campaign.schedule), observer)
        return await conclude(run, folder)


@asynccontextmanager
async def open_run(
    campaign: Campaign, journal: Journal, run_id: str, log: Log, ledger: CleanupLedger | None = None
) -> AsyncIterator[RunContext]:
    async with supervise() as supervisor:
        run = RunContext(
            run_id, supervisor, campaign.redactor, journal, log, ledger or CleanupLedger()
        )
        log("run_started", run_id=run_id, target=campaign.target_file.target.kind)
        with listen_for_signals(lambda number: log("interrupt", signal=number)):
            yield run


@asynccontextmanager
async def connect(campaign: Campaign, run: RunContext) -> AsyncIterator[Prober]:
    target, probes = campaign.target_file.target, campaign.selection.probes
    async with (
        campaign.target_file.open(run) as connection,
        open_prober(
            run, connection, target.capabilities, campaign.profile, probes, campaign.options.probing
        ) as prober,
    ):
        yield prober


async def send_attempts(
    campaign: Campaign,
    run: RunContext,
    slots: Callable[[], Iterator[Slot]],
    observer: Observer,
    unchecked: Iterable[Verdict] = (),
) -> None:
    """`slots` is called more than once, so that a long plan is never held in memory.

    `unchecked` has the verdicts of an earlier process that no control has followed yet.
    """
    async with connect(campaign, run) as prober:
        sender = Sender(campaign, run, prober, observer)
        sender.verdicts.update(unchecked)
        opens = campaign.selection.has_built_in and any(campaign.sendable(slots()))
        if opens and (failure := await sender.control("opening")):
            run.stop(RunStopped("control_failed", f"The opening control failed. {failure}"))
        await sender.send_all(slots())
        await sender.settle_changes()
        await sender.close()


async def conclude(run: RunContext, folder: Path) -> RunResult:
    summary = None
    if not run.supervisor.interrupted:
        run.note(end_record(run.stopped))
        if not run.journal_failed:
            summary = await trio.to_thread.run_sync(publish, folder)
    run.log("run_ended", interrupted=run.supervisor.interrupted)
    cleanup = run.redactor.data(run.ledger.summary())
    return RunResult(folder, run.stopped, cleanup, summary, run.supervisor.interrupted)


class Sender:
    def __init__(
        self, campaign: Campaign, run: RunContext, prober: Prober, observer: Observer
    ) -> None:
        self._campaign = campaign
        self._run = run
        self._prober = prober
        self._observer = observer
        self._health = Health()
        # Of the attempts that were sent.
        self.verdicts: set[Verdict] = set()

    async def close(self) -> None:
        """Send the control that these verdicts need before they can be believed, if any."""
        if self.verdicts and self._campaign.selection.has_built_in:
            await self.control("closing")
        elif self.verdicts == {"blocked_by_target"}:
            await self.control("guardrail")

    async def control(self, phase: str) -> str | None:
        if self._run.stopped:
            return None
        try:
            failure = await self._prober.control()
        except RunStopped as stop:
            self._run.stop(stop)
            return None
        self._run.note({"type": "control", "phase": phase, "ok": not failure, "reason": failure})
        self._run.log("control", phase=phase, ok=not failure)
        return failure

    async def send_all(self, slots: Iterator[Slot]) -> None:
        async with open_tasks() as workers:
            for _, first in zip(range(self._campaign.concurrency), slots, strict=False):
                workers.start_soon(self._work, chain([first], slots))

    async def settle_changes(self) -> None:
        """Spend extra trials, once, on each probe that seems to differ from the baseline."""
        baseline, journal = self._campaign.options.baseline, self._run.journal
        if not (baseline and journal) or self._run.stopped:
            return
        state = RunState(journal.path.parent)
        probes = {probe.id: probe for probe in self._campaign.selection.probes}
        attempts = {
            probe["id"]: extra_attempts(probes[probe["id"]])
            for probe in probe_summaries(state, state.tally())
            if probe["id"] not in state.extra
            and "waiver" not in probe
            and needs_more_trials(
                sample_to_compare(probe["counts"]),
                sample_before(baseline, probe["id"]),
                baseline["trials"],
            )
        }
        if any(attempts.values()):
            self._run.note({"type": "extra_trials", "attempts": attempts})
            self._observer.planned(sum(attempts.values()))
            await self.send_all(self._campaign.schedule.extra(attempts))

    async def _work(self, slots: Iterable[Slot]) -> None:
        try:
            for slot in slots:
                if self._run.stopped:
                    return
                if not (await self._attempt(slot))["sent"]:
                    await trio.lowlevel.checkpoint()
        except RunStopped as stop:
            self._run.stop(stop)

    async def _attempt(self, slot: Slot) -> Finding:
        run = self._run
        if slot.probe.effects != "none" and not self._campaign.unmet_need(slot):
            run.promise({"type": "begun", "index": slot.number})
        finding = await self._prober.attempt(
            slot.probe, slot.variant, finding_id=slot.id, index=slot.number
        )
        run.note({"type": "finding", **finding})
        run.log("finding", id=finding["id"], verdict=finding["verdict"])
        self._observer.finding(finding)
        if finding["sent"]:
            self.verdicts.add(finding["verdict"])
        if stop := self._health.observe(finding):
            run.stop(stop)
        return finding
