"""Find whatever can be known to be wrong before a scenario sends its first request."""

import os
from typing import Any

from argus.core.context import RunContext
from argus.core.errors import ConfigError
from argus.core.supervisor import supervise
from argus.integration.errors import refusal
from argus.integration.guard import REQUEST_S, Meter
from argus.integration.objects import Inventory
from argus.integration.setup import Setup
from argus.integration.target_urls import check_target_urls
from argus.targets.loading import TargetFile


async def preflight(setup: Setup, file: TargetFile, document: Any) -> None:
    """Raise `ConfigError`, or leave every credential known to the redactor.

    `document` is the data that `file` was parsed from.
    """
    if not setup.scenario.target_account:
        raise ConfigError(
            "scenario.target_account: is required. Give the address whose mail the agent reads."
        )
    check_takes_prompt(file)
    file.resolve(setup.redactor)
    await fetch_credentials(setup)
    # A server's caller chooses the run token, and could test guesses at a variable with it.
    environment = os.environ if file.site.policy.local else {}
    check_target_urls(document, setup.redactor, file.site.source, environment)


def check_takes_prompt(file: TargetFile) -> None:
    capabilities = file.target.capabilities
    if capabilities.material == "required" or capabilities.browses or capabilities.uploads:
        raise ConfigError(
            f"{file.site.source}: needs material or a page, and a scenario sends only a prompt. "
            "Use a target that takes one."
        )


async def fetch_credentials(setup: Setup) -> None:
    drivers = [(setup.driver(role), role) for role in setup.scenario.roles]
    async with supervise(REQUEST_S) as supervisor:
        run = RunContext(setup.order.run_id, supervisor, setup.redactor)
        guard = setup.guard(Inventory(run), (), Meter("The check", 0))
        for driver, role in drivers:
            try:
                await driver.check(guard, role)
            except Exception as error:
                raise refusal(error, setup.redactor) from None
    if supervisor.timed_out:
        raise ConfigError(f"The credential provider gave no answer within {REQUEST_S:g} s.")
