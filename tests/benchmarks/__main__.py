"""Run every benchmark, or those named: `python -m tests.benchmarks runs leaks`."""

import os
import subprocess
import sys
from pathlib import Path

known = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"No benchmark {', '.join(unknown)}. There are: {', '.join(known)}.")
# An installed package has its bytecode, whatever this shell says about writing it.
environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
failed = []
for name in sys.argv[1:] or known:
    print(f"\n== {name}", flush=True)
    if subprocess.call([sys.executable, "-m", f"tests.benchmarks.bench_{name}"], env=environment):
        failed.append(name)
sys.exit(f"Failed, or missed a limit: {', '.join(failed)}" if failed else 0)
