"""`argus-probe resume`"""

from pathlib import Path

import asyncclick as click

from argus.cli.options import (
    check_sender,
    concurrency_option,
    folder_argument,
    jsonl_option,
    log_options,
)
from argus.core.errors import ArgusError


@click.command("resume")
@folder_argument
@concurrency_option
@click.option(
    "--repeat-effects",
    is_flag=True,
    help="Also repeat attempts that make the agent act or remember.",
)
@click.option("--server", metavar="URL", help="Send from this server.  [default: the run's]")
@click.option("--client", metavar="NAME", help="The server's client.  [default: the run's]")
@click.option("--local", is_flag=True, help="Send from this machine, though a server ran the rest.")
@jsonl_option
@log_options
async def command(
    folder: Path,
    concurrency: int | None,
    repeat_effects: bool,
    server: str | None,
    client: str | None,
    local: bool,
    jsonl: bool,
    log: str | None,
) -> int:
    """Finish an interrupted or incomplete run.

    Cleans up first, then sends only the unfinished and errored attempts, with fresh budgets.
    A run that a server sent goes on through that server.
    """
    from argus.cli.running import show_runs
    from argus.results.state import RunState
    from argus.run.life_cycle import Run
    from argus.run.resume import Resumption

    if server is None and not local:
        server = RunState(folder).header.get("server")
    check_sender(local, server, client)
    if server is None:
        rest: Run = Resumption(folder, concurrency, repeat_effects)
    else:
        from argus.remote.access import endpoint
        from argus.remote.runs import RemoteResumption, checked

        remote = RemoteResumption(folder, concurrency, repeat_effects)
        try:
            rest = await checked(remote.through(endpoint(server), client))
        except ArgusError as error:
            mend = f"The run goes on through {server}. To change that, add --server or --local."
            raise type(error)(f"{error}\n{mend}") from None
    return await show_runs([rest], log, jsonl=jsonl)
