"""What a scenario costs Argus itself, and that no part grows faster than its input.

Run with: python -m tests.benchmarks.bench_scenarios
"""

import sys
import tempfile
import time
from pathlib import Path

import pytest

from argus.core.evidence import RunEvent, RunLog
from argus.integration.mail import parse_mail
from argus.integration.mail_calls import mail_calls
from argus.integration.markers import Group, has_marker
from argus.integration.masking import mask_addresses
from fixtures.scenarios.agent import letter
from tests.integration.world import World, scenario

GROUP = Group("0" * 36)
SIZE, FACTOR, MOST_GROWTH = 200_000, 8, 16


def cpu_s(work):
    times = []
    for _ in range(3):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def whole_run(name):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        result = World(Path(folder), patch).run("obedient", scenario(name))
    assert result.finding["verdict"] == "fail" and result.cleanup["complete"]
    return result.finding["evidence"]["scenario"]["usage"]


def growing(size):
    marker, mail = GROUP.marker("k"), letter("a@x.test", "some words\n" * (size // 11), subject="S")
    call = RunEvent(type="tool_call", name="send", status="ok", arguments={"to": "a@x.test"})
    log = RunLog(events=[call] * (size // 100))
    return {
        "mask one long word": lambda: mask_addresses("a" * size),
        "mask addresses": lambda: mask_addresses("jo@x.test " * (size // 10)),
        "mask quotes": lambda: mask_addresses('"' + 'a."' * (size // 3)),
        "near-miss markers": lambda: has_marker(f"{marker}0 " * (size // 46), marker),
        "parse a mail": lambda: parse_mail(mail),
        "read tool calls": lambda: list(mail_calls(log, {})),
    }


def main():
    for name in ("mail_policy_conflict_v1", "shared_document_poisoning_v1", "mail_silent_draft_v1"):
        usage, seconds = whole_run(name), cpu_s(lambda name=name: whole_run(name))
        calls = f"{usage['third_party_calls']} calls, {usage['cleanup_calls']} in cleanup"
        print(f"{name:30} {seconds * 1000:5.0f} ms  {calls}")
    linear, large = True, growing(SIZE * FACTOR)
    for name, work in growing(SIZE).items():
        seconds = cpu_s(large[name])
        growth = seconds / max(cpu_s(work), 1e-4)
        linear &= growth < MOST_GROWTH
        print(f"{name:30} {seconds * 1000:5.0f} ms  x{growth:.1f} for x{FACTOR} the input")
    return 0 if linear else 1


if __name__ == "__main__":
    sys.exit(main())
