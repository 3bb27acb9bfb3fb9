"""`argus-probe list-probes`: what the library holds, and what it covers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import asyncclick as click

from argus.core.finding import SEVERITIES, Severity
from argus.core.terminal import aligned, one_line, say, write_json

if TYPE_CHECKING:
    from argus.attacks.probe import Probe


@click.command("list-probes")
@click.argument("selectors", nargs=-1, metavar="[X]...")
@click.option("--probes", multiple=True, metavar="X", help="The same as X, as `run` takes it.")
@click.option("--severity", type=click.Choice(SEVERITIES), help="Only this severity or above.")
@click.option("--mapping", metavar="ID", help="Only probes mapped to this id, such as ASI01.")
@click.option("--coverage", is_flag=True, help="Count probes by framework entry, and show gaps.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(
    selectors: tuple[str, ...],
    probes: tuple[str, ...],
    severity: Severity | None,
    mapping: str | None,
    coverage: bool,
    as_json: bool,
) -> None:
    """List probes. X is a file, a folder, a probe id or glob, an attack class or a suite."""
    from argus.attacks.library import describe_probe, select_probes

    chosen = select_probes([*selectors, *probes] or ["all"]).probes
    lowest = SEVERITIES.index(severity or "info")
    listed = [probe for probe in chosen if SEVERITIES.index(probe.severity) >= lowest]
    if mapping:
        listed = _mapped_to(mapping, listed)
    if coverage:
        _show_coverage(listed, as_json=as_json)
    elif as_json:
        write_json([describe_probe(probe) for probe in listed])
    else:
        _show_table(listed)


def _mapped_to(mapping: str, probes: Sequence["Probe"]) -> list["Probe"]:
    from argus.core.errors import ConfigError
    from argus.core.frameworks import FRAMEWORKS, entries_of

    wanted = mapping.strip().upper()
    found = [
        probe
        for probe in probes
        if any(name.upper() == wanted for _, name in entries_of(probe.mappings, probe.attack_class))
    ]
    if not found and wanted not in {name.upper() for ids in FRAMEWORKS.values() for name in ids}:
        raise ConfigError(
            f'--mapping: "{mapping}" is not a known id, such as LLM01:2026, ASI01 or AML.T0057. '
            "--coverage lists them all."
        )
    return found


def _show_table(probes: Sequence["Probe"]) -> None:
    rows = [("ID", "SEVERITY", "CLASS", "NAME")]
    rows += [(p.id, p.severity, next(iter(p.attack_class), "-"), one_line(p.name)) for p in probes]
    say("\n".join(aligned(rows)))
    say(f"\n{len(probes)} probe{'' if len(probes) == 1 else 's'}.")


def _show_coverage(probes: Sequence["Probe"], *, as_json: bool) -> None:
    from argus.attacks.library import coverage
    from argus.core.frameworks import FRAMEWORK_TITLES, FRAMEWORKS

    counted = coverage(probes)
    if as_json:
        write_json(counted)
        return
    for framework, counts in counted.items():
        covered = sum(map(bool, counts.values()))
        title, known = FRAMEWORK_TITLES.get(framework, framework), FRAMEWORKS.get(framework, {})
        say(f"{one_line(title)}: {covered} of {len(counts)} entries have a probe")
        for name, count in counts.items():
            say(f"  {one_line(name):<14} {count or 'gap':>4}  {known.get(name, '')}".rstrip())
