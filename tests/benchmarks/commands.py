"""Time `argus-probe` as a whole process, apart from the server that it talks to."""

import os
import subprocess
import sys
import time
from collections import deque
from dataclasses import dataclass

from tests.support.cli import ROOT
from tests.support.server import Server

# A fresh launcher, because a child's peak memory starts at its parent's.
_LAUNCHER = """
import os, subprocess, sys
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


@dataclass
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float

    def __str__(self):
        return f"{self.cpu_s:7.2f} s {self.peak_mb:4.0f} MB"


def measure(*arguments, codes=(0, 3)):
    command = [
        sys.executable,
        "-S",
        "-c",
        _LAUNCHER,
        sys.executable,
        "-m",
        "argus.cli",
        *map(str, arguments),
    ]
    started = time.perf_counter()
    said = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, text=True)
    code, cpu_s, peak_mb = map(float, said.split())
    if code not in codes:
        raise SystemExit(f"argus-probe {arguments} exited {code:.0f}")
    return Cost(time.perf_counter() - started, cpu_s, peak_mb)


def forgetful_server(handler):
    server = Server(handler)
    server.requests = deque(maxlen=0)
    return server
