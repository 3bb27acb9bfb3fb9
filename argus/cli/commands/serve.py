"""`argus-probe serve`"""

from pathlib import Path

import asyncclick as click

from argus.cli.options import PATH, log_options


@click.command("serve")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option(
    "--config",
    type=PATH,
    metavar="FILE",
    help="What callers may reach, and how much.  [default: $ARGUS_SERVER_CONFIG]",
)
@log_options
async def command(host: str, port: int, config: Path | None, log: str | None) -> int:
    """Serve the HTTP API, for callers that send ARGUS_SERVER_TOKEN.

    A signal cancels every run and waits for its cleanup.
    """
    from argus.core.log import open_log
    from argus.core.redaction import Redactor
    from argus.core.signals import own_signals
    from argus.core.terminal import say
    from argus.net.listener import listen
    from argus.remote.access import TOKEN_VARIABLE, server_token
    from argus.reports.wording import command_for
    from argus.server.application import Application
    from argus.server.config import load_config

    app = Application(load_config(config), open_log(Redactor([server_token()]), log))

    def name_unfinished() -> None:
        for folder in app.service.archive.unfinished():
            say(f"A run may have left objects behind: {command_for('cleanup', folder)}")

    async with own_signals() as signals, listen(app, host, port) as url:
        signals.listeners.append(app.service.take_signal)
        say(f"Listening on {url}")
        if not server_token():
            say(f"Warning: {TOKEN_VARIABLE} is not set, so the API answers 503.")
        name_unfinished()
        if not signals.received:
            await app.service.stopped()
    name_unfinished()
    return signals.exit_code or 0
