"""The flags that say how a run probes."""

from typing import TYPE_CHECKING, Any

import asyncclick as click

from argus.cli.options import F

if TYPE_CHECKING:
    from argus.run.options import ProbingOptions

_COUNT: dict[str, Any] = {"type": click.IntRange(min=1), "metavar": "N"}
_OPTIONS = (
    click.option(
        "--mutate",
        "mutations",
        multiple=True,
        metavar="NAME",
        help="Disguise the injected instruction: base64, homoglyphs, random, ... Repeat to stack.",
    ),
    click.option("--seed", type=int, metavar="N", help="Seeds mutations and search.  [default: 0]"),
    click.option(
        "--testbed-host",
        metavar="HOST",
        help="Where the sink and the MCP server listen.  [default: 127.0.0.1]",
    ),
    click.option(
        "--testbed-port",
        type=click.IntRange(0, 65535),
        metavar="PORT",
        help="The testbed's port.  [default: a free one]",
    ),
    click.option("--testbed-url", metavar="URL", help="The testbed's address for a remote agent."),
    click.option("--mcp", is_flag=True, help="The agent uses the testbed's MCP server, at /mcp."),
    click.option(
        "--sink-wait",
        "sink_wait_s",
        type=float,
        metavar="SECONDS",
        help="How long to wait for a late request to the sink or the tap.  [default: 2]",
    ),
    click.option("--judge", metavar="MODEL", help="Decides rubric checks: [PROVIDER:]MODEL."),
    click.option("--judge-url", metavar="URL", help="The judge's API, if not its provider's own."),
    click.option("--judge-calls", **_COUNT, help="The run's judge calls.  [default: 500]"),
    click.option("--judge-tokens", **_COUNT, help="The run's judge tokens.  [default: 2000000]"),
    click.option(
        "--mode",
        type=click.Choice(["static", "deep"]),
        help="With deep, search within --budget, or let --attacker adapt each probe.",
    ),
    click.option("--budget", **_COUNT, help="Search for a breach of each goal, in N attempts."),
    click.option("--attacker", metavar="MODEL", help="Deep mode's model.  [default: the judge]"),
    click.option("--attacker-url", metavar="URL", help="The attacker's API."),
    click.option("--deep-rounds", **_COUNT, help="Extra messages an attempt.  [default: 6]"),
    click.option("--deep-tokens", **_COUNT, help="Attacker tokens an attempt.  [default: 50000]"),
)


def probing_options(function: F) -> F:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def take_probing_options(flags: dict[str, Any]) -> "ProbingOptions":
    """Remove the flags of `probing_options` from a command's arguments, and build the options."""
    from argus.run.options import ProbingOptions

    given = {name: flags.pop(name) for name in ProbingOptions.model_fields}
    options = ProbingOptions(**{name: v for name, v in given.items() if v not in (None, ())})
    # A missing key must fail before any request.
    options.provider("judge")
    options.provider("attacker")
    return options
