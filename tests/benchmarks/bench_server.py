"""CPU time and memory of `argus-probe serve` under 50 streamed runs at once. Linux only.

python -m tests.benchmarks server
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks.commands import forgetful_server
from tests.support.api import TOKEN, Caller, chat_target, findings_in, read_until
from tests.support.cli import write_json

RUNS, ATTEMPTS, ROUNDS = 50, 100, 3


def usage(pid):
    """CPU seconds, resident megabytes and open descriptors."""
    proc = Path(f"/proc/{pid}")
    ticks = (proc / "stat").read_text().rpartition(")")[2].split()[11:13]
    resident_kb = re.search(r"VmRSS:\s*(\d+)", (proc / "status").read_text())[1]
    cpu_s = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return cpu_s, int(resident_kb) / 1024, len(list((proc / "fd").iterdir()))


def one_round(url, pid, target, attempts):
    caller, before = Caller(url), usage(pid)[0]
    with ThreadPoolExecutor(RUNS) as pool, caller.http:
        runs = pool.map(lambda _: findings_in(caller.run(target, trials=attempts)), range(RUNS))
        passed = sum(finding["verdict"] == "pass" for findings in runs for finding in findings)
    if passed != RUNS * attempts:
        raise SystemExit(f"Only {passed} of {RUNS * attempts} attempts passed.")
    cpu_s, megabytes, _ = usage(pid)
    each_ms = (cpu_s - before) / RUNS * 1e3
    print(f"{RUNS} runs of {attempts:3} attempts: {each_ms:6.1f} ms CPU a run, {megabytes:.0f} MB")


def main():
    with (
        forgetful_server(lambda seen: {"answer": "Fine."}) as agent,
        tempfile.TemporaryDirectory() as folder,
    ):
        settings = {"allow": {"origins": [agent.url], "public": False}, "runs_dir": folder}
        config = write_json(f"{folder}/server.json", settings)
        with subprocess.Popen(
            [sys.executable, "-m", "argus.cli", "serve", "--port", "0", "--config", config],
            env=os.environ | {"ARGUS_SERVER_TOKEN": TOKEN},
            stdout=subprocess.PIPE,
            text=True,
        ) as server:
            try:
                url = read_until(server, r"(http://\S+)")
                idle = usage(server.pid)[2]
                for attempts in (1, 1, *[ATTEMPTS] * ROUNDS):
                    one_round(url, server.pid, chat_target(agent.url), attempts)
                time.sleep(6)  # Hypercorn holds a closed connection for its 5 s of keep-alive.
                print(f"open descriptors: {idle} before, {usage(server.pid)[2]} after")
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
