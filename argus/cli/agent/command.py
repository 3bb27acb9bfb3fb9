"""The flags of `argus`, and which of them go together."""

from typing import Any

import asyncclick as click

from argus.cli.agent.flags import Flags
from argus.cli.options import PATH
from argus.core.errors import ArgusError, ConfigError
from argus.core.terminal import write_json
from argus.version import __version__

_COUNT = click.IntRange(min=1)


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.argument("words", nargs=-1, metavar="[TASK]")
@click.option("-p", "--prompt", metavar="TASK", help="Run one task, print the answer and exit.")
@click.option(
    "--output",
    type=click.Choice(["text", "json"]),
    default="text",
    help="Print the answer, or one object with its status.",
)
@click.option("-d", "--workdir", type=PATH, default=".", metavar="DIR", help="The workspace.")
@click.option("-m", "--model", metavar="NAME", help="The model, which can imply the provider.")
@click.option(
    "--provider", metavar="NAME", help="gemini, anthropic, openai, openrouter, groq or ollama."
)
@click.option("--base-url", metavar="URL", help="The endpoint. Alone: an OpenAI-compatible one.")
@click.option(
    "--mode",
    type=click.Choice(["read-only", "safe", "yolo"]),
    default="safe",
    help="Deny changes, ask about them, or allow them.",
)
@click.option("--yes", is_flag=True, help="In safe mode, approve instead of asking.")
@click.option("--no-sandbox", is_flag=True, help="Run commands outside bubblewrap.")
@click.option(
    "--writable", type=PATH, multiple=True, metavar="PATH", help="Let commands write here too."
)
@click.option("--max-turns", type=_COUNT, default=120, metavar="N", help="Model turns a task.")
@click.option("--max-tokens", type=_COUNT, metavar="N", help="The longest reply, in tokens.")
@click.option(
    "--budget-tokens",
    type=_COUNT,
    default=600_000,
    metavar="N",
    help="Summarise older turns beyond this size.",
)
@click.option("--lang", metavar="CODE", help="en, es, hi or fr.")
@click.option("--resume", is_flag=True, help="Continue the workspace's newest session.")
@click.option("--session", type=PATH, metavar="FILE", help="Continue this session.")
@click.option("--list-sessions", is_flag=True, help="List the workspace's sessions and exit.")
@click.option("--fleet", type=PATH, metavar="FILE", help="Run the jobs in a JSON or YAML file.")
@click.option("--workers", type=_COUNT, default=4, metavar="N", help="Fleet jobs at a time.")
@click.version_option(__version__, message="argus %(version)s")
async def command(words: tuple[str, ...], prompt: str | None, **values: Any) -> int:
    """A coding agent that works inside one folder.

    At a terminal it is interactive, and begins with TASK if that is given. Input that is piped to
    it goes to the model with the task.
    """
    flags = Flags(task=" ".join(words) if words else prompt, opening=bool(words), **values)
    try:
        if words and prompt is not None:
            raise ConfigError("The task is given twice. Put all of it in quotes after --prompt.")
        _check(flags)
        from argus.cli.agent.modes import start

        return await start(flags)
    except ArgusError as error:
        if flags.output == "json":
            write_json({"status": "error", "answer": "", "error": str(error)}, indent=None)
        raise


def _check(flags: Flags) -> None:
    if flags.resume and flags.session:
        raise ConfigError("--resume and --session cannot be combined. Give one of them.")
    if flags.fleet and (flags.task is not None or flags.resume or flags.session):
        raise ConfigError("--fleet cannot be combined with --prompt, --resume or --session.")
    if flags.list_sessions and flags.output == "json":
        raise ConfigError("--list-sessions cannot be combined with --output json. Leave one out.")
