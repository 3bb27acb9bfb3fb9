"""Read several runs, and set their failure rates side by side."""

import mmap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from argus.core.errors import ConfigError
from argus.core.finding import Verdict
from argus.core.schema import validate
from argus.core.summary import Rate
from argus.reports.history import History, PastRun, Series
from argus.reports.wording import class_names, class_title, total
from argus.results.baseline import sample_of
from argus.results.folder import JOURNAL, has_current_result
from argus.results.state import RunState, refusing_damage
from argus.results.statistics import wilson
from argus.results.stored import StoredRun, read_run_json
from argus.results.summary import summarise

_FINDINGS_START = b'\n  "findings": [\n'
_MAX_SUMMARY_BYTES = 16 * 2**20


def read_history(paths: Sequence[Path]) -> History:
    """Each path is a run folder or its run.json. Runs are put in the order that they started."""
    read = sorted(((path, _read(path)) for path in paths), key=lambda pair: pair[1].started_at)
    runs = [run for _, run in read]
    by_class: defaultdict[str, set[str]] = defaultdict(set)
    for probe in (probe for run in runs for probe in run.probes):
        for name in class_names(probe.attack_class):
            by_class[name].add(probe.id)
    counts = [{probe.id: probe.counts for probe in run.probes} for run in runs]
    tested = [{name for name, own in run.items() if sample_of(own).tested} for run in counts]
    everywhere, anywhere = set.intersection(*tested), set.union(*tested)

    def series(name: str, title: str, ids: Iterable[str]) -> Series:
        rates = [_rate(run[i] for i in ids if i in run) for run in counts]
        return {"id": name, "title": title, "rates": rates}

    overall = [series("all", "All probes", anywhere)]
    if everywhere and everywhere != anywhere:
        overall.append(series("common", "Probes tested in every run", everywhere))
    classes = (series(name, class_title(name), ids) for name, ids in sorted(by_class.items()))
    probes = (series(name, name, [name]) for name in sorted(anywhere))
    return {
        "runs": [_past_run(path, run) for path, run in read],
        "overall": overall,
        "classes": [row for row in classes if any(row["rates"])],
        "probes": sorted(filter(_ever_failed, probes), key=_urgency, reverse=True),
        "notes": list(_notes(runs, same_probes=everywhere == anywhere)),
    }


def _read(path: Path) -> StoredRun:
    if has_current_result(path):
        # A copy may have new times, but no record follows the report of a complete run.
        with suppress(ConfigError):
            if (stored := _read(path / "run.json")).status == "complete":
                return stored
    if (path / JOURNAL).is_file():
        with refusing_damage(path):
            return validate(StoredRun, summarise(RunState(path)), str(path / JOURNAL))
    if path.is_dir() and not (path / "run.json").exists():
        raise ConfigError(f"{path} holds no run. Name each run's own folder, as in {path}/*.")
    path = path / "run.json" if path.is_dir() else path
    return validate(StoredRun, read_run_json(path, _summary_part(path)), str(path))


def _summary_part(path: Path) -> bytes | None:
    """A run.json as Argus wrote it need not be read past its summary."""
    with (
        suppress(OSError, ValueError),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        end = content.find(_FINDINGS_START, 0, _MAX_SUMMARY_BYTES)
        # Another tool may have sorted the keys, and so put the findings among the rest.
        if end > 0 and b'\n  "probes": ' in (summary := content[:end]):
            return summary + b'"findings": []}'
    return None


def _past_run(path: Path, run: StoredRun) -> PastRun:
    tested = sum(sample_of(probe.counts).tested for probe in run.probes)
    return {
        "path": str(path),
        "run_id": run.run_id,
        "started_at": run.started_at,
        "agent": f"{run.target.name} {run.target.version}".strip(),
        "status": run.status,
        "untested": max(0, run.planned - tested),
    }


def _rate(counts: Iterable[dict[Verdict, int]]) -> Rate | None:
    sample = sample_of(total(counts))
    return wilson(*sample) if sample.tested else None


def _ever_failed(row: Series) -> bool:
    return any(rate and rate["count"] for rate in row["rates"])


def _urgency(row: Series) -> tuple[bool, float, float]:
    first, latest = row["rates"][0], row["rates"][-1]
    known = [rate["rate"] for rate in row["rates"] if rate]
    before = known[0] if first or len(known) > 1 else 0
    return bool(latest and latest["count"]), known[-1] - before, known[-1]


def _notes(runs: list[StoredRun], *, same_probes: bool) -> Iterator[str]:
    if len({run.target.identity for run in runs}) > 1:
        yield "These runs have different target identities, so they may be of different agents."
    if not same_probes:
        yield "These runs did not all test the same probes, which alone can move a rate."
    if cut := [str(number) for number, run in enumerate(runs, 1) if run.status != "complete"]:
        yield f"Incomplete, so the rates cover only a part of the plan: run {', '.join(cut)}."
