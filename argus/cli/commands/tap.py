"""`argus-probe tap`"""

from pathlib import Path

import asyncclick as click

from argus.cli.options import PATH


@click.command("tap")
@click.option("--target", type=PATH, required=True, metavar="FILE", help="The target file.")
async def command(target: Path) -> int:
    """Keep a target's tap up between runs, so that its agent can reach its model.

    Runs use it while it is up. All other traffic passes unchanged and unrecorded.
    """
    import trio

    from argus.core.schema import field_error
    from argus.core.signals import own_signals
    from argus.core.supervisor import supervise
    from argus.core.terminal import say
    from argus.tap.standing import keep_up
    from argus.targets.loading import load_target

    if not (spec := load_target(target).tap):
        cause = "is required. Add tap: {port: PORT, upstream: URL}, with the model's base URL."
        raise field_error(str(target), ("tap",), cause)
    async with own_signals() as signals, supervise() as supervisor, keep_up(spec, supervisor):
        say(f"The tap is up on {spec.origin}, and forwards to {spec.upstream}.")
        say(f"Start the agent with {spec.variable}. Ctrl-C closes the tap.")
        await trio.sleep_forever()
    return signals.exit_code or 0
