"""Run a campaign on a server, into a local run folder that is like any other."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import trio

from argus.campaign.batch import PlannedRun, RunRequest, plan_batch
from argus.campaign.plan import Campaign
from argus.campaign.probing import ProbingOptions
from argus.campaign.runner import Observer, RunResult, conclude, open_run
from argus.campaign.sources import note_sources
from argus.core.context import RunContext
from argus.core.errors import ArgusError, AttemptError, RunStopped
from argus.core.files import read_config
from argus.core.finding import VERDICTS, Finding
from argus.core.journal import Record
from argus.remote.access import Endpoint, server_token
from argus.remote.calls import call, follow
from argus.runs.folder import check_unused, make_folder, start_journal

# An attempt's undo and then the run's may each take timeout.cleanup_s, which is at most 300.
_CLEANUP_S = 630
# The folder's header and end are this machine's to write.
_OWN_RECORDS = ("run", "resume", "end", "finding")
_MAY_BE_CLEANED = "The server cancels a run whose caller has gone, and undoes what it created."


@dataclass(frozen=True)
class RemoteRun(PlannedRun):
    server: Endpoint
    order: dict[str, Any]

    def warnings(self) -> list[str]:
        return list(self.notes)

    async def start(self, observer: Observer) -> RunResult:
        campaign = self.campaign
        folder, header = make_folder(self.out), campaign.header() | {"server": self.server.url}
        with start_journal(folder, header, campaign.redactor) as journal:
            async with open_run(campaign, journal, header["run_id"], observer.log) as run:
                observer.planned(campaign.schedule.size)
                await _Mirror(self, run, observer).keep()
            return await conclude(run, folder)


async def plan_remote(
    targets: Sequence[Path],
    request: RunRequest,
    out: Path | None,
    server: Endpoint,
    client: str | None,
    *,
    dry_run: bool,
) -> list[PlannedRun]:
    """Reads no secret here. The server checks every run before the first one starts."""
    runs: list[PlannedRun] = []
    for path, local in zip(targets, plan_batch(targets, request, out, dry_run=True), strict=True):
        sources = note_sources(path, request.probes, request.endpoint_override)
        campaign = replace(local.campaign, sources=sources)
        campaign.redactor.add(server_token())
        order = _order(campaign, read_config(path), client)
        checked = await call(server, "/redteam/run/preflight", order)
        notes = [*server.warnings(), *local.notes, *map(str, checked.get("warnings", ()))]
        runs.append(RemoteRun(local.name, campaign, out, notes, server, order))
    if len(runs) == 1 or dry_run:
        return runs
    parent = make_folder(out)
    return [replace(run, out=check_unused(parent / run.name)) for run in runs]


def _order(campaign: Campaign, document: Any, client: str | None) -> dict[str, Any]:
    options, defaults = campaign.options, asdict(ProbingOptions())
    return {
        "target": document,
        "probes": [
            probe.id if probe.in_library else probe.model_dump(mode="json", exclude_unset=True)
            for probe in campaign.selection.probes
        ],
        "probes_digest": campaign.probes_digest,
        "concurrency": options.concurrency,
        "trials": options.trials,
        "shard": options.shard,
        "endpoint_override": campaign.target_file.site.endpoint_override,
        "probing": {name: v for name, v in asdict(options.probing).items() if v != defaults[name]},
        "baseline": options.baseline,
        "waived": list(options.gate.waivers),
        "client": client,
    }


class _Mirror:
    """Copies the server's journal into the local one as it is written."""

    def __init__(self, remote: RemoteRun, run: RunContext, observer: Observer) -> None:
        self._remote = remote
        self._run = run
        self._observer = observer
        self._started = self._ended = False
        self._done = trio.Event()

    async def keep(self) -> None:
        run = self._run
        # In the supervisor's nursery, the reader outlives an interrupt and hears of the cleanup.
        run.supervisor.nursery.start_soon(self._read)
        try:
            await self._done.wait()
        except trio.Cancelled:
            if self._started:
                await self._cancel()
            raise

    async def _cancel(self) -> None:
        with self._run.supervisor.cleanup(_CLEANUP_S) as waiting:
            try:
                await call(self._remote.server, f"/redteam/run/{self._run.run_id}/cancel", {})
            except ArgusError:
                # The run may have just ended. If not, closing its stream cancels it, only unseen.
                waiting.relative_deadline = 1
            await self._done.wait()

    async def _read(self) -> None:
        run, remote = self._run, self._remote
        stop = RunStopped("server_lost", f"The server's stream ended early. {_MAY_BE_CLEANED}")
        try:
            order = remote.order | {"run_id": run.run_id}
            await follow(remote.server, "/redteam/run", order, self._take)
        except RunStopped as stopped:
            stop = stopped
        except AttemptError as error:
            stop = RunStopped("server_lost", f"{error} {_MAY_BE_CLEANED}")
        except ArgusError as error:
            stop = RunStopped("server_refused", str(error))
        except (ValueError, KeyError, TypeError):
            stop = RunStopped("server_lost", "The server sent an event that Argus cannot read.")
        if not self._ended:
            run.stop(stop)
        self._done.set()

    def _take(self, event: dict[str, Any]) -> None:
        run = self._run
        match event["type"]:
            case "start":
                self._started = True
            case "finding":
                self._add_finding(event["finding"])
            case "record":
                self._add_record(event["record"])
            case "error":
                raise RunStopped("server_error", str(event["message"]))
            case "end":
                stop = event["stop"]
                if stop and not (run.supervisor.interrupted and stop["reason"] == "cancelled"):
                    run.stop(
                        RunStopped(stop["reason"], stop["message"], by_target=stop["by_target"])
                    )
                self._ended = True
        if run.journal_failed and run.stopped:
            raise run.stopped

    def _add_finding(self, finding: Finding) -> None:
        if Finding.__required_keys__ - set(finding) or finding["verdict"] not in VERDICTS:
            raise ValueError("not a finding")
        self._run.note({**finding, "type": "finding"})
        self._run.log("finding", id=finding["id"], verdict=finding["verdict"])
        self._observer.finding(finding)

    def _add_record(self, record: Record) -> None:
        target = self._remote.campaign.target_file.target
        if record["type"] == "transport":
            # A later `cleanup` reads local secrets, so only the local file may say where they go.
            if target.plan:
                self._run.note(target.plan.recovery_record())
        elif record["type"] not in _OWN_RECORDS:
            self._run.note(record)
        if record["type"] == "extra_trials":
            self._observer.planned(sum(record["attempts"].values()))
