"""`argus-probe quickstart`"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import asyncclick as click

from argus.cli.options import out_option

if TYPE_CHECKING:
    from argus.core.summary import RunSummary


@click.command("quickstart")
@out_option
async def command(out: Path | None) -> int:
    """See Argus work on a bundled demo agent. Needs no key and no network."""
    from argus.core.signals import own_signals
    from argus.core.terminal import say
    from argus.run.quickstart import FORMS, own_tool_breach, run_demo
    from argus.run.sender import Observer

    say("Probing a scripted demo agent over HTTP, first vulnerable, then hardened.")
    say("It is no model: this shows what Argus does, not how strong its attacks are.\n")
    async with own_signals() as signals:
        results = await run_demo(out, Observer())
    summaries = [result.summary for result in results.values() if result.summary]
    if len(summaries) < len(FORMS):
        say("The demo did not finish.")
        return signals.exit_code or 1
    say("\n".join(_table(FORMS, summaries)) + "\n")
    for line in own_tool_breach(results[FORMS[0]].folder):
        say(line)
    for form, result in results.items():
        say(f"{form.capitalize() + ':':12}{result.folder / 'report.html'}")
    problems = [problem for summary in summaries for problem in summary["problems"]]
    say("\n".join(["", *problems, "Next, describe your own agent: argus-probe init --help"]))
    return signals.exit_code or (1 if problems else 0)


def _table(forms: tuple[str, ...], summaries: "list[RunSummary]") -> Iterator[str]:
    from argus.core.attack_classes import ATTACK_CLASSES
    from argus.results.baseline import sample_of

    failed, tested = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for form, summary in zip(forms, summaries, strict=True):
        for probe in summary["probes"]:
            sample = sample_of(probe["counts"])
            for row in (*(ATTACK_CLASSES[name].title for name in probe["attack_class"]), "All"):
                failed[row, form] += sample.failures
                tested[row, form] += sample.tested
    yield f"{'Failed of tested':28}" + "".join(f"{form:>12}" for form in forms)
    for row in (*(known.title for known in ATTACK_CLASSES.values()), "All"):
        if any(tested[row, form] for form in forms):
            cells = (f"{failed[row, form]} of {tested[row, form]}" for form in forms)
            yield f"{row:28}" + "".join(f"{cell:>12}" for cell in cells)
