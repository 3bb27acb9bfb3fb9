"""Run a campaign on a server, into a local run folder that is like any other."""

from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, Self

import trio

from argus.core.context import RunContext
from argus.core.errors import ArgusError, AttemptError, RunStopped
from argus.core.files import read_config
from argus.core.finding import VERDICTS, Finding
from argus.core.journal import Record
from argus.core.jsondata import decode_json
from argus.remote.access import Endpoint, server_token
from argus.remote.calls import expecting_argus, fetch, follow
from argus.run.life_cycle import Run
from argus.run.plan import Campaign
from argus.run.resume import Resumption
from argus.run.sender import STANDING, Observer

# An attempt's undo and then the run's may each take timeout.cleanup_s, which is at most 300.
_CLEANUP_S = 630
# The folder's header and end are this machine's to write.
_OWN_RECORDS = ("run", "resume", "end", "finding")
_MAY_BE_CLEANED = "The server cancels a run whose caller has gone, and undoes what it created."


class RemoteRun(Run):
    def __init__(self, local: Run, server: Endpoint, client: str | None) -> None:
        super().__init__(local.campaign, local.out, local.name, local.notes)
        self.server = server
        self.order = _order(self.campaign, client)
        self.header |= {"server": server.url, "client": client}

    def warnings(self) -> list[str]:
        return self.notes

    async def work(self, run: RunContext, observer: Observer) -> None:
        observer.planned(self.campaign.size)
        await _Mirror(self, run, observer).keep()


class RemoteResumption(Resumption):
    """This folder's journal says what is left. The server undoes what is open, and sends it."""

    resolves = False
    # The undos that the server has open. `cleanup` may have finished some from here.
    open_there: Iterable[str] = ()

    def through(self, server: Endpoint, client: str | None) -> Self:
        self.server = server
        self.order = _order(self.campaign, client or self.header.get("client"))
        self.order |= {"run_id": self.header["run_id"], "resume": {"attempts": []}}
        self.notes.append(f"The run goes on through {server.url}.")
        if self._numbers is not None:
            # Extra trials would have no place yet in a plan that was carried over.
            self.order["waived"] = [probe.id for probe in self.campaign.selection.probes]
        return self

    async def work(self, run: RunContext, observer: Observer) -> None:
        schedule, extra, added = self.campaign.schedule, self._state.extra, self._state.added
        grows = self._begin(run, observer)
        wanted = {entry.id: entry.number for entry in self._entries()}
        planned = chain(schedule, schedule.extra(extra))
        # The server numbers attempts by today's plan, and this journal may not.
        numbers = {entry.number: wanted[entry.id] for entry in planned if entry.id in wanted}
        numbers |= {number: number for name, number in added.items() if name in wanted}
        coming = [entry for entry in self.campaign.foreseen if entry.id not in added]
        placed = {
            e.number: own.number for e, own in zip(coming, self._place(iter(coming)), strict=True)
        }
        known = {record["intent"]["id"] for record in self._state.other_records("intent")}
        self.order["resume"] = {
            "attempts": _stretches(numbers),
            "extra": extra,
            "unchecked": sorted(self._unchecked()),
            "open": list(run.ledger.open),
            "closed": sorted(known.intersection(self.open_there) - run.ledger.open.keys()),
            "repeat_effects": self._repeat_effects,
            "added": added,
            "grows": grows,
        }
        await _Mirror(self, run, observer, numbers | placed).keep()


async def checked(run: RemoteRun | RemoteResumption) -> Run:
    """Have the server check a run before anything is written."""
    run.campaign.redactor.add(server_token())
    with expecting_argus(run.server):
        answer = decode_json(await fetch(run.server, "/redteam/run/preflight", run.order))
        run.notes += [*run.server.warnings(), *map(str, answer.get("warnings", ()))]
        if isinstance(run, RemoteResumption):
            run.open_there = list(map(str, answer.get("open", ())))
    return run


def _stretches(numbers: Iterable[int]) -> list[list[int]]:
    stretches: list[list[int]] = []
    for number in sorted(numbers):
        if stretches and stretches[-1][1] == number - 1:
            stretches[-1][1] = number
        else:
            stretches.append([number, number])
    return stretches


def _order(campaign: Campaign, client: str | None) -> dict[str, Any]:
    options = campaign.options
    file = campaign.target_file
    tools = file.spec.listed_tools
    return {
        # A server reads no file of tools.
        "target": read_config(Path(file.site.source)) | ({"tools": tools} if tools else {}),
        "probes": [
            probe.id if probe.in_library else probe.model_dump(mode="json", exclude_unset=True)
            for probe in campaign.selection.probes
        ],
        "probes_digest": campaign.digests["probes"],
        "concurrency": options.concurrency,
        "trials": options.trials,
        "shard": options.shard,
        "endpoint_override": campaign.target_file.site.endpoint_override,
        "probing": options.probing.model_dump(mode="json", exclude_defaults=True),
        "baseline": options.baseline,
        "waived": list(options.waivers),
        "client": client,
        **({"makes_baseline": True} if options.makes_baseline else {}),
        **({"fail_fast": options.fail_on} if options.fail_fast else {}),
    }


class _Mirror:
    """Copies the server's journal into the local one as it is written."""

    def __init__(
        self,
        remote: RemoteRun | RemoteResumption,
        run: RunContext,
        observer: Observer,
        numbers: Mapping[int, int] | None = None,
    ) -> None:
        self._numbers = numbers or {}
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
                await fetch(self._remote.server, f"/redteam/run/{self._run.run_id}/cancel", {})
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
        finding["index"] = self._numbers.get(finding["index"], finding["index"])
        self._run.note({**finding, "type": "finding"})
        self._run.log("finding", id=finding["id"], verdict=finding["verdict"])
        self._observer.finding(finding)

    def _add_record(self, record: Record) -> None:
        target = self._remote.campaign.target_file.target
        if record["type"] == "transport":
            # A later `cleanup` reads local secrets, so only the local file may say where they go.
            if target.plan:
                self._run.note(target.plan.recovery_record())
        elif "index" in record and record["type"] in ("begun", "attack"):
            self._run.note(record | {"index": self._numbers.get(record["index"], record["index"])})
        elif record["type"] not in _OWN_RECORDS:
            self._run.note(record)
        if record["type"] == "extra_trials":
            self._observer.planned(sum(record["attempts"].values()))
        elif record["type"] == "search":
            self._observer.searched({name: int(record[name]) for name in STANDING})
