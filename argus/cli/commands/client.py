"""`argus-probe client`"""

from pathlib import Path

import asyncclick as click

from argus.cli.options import PATH


@click.command("client")
@click.option("--server", required=True, metavar="URL", help="The server to connect to.")
@click.option(
    "--config",
    type=PATH,
    metavar="FILE",
    help="This client's name, allow-list and trap address.  [default: nothing is allowed]",
)
async def command(server: str, config: Path | None) -> int:
    """Run a server's browser probes from the agent's own network.

    Connects out with ARGUS_SERVER_TOKEN, and reconnects until it is stopped.
    """
    from argus.core.files import read_config
    from argus.core.schema import validate
    from argus.core.signals import own_signals
    from argus.core.supervisor import supervise
    from argus.core.terminal import say
    from argus.remote.access import endpoint
    from argus.remote.client import Client, ClientConfig

    remote = endpoint(server)
    settings = validate(ClientConfig, read_config(config) if config else {}, str(config))
    for warning in remote.warnings():
        say(f"Warning: {warning}")
    if not settings.allow.origins:
        say("Warning: no agent can be called. List its origin under allow.origins in --config.")
    async with own_signals() as signals, settings.trap.open(str(config)) as traps, supervise():
        say(f"Serving trap pages at {traps.url}")
        await Client(remote, settings, traps, say).run()
    return signals.exit_code or 0
