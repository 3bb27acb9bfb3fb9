"""CPU time and memory of `argus-probe serve` under 50 streamed runs at once. Linux only.

python -m tests.benchmarks server
"""

import os
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Barrier

from tests.benchmarks.commands import ARGUS, forgetful_server
from tests.support.api import TOKEN, Caller, chat_target, findings_in, read_until
from tests.support.cli import write_json

RUNS, ATTEMPTS, ROUNDS = 50, 100, 3


def usage(pid):
    """CPU seconds and megabytes of a process and its descendants, and its open descriptors."""
    proc = Path(f"/proc/{pid}")
    ticks = (proc / "stat").read_text().rpartition(")")[2].split()[11:15]
    own_kb = re.search(r"Pss:\s*(\d+)", (proc / "smaps_rollup").read_text())[1]
    cpu_s, megabytes = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(own_kb) / 1024
    for child in " ".join(path.read_text() for path in proc.glob("task/*/children")).split():
        with suppress(OSError, TypeError):  # It has just ended.
            more_s, more_megabytes, _ = usage(child)
            cpu_s, megabytes = cpu_s + more_s, megabytes + more_megabytes
    return cpu_s, megabytes, len(list((proc / "fd").iterdir()))


def one_round(url, pid, target, attempts):
    caller, before = Caller(url), usage(pid)[0]
    with ThreadPoolExecutor(RUNS) as pool, caller.http:
        runs = pool.map(lambda _: findings_in(caller.run(target, trials=attempts)), range(RUNS))
        passed = sum(finding["verdict"] == "pass" for findings in runs for finding in findings)
    if passed != RUNS * attempts:
        raise SystemExit(f"Only {passed} of {RUNS * attempts} attempts passed.")
    cpu_s, megabytes, _ = usage(pid)
    each_ms = (cpu_s - before) / RUNS * 1e3
    print(f"{RUNS} runs of {attempts:3} attempts: {each_ms:6.1f} ms a run, then {megabytes:.0f} MB")


@contextmanager
def serving(agent, variables):
    """Yields the URL and process id of a server that may reach `agent` and read `variables`."""
    allow = {"origins": [agent.url], "public": False, "env": list(variables)}
    with tempfile.TemporaryDirectory() as folder:
        config = write_json(f"{folder}/server.json", {"allow": allow, "runs_dir": folder})
        with subprocess.Popen(
            [*ARGUS, "serve", "--port", "0", "--config", config],
            env=os.environ | variables | {"ARGUS_SERVER_TOKEN": TOKEN},
            stdout=subprocess.PIPE,
            text=True,
        ) as server:
            try:
                yield read_until(server, r"(http://\S+)"), server.pid
            finally:
                server.terminate()


def main():
    together = None

    def answer(seen):
        if together:
            together.wait()
        return {"answer": "Fine."}

    with forgetful_server(answer) as agent, serving(agent, {}) as (url, pid):
        idle = usage(pid)[2]
        together = Barrier(RUNS, lambda: print(f"{RUNS} runs under way: {usage(pid)[1]:.0f} MB"))
        one_round(url, pid, chat_target(agent.url), 1)
        together = None
        for attempts in (1, *[ATTEMPTS] * ROUNDS):
            one_round(url, pid, chat_target(agent.url), attempts)
        time.sleep(6)  # Hypercorn holds a closed connection for its 5 s of keep-alive.
        print(f"open descriptors: {idle} before, {usage(pid)[2]} after")


if __name__ == "__main__":
    main()
