"""Ask a server about runs that it has or had, whoever started them."""

import re
from collections.abc import Callable
from typing import Any

from argus.core.errors import ArgusError, ConfigError
from argus.core.finding import tally
from argus.core.jsondata import decode_json
from argus.core.terminal import one_line
from argus.remote.access import Endpoint
from argus.remote.calls import expecting_argus, fetch, follow
from argus.remote.orders import RUN_ID
from argus.results.gate import FAILED


async def list_entries(server: Endpoint, limit: int) -> list[dict[str, Any]]:
    with expecting_argus(server):
        entries = list(decode_json(await fetch(server, f"/redteam/runs?limit={limit}")))
        for entry in entries:
            describe_entry(entry)
        return entries


def describe_entry(entry: dict[str, Any]) -> str:
    counts = entry["counts"]
    facts = [
        f"{entry['run_id']:36}",
        entry["started_at"],
        f"{entry['kind']:8}",
        f"{entry['status']:10}",
    ]
    facts += [f"{sum(counts.values())} of {entry['planned']}", tally(counts)]
    if not entry["cleanup_complete"] and entry["status"] != "running":
        facts.append("cleanup is open")
    return "  ".join(fact if fact.isprintable() else one_line(fact, 100) for fact in facts).rstrip()


async def fetch_result(server: Endpoint, run_id: str) -> str:
    with expecting_argus(server):
        return (await fetch(server, _path_of(run_id))).decode()


async def watch(server: Endpoint, run_id: str, tell: Callable[[str], None]) -> int:
    """Return the run's exit code."""
    codes = []

    def take(event: dict[str, Any]) -> None:
        if event["type"] == "finding":
            tell(f"{event['finding']['verdict']} {event['finding']['id']}")
        elif event["type"] == "phase":
            tell(event["phase"])
        elif event["type"] == "error":
            raise ArgusError(one_line(event["message"], 2000))
        elif event["type"] == "end":
            codes.append(_conclude(event, tell))

    with expecting_argus(server):
        await follow(server, f"{_path_of(run_id)}/events", None, take)
    if not codes:
        raise ArgusError("The server's stream ended early. Attach again.")
    return codes[-1]


def _conclude(end: dict[str, Any], tell: Callable[[str], None]) -> int:
    if "summary" not in end:
        tell(f"The scenario's outcome is {end['outcome']}.")
        for gap in end["cleanup"]["gaps"]:
            tell(gap)
        whole = end["cleanup"]["complete"] and not end["stop_reason"]
        return {"pass": 0, "fail": FAILED}.get(end["verdict"], 1) if whole else 1
    summary = end["summary"]
    tell(describe_entry(summary | {"cleanup_complete": summary["cleanup"]["complete"]}))
    for problem in summary["problems"]:
        tell(problem)
    return int(summary["exit_code"])


def _path_of(run_id: str) -> str:
    if not re.fullmatch(RUN_ID, run_id := run_id.strip()):
        raise ConfigError("That is no run id. Take one from argus-probe runs list.")
    return f"/redteam/run/{run_id}"
