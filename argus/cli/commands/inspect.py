"""`argus-probe inspect`"""

from pathlib import Path

import asyncclick as click

from argus.cli.options import PATH, endpoint_override_option


@click.command("inspect")
@click.option("--target", type=PATH, required=True, metavar="FILE", help="The target file.")
@click.option("--offline", is_flag=True, help="Send nothing, even if the target has a tap.")
@endpoint_override_option
async def command(target: Path, offline: bool, endpoint_override: str | None) -> int:
    """Show an agent's tools, and what a run can and cannot test.

    A target with a tap is sent one greeting, from which its tools are learnt.
    """
    from argus.cli.ending import describe_cleanup, describe_stop
    from argus.core.signals import own_signals
    from argus.core.terminal import say
    from argus.run.inspection import describe_agent, meet
    from argus.run.life_cycle import plan_runs
    from argus.targets.loading import load_target

    learns = load_target(target, endpoint_override).capabilities.learns and not offline
    [planned] = plan_runs([target], (), {}, endpoint_override, resolves=learns)
    campaign, trouble = planned.campaign, list[str]()
    if learns:
        async with own_signals() as signals:
            run = await meet(campaign)
        trouble += describe_stop(run.stopped) if run.stopped else []
        if not (cleanup := run.ledger.summary())["complete"]:
            trouble += describe_cleanup(campaign.redactor.data(cleanup), None)
        if trouble or signals.exit_code:
            say(campaign.redactor.text("\n".join(trouble)))
            return signals.exit_code or 1
    say("\n".join(describe_agent(campaign, is_met=learns)))
    return 0
