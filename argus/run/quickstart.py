"""Run the default suite against the bundled demo agent, in both of its forms."""

import os
from pathlib import Path

from argus.attacks.library import select_probes
from argus.net.listener import listen
from argus.results.folder import check_unused, make_folder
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
