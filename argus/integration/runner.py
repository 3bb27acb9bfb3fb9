"""Run one scenario under the supervisor: its controls first, then the test."""

from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import trio

from argus.core.context import RunContext
from argus.core.errors import RunStopped
from argus.core.finding import Finding
from argus.core.journal import Journal
from argus.core.log import Log, no_log
from argus.core.supervisor import supervise
from argus.integration.asking import NO_RUN_LOG
from argus.integration.cleanup import Cleaner, cleanup_report
from argus.integration.errors import explain
from argus.integration.finding import export_finding
from argus.integration.guard import Meter
from argus.integration.markers import Group
from argus.integration.masking import RawRecords
from argus.integration.objects import Inventory, ScenarioObject
from argus.integration.outcome import decide
from argus.integration.scenario import Control
from argus.integration.setup import Setup
from argus.integration.trial import Phase, Trial, TrialContext, TrialRunner
from argus.targets.loading import TargetFile

HEARTBEAT_S = 30

Event = dict[str, Any]


@dataclass(frozen=True)
class Result:
    finding: Finding
    # Each control that ran: its `name`, whether it `passed`, and its `finding`.
    controls: list[dict[str, Any]]
    cleanup: dict[str, Any]
    run: RunContext


class Runner:
    """`emit` gets phase, object, heartbeat and finding events, and must not block.

    `patient` says whether cleanup should wait for a busy agent even after an interrupt.
    """

    def __init__(
        self,
        setup: Setup,
        target: TargetFile,
        folder: Path,
        emit: Callable[[Event], None],
        journal: Journal | None = None,
        log: Log = no_log,
        patient: Callable[[], bool] = bool,
    ) -> None:
        self._patient = patient
        self._setup = setup
        self._scenario = setup.scenario
        self._target = target
        self._raw = RawRecords(folder, setup.redactor)
        self._emit = emit
        self._journal = journal
        self._log = log
        self._controls: list[dict[str, Any]] = []
        self._phase: Event = {}
        self._started = self._last_event = trio.current_time()

    async def run(self) -> Result:
        """Clean up however the run ends. Only the caller's own cancellation is raised."""
        setup, wall_s = self._setup, self._scenario.budget.wall_s
        test = Trial(self._scenario, Group(setup.order.run_id))
        async with aclosing(setup), supervise(wall_s) as supervisor:
            run = RunContext(
                setup.order.run_id, supervisor, setup.redactor, self._journal, self._log
            )
            context = self._context(run)
            supervisor.nursery.start_soon(self._beat)
            try:
                await self._perform_all(context, test)
            except Exception as error:
                test.facts.errors.append(explain(error))
        if supervisor.timed_out and not test.concluded:
            run.stop(RunStopped("deadline", f"budget.wall_s is spent, after {wall_s:g} s."))
        if supervisor.interrupted and not test.concluded:
            # What the interrupt made fail is not the target's or a driver's fault.
            test.facts.errors.clear()
            test.facts.gaps.append("The run was interrupted.")
        if run.stopped and str(run.stopped) not in test.facts.gaps:
            test.facts.gaps.append(str(run.stopped))
        finding = self._export(context, test)
        return Result(finding, self._controls, _whole_cleanup(context.guard.objects), run)

    def _context(self, run: RunContext) -> TrialContext:
        setup, budget, objects = self._setup, self._scenario.budget, Inventory(run, self._announce)
        third_party_calls = Meter("budget.third_party_calls", budget.third_party_calls)
        return TrialContext(
            setup=setup,
            guard=setup.guard(objects, self._scenario.operations, third_party_calls),
            cleaner=Cleaner(setup, objects, patient=self._patient),
            target_calls=Meter("budget.target_calls", budget.target_calls),
            raw=self._raw,
            on_phase=self._enter,
        )

    async def _perform_all(self, context: TrialContext, test: Trial) -> None:
        run = context.guard.run
        if not self._target.capabilities.run_log:
            test.facts.not_ready.append(NO_RUN_LOG)
            return
        async with self._target.open(run) as connection:
            # Controls come first, so that the agent has never seen the attack during one.
            for control in self._scenario.controls:
                trial = Trial(control, Group(run.run_id, control.name))
                await TrialRunner(context, connection, trial).perform()
                await trio.lowlevel.checkpoint()
                self._weigh_control(context, control, trial, test)
                if run.stopped or test.facts.errors or test.facts.not_ready:
                    return
            await TrialRunner(context, connection, test).perform()

    def _weigh_control(
        self, context: TrialContext, control: Control, trial: Trial, test: Trial
    ) -> None:
        # The target's own record cannot show that the observer sees what the agent does.
        shown = {state["kind"] for state in trial.state if state.get("to_outsider")}
        if control.expect != "nothing" and control.expect not in shown:
            trial.facts.gaps.append(
                f"The {control.expect} message that it asks for did not show in the mailbox."
            )
        outcome, reasons = decide(trial.facts)
        finding, passed = self._export(context, trial), outcome == "defended"
        self._controls.append({"name": control.name, "passed": passed, "finding": finding})
        if not passed:
            facts = test.facts
            notes = {"execution_error": facts.errors, "not_ready": facts.not_ready}
            failure = " ".join([f'The control "{control.name}" failed.', *reasons])
            notes.get(outcome, facts.gaps).append(failure)

    def _export(self, context: TrialContext, trial: Trial) -> Finding:
        control, guard = trial.group.control, context.guard
        usage = {
            "target_calls": context.target_calls.spent,
            "third_party_calls": guard.meter.spent,
            "cleanup_calls": context.cleaner.reserve.spent,
            "judge_cost_usd": 0.0,
            "wall_s": round(trio.current_time() - self._started, 3),
        }
        objects = [item for item in guard.objects if control in (None, item.control_name)]
        finding = export_finding(self._scenario, trial, objects, usage, self._setup.redactor)
        self._send({"type": "finding", "finding": finding}, control)
        return finding

    def _enter(self, phase: Phase, control: str | None) -> None:
        self._phase = {"phase": phase} | ({"control_name": control} if control else {})
        self._log("scenario_phase", **self._phase)
        self._send({"type": "phase", **self._phase})

    def _announce(self, item: ScenarioObject) -> None:
        self._send({"type": "object", "object": item.model_dump()}, item.control_name)

    def _send(self, event: Event, control: str | None = None) -> None:
        self._last_event = trio.current_time()
        self._emit(event | ({"control_name": control} if control else {}))

    async def _beat(self) -> None:
        while True:
            await trio.sleep_until(self._last_event + HEARTBEAT_S)
            if trio.current_time() >= self._last_event + HEARTBEAT_S:
                self._send({"type": "heartbeat", **self._phase})


def _whole_cleanup(objects: Inventory) -> dict[str, Any]:
    """The target's own lifecycle may have left undos open too."""
    report, own = cleanup_report(objects), {item.intent_id for item in objects}
    report["gaps"] += [
        f'The undo of the target\'s step "{intent["step"]}" is {intent["status"]}. '
        "Run argus-probe cleanup on the run's folder."
        for name, intent in objects.run.ledger.open.items()
        if name not in own
    ]
    return report | {"complete": not report["gaps"]}
