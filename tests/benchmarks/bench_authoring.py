"""CPU time to draft from large OpenAPI documents, and to import large curl commands.

Run: python -m tests.benchmarks authoring
"""

import json
import tempfile
import time
from pathlib import Path

import yaml

from argus.authoring.curl.importing import import_curl
from argus.authoring.openapi.drafting import draft_target
from argus.core.files import read_config
from tests.support.cli import ROOT

PUBLIC = ROOT.parent / "shared" / "data" / "openapi"
REPEATS = 3


def cpu_seconds(work):
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        work().render()
        times.append(time.process_time() - started)
    return min(times)


def documents(folder):
    for path in sorted(PUBLIC.glob("*.json")):
        yield path
        as_yaml = folder / f"{path.stem}.yaml"
        as_yaml.write_text(yaml.dump(read_config(path), Dumper=yaml.CSafeDumper, sort_keys=False))
        yield as_yaml
    # The same small API many times over: the time should grow no faster than the count.
    small = read_config(ROOT / "fixtures" / "authoring" / "helpdesk.openapi.yaml")
    for count in (250, 2500):
        paths = {
            f"/v{n}{path}": item for n in range(count) for path, item in small["paths"].items()
        }
        repeated = folder / f"{len(paths)}-paths.json"
        repeated.write_text(json.dumps(small | {"paths": paths}))
        yield repeated


def report(name, size, seconds):
    print(f"{name:<24}{size / 1e6:>6.2f} MB{seconds:>8.3f} s")


def main():
    if not PUBLIC.is_dir():
        print("../shared/data/openapi is absent, so only generated documents are timed.")
    with tempfile.TemporaryDirectory() as folder:
        for path in documents(Path(folder)):
            report(
                path.name, path.stat().st_size, cpu_seconds(lambda path=path: draft_target(path))
            )
    for count in (900, 9000):
        body = json.dumps({"q": "hi", "notes": [f"note {n} " * 9 for n in range(count)]})
        command = f"curl https://agent.example/chat --data-raw $'{body}'"
        seconds = cpu_seconds(lambda command=command: import_curl(command))
        report(f"curl, {count} values", len(command), seconds)


if __name__ == "__main__":
    main()
