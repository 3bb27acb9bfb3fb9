"""Finish what an earlier process left: first its cleanup, then its attempts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Any

from argus.core.cleanup import closing_record
from argus.core.context import RunContext
from argus.core.errors import ConfigError, suggest
from argus.core.finding import Verdict
from argus.core.journal import Journal, Record
from argus.core.log import open_log
from argus.core.redaction import Redactor
from argus.core.supervisor import supervise
from argus.net.http import HttpClient
from argus.net.policy import ExecutionPolicy
from argus.net.urls import origin_of
from argus.reports import discard_reports
from argus.results.folder import reopen_journal
from argus.results.state import RunState
from argus.results.summary import publish
from argus.run.growth import added_entries
from argus.run.life_cycle import Run, RunResult
from argus.run.plan import reload_campaign
from argus.run.schedule import Entry
from argus.run.sender import Observer, open_sender
from argus.transport.plan import Plan
from argus.transport.sending.sender import open_client
from argus.transport.sending.undo import recover


class Resumption(Run):
    """What is left of the run in a folder."""

    # Whether the target's secrets are read on this machine.
    resolves = True

    def __init__(self, folder: Path, concurrency: int | None, repeat_effects: bool) -> None:
        reopen_journal(folder, Redactor()).close()
        self._state = RunState(folder)
        changed: dict[str, Any] = {"concurrency": concurrency} if concurrency else {}
        campaign = reload_campaign(self._state, resolves=self.resolves, **changed)
        super().__init__(campaign, folder, str(folder))
        self.header = self._state.header
        self._repeat_effects = repeat_effects
        # Refusals mean nothing if the target also refused a harmless question.
        dead = any(
            not c["ok"] and c["phase"] in ("guardrail", "twins") for c in self._state.controls
        )
        self._again = ("error", "blocked_by_target") if dead else ("error",)
        # Each entry's number by its id, once another release's library has changed the plan.
        self._numbers: dict[str, int] | None = None
        then, now = self.header["digests"], self.campaign.digests
        differing = [what for what, found in now.items() if found != then.get(what, found)]
        if differing == ["probes"] and "own_probes" in now:
            self._carry_over()
        elif differing:
            raise ConfigError(
                f"The {differing[-1].removeprefix('own_')} of {folder} changed after it was "
                "started. Restore the file, or start a new run."
            )

    def warnings(self) -> list[str]:
        warnings = [
            *self.notes,
            *(self.campaign.warnings(self._entries()) if self.resolves else ()),
        ]
        if held := sum(map(self._is_held_back, self._unfinished())):
            warnings.append(
                f"{held} attempts that make the agent act or remember may already have reached it, "
                "so they are not sent again. Add --repeat-effects to send them."
            )
        return warnings

    def open_journal(self) -> Journal:
        journal = reopen_journal(self._state.folder, self.campaign.redactor)
        # Read again under the lock, in case another process wrote in between.
        self._state = RunState(self._state.folder)
        self.ledger = self._state.ledger
        # Now, since a kill would leave no later chance.
        discard_reports(self._state.folder)
        return journal

    async def work(self, run: RunContext, observer: Observer) -> None:
        await undo_open(self._state, run)
        grows = self._begin(run, observer)
        async with open_sender(self.campaign, run, observer) as sender:
            sender.verdicts = self._unchecked()
            sender.place = self._place
            sender.foreseen = 0
            sender.growth.recall(self._state.added)
            await sender.send_plan(self._entries, grows)

    def _begin(self, run: RunContext, observer: Observer) -> bool:
        """Says whether the plan has yet to grow."""
        remaining = sum(1 for _ in self._entries())
        state, campaign = self._state, self.campaign
        coming = any(entry.id not in state.added for entry in campaign.foreseen)
        unknown = campaign.search_budget or campaign.learns_tools
        grows = coming or bool(unknown and (not state.end or state.end["stop_reason"]))
        record: Record = {"type": "resume", "sends": bool(remaining) or grows}
        if self._numbers is not None:
            known = len(self._numbers.keys() - state.added.keys()) - sum(state.extra.values())
            foreseen = campaign.size - campaign.schedule.size
            record |= {"planned": known + foreseen, "foreseen": foreseen}
            record["planned_probes"] = self.campaign.planned_probes()
        run.note(record)
        observer.planned(remaining + max(campaign.search_budget - len(state.added), 0))
        return grows

    def _unchecked(self) -> set[Verdict]:
        return self._state.unchecked_verdicts().difference(self._again)

    def _entries(self) -> Iterator[Entry]:
        return (entry for entry in self._unfinished() if not self._is_held_back(entry))

    def _unfinished(self) -> Iterator[Entry]:
        schedule = self.campaign.schedule
        known = self._place(chain(schedule, schedule.extra(self._state.extra)))
        yield from (entry for entry in known if self._is_unfinished(entry.number))
        yield from added_entries(self._state, self.campaign, self._is_unfinished)

    def _is_unfinished(self, number: int) -> bool:
        row = self._state.row(number)
        return not row or (row.awaits_control or row.verdict) in self._again

    def _is_held_back(self, entry: Entry) -> bool:
        state = self._state
        if self._repeat_effects or entry.probe.effects == "none":
            return False
        if self._numbers is None or entry.is_made or state.row(entry.number):
            return entry.number in state.begun
        # Its old number is unknown, so it may be any attempt that was cut off.
        return not all(map(state.row, state.begun))

    def _carry_over(self) -> None:
        """Keep what was finished, and send what today's library has beyond it."""
        if self.header.get("shard"):
            raise ConfigError(
                f"{self._state.folder} is a shard of another version's probes, which were split "
                "differently. Resume it with that version, or start a new run."
            )
        self.notes.append("The built-in probes have changed. The rest of the run uses today's.")
        self._numbers = {found["id"]: found["index"] for found in self._state.findings()}
        taken = [*self._state.begun, *self._state.added.values()]
        self._free = count(max([len(self._state.rows) - 1, *taken]) + 1)

    def _place(self, entries: Iterator[Entry]) -> Iterator[Entry]:
        for entry in entries:
            if self._numbers is not None and entry.id not in self._numbers:
                self._numbers[entry.id] = next(self._free)
            yield entry._replace(number=self._numbers[entry.id]) if self._numbers else entry


async def clean_up(folder: Path, forget: Sequence[str], log_form: str | None) -> RunResult:
    """`forget` names intents that the operator has dealt with by hand."""
    redactor = Redactor()
    with reopen_journal(folder, redactor) as journal:
        state = RunState(folder)
        if unknown := [name for name in forget if name not in state.ledger.open]:
            mend = suggest(unknown[0], state.ledger.open)
            raise ConfigError(f'--forget: "{unknown[0]}" is not an open intent. {mend}')
        async with supervise() as supervisor:
            run_id, log = state.header["run_id"], open_log(redactor, log_form)
            run = RunContext(run_id, supervisor, redactor, journal, log, state.ledger)
            for name in dict.fromkeys(forget):
                run.note(closing_record(state.ledger.open[name]))
            await undo_open(state, run)
        # Reports that exist would now be out of date.
        summary = publish(folder) if (folder / "run.json").exists() else None
    return RunResult(folder, run.stopped, redactor.data(run.ledger.summary()), summary)


async def undo_open(state: RunState, run: RunContext) -> None:
    if state.transport and run.ledger.open:
        await recover(state.transport, run, partial(_open_client, state.header))


def _open_client(header: Record, plan: Plan, policy: ExecutionPolicy, **options: Any) -> HttpClient:
    """A caller wrote the URLs of a server's run, so the server's rule on addresses still holds."""
    if (allowed := header.get("allowed_origins")) is not None:
        origins = frozenset(map(origin_of, allowed))
        policy = replace(policy, local=False, public=True, origins=origins)
    return open_client(plan, policy, **options)
