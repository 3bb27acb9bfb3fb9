"""Join the folders of one run's shards into a folder of its own."""

import uuid
from collections.abc import Sequence
from pathlib import Path

from argus.core.errors import ConfigError
from argus.core.journal import Journal, Record
from argus.core.redaction import Redactor
from argus.results.baseline import load_baseline
from argus.results.folder import make_folder, start_journal
from argus.results.gate import FAIL_FAST
from argus.results.state import RunState


def merge(folders: Sequence[Path], out: Path, baseline: Path | None = None) -> Path:
    shards = sorted((RunState(folder) for folder in folders), key=_shard_of)
    _check_whole(shards)
    header = {
        key: value for key, value in shards[0].header.items() if key not in ("shard", "elsewhere")
    }
    header |= {
        "run_id": str(uuid.uuid4()),
        "started_at": min(shard.header["started_at"] for shard in shards),
        "planned": sum(shard.header["planned"] for shard in shards),
        "foreseen": sum(shard.header.get("foreseen", 0) for shard in shards),
    }
    if all("planned_probes" in shard.header for shard in shards):
        header["planned_probes"] = _joint_plan(shards)
    else:
        header.pop("planned_probes", None)
    if baseline:
        header["baseline"] = load_baseline(baseline, header["target"]["identity"])
    folder = make_folder(out)
    with start_journal(folder, header, Redactor()) as journal:
        # A control speaks for the findings before it, so shards that still owe one go last.
        for shard in sorted(shards, key=lambda shard: bool(shard.unchecked_verdicts())):
            _copy(shard, journal)
        if end := _joint_end([shard.end for shard in shards]):
            journal.append(end)
    return folder


def _shard_of(state: RunState) -> list[int]:
    if not (shard := state.header.get("shard")):
        raise ConfigError(f"{state.folder} is not a shard. Merge only runs made with --shard.")
    return list(shard)


def _check_whole(shards: list[RunState]) -> None:
    first, total = shards[0], _shard_of(shards[0])[1]
    seen: dict[int, Path] = {}
    for shard in shards:
        number, of = _shard_of(shard)
        if of != total or shard.header["plan"] != first.header["plan"]:
            raise ConfigError(
                f"{shard.folder} is not a shard of the same run as {first.folder}: its target, "
                "probes, gate, options or shard count differ. Leave it out."
            )
        if number in seen:
            raise ConfigError(f"{seen[number]} and {shard.folder} are both shard {number}/{total}.")
        seen[number] = shard.folder
    if missing := [f"{number}/{total}" for number in range(1, total + 1) if number not in seen]:
        raise ConfigError(f"Shard {', '.join(missing[:10])} is missing. Name every shard's folder.")


def _copy(shard: RunState, journal: Journal) -> None:
    for finding in shard.findings():
        journal.append({"type": "finding", **finding})
    for control in shard.controls:
        journal.append({"type": "control", **control})
    for record in shard.other_records(
        "transport",
        "intent",
        "leftover",
        "cancelled",
        "begun",
        "extra_trials",
        "attack",
        "search",
        "tools",
        "assumption",
    ):
        journal.append(record)


def _joint_plan(shards: list[RunState]) -> list[Record]:
    plan: dict[str, Record] = {}
    for part in (part for shard in shards for part in shard.header["planned_probes"]):
        plan.setdefault(part["id"], part | {"attempts": 0})["attempts"] += part["attempts"]
    return list(plan.values())


def _joint_end(ends: list[Record | None]) -> Record | None:
    finished = [end for end in ends if end]
    if len(finished) < len(ends):
        return None
    # A stop that cut its shard short outranks one that the gate asked for.
    stopped = max(finished, key=lambda end: {None: 0, FAIL_FAST: 1}.get(end["stop_reason"], 2))
    return stopped | {"finished_at": max(end["finished_at"] for end in finished)}
