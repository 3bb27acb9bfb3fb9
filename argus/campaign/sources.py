"""Note where a run's target and probes came from, and load them again for a later command."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from argus.campaign.plan import Campaign, options_in, plan_campaign
from argus.core.errors import ConfigError
from argus.probes.library import select_probes
from argus.runs.state import RunState
from argus.targets.loading import load_target


def note_sources(
    target: Path, selectors: Sequence[str], endpoint_override: str | None
) -> dict[str, Any]:
    return {
        "folder": str(Path.cwd()),
        "target": str(target),
        "probes": list(selectors),
        "endpoint_override": endpoint_override,
    }


def reload_campaign(state: RunState, concurrency: int | None = None) -> Campaign:
    """Refuses a target that has changed. The caller decides whether changed probes matter."""
    header = state.header
    if "scenario" in header:
        raise ConfigError(f"{state.folder} is a scenario's run. Use argus-probe scenario run.")
    if not (sources := header.get("sources")):
        raise ConfigError(
            f"{state.folder} was not started from a target file on this machine, so its attempts "
            "cannot be sent again. Start a new run."
        )
    # A run folder may have moved, as from CI, with the files that it names.
    base = Path(sources["folder"])
    base = base if (base / sources["target"]).exists() else Path()
    target_file = load_target(base / sources["target"], sources["endpoint_override"])
    if target_file.target.identity != header["target"]["identity"]:
        raise ConfigError(
            f"{target_file.site.source} has changed since {state.folder} was started, so its "
            "target identity differs. Restore the file, or start a new run."
        )
    selectors = [_located(selector, base) for selector in sources["probes"]]
    return plan_campaign(
        target_file, select_probes(selectors), options_in(header, concurrency), sources
    )


def _located(selector: str, base: Path) -> str:
    moved = base.resolve() != Path.cwd() and os.path.exists(base / selector)  # noqa: PTH110
    return str(base / selector) if moved else selector
