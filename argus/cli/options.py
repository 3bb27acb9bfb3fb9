"""Options that several commands share."""

import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import asyncclick as click

F = TypeVar("F", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)

out_option = click.option(
    "--out", type=PATH, metavar="DIR", help="The run folder.  [default: argus-runs/<time>]"
)


def log_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """The command gets `log`, which is the form for `open_log`."""

    @click.option("-v", "--verbose", is_flag=True, help="Log events on stderr.")
    @click.option(
        "--log-format",
        type=click.Choice(["text", "json"]),
        default="text",
        help="With json, log one JSON event a line on stderr.",
    )
    @wraps(function)
    async def command(verbose: bool, log_format: str, **others: Any) -> Any:
        return await function(log=log_format if verbose or log_format == "json" else None, **others)

    return command


def parse_shard(
    ctx: click.Context, param: click.Parameter, value: str | None
) -> tuple[int, int] | None:
    if value is None:
        return None
    parts = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", value.strip())
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise click.BadParameter("write it as I/N with I from 1 to N, such as 2/4.")
    return int(parts[1]), int(parts[2])


def new_file(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    if path and (path.exists() or not path.parent.is_dir()):
        raise click.BadParameter("name a new file in a folder that exists.")
    return path


folder_argument = click.argument("folder", type=PATH, metavar="DIR")
concurrency_option = click.option(
    "--concurrency",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Attempts at a time.  [default: 8, or 1 for a target with lifecycle steps]",
)
jsonl_option = click.option(
    "--jsonl", is_flag=True, help="Print each finding on stdout as one JSON line, as it happens."
)
endpoint_override_option = click.option(
    "--endpoint-override",
    metavar="URL",
    help="Send to this URL (version 1) or origin (version 2) instead.",
)


def check_sender(local: bool, server: str | None, client: str | None) -> None:
    if client and server is None:
        raise click.UsageError("--client needs --server.")
    if local and server is not None:
        raise click.UsageError("--local cannot go with --server.")
