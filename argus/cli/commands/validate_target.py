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
@endpoint_override_option
@log_options
async def command(
    target: Path,
    offline: bool,
    execute: bool,
    sample_response: Path | None,
    endpoint_override: str | None,
    verbose: bool,
    log_format: str,
) -> int:
    """Check a target file, offline or with one harmless request."""
    from argus.cli.validating import check_offline, check_online
    from argus.targets.loading import load_target
    from argus.targets.planned import PlannedTarget

    if execute and (offline or sample_response):
        raise click.UsageError("--execute cannot go with --offline or --sample-response.")
    target_file = load_target(target, endpoint_override)
    by_default = (
        isinstance(target_file.target, PlannedTarget) and target_file.target.executes_by_default
    )
    if execute or (by_default and not offline and not sample_response):
        return await check_online(target_file, verbose=verbose, as_json=log_format == "json")
    return check_offline(target_file, sample_response)
