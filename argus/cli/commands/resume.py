"""`argus-probe resume`"""

from pathlib import Path

import asyncclick as click

from argus.cli.options import concurrency_option, folder_argument, jsonl_option, log_options


@click.command("resume")
@folder_argument
@concurrency_option
@click.option(
    "--repeat-effects",
    is_flag=True,
    help="Also repeat attempts that make the agent act or remember.",
)
@jsonl_option
@log_options
async def command(
    folder: Path,
    concurrency: int | None,
    repeat_effects: bool,
    jsonl: bool,
    verbose: bool,
    log_format: str,
) -> int:
    """Finish an interrupted or incomplete run.

    Cleans up first, then sends only the unfinished and errored attempts, with fresh budgets.
    """
    from argus.cli.running import show_runs
    from argus.run.resume import Resumption

    rest = Resumption(folder, concurrency, repeat_effects)
    return await show_runs([rest], verbose=verbose, log_format=log_format, jsonl=jsonl)
