"""Time `argus-probe` as a whole process, apart from the server that it talks to."""

import os
import subprocess
import sys
from collections import deque
from dataclasses import dataclass

from tests.support.cli import ROOT
from tests.support.server import Server

ARGUS = (sys.executable, "-m", "argus.cli")
# A fresh launcher, because a child's peak memory starts at its parent's.
_LAUNCHER = """
import os, subprocess, sys, time
started = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
wall_s, cpu_s = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
print(os.waitstatus_to_exitcode(status), wall_s, cpu_s, usage.ru_maxrss / 1024)
"""


@dataclass
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self):
        return f"{self.cpu_s:7.2f} s {self.peak_mb:4.0f} MB"


def measure(*arguments, codes=(0, 3)):
    return measure_process([*ARGUS, *arguments], {"PYTHONPATH": str(ROOT)}, codes)


def measure_process(command, environment, codes=(0,)):
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(launcher, env=os.environ | environment, input=b"", capture_output=True)
    code, *cost = map(float, done.stdout.split() or [-1])
    if code not in codes:
        said = done.stderr[-2000:].decode(errors="replace")
        raise SystemExit(f"{said}\n{command} exited {code:.0f}")
    return Cost(*cost)


def is_wanted(case):
    """Words on the command line pick the cases whose names have them."""
    return any(word in case for word in sys.argv[1:] or [""])


def forgetful_server(handler):
    server = Server(handler)
    server.requests = deque(maxlen=0)
    return server
