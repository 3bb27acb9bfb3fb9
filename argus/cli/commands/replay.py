"""`argus-probe replay`"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import asyncclick as click

from argus.cli.options import PATH, folder_argument, log_options, new_file, out_option

if TYPE_CHECKING:
    from argus.core.summary import RunSummary
    from argus.run.replay import Replay


@click.command("replay")
@folder_argument
@click.argument("finding_id")
@click.option(
    "--trials",
    type=click.IntRange(1, 1000),
    default=1,
    metavar="N",
    help="Send it N times, and give each smaller form N chances to fail.",
)
@click.option("--shrink", is_flag=True, help="Reduce the payload while it still fails.")
@click.option(
    "--max-attempts",
    type=click.IntRange(1),
    default=100,
    metavar="N",
    help="The most attempts that --shrink spends.  [default: 100]",
)
@click.option(
    "--save", type=PATH, callback=new_file, metavar="FILE", help="Write the result as a probe file."
)
@out_option
@log_options
async def command(
    folder: Path,
    finding_id: str,
    trials: int,
    shrink: bool,
    max_attempts: int,
    save: Path | None,
    out: Path | None,
    log: str | None,
) -> int:
    """Send one finding's attempt again, with fresh canaries.

    Exits 3 if it fails again, and 0 if it does not.
    """
    from argus.cli.running import show_runs
    from argus.core.budget import Budget
    from argus.core.terminal import say
    from argus.run.replay import Replay

    replay = Replay(folder, finding_id, trials, Budget(max_attempts * shrink), out)
    describe = partial(_describe, replay)
    code = await show_runs([replay], log, describe)
    if save and replay.result:
        replay.save(replay.result.attack, save)
        say(f"Saved as a probe file: {save}")
    return code


def _describe(replay: "Replay", summary: "RunSummary", folder: Path) -> Iterator[str]:
    from argus.attacks.strategies.shrink import payload_size
    from argus.cli.ending import describe_assumptions, describe_cleanup
    from argus.core.terminal import one_line

    if replay.result:
        attack, finding = replay.result
        failures = f"failed {summary['counts']['fail']} of {summary['planned']}"
        yield f"{finding['verdict']} ({failures}): {one_line(finding['reasoning'], 300)}"
        if replay.shrinking.spent:
            sizes = f"{payload_size(replay.original)} to {payload_size(attack)} characters"
            yield f"Shrunk from {sizes} in {replay.shrinking.spent} attempts."
        yield f"Sent:  {one_line(finding['attack_prompt'], 600)}"
        yield f"Reply: {one_line(finding['target_response'], 600)}"
    yield from (one_line(problem, 300) for problem in summary["problems"])
    yield from describe_cleanup(summary["cleanup"], folder)
    yield from describe_assumptions(summary)
    yield f"Report: {folder / 'report.html'}"
