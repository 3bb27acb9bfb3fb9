"""Plan a caller's probe run, and stream its journal as it is written."""

from pathlib import Path
from typing import Any

import trio
from pydantic_core import from_json

from argus.core.context import RunContext
from argus.core.errors import ConfigError, RunStopped
from argus.core.journal import Record
from argus.core.schema import validate
from argus.core.summary import RunSummary, Waiver
from argus.remote.orders import RunOrder
from argus.results.folder import end_record
from argus.results.state import RunState
from argus.results.summary import summarise
from argus.run.life_cycle import Run
from argus.run.options import RunOptions
from argus.run.plan import Campaign
from argus.run.sender import Observer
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
    given = order.model_dump(include={"concurrency", "trials", "shard", "baseline"})
    given["probing"] = admit_probing(order.probing, config)
    given["waivers"] = dict.fromkeys(order.waived, _WAIVED)
    campaign = Campaign(target_file, selection, validate(RunOptions, given, "request"))
    if campaign.concurrency > limits.concurrency:
        raise ConfigError(f"request: concurrency: must be at most {limits.concurrency} here.")
    if campaign.schedule.total > limits.attempts:
        raise ConfigError(
            f"request: {campaign.schedule.total:,} attempts are over this server's limit of "
            f"{limits.attempts:,}. Use fewer trials or probes."
        )
    if order.probes_digest not in (None, campaign.digests["probes"]):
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
        "warnings": campaign.redactor.data(campaign.warnings(schedule)),
    }


async def stream_run(service: Service, campaign: Campaign, header: Record, stream: Stream) -> None:
    with service.run_folder(stream.job) as folder:
        run = _ServedRun(campaign, folder.path)
        run.header, run.stream = header, stream
        try:
            result = await run.start(Observer())
        finally:
            folder.keep = bool(run.ledger.open)
    stop = result.stopped and {
        "reason": result.stopped.reason,
        "message": campaign.redactor.text(str(result.stopped)),
        "by_target": result.stopped.by_target,
    }
    stream.emit({"type": "end", "stop": stop, "summary": result.summary})


class _ServedRun(Run):
    stream: Stream

    async def work(self, run: RunContext, observer: Observer) -> None:
        self.stream.emit({"type": "start", **{k: self.header[k] for k in ("target", "planned")}})
        run.on_written = self._forward
        await super().work(run, observer)

    async def conclude(self, run: RunContext, folder: Path) -> RunSummary:
        """The caller writes the reports."""
        if cause := self.stream.job.cause:
            run.stop(RunStopped("cancelled", cause))
        run.note(end_record(run.stopped))
        return await trio.to_thread.run_sync(lambda: summarise(RunState(folder)))

    def _forward(self, line: bytes) -> None:
        """From the journal's own line, so that the caller gets it as it was redacted."""
        record = from_json(line)
        if record["type"] == "finding":
            del record["type"]
            self.stream.emit({"type": "finding", "finding": record})
        elif record["type"] != "end":
            self.stream.emit({"type": "record", "record": record})
