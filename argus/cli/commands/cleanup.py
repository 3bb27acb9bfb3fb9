"""`argus-probe cleanup`"""

from pathlib import Path

import asyncclick as click

from argus.cli.options import PATH, folder_argument, log_options
from argus.core.cleanup import CleanupSummary

setup_option = click.option(
    "--setup", type=PATH, metavar="FILE", help="A scenario's setup file.  [default: the run's]"
)


@click.command("cleanup")
@folder_argument
@click.option(
    "--forget",
    multiple=True,
    metavar="ID",
    help="Close this intent without a request, because you dealt with it by hand.",
)
@setup_option
@log_options
async def command(
    folder: Path, forget: tuple[str, ...], setup: Path | None, log: str | None
) -> int:
    """Send the undos that a run left open, and remove a scenario's mail and documents.

    Safe to repeat. Exits 0 when none remains.
    """
    from argus.cli.ending import describe_recovery, describe_stop
    from argus.core.signals import own_signals
    from argus.core.terminal import say
    from argus.run.resume import clean_up

    async with own_signals() as signals:
        result = await clean_up(folder, forget, log)
        lines = [*describe_stop(result.stopped)] if result.stopped else []
        cleanup = result.cleanup
        if not signals.exit_code and _is_scenario(folder):
            cleanup = await remove_objects(folder, setup)
    say("\n".join([*lines, *describe_recovery(cleanup, folder)]))
    return signals.exit_code or (0 if cleanup["complete"] else 1)


async def remove_objects(folder: Path, setup: Path | None) -> CleanupSummary:
    from argus.core.terminal import say
    from argus.integration.folder import clean_folder
    from argus.reports.wording import command_for

    cleaned = await clean_folder(
        folder,
        setup,
        lambda wait_s: say(f"Waiting {wait_s:.0f} s: the agent may still be at work."),
    )
    if cleaned.needs_setup:
        say(
            "A server made this folder, so it names no credentials. Put the run's account, "
            "connections and credential provider in a setup file, then run: "
            + command_for("cleanup", folder, "--setup", "FILE")
        )
    return cleaned.cleanup


def _is_scenario(folder: Path) -> bool:
    from argus.results.state import RunState

    return "scenario" in RunState(folder).header
