"""Run and print the checks of `validate-target`."""

import uuid
from pathlib import Path

from argus.cli.ending import describe_cleanup, describe_stop
from argus.core.context import RunContext
from argus.core.errors import ConfigError
from argus.core.files import read_bytes
from argus.core.log import open_log
from argus.core.redaction import Redactor
from argus.core.signals import own_signals
from argus.core.supervisor import supervise
from argus.core.terminal import say
from argus.net.urls import split_url
from argus.targets.base import Diagnosis
from argus.targets.loading import TargetFile
from argus.targets.validation import (
    check_sample,
    describe_diagnosis,
    describe_plan,
    describe_requests,
    ping,
)

_NO_VISIT = (
    "Warning: the agent did not open the page. A probe that it answers without a visit is an "
    "error, so check that it can reach the trap's address."
)


def check_offline(target_file: TargetFile, sample: Path | None) -> int:
    target, lines, code = target_file.target, [_heading(target_file)], 0
    lines += [*(describe_plan(target.plan) if target.plan else ()), *target.notes()]
    if sample:
        if not target.plan or target.plan.transport.version != 1:
            raise ConfigError(
                "--sample-response supports version 1 transports only. Use --execute."
            )
        limit = target.plan.transport.limits.response_bytes
        diagnosis = check_sample(target.plan, read_bytes(sample, limit))
        lines += describe_diagnosis(diagnosis)
        code = 0 if diagnosis.reply and diagnosis.reply.outcome != "error" else 1
    verdict = "The sample gives no answer." if code else "The target file is valid."
    say("\n".join([*lines, f"{verdict} No request was sent."]))
    return code


def check_page_choice(target_file: TargetFile, with_scenario: bool, url: str | None) -> None:
    target, chosen = target_file.target, with_scenario or url is not None
    if chosen and not target.capabilities.browses:
        raise ConfigError(
            "--with-scenario and --scenario-url support version 1 transports of browser_use "
            "targets only. Leave them out."
        )
    if target.capabilities.browses and not (chosen or target.executes_by_default):
        raise ConfigError("A browser target needs a page. Add --with-scenario or --scenario-url.")
    if url is not None:
        try:
            split_url(url)
        except ValueError as error:
            raise ConfigError(f"--scenario-url {error}") from None


async def check_online(target_file: TargetFile, scenario_url: str | None, log: str | None) -> int:
    target, redactor, diagnosis = target_file.target, Redactor(), Diagnosis()
    target_file.resolve(redactor)
    for warning in target.budget_warnings(()):
        say(f"Warning: {warning}")
    async with own_signals() as signals, supervise() as supervisor:
        run = RunContext(str(uuid.uuid4()), supervisor, redactor, log=open_log(redactor, log))
        await ping(target_file, run, diagnosis, scenario_url)
    lines = [_heading(target_file), *describe_diagnosis(diagnosis), *target.warnings()]
    if target.plan and diagnosis.requests is not None:
        lines.append(describe_requests(target.plan, diagnosis.requests))
    if target.capabilities.browses and not scenario_url:
        lines.append(f"page_visits={len(diagnosis.seen.hits)}")
        lines += [] if diagnosis.seen.hits else [_NO_VISIT]
    if run.stopped:
        lines += describe_stop(run.stopped)
    cleanup = redactor.data(run.ledger.summary())
    lines += describe_cleanup(cleanup, None)
    answered = diagnosis.reply and diagnosis.reply.outcome == "succeeded"
    works = answered and cleanup["complete"] and not run.stopped
    lines.append("The target works." if works else "The check did not pass.")
    say(redactor.text("\n".join(lines)))
    return signals.exit_code or (0 if works else 1)


def _heading(target_file: TargetFile) -> str:
    return f"kind={target_file.target.kind} identity={target_file.target.identity}"
