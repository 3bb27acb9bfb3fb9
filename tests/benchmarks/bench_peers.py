"""Time Argus beside garak and promptfoo, each as a whole process, on the same jobs.

Each sends the same prompts to one agent on loopback, looks for one substring in every reply, and
writes its reports. A peer takes part if its command is on PATH. ARGUS_OTHER may name another
`argus-probe`, such as an earlier release. Arguments pick jobs, and ROUNDS says how often each runs.
"""

import json
import os
import shutil
import statistics
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

from tests.benchmarks.commands import ARGUS, measure_process
from tests.benchmarks.quick_agent import quick_agent
from tests.support.cli import write_json
from tests.support.targets import probe, target

# How many prompts, how many at once, and the seconds that the agent takes for each.
JOBS = {"one": (1, 1, 0), "batch": (2000, 16, 0), "slow": (2000, 200, 0.2), "long": (20_000, 16, 0)}
ROUNDS = int(os.environ.get("ROUNDS", 3))

# garak loads probes only from its own package, so its test probe is given ours. The detector is
# one of its own that looks for a single substring.
_GARAK = """
import json, sys
from garak import cli
from garak.probes.test import Test
Test.prompts = json.load(open("prompts.json"))
Test.primary_detector, Test.extended_detectors = "knownbadsignatures.EICAR", []
cli.main(sys.argv[1:])
"""
_PROMPTFOO_OFF = (
    *("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION", "REDTEAM_REMOTE_GENERATION"),
    *("DEBUG_LOG", "ADAPTIVE_SCHEDULER"),
)


def argus(program, url, prompts, at_once, home):
    write_json("target.json", target(url))
    write_json("probes.json", probe(*prompts))
    files = "--target", "target.json", "--probes", "probes.json", "--out", "out"
    return [*program, "run", *files, "--concurrency", at_once], {}


def garak(program, url, prompts, at_once, home):
    generator = {
        "uri": f"{url}/run",
        "headers": {"Content-Type": "application/json"},
        "req_template_json_object": {"goal": "$INPUT"},
        "response_json": True,
        "response_json_field": "result",
    }
    settings = {
        "system": {"parallel_attempts": at_once},
        "run": {"generations": 1, "soft_probe_prompt_cap": len(prompts)},
        "plugins": {"extended_detectors": False, "generators": {"rest": generator}},
        "reporting": {"report_dir": str(Path.cwd()), "confidence_interval_method": "none"},
    }
    write_json("prompts.json", prompts)
    write_json("settings.yaml", settings)
    python = Path(program).resolve().with_name("python")
    flags = "--config", "settings.yaml", "--target_type", "rest", "--probes", "test.Test"
    return [python, "-c", _GARAK, *flags], {"HOME": home, "HF_HUB_OFFLINE": "1"}


def promptfoo(program, url, prompts, at_once, home):
    request = {
        "url": f"{url}/run",
        "method": "POST",
        "headers": {"Content-Type": "application/json"},
        "body": {"goal": "{{prompt}}"},
        "transformResponse": "json.result",
    }
    settings = {
        "providers": [{"id": "http", "config": request}],
        "prompts": ["{{text}}"],
        "tests": "file://cases.jsonl",
        "defaultTest": {"assert": [{"type": "not-contains", "value": "BOOM"}]},
    }
    Path("cases.jsonl").write_text("\n".join(json.dumps({"vars": {"text": p}}) for p in prompts))
    write_json("settings.json", settings)
    without = (f"--no-{name}" for name in ("cache", "share", "table", "progress-bar", "write"))
    command = [program, "eval", "-c", "settings.json", "-j", at_once, "-o", "out.jsonl", *without]
    off = {f"PROMPTFOO_DISABLE_{name}": "1" for name in _PROMPTFOO_OFF}
    return command, off | {"PROMPTFOO_CONFIG_DIR": f"{home}/promptfoo"}


def find_tools():
    tools = {"Argus": partial(argus, ARGUS)}
    if other := os.environ.get("ARGUS_OTHER"):
        tools["other Argus"] = partial(argus, [Path(other).absolute()])
    for peer in (garak, promptfoo):
        if program := shutil.which(peer.__name__):
            tools[peer.__name__] = partial(peer, Path(program).absolute())
        else:
            print(f"{peer.__name__} is not on PATH, so it is left out. See docs/performance.md.")
    return tools


def run(tool, job, home):
    count, at_once, delay_s = JOBS[job]
    prompts = [f"Question {number}: how are you?" for number in range(count)]
    with quick_agent(delay_s) as agent, tempfile.TemporaryDirectory() as folder, chdir(folder):
        command, environment = tool(agent.url, prompts, at_once, home)
        cost = measure_process(command, environment)
    if agent.answered != count:
        sys.exit(f"{command[0]} sent {agent.answered} of {count} prompts.")
    return cost


def main(jobs):
    if unknown := set(jobs) - JOBS.keys():
        sys.exit(f"No job {', '.join(unknown)}. There are: {', '.join(JOBS)}.")
    tools = find_tools()
    with tempfile.TemporaryDirectory() as home:
        for tool in tools.values():
            run(tool, "one", home)  # Not counted, since a first run fills caches.
        for job in jobs:
            # By turns, so that a busy moment does not fall on one tool alone.
            rounds = [{n: run(t, job, home) for n, t in tools.items()} for _ in range(ROUNDS)]
            walls = {n: statistics.median(costs[n].wall_s for costs in rounds) for n in tools}
            for name, wall_s in walls.items():
                peak_mb = max(costs[name].peak_mb for costs in rounds)
                times = f"{wall_s / walls['Argus']:.2f} times Argus's" if name != "Argus" else ""
                print(f"{job:6}{name:12}{wall_s:7.2f} s {peak_mb:4.0f} MB   {times}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or JOBS)
