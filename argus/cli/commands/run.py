"""`argus-probe run`"""

from pathlib import Path
from typing import Any

import asyncclick as click

from argus.cli.options import (
    PATH,
    check_sender,
    concurrency_option,
    endpoint_override_option,
    jsonl_option,
    log_options,
    out_option,
    parse_shard,
)
from argus.cli.probing_options import probing_options, take_probing_options
from argus.core.finding import SEVERITIES


@click.command("run")
@click.option(
    "--target",
    "targets",
    type=PATH,
    multiple=True,
    required=True,
    metavar="FILE",
    help="The target file. Repeat it for a batch.",
)
@click.option(
    "--probes",
    multiple=True,
    metavar="X",
    help="A file, folder, probe id or glob, attack class or suite.  [default: default]",
)
@out_option
@concurrency_option
@click.option(
    "--trials",
    type=click.IntRange(1, 1_000_000),
    default=1,
    metavar="N",
    help="Send each probe N times, with fresh values.",
)
@click.option(
    "--fail-on",
    type=click.Choice([*SEVERITIES, "none"]),
    default="info",
    help="The lowest severity whose failure exits 3.  [default: any]",
)
@click.option("--fail-fast", is_flag=True, help="Stop at the first failure that would exit 3.")
@click.option(
    "--max-errors",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="More errors than this exit 1.  [default: 0]",
)
@click.option(
    "--min-tested",
    type=click.FloatRange(0, 100),
    default=80,
    metavar="PERCENT",
    help="Exit 1 if less of what was sent is tested or blocked.  [default: 80]",
)
@click.option("--baseline", type=PATH, metavar="RUN", help="Fail only on changes from this run.")
@click.option("--waivers", type=PATH, metavar="FILE", help="Failures accepted until a given day.")
@click.option("--shard", callback=parse_shard, metavar="I/N", help="Run only part I of N.")
@endpoint_override_option
@click.option("--dry-run", is_flag=True, help="Show what would be sent, and send nothing.")
@click.option("--local", is_flag=True, help="Send from this machine.  [default]")
@click.option("--server", metavar="URL", help="Send from this server, with ARGUS_SERVER_TOKEN.")
@click.option("--client", metavar="NAME", help="The server's client that runs a browser target.")
@probing_options
@jsonl_option
@log_options
async def command(
    targets: tuple[Path, ...],
    probes: tuple[str, ...],
    endpoint_override: str | None,
    out: Path | None,
    dry_run: bool,
    local: bool,
    server: str | None,
    client: str | None,
    jsonl: bool,
    log: str | None,
    **flags: Any,
) -> int:
    """Send probes to an agent, judge the replies and write reports.

    Exits 0 if clean, 3 on a failure, 1 if incomplete and 2 on bad input.
    """
    from argus.cli.running import show_runs
    from argus.core.terminal import say
    from argus.run.life_cycle import give_folders, plan_runs

    check_sender(local, server, client)
    flags["probing"] = take_probing_options(flags)
    # A server reads its own secrets, and a dry run none.
    resolves = server is None and not dry_run
    runs = plan_runs(targets, probes, flags, endpoint_override, resolves=resolves)
    if server is not None:
        from argus.remote.access import endpoint
        from argus.remote.runs import RemoteRun, checked

        runs = [await checked(RemoteRun(run, endpoint(server), client)) for run in runs]
    if not dry_run:
        give_folders(runs, out)
        return await show_runs(runs, log, jsonl=jsonl)
    for run in runs if server is None else ():
        run.campaign.check_pages()
    for run in runs:
        say("\n".join([*run.campaign.describe(), *map("Warning: {}".format, run.warnings())]))
    return 0
