"""`argus-probe compare`"""

from pathlib import Path

import asyncclick as click

from argus.cli.options import PATH


@click.command("compare")
@click.argument("runs", type=PATH, nargs=-1, required=True, metavar="RUN...")
@click.option("--out", type=PATH, metavar="FILE", help="Also write it all as an HTML page.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(runs: tuple[Path, ...], out: Path | None, as_json: bool) -> None:
    """Show failure rates over several runs. RUN is a run folder or its run.json."""
    from argus.core.errors import ConfigError
    from argus.core.files import replacing
    from argus.core.terminal import say, write_json
    from argus.reports import REPORT_FILES
    from argus.reports.history import describe_history
    from argus.reports.html.history import render_history
    from argus.results.history import read_history

    if out and (out.suffix.lower() not in (".html", ".htm") or out.name in REPORT_FILES):
        raise ConfigError(f"--out {out}: name an .html file of its own, such as history.html.")
    history = read_history(runs)
    if out:
        try:
            with replacing(out) as file:
                file.write(render_history(history))
        except OSError as error:
            raise ConfigError(f"--out {out}: {error.strerror}. Choose another file.") from None
    if as_json:
        write_json(history)
    else:
        say("\n".join([*describe_history(history), *([f"\nChart: {out}"] if out else [])]))
