"""Show a run's progress: a live bar on a terminal, and plain lines elsewhere."""

import sys
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, TextIO, cast

import trio

from argus.core.finding import Finding, Verdict, tally
from argus.core.tasks import open_tasks
from argus.core.terminal import one_line, printable, say, write, write_json

if TYPE_CHECKING:
    from rich.progress import Progress

_LISTED_AS_THEY_COME = 20
_PLAIN_INTERVAL_S = 10
_FRAME_S = 0.1


class Console:
    def __init__(self, *, jsonl: bool = False, logging: bool = False) -> None:
        """With `jsonl`, stdout carries only findings, and everything else goes to stderr."""
        self.stream = sys.stderr if jsonl else sys.stdout
        self._jsonl = jsonl
        self._live = self.stream.isatty() and not logging
        self._bar: Progress | None = None
        self._counts = Counter[Verdict]()
        self._planned = 0
        self._has_sent = False
        self._started = trio.current_time()
        self._listed: dict[str, str] = {}
        self._searches: dict[str, dict[str, int]] = {}

    def say(self, text: str = "") -> None:
        if self._bar:
            self._bar.console.out(printable(text), highlight=False)
        else:
            say(text, self.stream)

    def planned(self, attempts: int) -> None:
        self._planned += attempts

    def searched(self, standing: dict[str, int], target: str = "") -> None:
        self._searches[target] = standing

    def search_outcome(self, target: str) -> list[str]:
        if not (standing := self._searches.get(target)):
            return []
        lines = [
            "Search: {proven} of {goals} goals proven, {confirmed} confirmed, {left} to spare."
        ]
        if standing["unusable"]:
            lines += ["Answers of the attacker that were unusable: {unusable}. --verbose says why."]
        return [line.format_map(standing) for line in lines]

    def finding(self, finding: Finding, target: str = "") -> None:
        """`target` tells the findings of a batch apart."""
        self._counts[finding["verdict"]] += 1
        if earlier := finding["evidence"].get("replaces"):
            self._counts -= Counter([earlier])
        self._has_sent |= finding["sent"]
        if self._jsonl:
            write_json({"target": target, **finding} if target else finding, indent=None)
        unlisted = finding["verdict"] == "fail" and finding["probe_id"] not in self._listed
        if unlisted and len(self._listed) < _LISTED_AS_THEY_COME:
            place = f"{target}  {finding['id']}".strip()
            line = f"fail  {place}  {one_line(finding['reasoning'], 100)}"
            self._listed[finding["probe_id"]] = line
            if not self._live:
                self.say(line)

    def list_failures(self) -> None:
        """For a run that gets no summary. Without a live bar, they were listed as they came."""
        for line in self._listed.values() if self._live else ():
            self.say(line)

    @asynccontextmanager
    async def progress(self) -> AsyncIterator[None]:
        async with open_tasks() as nursery:
            nursery.start_soon(self._draw_bar if self._live else self._print_lines)
            yield
            nursery.cancel_scope.cancel()

    def _tally(self) -> str:
        if self._searches:
            standing = sum(map(Counter, self._searches.values()), Counter[str]())
            return "{proven} of {goals} goals proven, {left} attempts left".format_map(standing)
        return tally(self._counts)

    def _left(self) -> str:
        """At the whole run's pace. A recent window would be empty while a slow agent thinks."""
        done = self._counts.total()
        # Until something is sent, the results are skips, which take no time.
        if done >= self._planned or not self._has_sent:
            return ""
        spent = trio.current_time() - self._started
        return f"about {_duration(spent * (self._planned - done) / done)} left"

    async def _print_lines(self) -> None:
        while True:
            await trio.sleep(_PLAIN_INTERVAL_S)
            done = f"{self._counts.total()}/{self._planned}"
            spent = f"{done} after {_duration(trio.current_time() - self._started)}"
            self.say(f"{', '.join(filter(None, (spent, self._left())))}  {self._tally()}".strip())

    async def _draw_bar(self) -> None:
        await trio.sleep(_FRAME_S)
        from rich import progress
        from rich.console import Console as RichConsole

        bar = progress.Progress(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=RichConsole(file=cast(TextIO, _Unbreakable(self.stream)), force_terminal=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        task = bar.add_task("")
        try:
            with bar as self._bar:
                while True:
                    done, said = self._counts.total(), f"{self._left()}  {self._tally()}".strip()
                    bar.update(task, total=self._planned, completed=done, description=said)
                    bar.refresh()
                    await trio.sleep(_FRAME_S)
        finally:
            self._bar = None


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


class _Unbreakable:
    """A terminal that may close at any time, without an error that would reach the run."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.encoding = stream.encoding

    def write(self, text: str) -> None:
        write(text, self._stream)

    def flush(self) -> None:
        pass
