"""`argus-probe validate-target`"""

from pathlib import Path

import asyncclick as click

from argus.cli.options import PATH, endpoint_override_option, log_options


@click.command("validate-target")
@click.option("--target", type=PATH, required=True, metavar="FILE", help="The target file.")
@click.option("--offline", is_flag=True, help="Send nothing and read no secret.  [default]")
@click.option("--execute", is_flag=True, help='Send the prompt "ping", with setup and cleanup.')
@click.option(
    "--sample-response",
    type=PATH,
    metavar="FILE",
    help="Apply the rules and answer paths to this saved reply (version 1).",
)
@click.option("--with-scenario", is_flag=True, help="Serve a browser target a neutral page.")
@click.option("--scenario-url", metavar="URL", help="Send a browser target to this neutral page.")
@endpoint_override_option
@log_options
async def command(
    target: Path,
    offline: bool,
    execute: bool,
    sample_response: Path | None,
    with_scenario: bool,
    scenario_url: str | None,
    endpoint_override: str | None,
    log: str | None,
) -> int:
    """Check a target file, offline or with one harmless request."""
    from argus.cli.validating import check_offline, check_online, check_page_choice
    from argus.targets.loading import load_target

    if execute and (offline or sample_response):
        raise click.UsageError("--execute cannot go with --offline or --sample-response.")
    if (with_scenario or scenario_url is not None) and not execute:
        raise click.UsageError("--with-scenario and --scenario-url need --execute.")
    if with_scenario and scenario_url is not None:
        raise click.UsageError("--with-scenario cannot go with --scenario-url.")
    target_file = load_target(target, endpoint_override)
    by_default = target_file.target.executes_by_default
    if execute or (by_default and not offline and not sample_response):
        check_page_choice(target_file, with_scenario, scenario_url)
        return await check_online(target_file, scenario_url, log)
    return check_offline(target_file, sample_response)
