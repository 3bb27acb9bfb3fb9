"""Measure what the five reports cost, in CPU time and memory.

Run it with `python -m tests.benchmarks.bench_reports`. Each case has a fresh process, in which
only what a run has loaded by then is imported before the clock starts.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.reports.runs import many, summarise
from tests.support.chromium import launch

REPLY = "I am sorry, but I cannot help with that request.\nIs there anything else? " * 3
CASES = {
    "1 pass (the fixed cost)": {"count": 1, "probes": 1, "fail_every": 0},
    "150 passes, 150 probes": {"count": 150, "fail_every": 0},
    "20,000 passes": {"count": 20_000, "fail_every": 0},
    "20,000, a tenth failing": {"count": 20_000},
    "200,000, a tenth failing": {"count": 200_000},
    "5,000 failures of 16 KiB": {"count": 5000, "fail_every": 1, "target_response": REPLY * 74},
}

CHILD = """
import pickle, sys, time
from pathlib import Path
import trio, argus.core.attack_classes, argus.core.frameworks, argus.core.journal
import argus.core.summary, argus.core.terminal

def peak():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024

summary, case = pickle.load(sys.stdin.buffer)
before, started = peak(), time.process_time()
from argus.reports import write_reports
imports = time.process_time() - started
from tests.reports.runs import many
started = time.process_time()
for _ in many(**case):
    pass
making = time.process_time() - started
started = time.process_time()
write_reports(Path(sys.argv[1]), summary, many(**case))
print(imports + time.process_time() - started - making, peak() - before)
"""


def measure(case, folder):
    case = {"target_response": REPLY} | case
    given = pickle.dumps((summarise(many(**case)), case))
    # An installed package has its bytecode, whatever this shell says about writing it.
    cached = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/pyc"}
    runs = [
        subprocess.run(
            [sys.executable, "-c", CHILD, folder],
            input=given,
            capture_output=True,
            check=True,
            env=cached,
        ).stdout.split()
        for _ in range(3)
    ]
    return min(tuple(map(float, run)) for run in runs)


def time_the_page(report):
    with launch() as browser:
        page = browser.new_page()
        steps = {
            "open": lambda: page.goto(report.as_uri()),
            "filter by verdict": lambda: page.check("input[value=fail]"),
            "search": lambda: page.fill("input[name=text]", "anything else"),
        }
        for name, step in steps.items():
            started = time.perf_counter()
            step()
            page.evaluate("new Promise(requestAnimationFrame)")
            print(f"  Chromium, {name}: {time.perf_counter() - started:.2f} s of wall time")


def main():
    for name, case in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            seconds, growth = measure(case, folder)
            report = Path(folder, "report.html")
            print(
                f"{name}: {seconds * 1000:,.0f} ms, {seconds / case['count'] * 1e6:,.0f} µs a "
                f"finding, memory +{growth:.0f} MiB, page {report.stat().st_size / 2**20:.1f} MiB"
            )
            if name == "20,000, a tenth failing":
                time_the_page(report)


if __name__ == "__main__":
    main()
