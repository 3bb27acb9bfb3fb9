"""The `argus` command: the coding agent at a terminal, in a script, or as a fleet."""

import sys

from argus.version import __version__


def main() -> None:
    if sys.argv[1:] == ["--version"]:  # Spares it the import of Trio and click.
        print(f"argus {__version__}")
        return
    from argus.cli.agent.command import command
    from argus.cli.entry import run_command

    sys.exit(run_command(command, "argus"))
