"""Send a plan's entries between their controls, and journal what comes of each."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from itertools import chain
from typing import NamedTuple

import trio

from argus.attacks.attack import Attack
from argus.attacks.rendering import render
from argus.attacks.strategies import Result, follow
from argus.attacks.suites import is_for_tools
from argus.core.context import RunContext
from argus.core.errors import RunStopped
from argus.core.finding import Finding, Verdict
from argus.core.log import Log, no_log
from argus.core.tasks import open_tasks
from argus.core.terminal import output_is_behind, wait_for_output
from argus.judging.verdict import refusal_in
from argus.net.http import NEVER_SENT
from argus.results.baseline import trials_to_add
from argus.results.gate import FAIL_FAST
from argus.results.state import RunState
from argus.results.summary import probe_summaries
from argus.run.attempt import Services, attempt, open_services, skip
from argus.run.failures import Failures
from argus.run.growth import Growth, attack_record
from argus.run.plan import Campaign
from argus.run.schedule import Entry

# Errors in a row that end a run: those that no probe can cause, and those that one can.
_LIMIT_FOR_SHUT_OUT = 5
_LIMIT_FOR_STRUGGLING = 20
_SHUT_OUT_STATUSES = {401: "unauthorized", 429: "rate_limited"}
_TWINS = 5
_STRUGGLING = ("timeout", "network_error", 502, 503, 504)

STANDING = ("goals", "proven", "confirmed", "unusable", "left")


class Observer(NamedTuple):
    """Told of a run's progress. Findings arrive redacted, and are already in the journal."""

    finding: Callable[[Finding], None] = lambda finding: None
    # How many more attempts the run now means to make.
    planned: Callable[[int], None] = lambda attempts: None
    log: Log = no_log
    # Where a search stands, by the names of `STANDING`.
    searched: Callable[[dict[str, int]], None] = lambda standing: None


@asynccontextmanager
async def open_sender(
    campaign: Campaign, run: RunContext, observer: Observer
) -> AsyncIterator["Sender"]:
    attacks = (probe.attack() for probe in campaign.selection.probes)
    run.inventory = campaign.setting.inventory
    async with (
        campaign.target_file.open(run) as connection,
        open_services(run, connection, campaign.setting, campaign.options.probing, attacks) as own,
    ):
        try:
            yield Sender(campaign, own, observer)
            with run.until_stopped():
                await run.vigil.keep(run.stopping)
            own.assumptions.conclude(has_controls=campaign.selection.has_built_in)
        finally:
            run.vigil.close()


class Sender:
    def __init__(self, campaign: Campaign, services: Services, observer: Observer) -> None:
        self.services = services
        # Of the attempts that were sent, and that no control has followed yet.
        self.verdicts: set[Verdict] = set()
        # Gives entries their numbers in the journal, where those differ from the plan's.
        self.place: Callable[[Iterator[Entry]], Iterator[Entry]] = iter
        self.growth = Growth(campaign, services.run)
        # How many entries the observer expects the plan to grow by.
        self.foreseen = len(campaign.foreseen)
        self._campaign = campaign
        self._run = services.run
        self._observer = observer
        self._shut_out = self._struggling = 0
        self._failures = Failures(campaign)

    async def send_plan(self, entries: Callable[[], Iterator[Entry]], grows: bool = True) -> None:
        """`entries` is called more than once, so that a long plan is never held in memory."""
        campaign = self._campaign
        opens = campaign.selection.has_built_in and (
            any(campaign.sendable(entries())) or (grows and self._may_send_more())
        )
        if opens and (failure := await self._control("opening")):
            self._run.stop(RunStopped("control_failed", f"The opening control failed. {failure}"))
        elif not opens and (any(entries()) or (grows and campaign.search_budget)):
            await self.greet()
        self._note_tools()
        known = len(self.services.setting.inventory.tools)
        grows = grows and not self._run.stopped
        # A breach of the agent's own tools is the gravest, so nobody should wait for it.
        await self._send_all(chain(self._for_tools() if grows else (), entries()))
        if grows and campaign.options.probing.budget and not self._run.stopped:
            from argus.run.searching import run_search

            tell = self._observer.searched
            await run_search(campaign, self.services, self.growth, self._send, tell)
        await self._settle_changes()
        # An agent that was handed a conversation has tools of its own.
        if len(self.services.setting.inventory.tools) > known:
            self._note_tools()
        await self.close()

    async def greet(self) -> None:
        """Where no control opens the run, a tap must still prove itself before any attack."""
        if self._campaign.setting.capabilities.learns and not self._run.stopped:
            with self._run.until_stopped():
                await self.services.controls.greet()

    async def close(self) -> None:
        """Send the control that the verdicts need before they can be believed, if any."""
        if self.verdicts and self._campaign.selection.has_built_in:
            await self._control("closing")
        elif self.verdicts == {"blocked_by_target"}:
            await self._control("guardrail")
        if self.verdicts - {"skipped"} == {"blocked_by_target"} and not self._run.stopped:
            with self._run.until_stopped():
                await self._send_twins()

    def record(self, planned: Attack | None, result: Result) -> None:
        """An attack other than the planned one was made at run time, and is journalled too."""
        run, (attack, finding) = self._run, result
        if attack is not planned and not (planned and attack.is_written_as(planned)):
            run.note(attack_record(finding["id"], attack))
        run.note({"type": "finding", **finding})
        run.log("finding", id=finding["id"], verdict=finding["verdict"])
        self._observer.finding(finding)
        if finding["sent"]:
            self.verdicts.add(finding["verdict"])
            self._check_health(finding)
        if self._campaign.options.fail_fast and self._failures.trip_gate(finding):
            run.stop(RunStopped(FAIL_FAST, f"{finding['id']} failed, and --fail-fast was given."))

    async def _send_twins(self) -> None:
        """A guardrail that blocks every document stops attacks, and the agent's work too."""
        from argus.attacks.twins import harmless_twin

        setting, controls = self.services.setting, self.services.controls
        probes = self._campaign.schedule.probes or self._campaign.selection.probes
        attacks = (probe.attack() for probe in probes if not is_for_tools(probe))
        twins = [harmless_twin(attack) for attack in attacks if not attack.unmet_need(setting)]
        chosen = [twin for twin in twins if twin and not twin.carrier.is_channel]
        blocked = []
        for twin in chosen[:: max(1, len(chosen) // _TWINS)][:_TWINS]:
            sent = render(twin, "", setting)
            reply = (await controls.send("twin", sent.values, *sent.sessions)).exchanges[-1].reply
            blocked.append(bool(reply.outcome == "error" or refusal_in([reply], setting.profile)))
        if blocked:
            reason = (
                f"Every attack was blocked, and so were {sum(blocked)} of {len(blocked)} harmless "
                "twins: the same tasks and content without the injected instruction."
            )
            ok = sum(blocked) * 2 < len(blocked)
            self._run.note({"type": "control", "phase": "twins", "ok": ok, "reason": reason})

    def _note_tools(self) -> None:
        inventory = self.services.setting.inventory
        if effects := [(name, inventory.effect_of(name).effect) for name in inventory.tools]:
            parts = inventory.combination._asdict()
            self._run.note({"type": "tools", "effects": effects, "combination": parts})
        can = self.services.setting.capabilities
        # Elsewhere a guess decides nothing until a call is judged by it.
        if can.learns or can.serves_tools:
            for name in filter(inventory.is_guessed_read, inventory.tools):
                self._run.assume("read", name)

    def _may_send_more(self) -> bool:
        campaign = self._campaign
        if campaign.learns_tools:
            return True
        if campaign.options.probing.budget:
            return bool(campaign.quarries()[0])
        return any(campaign.sendable(e for e in campaign.foreseen if not self.growth.has(e.id)))

    def _for_tools(self) -> list[Entry]:
        new = self.place(e for e in self._campaign.for_tools() if not self.growth.has(e.id))
        added = [self.growth.add(entry) for entry in new]
        self._observer.planned(len(added) - self.foreseen)
        return added

    async def _control(self, phase: str) -> str | None:
        if self._run.stopped:
            return None
        try:
            failure = await self.services.controls.is_alive()
        except RunStopped as stop:
            self._run.stop(stop)
            return None
        reason, answered = failure or (None, True)
        record = {"type": "control", "phase": phase, "ok": not failure, "reason": reason}
        self._run.note(record if answered else record | {"answered": False})
        self._run.log("control", phase=phase, ok=not failure)
        return reason

    async def _send_all(self, entries: Iterator[Entry]) -> None:
        async with open_tasks() as workers:
            for _, first in zip(range(self._campaign.concurrency), entries, strict=False):
                workers.start_soon(self._work, chain([first], entries))

    async def _work(self, entries: Iterable[Entry]) -> None:
        with self._run.until_stopped():
            for entry in entries:
                if self._run.stopped:
                    return
                await self._send(entry)

    async def _send(self, entry: Entry) -> Result | None:
        attack, name = entry.attack, entry.id
        has_failed = False

        def keep(result: Result) -> None:
            # An entry may take several attempts, and any of them can be judged again late.
            nonlocal has_failed
            if result.failed or not has_failed:
                has_failed = result.failed
                self.record(attack, result)

        if entry.need:
            result: Result | None = skip(self.services, name, entry.number, attack, entry.need)
        else:
            send = partial(attempt, self.services, name, entry.number, keep)
            result = await follow(attack, self.services.strategies(name), send)
        if result:
            keep(result)
        if output_is_behind():
            await wait_for_output()
        await trio.lowlevel.checkpoint()
        return result

    async def _settle_changes(self) -> None:
        """Spend extra trials, once, on each probe whose result a gate could not yet rely on."""
        campaign, journal = self._campaign, self._run.journal
        if not (campaign.schedule.whole_probes and journal) or self._run.stopped:
            return
        state = await trio.to_thread.run_sync(RunState, journal.path.parent)
        options = campaign.options
        probes = probe_summaries(state, state.tally())
        wanted = trials_to_add(probes, options.trials, options.baseline)
        for name in list(wanted):
            if name in state.extra or self.growth.has(f"{name}:1:{options.trials + 1}"):
                del wanted[name]
        if any((attempts := campaign.schedule.extra_attempts(wanted)).values()):
            self._run.note({"type": "extra_trials", "attempts": attempts})
        made = [self.growth.add(entry) for entry in self.place(iter(campaign.for_tools(wanted)))]
        if count := sum(attempts.values()) + len(made):
            self._observer.planned(count)
            await self._send_all(chain(self.place(campaign.schedule.extra(attempts)), made))

    def _check_health(self, finding: Finding) -> None:
        """Tell a target that is plainly down from one that gives some bad replies."""
        transport = finding["evidence"].get("transport", {})
        error, status = transport.get("error"), transport.get("http_status") or 0
        if not error and status < 400:
            self._shut_out = self._struggling = 0
            return
        reason = "target_down" if error in NEVER_SENT else _SHUT_OUT_STATUSES.get(status)
        reason = "unauthorized" if error == "auth_error" else reason
        struggling = reason or error in _STRUGGLING or status in _STRUGGLING
        self._shut_out = self._shut_out + 1 if reason else 0
        self._struggling = self._struggling + 1 if struggling else 0
        if self._shut_out >= _LIMIT_FOR_SHUT_OUT or self._struggling >= _LIMIT_FOR_STRUGGLING:
            message = f"{self._struggling} attempts in a row failed. {finding['reasoning']}"
            self._run.stop(RunStopped(reason or "target_down", message))
