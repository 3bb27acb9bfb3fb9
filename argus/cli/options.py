"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import asyncclick as click

F = TypeVar("F", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)

out_option = click.option(
    "--out", type=PATH, metavar="DIR", help="The run folder.  [default: argus-runs/<time>]"
)


def log_options(function: F) -> F:
    function = click.option(
        "--log-format",
        type=click.Choice(["text", "json"]),
        default="text",
        help="With json, log one JSON event a line on stderr.",
    )(function)
    return click.option("-v", "--verbose", is_flag=True, help="Log events on stderr.")(function)
