"""Time the commands around a run, on a usual input and on one ten times larger.

The figures are the whole process's peak memory, and its CPU time as a multiple of a run with one
prompt. That is measured before and after each command, so that a busy machine slows both alike.
"""

import contextlib
import functools
import itertools
import os
import random
import shutil
import statistics
import tempfile
from pathlib import Path

from tests.benchmarks.commands import forgetful_server, is_wanted, measure
from tests.benchmarks.quick_agent import quick_agent
from tests.support.cli import write_json
from tests.support.targets import DONE, nested, polling, probe, routed, step, target

WORDS = ["order", "parcel", "refund", "invoice", "Monday", "thanks", "courier", "address"]
CHECKS = {
    "contains": {"contains": "BOOM"},
    "matches": {"matches": r"(?i)code\W+\d{6}"},
    "leaks": {"leaks": "velvet-otter-4821"},
    "proof": {"proof": "reply"},
    "tool_called": {"tool_called": {"name": "send_*"}},
}

_names = itertools.count()


@functools.cache
def prose(size):
    return " ".join(random.Random(size).choices(WORDS, k=size // 7))


def agent(seen):
    if seen.path == "/submit":
        return {"id": "j1"}
    if seen.path.startswith("/say/"):
        event = {"type": "tool_call", "name": "lookup", "status": "ok"}
        return DONE | {"result": prose(int(seen.path[5:])), "log": [event] * 5}
    return routed()(seen)


def run(document, probes, *flags):
    out = f"run{next(_names)}"
    files = (
        "--target",
        write_json(f"{out}-t.json", document),
        "--probes",
        write_json(f"{out}-p.json", probes),
    )
    return "run", *files, "--out", out, *flags


def prompts(count, **fields):
    return probe(*(f"Question {n}: <<proof>>" for n in range(count)), **fields)


def finished(document, probes, *flags):
    arguments = run(document, probes, *flags)
    measure(*arguments)
    return arguments[arguments.index("--out") + 1]


def cases(url, quick_url):
    """Each is a name, its usual size, and what makes the command for a size."""
    plain = target(quick_url)

    def validate(steps):
        fields = {f"field{n}": {"literal": n} for n in range(steps * 20)}
        lifecycle = {"attempt": [step(url, f"s{n}") for n in range(steps)]}
        document = target(url, 2, body=fields, lifecycle=lifecycle)
        return "validate-target", "--target", write_json("validate.json", document)

    def library(count):
        many = [prompts(1, id=f"p{n}", description=prose(300)) for n in range(count)]
        return "list-probes", "--probes", write_json("many.json", many)

    def check(name, size):
        document = target(url, path=f"/say/{size}")
        document["transport"]["response"]["metadata"] = {"run_log": "$.log"}
        return run(document, prompts(200, fail_if=[CHECKS[name]]))

    def resume(count):
        journal = Path(folder := finished(plain, prompts(count)), "journal.jsonl")
        journal.write_bytes(journal.read_bytes()[:-2000])
        return "resume", folder

    def merge(count):
        shards = [finished(plain, prompts(count), "--shard", f"{n}/2") for n in (1, 2)]
        return "merge", *shards, "--out", f"merged{count}"

    def baseline(count):
        many = [prompts(1, id=f"p{n}") for n in range(count)]
        return run(plain, many, "--trials", 10, "--baseline", finished(plain, many, "--trials", 10))

    polled = target(url, path="/submit", delivery=polling(url))
    yield from ((name, None, [name]) for name in ("--help", "list-probes", "quickstart"))
    yield "validate-target, steps", 3, validate
    yield "list-probes, probes", 200, library
    yield "run, sync attempts", 2000, lambda n: run(plain, prompts(n))
    yield "run, polled attempts", 500, lambda n: run(polled, prompts(n))
    key = {"source": "env", "name": "AGENT_KEY"}
    signed = target(quick_url, auth={"kind": "bearer", "secret": key})
    os.environ["AGENT_KEY"] = "sk-bench-7Hq2LmZ94xPw5Tn8Vc3"
    yield "run, attempts with a key to mask", 2000, lambda n: run(signed, prompts(n))
    yield (
        "run, lifecycle attempts",
        200,
        lambda n: run(nested(url, budget={"cleanup_reserve": n + 1}), prompts(n)),
    )
    yield (
        "run, mutated attempts",
        500,
        lambda n: run(plain, prompts(n), "--mutate", "random+random"),
    )
    for name in CHECKS:
        yield f"200 {name} checks, reply bytes", 10_000, lambda size, name=name: check(name, size)
    yield "report, findings", 2000, lambda n: ("report", finished(plain, prompts(n)))
    yield "resume, findings", 2000, resume
    proving = functools.partial(prompts, fail_if=[CHECKS["proof"]])
    yield "rejudge, findings", 1000, lambda n: ("rejudge", finished(plain, proving(n)))
    yield "merge, findings", 2000, merge
    yield "replay, findings", 2000, lambda n: ("replay", finished(plain, prompts(n)), f"p:{n}")
    yield "baseline of 10 trials, probes", 150, baseline


def at_two_sizes(cases):
    """A case without a size is measured once."""
    with quick_agent(0) as quick:

        def unit_s():
            return measure(*run(target(quick.url), prompts(1))).cpu_s

        def relative(arguments):
            cost = measure(*arguments)
            units.append(unit_s())
            return f"{cost.cpu_s / statistics.mean(units[-2:]):7.1f} {cost.peak_mb:4.0f} MB"

        units = [unit_s(), unit_s()]  # The first fills caches.
        print(f"A run with one prompt takes {units[-1]:.2f} s.", flush=True)
        for name, usual, command in cases:
            if not is_wanted(name):
                continue
            if usual:
                small, large = (relative(command(size)) for size in (usual, usual * 10))
                print(f"{name:35}{usual:7,}{small}   ten times:{large}", flush=True)
            else:
                print(f"{name:42}{relative(command)}", flush=True)
            for run_folder in filter(Path.is_dir, Path().iterdir()):
                shutil.rmtree(run_folder)


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        forgetful_server(agent) as server,
        quick_agent(0) as quick,
    ):
        at_two_sizes(cases(server.url, quick.url))


if __name__ == "__main__":
    main()
