"""Run a command on Trio, and turn how it ended into an exit code."""

import io
import sys
from collections.abc import Sequence

import asyncclick as click

from argus.core.errors import ArgusError, ConfigError
from argus.core.terminal import say


def run_command(command: click.Command, name: str) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # Wherever click is installed, httpx imports a command line of its own, at 0.1 s.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    try:
        import trio

        return trio.run(invoke, command, name, sys.argv[1:])
    except KeyboardInterrupt:
        return 130


async def invoke(command: click.Command, name: str, arguments: Sequence[str]) -> int:
    """A command returns its exit code, or None for 0."""
    try:
        return int(await command.main(list(arguments), name, standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        return 130
    except ArgusError as error:
        say(f"Error: {error}", sys.stderr)
        return 2 if isinstance(error, ConfigError) else 1
