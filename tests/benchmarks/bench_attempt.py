"""CPU time that judging adds to a passing attempt, and the time to load the library.

python -m tests.benchmarks.bench_attempt
"""

import time

import trio

from argus.attacks.library import library
from argus.core.evidence import Reply
from tests.support.probing import make_probe, probing, send

ATTEMPTS = 20_000


class InstantTarget:
    def dialogue(self, attempt, seen):
        return self

    async def __aenter__(self):
        return self

    async def __aexit__(self, *error):
        pass

    def restart(self, user):
        pass

    async def send(self, turn):
        return Reply("succeeded", "Hello there.")


async def main():
    prompts = [f"item {number}: say hello" for number in range(ATTEMPTS)]
    started = time.process_time()
    probe = make_probe(prompts=prompts, fail_if=[{"contains": "CANARY"}])
    print(f"validating {ATTEMPTS:,} prompts: {(time.process_time() - started) * 1e3:.0f} ms")
    async with probing(InstantTarget(), [probe]) as services:
        started = time.process_time()
        for number in range(ATTEMPTS):
            await send(services, probe, number)
        print(f"an attempt: {(time.process_time() - started) / ATTEMPTS * 1e6:.1f} µs")
    started = time.process_time()
    count = len(library())
    print(f"loading {count} probes: {(time.process_time() - started) * 1e3:.0f} ms")


if __name__ == "__main__":
    trio.run(main)
