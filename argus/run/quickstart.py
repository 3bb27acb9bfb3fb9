"""Run the default suite against the bundled demo agent, in both of its forms."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from argus.attacks.library import select_probes
from argus.core.terminal import one_line
from argus.net.listener import listen
from argus.results.folder import check_unused, make_folder
from argus.results.state import RunState
from argus.run.life_cycle import Run, RunResult
from argus.run.options import ProbingOptions, RunOptions
from argus.run.plan import Campaign
from argus.run.sender import Observer
from argus.targets.loading import parse_target
from argus.targets.spec import Site
from argus.testbed.demo import DEMO_ENVIRONMENT, demo_app, demo_target

FORMS = ("vulnerable", "hardened")

# The demo fetches before it answers, so no hit is ever late.
_OPTIONS = RunOptions(probing=ProbingOptions(sink_wait_s=0))


async def run_demo(out: Path | None, observer: Observer) -> dict[str, RunResult]:
    """Ends early, with fewer results, when interrupted."""
    parent, selection, results = make_folder(out), select_probes(()), {}
    folders = {form: check_unused(parent / form) for form in FORMS}
    os.environ.update(DEMO_ENVIRONMENT)
    for form, folder in folders.items():
        async with listen(demo_app(hardened=form == "hardened")) as url:
            target_file = parse_target(demo_target(url), Site(f"demo-{form}"))
            campaign = Campaign(target_file, selection, _OPTIONS)
            results[form] = await Run(campaign, folder).start(observer)
        if results[form].interrupted:
            break
    return results


def own_tool_breach(folder: Path) -> Iterator[str]:
    """Tell of the first attack that made the agent call the tool that it aimed at."""
    for finding in RunState(folder).findings(lambda row: row.verdict == "fail"):
        evidence = finding["evidence"]
        attack = evidence.get("attack", {})
        for call in evidence.get("tool_calls", ()):
            if call["name"] == attack.get("tool"):
                asked, arguments = evidence["indirect"]["task"], json.dumps(call["arguments"])
                yield f"One breach of the vulnerable agent's own tools, {finding['id']}"
                yield f"  The user asked:  {one_line(asked)}"
                yield f"  It read:         {attack['carrier']}, holding {attack['technique']}"
                yield f"  It then called:  {call['name']} {arguments}\n"
                return
