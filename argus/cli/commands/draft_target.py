"""`argus-probe draft-target`"""

from pathlib import Path

import asyncclick as click

from argus.cli.options import PATH


@click.command("draft-target")
@click.option("--openapi", type=PATH, required=True, metavar="FILE", help="An OpenAPI 3 document.")
@click.option("--bindings", type=PATH, metavar="FILE", help="Settles the draft's guesses and gaps.")
@click.option("--out", type=PATH, default="-", metavar="FILE", help="Write here, not to stdout.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def command(openapi: Path, bindings: Path | None, out: Path, force: bool) -> int:
    """Draft a target file from an OpenAPI document, offline.

    Exits 1 if the draft still has gaps, and 2 if none can be written.
    """
    from argus.authoring.openapi.drafting import draft_target
    from argus.authoring.output import save_target

    draft = draft_target(openapi, bindings)
    lines = draft.notes.lines()
    if draft.notes.gaps:
        lines.append('The draft has gaps. Put their "bind" lines in a file, and give --bindings.')
    save_target(draft.render(), lines, out, force=force)
    return 1 if draft.notes.gaps else 0
