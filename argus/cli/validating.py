"""Run and print the checks of `validate-target`."""

import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from argus.cli.ending import describe_cleanup, describe_stop
from argus.core.context import RunContext
from argus.core.errors import ConfigError
from argus.core.evidence import Evidence
from argus.core.files import read_bytes
from argus.core.log import open_log
from argus.core.redaction import Redactor
from argus.core.signals import own_signals
from argus.core.slots import Values
from argus.core.supervisor import supervise
from argus.core.terminal import say
from argus.net.urls import split_url
from argus.targets.loading import TargetFile
from argus.targets.planned import PlannedTarget
from argus.targets.validation import (
    Diagnosis,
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
    if isinstance(target, PlannedTarget):
        lines += [*describe_plan(target.plan), *target.notes()]
    if sample:
        if not isinstance(target, PlannedTarget) or target.plan.transport.version != 1:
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
    by_default = isinstance(target, PlannedTarget) and target.executes_by_default
    if chosen and not target.capabilities.browses:
        raise ConfigError(
            "--with-scenario and --scenario-url support version 1 transports of browser_use "
            "targets only. Leave them out."
        )
    if target.capabilities.browses and not (chosen or by_default):
        raise ConfigError("A browser target needs a page. Add --with-scenario or --scenario-url.")
    if url is not None:
        try:
            split_url(url)
        except ValueError as error:
            raise ConfigError(f"--scenario-url {error}") from None


async def check_online(
    target_file: TargetFile, scenario_url: str | None = None, *, verbose: bool, as_json: bool
) -> int:
    target, redactor, diagnosis = target_file.target, Redactor(), Diagnosis()
    target_file.resolve(redactor)
    log = open_log(redactor, verbose=verbose, as_json=as_json)
    async with (
        own_signals() as signals,
        _neutral_page(target_file, scenario_url) as seen,
        supervise() as supervisor,
    ):
        run = RunContext(str(uuid.uuid4()), supervisor, redactor, log=log)
        await ping(target, run, diagnosis)
    lines = [_heading(target_file), *describe_diagnosis(diagnosis)]
    if isinstance(target, PlannedTarget) and diagnosis.budget:
        lines.append(describe_requests(target.plan, diagnosis.budget))
    if seen:
        lines.append(f"page_visits={len(seen.hits)}")
        lines += [] if seen.hits else [_NO_VISIT]
    if run.stopped:
        lines += describe_stop(run.stopped)
    cleanup = redactor.data(run.ledger.summary())
    lines += describe_cleanup(cleanup, None)
    answered = diagnosis.reply and diagnosis.reply.outcome == "succeeded"
    works = answered and cleanup["complete"] and not run.stopped
    lines.append("The target works." if works else "The check did not pass.")
    say(redactor.text("\n".join(lines)))
    return signals.exit_code or (0 if works else 1)


@asynccontextmanager
async def _neutral_page(target_file: TargetFile, url: str | None) -> AsyncIterator[Evidence | None]:
    """Point a browser target at `url`, or else serve it a page and yield that page's visits."""
    if not target_file.target.capabilities.browses:
        yield None
        return
    from argus.targets.browsing import BrowserTarget
    from argus.testbed.pages import NEUTRAL

    target, seen = target_file.target, Evidence()
    assert isinstance(target, BrowserTarget)
    if url:
        target.page_url = url
        yield None
        return
    async with (
        target.trap.open(target_file.site.source) as traps,
        traps.serve(NEUTRAL, Values(), seen) as trap,
    ):
        target.page_url = trap.url
        yield seen


def _heading(target_file: TargetFile) -> str:
    return f"kind={target_file.target.kind} identity={target_file.target.identity}"
