"""`argus-probe report`"""

from pathlib import Path

import asyncclick as click

from argus.cli.options import folder_argument


@click.command("report")
@folder_argument
def command(folder: Path) -> None:
    """Write a run's reports from its journal, even if it is unfinished."""
    from argus.cli.ending import describe_run
    from argus.core.terminal import say
    from argus.results.state import refusing_damage
    from argus.results.summary import publish

    with refusing_damage(folder):
        say("\n".join(describe_run(publish(folder), folder)))
