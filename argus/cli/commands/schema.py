"""`argus-probe schema`"""

import json
from pathlib import Path

import asyncclick as click

from argus.cli.options import PATH


@click.command("schema")
@click.argument(
    "kind",
    type=click.Choice(["target", "probe", "bindings", "scenario", "setup"]),
    default="target",
)
@click.option("--out", type=PATH, default="-", metavar="FILE", help="Write here, not to stdout.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def command(kind: str, out: Path, force: bool) -> None:
    """Print the JSON Schema of a kind of file, for your editor."""
    from argus.authoring.output import save
    from argus.authoring.schemas import SCHEMAS

    save(json.dumps(SCHEMAS[kind](), indent=2) + "\n", out, force=force)
