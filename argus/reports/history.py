"""Failure rates over several runs, and their table and chart for a terminal."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

from argus.core.summary import Rate
from argus.core.terminal import aligned, one_line
from argus.reports.wording import percent, time_text

UNTESTED = "untested"

_BAR_WIDTH = 40
_LEVELS = "▁▂▃▄▅▆▇█"
_MAX_COLUMNS = 6
_MAX_PROBES = 20


class PastRun(TypedDict):
    path: str
    run_id: str
    started_at: str
    agent: str
    status: str
    untested: int


class Series(TypedDict):
    id: str
    title: str
    # One for each run. None where nothing was tested, which is not a rate of zero.
    rates: list[Rate | None]


class History(TypedDict):
    runs: list[PastRun]
    # All probes, and then those that every run tested, if they differ.
    overall: list[Series]
    classes: list[Series]
    # Those that ever failed: first those that fail in the latest run, by how steeply they rose.
    probes: list[Series]
    notes: list[str]


def share_text(rate: Rate | None) -> str:
    return f"{percent(rate['rate'])} ({rate['count']:,}/{rate['trials']:,})" if rate else UNTESTED


def describe_history(history: History) -> Iterator[str]:
    runs, probes = history["runs"], history["probes"]
    listed = [
        [str(number), time_text(run["started_at"]), run["status"], run["path"], run["agent"]]
        for number, run in enumerate(runs, 1)
    ]
    yield from _aligned([["Run", "Started", "Status", "Folder", "Agent"], *listed], left=5)
    yield "\nFailure rate of all probes, from 0% to 100%"
    for number, rate in enumerate(history["overall"][0]["rates"], 1):
        interval = (
            f", 95% interval {percent(rate['low'])} to {percent(rate['high'])}" if rate else ""
        )
        yield f"{number:>3}  {_bar(rate)}  {share_text(rate)}{interval}"
    numbers = range(len(runs))[-_MAX_COLUMNS:]
    headings = [f"Run {number + 1}" for number in numbers]
    rows: list[list[str]] = []
    for title, group in (
        ("Attack class", [*history["classes"], *history["overall"]]),
        ("Probe that failed", probes[:_MAX_PROBES]),
    ):
        rows += [[], [title, "Trend", *headings]] if group else []
        rows += (
            [row["title"], _trend(row), *(share_text(row["rates"][n]) for n in numbers)]
            for row in group
        )
    yield from _aligned(rows, left=2)
    if len(probes) > _MAX_PROBES or len(runs) > _MAX_COLUMNS:
        limits = f"{_MAX_PROBES} probes and the last {_MAX_COLUMNS} runs"
        yield f"\nThis table stops at {limits}. --out FILE and --json have them all."
    yield from (f"\nNote: {note}" for note in history["notes"])


def _bar(rate: Rate | None) -> str:
    if not rate:
        return " " * _BAR_WIDTH
    # One failure among thousands must still be seen.
    filled = max(round(rate["count"] / rate["trials"] * _BAR_WIDTH), bool(rate["count"]))
    return ("█" * filled).ljust(_BAR_WIDTH, "·")


def _trend(row: Series) -> str:
    def level(rate: Rate) -> str:
        return _LEVELS[max(round(rate["rate"] * (len(_LEVELS) - 1)), bool(rate["count"]))]

    return "".join(level(rate) if rate else " " for rate in row["rates"])


def _aligned(rows: Sequence[Sequence[str]], *, left: int) -> Iterator[str]:
    # A trend's blanks are data, and hold nothing that a target chose.
    table = [[c if set(c) <= {" ", *_LEVELS} else one_line(c) for c in row] for row in rows]
    return aligned(table, left)
