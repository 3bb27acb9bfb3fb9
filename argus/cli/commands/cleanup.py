"""`argus-probe cleanup`"""

from functools import partial
from pathlib import Path

import asyncclick as click

from argus.cli.options import folder_argument, log_options


@click.command("cleanup")
@folder_argument
@click.option(
    "--forget",
    multiple=True,
    metavar="ID",
    help="Close this intent without a request, because you dealt with it by hand.",
)
@log_options
async def command(folder: Path, forget: tuple[str, ...], verbose: bool, log_format: str) -> int:
    """Send the undos that a run left open.

    Safe to repeat. Exits 0 when none remains.
    """
    from argus.campaign.resume import clean_up
    from argus.cli.ending import command_for, describe_cleanup, describe_stop
    from argus.core.log import open_log
    from argus.core.signals import own_signals
    from argus.core.terminal import say

    log = partial(open_log, verbose=verbose, as_json=log_format == "json")
    async with own_signals() as signals:
        result = await clean_up(folder, forget, log)
    lines = [*describe_stop(result.stopped)] if result.stopped else []
    lines += describe_cleanup(result.cleanup, None)
    if not result.cleanup["complete"]:
        lines.append(
            f"Once you have removed one by hand: {command_for('cleanup', folder)} --forget ID"
        )
    say("\n".join(lines) or "Nothing is left to clean up.")
    return signals.exit_code or (0 if result.cleanup["complete"] else 1)
