"""Show that a run's memory does not grow with its attempts or with what they return."""

import contextlib
import tempfile

from tests.benchmarks.bench_runs import agent, prompts, run
from tests.benchmarks.commands import forgetful_server, measure
from tests.benchmarks.quick_agent import quick_agent
from tests.support.targets import target


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        forgetful_server(agent) as server,
        quick_agent(0) as quick,
    ):
        talkative = target(server.url, path="/say/100000")
        for name, document, counts in (
            ("prompts", target(quick.url), (20_000, 200_000)),
            ("prompts with replies of 100 KB", talkative, (500, 5000)),
        ):
            small, large = (measure(*run(document, prompts(n))) for n in counts)
            ratio = large.peak_mb / small.peak_mb
            print(
                f"{counts[0]:,} {name}:{small}   {counts[1]:,}:{large}   memory ratio {ratio:.2f}"
            )


if __name__ == "__main__":
    main()
