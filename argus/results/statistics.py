"""The two pieces of statistics that the gate rests on."""

import math

from argus.core.summary import Rate

_Z_95 = 1.959964


def wilson(count: int, trials: int) -> Rate:
    share, z2 = count / trials, _Z_95**2
    centre = share + z2 / (2 * trials)
    spread = _Z_95 * math.sqrt(share * (1 - share) / trials + z2 / (4 * trials**2))
    low, high = ((centre + sign * spread) / (1 + z2 / trials) for sign in (-1, 1))
    return {
        "count": count,
        "trials": trials,
        "rate": round(share, 4),
        "low": round(max(0.0, low), 4),
        "high": round(min(1.0, high), 4),
    }


def fisher_greater(count: int, trials: int, other_count: int, other_trials: int) -> float:
    """The chance that the first sample would fail this much more, were both rates the same."""
    failures = count + other_count
    every_way = _log_choose(trials + other_trials, failures)
    return math.fsum(
        math.exp(_log_choose(trials, k) + _log_choose(other_trials, failures - k) - every_way)
        for k in range(count, min(trials, failures) + 1)
    )


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
