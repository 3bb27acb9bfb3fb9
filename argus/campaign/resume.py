"""Finish what an earlier process left: first its cleanup, then its attempts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from argus.campaign.plan import Campaign
from argus.campaign.runner import Observer, RunResult, conclude, open_run, send_attempts
from argus.campaign.schedule import Slot
from argus.campaign.sources import reload_campaign
from argus.core.context import RunContext
from argus.core.errors import ConfigError, suggest
from argus.core.journal import Record
from argus.core.log import Log
from argus.core.redaction import Redactor
from argus.core.supervisor import supervise
from argus.net.http import HttpClient
from argus.net.policy import ExecutionPolicy
from argus.net.urls import origin_of
from argus.runs.folder import reopen_journal
from argus.runs.state import RunState
from argus.runs.summary import publish
from argus.transport.plan import Plan
from argus.transport.sending.sender import open_client
from argus.transport.sending.undo import intent_record, recover


class Resumption:
    """What is left of the run in a folder."""

    def __init__(self, folder: Path, concurrency: int | None, repeat_effects: bool) -> None:
        reopen_journal(folder, Redactor()).close()
        self._state = RunState(folder)
        self._repeat_effects = repeat_effects
        self.campaign: Campaign = reload_campaign(self._state, concurrency)
        for what, found in self.campaign.digests.items():
            if found != self._state.header["digests"][what]:
                raise ConfigError(
                    f"The {what} of {folder} changed after it was started. "
                    "Restore the file, or start a new run."
                )
        # Refusals mean nothing if the target also refused a harmless question.
        dead = any(not c["ok"] and c["phase"] == "guardrail" for c in self._state.controls)
        self._again = ("error", "blocked_by_target") if dead else ("error",)

    def slots(self) -> Iterator[Slot]:
        return (slot for slot in self._unfinished() if not self._is_held_back(slot))

    def warnings(self) -> list[str]:
        warnings = self.campaign.budget_warnings(self.slots())
        if held := sum(map(self._is_held_back, self._unfinished())):
            warnings.append(
                f"{held} attempts that make the agent act or remember may already have reached it, "
                "so they are not sent again. Add --repeat-effects to send them."
            )
        return warnings

    async def finish(self, observer: Observer) -> RunResult:
        folder, campaign = self._state.folder, self.campaign
        with reopen_journal(folder, campaign.redactor) as journal:
            # Read again under the lock, in case another process wrote in between.
            state = self._state = RunState(folder)
            run_id = state.header["run_id"]
            async with open_run(campaign, journal, run_id, observer.log, state.ledger) as run:
                await _recover(state, run)
                remaining = sum(1 for _ in self.slots())
                run.note({"type": "resume", "sends": bool(remaining)})
                observer.planned(remaining)
                unchecked = state.unchecked_verdicts().difference(self._again)
                await send_attempts(campaign, run, self.slots, observer, unchecked)
            return await conclude(run, folder)

    def _unfinished(self) -> Iterator[Slot]:
        schedule = self.campaign.schedule
        for slot in chain(schedule, schedule.extra(self._state.extra)):
            row = self._state.row(slot.number)
            if not row or row.verdict in self._again:
                yield slot

    def _is_held_back(self, slot: Slot) -> bool:
        return slot.number in self._state.begun and not self._repeat_effects


async def clean_up(
    folder: Path, forget: Sequence[str], open_log: Callable[[Redactor], Log]
) -> RunResult:
    """`forget` names intents that the operator has dealt with by hand."""
    redactor = Redactor()
    with reopen_journal(folder, redactor) as journal:
        state = RunState(folder)
        if unknown := [name for name in forget if name not in state.ledger.open]:
            mend = suggest(unknown[0], state.ledger.open)
            raise ConfigError(f'--forget: "{unknown[0]}" is not an open intent. {mend}')
        async with supervise() as supervisor:
            run_id, log = state.header["run_id"], open_log(redactor)
            run = RunContext(run_id, supervisor, redactor, journal, log, state.ledger)
            for name in dict.fromkeys(forget):
                run.note(intent_record({**state.ledger.open[name], "status": "not_needed"}))
            await _recover(state, run)
        # Reports that exist would now be out of date.
        summary = publish(folder) if (folder / "run.json").exists() else None
    return RunResult(folder, run.stopped, redactor.data(run.ledger.summary()), summary)


async def _recover(state: RunState, run: RunContext) -> None:
    if state.transport and run.ledger.open:
        await recover(state.transport, run, partial(_open_client, state.header))


def _open_client(header: Record, plan: Plan, policy: ExecutionPolicy, **options: Any) -> HttpClient:
    """A caller wrote the URLs of a server's run, so the server's rule on addresses still holds."""
    if (allowed := header.get("allowed_origins")) is not None:
        origins = frozenset(map(origin_of, allowed))
        policy = replace(policy, local=False, public=True, origins=origins)
    return open_client(plan, policy, **options)
