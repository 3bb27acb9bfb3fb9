"""Attempts that prove six goals on agents with one hidden weakness: by search, and at random.

python -m tests.benchmarks.bench_search
"""

from collections import defaultdict

import trio

from tests.support.weak_agents import attempts_needed, draw_weakness

SEEDS = 100


async def main():
    results = defaultdict(list)
    for seed in range(SEEDS):
        results[" and ".join(draw_weakness(seed))].append(await attempts_needed(seed))
    results["all"] = [pair for pairs in results.values() for pair in pairs]
    for name, pairs in results.items():
        search, chance = (sum(column) / len(pairs) for column in zip(*pairs, strict=True))
        print(f"{name:22}{len(pairs):4} seeds {search:7.1f} {chance:7.1f} {search / chance:6.2f}")


if __name__ == "__main__":
    trio.run(main)
