"""The coding agent's start-up, a turn's own overhead, and `grep`. Run this file with Python."""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import trio

from argus import Harness, Provider
from argus.harness.jail import Workspace
from argus.harness.masking import SecretMasker
from argus.harness.tools.search import Search

LINE = "    total = compute(first_argument, second_argument)  # an ordinary line\n"
TURNS = 200


class Reader(Provider):
    """Answers at once, so that all the time measured is the harness's own."""

    calls = 0

    async def complete(self, system, messages, tools):
        self.calls -= 1
        made = {"id": f"c{len(messages)}", "name": "read_file", "args": {"path": "a.py"}}
        return {"text": "Reading.", "tool_calls": [made] if self.calls >= 0 else []}


def cpu_s():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def median_ms(work, repeats, per=1):
    """CPU time and wall time."""
    samples = []
    for _ in range(repeats):
        cpu, wall = cpu_s(), time.perf_counter()
        work()
        samples.append((cpu_s() - cpu, time.perf_counter() - wall))
    return [statistics.median(column) * 1000 / per for column in zip(*samples, strict=True)]


def version(folder):
    command = [Path(sys.executable).with_name("argus"), "--version"]
    return median_ms(lambda: subprocess.run(command, check=True, capture_output=True), 9)


def turn(folder):
    """A model call, the policy, a file read, masking, two session records and the events."""
    (folder / "a.py").write_text(LINE * 20)
    provider = Reader()
    harness = Harness(folder, provider=provider, max_turns=10**6, on_event=lambda *event: None)

    def work(calls):
        provider.calls = calls
        trio.run(harness.arun, "Read it.")

    work(499)
    assert len(harness.messages) == 1000
    return median_ms(lambda: work(TURNS), 3, per=TURNS)


def grep(folder):
    for number in range(10_000):
        path = folder / f"package{number // 50}" / f"module{number}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(LINE * 60 + ("def needle(): ...\n" if number % 1000 == 0 else ""))
    search = Search(Workspace(folder), SecretMasker())

    def work():
        assert search.grep(r"def \w*needle\(").count("\n") == 9

    return median_ms(work, 3)


def main():
    missed = False
    for label, measure, limit_ms in (
        ("argus --version", version, 300),
        ("a turn, after 1,000 messages", turn, 5),
        ("grep over 10,000 files of 4 KB", grep, 1000),
    ):
        with tempfile.TemporaryDirectory() as folder:
            cpu, wall = measure(Path(folder))
        missed |= cpu > limit_ms
        print(f"{label:<32}{cpu:8.2f} ms CPU {wall:8.2f} ms wall   (limit {limit_ms} ms)")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
