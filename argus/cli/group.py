"""Find subcommands by their module's name, and import only the one that is run."""

import pkgutil
from importlib import import_module

import asyncclick as click

from argus.cli import commands
from argus.version import __version__


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="%(prog)s %(version)s")
def argus_probe() -> None:
    """Test an AI agent that you are authorised to test. New here? Try `argus-probe quickstart`."""
