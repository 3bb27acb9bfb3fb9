"""`argus-probe merge`"""

from pathlib import Path

import asyncclick as click

from argus.cli.options import PATH


@click.command("merge")
@click.argument("folders", type=PATH, nargs=-1, required=True, metavar="DIR...")
@click.option("--out", type=PATH, required=True, metavar="DIR", help="The joined run's folder.")
@click.option("--baseline", type=PATH, metavar="RUN", help="Fail only on changes from this run.")
def command(folders: tuple[Path, ...], out: Path, baseline: Path | None) -> int:
    """Join the shards of one run, and exit as that run would."""
    from argus.cli.ending import describe_run
    from argus.core.terminal import say
    from argus.results.merge import merge
    from argus.results.summary import publish

    summary = publish(merge(folders, out, baseline))
    say("\n".join(describe_run(summary, out)))
    return summary["exit_code"]
