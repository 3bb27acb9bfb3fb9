"""`argus-probe rejudge`"""

from pathlib import Path

import asyncclick as click

from argus.cli.options import folder_argument, out_option

_LISTED = 40


@click.command("rejudge")
@folder_argument
@out_option
def command(folder: Path, out: Path | None) -> int:
    """Judge a run's stored replies by today's rules, into a new run folder.

    Sends nothing. Exits as the run now would.
    """
    from argus.cli.ending import describe_run
    from argus.core.terminal import say
    from argus.results.state import refusing_damage
    from argus.results.summary import publish
    from argus.run.rejudge import rejudge

    with refusing_damage(folder):
        result = rejudge(folder, out)
    lines = [f"Warning: {note}" for note in result.notes]
    lines.append(f"Judged again: {result.judged}. Changed: {len(result.changed)}.")
    lines += (f"  {name}  {old} -> {new}" for name, old, new in result.changed[:_LISTED])
    lines += [f"  and {len(result.changed) - _LISTED} more"] * (len(result.changed) > _LISTED)
    for what, names in result.lacking.items():
        lines.append(f"Kept as they were, for lack of {what}: {len(names)}.")
        lines.append(f"  {', '.join(names[:_LISTED])}{', …' * (len(names) > _LISTED)}")
    summary = publish(result.folder)
    say("\n".join([*lines, *describe_run(summary, result.folder)]))
    return summary["exit_code"]
