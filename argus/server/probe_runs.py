"""Plan a caller's probe run, and stream its journal as it is written."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from argus.core.cleanup import closing_record
from argus.core.context import RunContext
from argus.core.errors import ConfigError, RunStopped
from argus.core.journal import Journal, Record
from argus.core.schema import validate
from argus.core.summary import RunSummary, Waiver
from argus.remote.orders import Rest, RunOrder
from argus.results.folder import JOURNAL, end_record, reopen_journal
from argus.results.state import RunState
from argus.results.summary import summarise
from argus.run.growth import added_entries
from argus.run.life_cycle import Run
from argus.run.options import RunOptions
from argus.run.plan import Campaign
from argus.run.resume import undo_open
from argus.run.schedule import Entry
from argus.run.sender import Observer, open_sender
from argus.server.admission import admit_probes, admit_probing
from argus.server.config import ServerConfig
from argus.server.refusals import Refusal
from argus.server.service import Service
from argus.server.worker import Ended, Worker
from argus.targets.loading import TargetFile

_WAIVED: Waiver = {"reason": "Waived by the caller.", "expires": ""}


async def plan_order(service: Service, order: RunOrder) -> Campaign:
    target_file = await service.load_target(order.target, order.endpoint_override, order.client)
    return await service.compute(plan_campaign, target_file, order, service.config)


def plan_campaign(target_file: TargetFile, order: RunOrder, config: ServerConfig) -> Campaign:
    limits, selection = config.limits, admit_probes(order.probes)
    given = order.model_dump(include={"concurrency", "trials", "shard", "baseline"})
    given["probing"] = admit_probing(order.probing, config)
    given["waivers"] = dict.fromkeys(order.waived, _WAIVED)
    if order.fail_fast:
        given |= {"fail_fast": True, "fail_on": order.fail_fast}
    elif order.makes_baseline:
        given["fail_on"] = "none"
    campaign = Campaign(target_file, selection, validate(RunOptions, given, "request"))
    if campaign.concurrency > limits.concurrency:
        raise ConfigError(f"request: concurrency: must be at most {limits.concurrency} here.")
    extra = order.resume.extra if order.resume else {}
    if extra.keys() - {probe.id for probe in campaign.schedule.probes}:
        raise ConfigError("request: resume.extra: names a probe that the run does not have.")
    if (total := campaign.most_attempts + sum(extra.values())) > limits.attempts:
        raise ConfigError(
            f"request: {total:,} attempts are over this server's limit of "
            f"{limits.attempts:,}. Use fewer trials or probes."
        )
    if order.probes_digest not in (None, campaign.digests["probes"]):
        raise Refusal(
            409, "The server's probe library differs from yours. Use one version of Argus on both."
        )
    return campaign


def describe(campaign: Campaign) -> dict[str, Any]:
    target = campaign.target_file.target
    return {
        "target": {"kind": target.kind, "identity": target.identity},
        "planned": campaign.size,
        "sendable": sum(1 for _ in campaign.sendable(campaign.entries())),
        "concurrency": campaign.concurrency,
        "warnings": campaign.redactor.data(campaign.warnings(campaign.entries())),
    }


async def serve_run(order: RunOrder, worker: Worker) -> Ended:
    campaign = await plan_order(worker.service, order)
    header = campaign.header() | {
        "run_id": worker.job.name,
        "allowed_origins": sorted(map(str, worker.service.policy.origins)),
    }
    folder = await worker.begin(header if order.resume else None)
    run = _ServedRun(campaign, folder)
    run.header, run.worker, run.rest = header, worker, order.resume
    if (folder / JOURNAL).exists():
        run.earlier = RunState(folder)
        run.ledger = run.earlier.ledger
    result = await run.start(Observer())
    stop = result.stopped and {
        "reason": result.stopped.reason,
        "message": campaign.redactor.text(str(result.stopped)),
        "by_target": result.stopped.by_target,
    }
    return Ended({"stop": stop, "summary": result.summary}, cleaned_up=not run.ledger.open)


class _ServedRun(Run):
    worker: Worker
    # Of a resumed run: what its caller still wants, and what this server knows of it.
    rest: Rest | None = None
    earlier: RunState | None = None

    def open_journal(self) -> Journal:
        if self.earlier:
            return reopen_journal(self.earlier.folder, self.campaign.redactor)
        return super().open_journal()

    async def work(self, run: RunContext, observer: Observer) -> None:
        self.worker.emit({"type": "start", **{k: self.header[k] for k in ("target", "planned")}})
        if self.rest:
            _catch_up(run, self.rest)
        run.on_written = lambda line: self._forward(from_json(line))
        await (self._resume(run, observer, self.rest) if self.rest else super().work(run, observer))

    async def _resume(self, run: RunContext, observer: Observer, rest: Rest) -> None:
        earlier, schedule = self.earlier, self.campaign.schedule
        # The caller may have lost its connection before it heard that these had begun.
        held = earlier.begun if earlier and not rest.repeat_effects else set()
        if earlier:
            for record in _unheard(earlier, rest, held):
                self._forward(record)
            await undo_open(earlier, run)

        # The caller may not have heard of these at all.
        new = {n for name, n in earlier.added.items() if name not in rest.added} if earlier else ()

        def wants(number: int) -> bool:
            unheard = earlier and number in new and not earlier.row(number)
            return bool(rest.wants(number) or unheard) and number not in held

        added = [entry for entry in self.campaign.foreseen if entry.id in rest.added]
        if earlier:
            added = list(added_entries(earlier, self.campaign, wants))

        def entries() -> Iterator[Entry]:
            planned = chain(schedule, schedule.extra(rest.extra), added)
            return (entry for entry in planned if wants(entry.number))

        async with open_sender(self.campaign, run, observer) as sender:
            sender.verdicts = set(rest.unchecked)
            sender.growth.recall(rest.added | (earlier.added if earlier else {}))
            await sender.send_plan(entries, rest.grows)

    async def conclude(self, run: RunContext, folder: Path) -> RunSummary:
        """The caller writes the reports."""
        if cause := self.worker.job.cause:
            run.stop(RunStopped("cancelled", cause))
        run.note(end_record(run.stopped))
        return summarise(RunState(folder))

    def _forward(self, record: Record) -> None:
        """From the journal's own line, so that the caller gets it as it was redacted."""
        if record["type"] == "finding":
            del record["type"]
            self.worker.emit({"type": "finding", "finding": record})
        elif record["type"] != "end":
            self.worker.emit({"type": "record", "record": record})


def _catch_up(run: RunContext, rest: Rest) -> None:
    """Note what the caller knows already."""
    run.note({"type": "resume", "sends": bool(rest.attempts) or rest.grows})
    if rest.extra:
        run.note({"type": "extra_trials", "attempts": rest.extra})
    for name in run.ledger.open.keys() & rest.closed:
        run.note(closing_record(run.ledger.open[name]))


def _unheard(earlier: RunState, rest: Rest, held: set[int]) -> list[Record]:
    """The latest record of each undo that the caller thinks open, and of each attempt that
    is held, or was added without its hearing."""
    latest, still_open = {}, set(rest.open)
    new = {number for name, number in earlier.added.items() if name not in rest.added}
    for record in earlier.other_records("intent", "begun", "finding", "attack"):
        if record["type"] == "intent":
            if record["intent"]["id"] in still_open:
                latest["intent", record["intent"]["id"]] = record
        elif (index := record.get("index", -1)) in new or (index in held and rest.wants(index)):
            latest[record["type"], index] = record
    return list(latest.values())
