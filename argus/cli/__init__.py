"""The `argus-probe` command. Each module in `commands` is one subcommand."""

import gc
import sys


def main() -> None:
    gc.disable()  # Until `run_command` has started up.
    from argus.cli.entry import run_command
    from argus.cli.group import argus_probe

    sys.exit(run_command(argus_probe, "argus-probe"))
