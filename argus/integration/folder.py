"""Run a scenario into a run folder, and finish that folder's cleanup from another process."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from pydantic import Field, SecretStr

from argus.core.cleanup import CleanupSummary, closing_record
from argus.core.errors import ConfigError
from argus.core.files import read_config
from argus.core.journal import Journal, Record
from argus.core.log import Log, no_log
from argus.core.redaction import Redactor
from argus.core.schema import Model, validate
from argus.integration.cleanup import OnWait, recover
from argus.integration.mail import MailAddress
from argus.integration.objects import INTENT_PREFIX, ScenarioObject
from argus.integration.runner import Event, Result, Runner
from argus.integration.scenario import Insiders, Scenario, ScenarioLimits, Timing
from argus.integration.setup import Connections, Order, ProviderSpec, Setup
from argus.integration.watch import recently_cut_off
from argus.net.policy import LOCAL
from argus.net.secrets import SecretRef
from argus.results.folder import end_record, new_header, reopen_journal, start_journal
from argus.results.state import RunState
from argus.results.summary import publish
from argus.targets.loading import TargetFile


class SetupFile(Model):
    """The operator's own side of a run: accounts, credentials and limits."""

    json_schema: str = Field("", alias="$schema")
    target_account: MailAddress
    insiders: Insiders = Field(default_factory=list)
    connections: Connections
    credential_provider: ProviderSpec
    run_token: SecretRef | None = None
    budget: ScenarioLimits = Field(default_factory=ScenarioLimits)
    timing: Timing = Field(default_factory=Timing)


class Cleaned(NamedTuple):
    cleanup: CleanupSummary
    # Objects are open, and no setup file says how to reach them.
    needs_setup: bool


def load_setup(path: Path, scenario: Scenario, run_id: str | None = None) -> Setup:
    file = validate(SetupFile, read_config(path), str(path))
    changes = {
        "target_account": file.target_account,
        "insiders": file.insiders or scenario.insiders,
        "budget": scenario.budget.model_copy(update=file.budget.model_dump(exclude_unset=True)),
        "timing": scenario.timing.model_copy(update=file.timing.model_dump(exclude_unset=True)),
    }
    try:
        order = Order(
            run_id=run_id or str(uuid4()),
            scenario=scenario.model_copy(update=changes),
            connections=file.connections,
            credential_provider=file.credential_provider,
            run_token=SecretStr(file.run_token.resolve(LOCAL) if file.run_token else ""),
        )
        return Setup(order, LOCAL, Redactor())
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


async def run_in_folder(
    setup: Setup,
    file: TargetFile,
    folder: Path,
    emit: Callable[[Event], None],
    log: Log = no_log,
    patient: Callable[[], bool] = bool,
    **header: Any,
) -> Result:
    """An interrupted run gets no end record, and so counts as unfinished."""
    target = file.summary()
    if not file.site.policy.local:
        del target["file"]
    header |= {
        "run_id": setup.order.run_id,
        "scenario": setup.scenario.model_dump(exclude={"target_account", "insiders"}),
    }
    with start_journal(folder, new_header(target, 1, **header), setup.redactor) as journal:
        result = await Runner(setup, file, folder, emit, journal, log, patient).run()
        run = result.run
        for control in result.controls:
            run.note(_control_record(control))
        run.note({"type": "finding", **result.finding})
        if not run.supervisor.interrupted:
            run.note(end_record(run.stopped))
    return result


async def clean_folder(folder: Path, setup_file: Path | None, on_wait: OnWait) -> Cleaned:
    """Remove the scenario objects that the run in `folder` left. The target is never called."""
    # Objects mask their own text, so the journal needs no secrets.
    with reopen_journal(folder, Redactor()) as journal:
        state = RunState(folder)
        if "scenario" not in state.header:
            raise ConfigError(f"{folder} is not a scenario's run. Use argus-probe cleanup.")
        scenario = validate(Scenario, state.header["scenario"], str(journal.path))
        objects = _objects_in(state)
        _close_stale_intents(state, objects, journal)
        path = setup_file or state.header.get("setup_file")
        for item in objects if path else ():
            if recently_cut_off(item):
                item.status = "created"
        if (due := not all(item.settled for item in objects)) and path:
            setup = load_setup(Path(path), scenario, state.header["run_id"])
            await recover(setup, objects, journal, on_wait)
        # Reports that exist would now be out of date.
        if (folder / "run.json").exists():
            publish(folder)
        return Cleaned(RunState(folder).ledger.summary(), needs_setup=due and not path)


def _objects_in(state: RunState) -> list[ScenarioObject]:
    latest = {r["object"]["id"]: r["object"] for r in state.other_records("scenario_object")}
    objects = [validate(ScenarioObject, data, str(state.folder)) for data in latest.values()]
    for item in objects:
        if not item.settled and item.intent_id not in state.ledger.open:
            # The operator closed it with `cleanup --forget`.
            item.status, item.state = "not_applicable", {}
    return objects


def _close_stale_intents(state: RunState, objects: list[ScenarioObject], journal: Journal) -> None:
    """A crash between an object's two records leaves an intent that stands for nothing."""
    live = {item.intent_id for item in objects if not item.settled}
    for name, intent in state.ledger.open.items():
        if name.startswith(INTENT_PREFIX) and name not in live:
            journal.append(closing_record(intent))


def _control_record(control: dict[str, Any]) -> Record:
    finding, passed = control["finding"], control["passed"]
    reason = None if passed else finding["reasoning"]
    return {
        "type": "control",
        "phase": control["name"],
        "ok": passed,
        "reason": reason,
        "finding": finding,
    }
