"""`argus-probe runs`"""

from pathlib import Path

import asyncclick as click

from argus.cli.options import PATH
from argus.core.terminal import one_line, say, write_json

_server_option = click.option(
    "--server", required=True, metavar="URL", help="The server to ask, with ARGUS_SERVER_TOKEN."
)


@click.group("runs")
def command() -> None:
    """List a server's runs, fetch a result, or follow a run."""


@command.command("list")
@_server_option
@click.option("--limit", type=click.IntRange(1, 1000), default=100, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
async def list_runs(server: str, limit: int, as_json: bool) -> None:
    """List the runs, latest first."""
    from argus.remote.access import endpoint
    from argus.remote.history import describe_entry, list_entries

    entries = await list_entries(endpoint(server), limit)
    if as_json:
        write_json(entries)
    else:
        say("\n".join(map(describe_entry, entries)) or "The server has no runs.")


@command.command("fetch")
@click.argument("run_id")
@_server_option
@click.option("--out", type=PATH, default="-", metavar="FILE", help="Write here, not to stdout.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
async def fetch(run_id: str, server: str, out: Path, force: bool) -> None:
    """Print the run.json of a run that has ended."""
    from argus.authoring.output import save
    from argus.remote.access import endpoint
    from argus.remote.history import fetch_result

    save(await fetch_result(endpoint(server), run_id), out, force=force)


@command.command("attach")
@click.argument("run_id")
@_server_option
async def attach(run_id: str, server: str) -> int:
    """Show a run's findings so far and as they come, and exit with its code.

    Ctrl-C leaves the run going.
    """
    from argus.remote.access import endpoint
    from argus.remote.history import watch

    return await watch(endpoint(server), run_id, lambda line: say(one_line(line, 300)))
