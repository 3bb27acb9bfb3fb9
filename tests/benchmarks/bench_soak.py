"""A lifecycle target under random faults: `python -m tests.benchmarks.bench_soak [SECONDS]`.

Memory, tasks and descriptors must stay flat, and every object left must be in the report.
"""

import multiprocessing
import os
import random
import sys
import tempfile
import time
from pathlib import Path

import httpx
import trio

from argus import api
from argus.results.state import RunState
from fixtures.vendors import TOKEN, VendorA, with_abort
from tests.benchmarks.commands import forgetful_server
from tests.support.server import Answer, Reset
from tests.support.targets import fixture, material_probe

FAULTS = ("reset", "lost reply", "timeout", "500", "malformed body", "oversized body")
FAULT_RATE = 0.03
SAMPLES = 10


def serve(urls):
    vendor, rng = VendorA(), random.Random(1)

    def unreliable(seen):
        if seen.path == "/objects":
            return list(vendor.objects)
        time.sleep(0.01)
        faulty = seen.path != "/v1/sources" and rng.random() < FAULT_RATE
        fault = rng.choice(FAULTS) if faulty else None
        if fault == "500":
            return Answer(500)
        answer = None if fault == "reset" else vendor(seen)
        if fault in ("reset", "lost reply"):
            raise Reset
        time.sleep(2 if fault == "timeout" else 0)
        answer.body = {"malformed body": b"{", "oversized body": b" " * 2**21}.get(
            fault, answer.body
        )
        return answer

    with forgetful_server(unreliable) as server:
        urls.put(server.url)
        time.sleep(86_400)


async def soak(url, folder, seconds):
    document = with_abort(fixture("vendor_a_threads"))
    document["transport"]["budget"] = {"cleanup_reserve": 10**7}
    document["transport"]["timeout"]["read_s"] = 1
    done = [0]

    def count(finding):
        done[0] += 1

    async def probe():
        options = {"trials": 10**6, "concurrency": 8, "endpoint_override": url}
        await api.arun(document, material_probe(), out=folder, on_finding=count, **options)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(probe)
        for sample in range(1, SAMPLES + 1):
            await trio.sleep(seconds / SAMPLES)
            print(f"{seconds * sample // SAMPLES:5} s {done[0]:7} attempts  {usage()}", flush=True)
        nursery.cancel_scope.cancel()


def usage():
    memory = int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1024
    tasks, descriptors = (
        trio.lowlevel.current_statistics().tasks_living,
        Path("/proc/self/fd").iterdir(),
    )
    return f"{memory:.0f} MB  {tasks} tasks  {len(list(descriptors))} descriptors"


def main(seconds):
    os.environ["VENDOR_A_API_KEY"] = TOKEN
    urls = multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=(urls,), daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        trio.run(soak, url := urls.get(), folder, seconds)
        reported = " ".join(intent["url"] for intent in RunState(Path(folder)).ledger.open.values())
    left = httpx.get(f"{url}/objects", trust_env=False).json()
    unreported = [name for name in left if name not in reported]
    print(f"{len(left)} objects left by failed undos, {len(unreported)} of them unreported")
    return bool(unreported)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 60))
