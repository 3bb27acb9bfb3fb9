"""Plan a caller's probe run, and stream its journal as it is written."""

import os
from dataclasses import dataclass
from typing import Any, cast

import trio
from pydantic_core import from_json

from argus.campaign.plan import Campaign, RunOptions, plan_campaign
from argus.campaign.runner import Observer, send_attempts
from argus.core.cleanup import CleanupLedger
from argus.core.context import RunContext
from argus.core.errors import ConfigError, RunStopped
from argus.core.journal import Journal, Record
from argus.core.summary import Waiver
from argus.core.supervisor import supervise
from argus.remote.orders import RunOrder
from argus.runs.baseline import Baseline
from argus.runs.folder import end_record, start_journal
from argus.runs.gate import GateRules
from argus.runs.state import RunState
from argus.runs.summary import summarise
from argus.server.admission import admit_probes, admit_probing
from argus.server.config import ServerConfig
from argus.server.refusals import Refusal
from argus.server.service import Service
from argus.server.streaming import Stream
from argus.targets.loading import TargetFile

_WAIVED: Waiver = {"reason": "Waived by the caller.", "expires": ""}


async def plan_order(service: Service, order: RunOrder) -> Campaign:
    target_file = await service.load_target(order.target, order.endpoint_override, order.client)
    return await service.compute(_plan, target_file, order, service.config)


def _plan(target_file: TargetFile, order: RunOrder, config: ServerConfig) -> Campaign:
    limits, selection = config.limits, admit_probes(order.probes)
    options = RunOptions(
        order.concurrency,
        order.trials,
        (order.shard[0], order.shard[1]) if order.shard else None,
        admit_probing(order.probing, config),
        GateRules(waivers=dict.fromkeys(order.waived, _WAIVED)),
        cast(Baseline, order.baseline.model_dump()) if order.baseline else None,
    )
    campaign = plan_campaign(target_file, selection, options)
    if campaign.concurrency > limits.concurrency:
        raise ConfigError(f"request: concurrency: must be at most {limits.concurrency} here.")
    if campaign.schedule.total > limits.attempts:
        raise ConfigError(
            f"request: {campaign.schedule.total:,} attempts are over this server's limit of "
            f"{limits.attempts:,}. Use fewer trials or probes."
        )
    if campaign.probes_digest != (order.probes_digest or campaign.probes_digest):
        raise Refusal(
            409, "The server's probe library differs from yours. Use one version of Argus on both."
        )
    return campaign


def describe(campaign: Campaign) -> dict[str, Any]:
    target, schedule = campaign.target_file.target, campaign.schedule
    return {
        "target": {"kind": target.kind, "identity": target.identity},
        "planned": schedule.size,
        "sendable": sum(1 for _ in campaign.sendable(schedule)),
        "concurrency": campaign.concurrency,
        "warnings": campaign.redactor.data(campaign.budget_warnings(schedule)),
    }


async def stream_run(service: Service, campaign: Campaign, header: Record, stream: Stream) -> None:
    ledger = CleanupLedger()
    with service.run_folder(stream.job) as folder:
        try:
            with start_journal(folder.path, header, campaign.redactor) as journal:
                stream.emit({"type": "start", **{k: header[k] for k in ("target", "planned")}})
                stopped = await _send(campaign, journal, ledger, stream)
        finally:
            folder.keep = bool(ledger.open)
        summary = await trio.to_thread.run_sync(lambda: summarise(RunState(folder.path)))
    stop = stopped and {
        "reason": stopped.reason,
        "message": campaign.redactor.text(str(stopped)),
        "by_target": stopped.by_target,
    }
    stream.emit({"type": "end", "stop": stop, "summary": summary})


async def _send(
    campaign: Campaign, journal: Journal, ledger: CleanupLedger, stream: Stream
) -> RunStopped | None:
    with journal.path.open("rb") as reader:
        async with supervise() as supervisor:
            run = _StreamedRun(
                stream.job.name, supervisor, campaign.redactor, journal, ledger=ledger
            )
            run.tail = _Tail(reader.fileno(), journal.size, stream)
            await send_attempts(campaign, run, lambda: iter(campaign.schedule), Observer())
        if cause := stream.job.cause:
            run.stop(RunStopped("cancelled", cause))
        run.note(end_record(run.stopped))
    return run.stopped


@dataclass
class _Tail:
    """Reads records back from the journal, so that the caller gets them as they were redacted."""

    descriptor: int
    offset: int
    stream: Stream

    def forward(self, size: int) -> None:
        if size == self.offset:
            return
        record = from_json(os.pread(self.descriptor, size - self.offset, self.offset))
        self.offset = size
        if record["type"] == "finding":
            del record["type"]
            self.stream.emit({"type": "finding", "finding": record})
        elif record["type"] != "end":
            self.stream.emit({"type": "record", "record": record})


class _StreamedRun(RunContext):
    tail: _Tail

    def _write(self, record: Record, *, sync: bool) -> None:
        super()._write(record, sync=sync)
        assert self.journal
        self.tail.forward(self.journal.size)
