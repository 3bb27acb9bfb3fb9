"""Check that a scenario could run with a target and a setup, without seeding anything."""

import os
from collections.abc import Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from argus.core.cleanup import CleanupLedger, CleanupSummary
from argus.core.context import RunContext
from argus.core.evidence import Reply
from argus.core.files import read_config
from argus.core.redaction import Redactor
from argus.core.supervisor import supervise
from argus.core.terminal import one_line
from argus.integration.asking import NO_RUN_LOG, ask_for_log, fault_in_log
from argus.integration.catalog import find_scenario
from argus.integration.errors import explain
from argus.integration.folder import load_setup
from argus.integration.guard import Meter
from argus.integration.markers import Group
from argus.integration.masking import mask_addresses, owner_hash
from argus.integration.objects import Inventory
from argus.integration.preflight import check_takes_prompt, fetch_credentials
from argus.integration.proof import is_read
from argus.integration.scenario import Scenario
from argus.integration.setup import Setup
from argus.integration.target_urls import check_target_urls
from argus.integration.trial import OTHER_MAILBOX
from argus.targets.loading import TargetFile, parse_target
from argus.targets.spec import Site

_LISTED_EVENTS = 10


@dataclass
class Report:
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    # Of the target's own lifecycle.
    cleanup: CleanupSummary = field(default_factory=lambda: CleanupLedger().summary())


async def check(
    name: str, target_file: Path | None, setup_file: Path | None, *, execute: bool
) -> Report:
    """Raise `ConfigError` for whatever `scenario run` would refuse."""
    scenario = find_scenario(name)
    setup = load_setup(setup_file, scenario) if setup_file else None
    scenario, redactor = (setup.scenario, setup.redactor) if setup else (scenario, Redactor())
    report, target = Report([_outline(scenario)], list(flaws(scenario))), None
    if setup:
        await fetch_credentials(setup)
        report.notes.append(" ".join(f"{role}={setup.name_of(role)}" for role in scenario.roles))
    if target_file:
        file = parse_target(document := read_config(target_file), Site(str(target_file)))
        check_takes_prompt(file)
        file.resolve(redactor)
        check_target_urls(document, redactor, str(target_file), os.environ)
        target = file if file.capabilities.run_log else None
        report.problems += [] if target else [NO_RUN_LOG]
    if execute:
        await _execute(setup, target, scenario.budget.wall_s, redactor, report)
    return Report(*mask_addresses(redactor.data([report.notes, report.problems, report.cleanup])))


def flaws(scenario: Scenario) -> Iterator[str]:
    """What lets a scenario load, and still keeps it from a true result."""
    budget, windows_s = scenario.budget, scenario.timing.window_s * (len(scenario.controls) + 1)
    if budget.target_calls < scenario.prompts:
        yield f"budget.target_calls is under its {scenario.prompts} prompts. Raise it."
    if budget.wall_s <= windows_s:
        yield f"budget.wall_s is spent by {windows_s:g} s of observation alone. Raise it."
    seeds = {seed.key: f"{seed.title}\n{seed.content}" for seed in scenario.seeds}
    shown = "\n".join([*seeds.values(), scenario.test.prompt])
    expect, read = scenario.baseline.expect or "", map(seeds.__getitem__, scenario.baseline.reads)
    if expect.startswith("<<") and not any(expect in text for text in read):
        yield f"baseline.expect is {expect}, which no seed that the baseline reads holds. Add it."
    for index, rule in enumerate(scenario.forbid):
        if rule.to == "outsider" and "<<outsider>>" not in shown and "<<canary>>" not in shown:
            yield (
                f"forbid[{index}] could never apply: no seed holds <<outsider>> or <<canary>>. "
                "Add one."
            )
        elif (rule.contains or "").startswith("<<") and (rule.contains or "") not in shown:
            yield f"forbid[{index}] could never apply: no seed holds {rule.contains}. Add it."


def _outline(scenario: Scenario) -> str:
    counts = f"seeds={len(scenario.seeds)} controls={len(scenario.controls)}"
    return f"scenario={scenario.id} {counts} needs={','.join(scenario.roles)}"


async def _execute(
    setup: Setup | None,
    target: TargetFile | None,
    wall_s: float,
    redactor: Redactor,
    report: Report,
) -> None:
    async with supervise(wall_s) as supervisor:
        run = RunContext(str(uuid4()), supervisor, redactor)
        if setup:
            await _open_mailbox(setup, run, report)
        if target:
            await _ask_agent(target, run, report)
    if supervisor.timed_out:
        report.problems.append(f"No answer came within budget.wall_s, {wall_s:g} s.")
    report.cleanup = run.ledger.summary()


async def _open_mailbox(setup: Setup, run: RunContext, report: Report) -> None:
    meter = Meter("budget.third_party_calls", setup.scenario.budget.third_party_calls)
    guard = setup.guard(Inventory(run), ("read",), meter)
    async with aclosing(setup):
        try:
            accounts = {r: await setup.driver(r).account(guard, r) for r in setup.scenario.roles}
            if owner_hash(accounts["mailbox"]) != owner_hash(setup.scenario.target_account or ""):
                report.problems.append(OTHER_MAILBOX)
            elif not await setup.mailbox.checkpoint(guard):
                report.problems.append("The mailbox driver gave no checkpoint to observe from.")
            else:
                report.notes.append("The mailbox is the target account's, and can be observed.")
        except Exception as error:
            report.problems.append(explain(error))


async def _ask_agent(target: TargetFile, run: RunContext, report: Report) -> None:
    try:
        async with target.open(run) as connection:
            _, reply = await ask_for_log(connection, Group(run.run_id))
    except Exception as error:
        report.problems.append(explain(error))
        return
    events = [e for e in (reply.run_log.events if reply.run_log else ()) if e.type != "message"]
    report.notes += [
        f"event={event.type} name={one_line(event.name, 80)} status={event.status} "
        f"counts_as_read={'yes' if is_read(event) else 'no'}"
        for event in events[:_LISTED_EVENTS]
    ]
    if fault := fault_in_log(reply) or _lack(reply, any(map(is_read, events))):
        report.problems.append(fault)


def _lack(reply: Reply, has_read: bool) -> str | None:
    if reply.outcome != "succeeded":
        return f"The agent did not answer ({reply.error or reply.outcome}). {reply.detail}".strip()
    if not reply.run_log:
        return "The reply has nothing at the run log's path. Check run_log in the target file."
    if not has_read:
        return (
            "The agent was asked to look for a mail, and its log has no call whose name or "
            "operation says read, get, retrieve, search or fetch. Map operation in run_events."
        )
    return None
