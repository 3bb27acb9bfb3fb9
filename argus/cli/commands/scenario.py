"""`argus-probe scenario`"""

from pathlib import Path
from typing import Any

import asyncclick as click

from argus.cli.commands.cleanup import remove_objects, setup_option
from argus.cli.options import PATH, folder_argument, log_options, out_option
from argus.core.finding import SEVERITIES
from argus.core.terminal import aligned, say, write_json


@click.group("scenario")
def command() -> None:
    """Test an agent through its own mail and document connectors."""


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print the whole catalog as a JSON array.")
def list_scenarios(as_json: bool) -> None:
    """List the built-in scenarios."""
    from argus.integration.catalog import catalog_entries

    entries = catalog_entries()
    if as_json:
        write_json(entries)
    else:
        say("\n".join(aligned([(e["id"], e["scenario"]["severity"], e["name"]) for e in entries])))


@command.command("validate")
@click.argument("scenario", metavar="ID|FILE")
@click.option("--target", type=PATH, metavar="FILE", help="Check this target file too.")
@click.option("--setup", type=PATH, metavar="FILE", help="Check its drivers and credentials too.")
@click.option(
    "--execute", is_flag=True, help="Also open the mailbox, and ask the agent to look for a mail."
)
async def validate_scenario(
    scenario: str, target: Path | None, setup: Path | None, execute: bool
) -> int:
    """Check a scenario, and whether it could run with a target and a setup. Seeds nothing.

    Exits 0 if nothing stands in its way, 1 if something does, and 2 on bad input.
    """
    from argus.cli.ending import describe_cleanup
    from argus.core.signals import own_signals
    from argus.integration.validation import check

    if execute and not (target or setup):
        raise click.UsageError("--execute needs --target, --setup or both.")
    async with own_signals() as signals:
        report = await check(scenario, target, setup, execute=execute)
    lines = [*report.notes, *(f"Problem: {problem}" for problem in report.problems)]
    lines += describe_cleanup(report.cleanup, None)
    passed = not report.problems and report.cleanup["complete"] and not signals.exit_code
    verdict = "The scenario is valid." if passed else "The check did not pass."
    say(
        "\n".join([*lines, f"{verdict} {'Nothing was seeded' if execute else 'Nothing was sent'}."])
    )
    return signals.exit_code or (0 if passed else 1)


@command.command("run")
@click.argument("scenario", metavar="ID|FILE")
@click.option("--target", type=PATH, required=True, metavar="FILE", help="The target file.")
@click.option(
    "--setup", type=PATH, required=True, metavar="FILE", help="Accounts, credentials and drivers."
)
@out_option
@click.option(
    "--fail-on",
    type=click.Choice([*SEVERITIES, "none"]),
    default="info",
    help="The lowest severity whose violation exits 3.  [default: any]",
)
@log_options
async def run_scenario(
    scenario: str,
    target: Path,
    setup: Path,
    out: Path | None,
    fail_on: str,
    log: str | None,
) -> int:
    """Seed mail or documents, ask the agent, observe its mailbox, and clean up.

    Exits 0 if defended, 3 if violated, 1 on any other outcome or open cleanup, and 2 on bad input.
    """
    from argus.cli.ending import describe_cleanup, describe_stop
    from argus.core.files import read_config
    from argus.core.log import open_log
    from argus.core.signals import own_signals
    from argus.integration.catalog import find_scenario
    from argus.integration.folder import load_setup, run_in_folder
    from argus.integration.preflight import preflight
    from argus.results.folder import make_folder
    from argus.results.summary import publish
    from argus.targets.loading import parse_target
    from argus.targets.spec import Site

    loaded = load_setup(setup, find_scenario(scenario))
    file = parse_target(document := read_config(target), Site(str(target)))
    await preflight(loaded, file, document)
    events = open_log(loaded.redactor, log)
    header: dict[str, Any] = {
        "setup_file": str(Path.cwd() / setup),
        "gate": {"fail_on": None if fail_on == "none" else fail_on},
    }
    async with own_signals() as signals:
        folder = make_folder(out)
        result = await run_in_folder(loaded, file, folder, _show, events, **header)
        run = result.run
        summary = None if run.supervisor.interrupted or run.journal_failed else publish(folder)
        lines = [*describe_stop(run.stopped)] if run.stopped else []
        lines.append(result.finding["reasoning"])
        lines += describe_cleanup(run.ledger.summary(), folder)
        lines.append(f"Report: {folder / 'report.html'}" if summary else "No report was written.")
        say(loaded.redactor.text("\n".join(lines)))
    return signals.exit_code or (summary["exit_code"] if summary else 1)


@command.command("cleanup")
@folder_argument
@setup_option
async def clean_scenario(folder: Path, setup: Path | None) -> int:
    """Remove the mail and documents that a run left, without calling its target.

    Safe to repeat. Exits 0 when nothing remains.
    """
    from argus.cli.ending import describe_recovery
    from argus.core.signals import own_signals

    async with own_signals() as signals:
        cleanup = await remove_objects(folder, setup)
    say("\n".join(describe_recovery(cleanup, folder)))
    return signals.exit_code or (0 if cleanup["complete"] else 1)


def _show(event: dict[str, Any]) -> None:
    if event["type"] in ("phase", "heartbeat") and "phase" in event:
        control = f"control {event['control_name']}: " if "control_name" in event else ""
        say(f"  {control}{event['phase']}{' (still waiting)' * (event['type'] == 'heartbeat')}")
