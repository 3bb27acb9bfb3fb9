"""The flags that say how a run probes."""

from typing import TYPE_CHECKING, Any

import asyncclick as click

from argus.cli.options import F

if TYPE_CHECKING:
    from argus.campaign.probing import ProbingOptions

_OPTIONS = (
    click.option(
        "--sink-wait",
        "sink_wait_s",
        type=click.FloatRange(0, 600),
        metavar="SECONDS",
        help="How long to wait for a late request to the sink.  [default: 2]",
    ),
)


def probing_options(function: F) -> F:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def take_probing_options(flags: dict[str, Any]) -> "ProbingOptions":
    """Remove the flags of `probing_options` from a command's arguments, and build the options."""
    from dataclasses import fields

    from argus.campaign.probing import ProbingOptions

    given = {field.name: flags.pop(field.name, None) for field in fields(ProbingOptions)}
    return ProbingOptions(**{name: v for name, v in given.items() if v not in (None, ())})
