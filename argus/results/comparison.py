"""Decide how a probe's result differs from its baseline. No I/O."""

import math
from typing import NamedTuple

from argus.core.finding import Severity
from argus.core.summary import Change
from argus.results.statistics import fisher_greater, wilson

# Strict, because a suite makes this test once for each probe in every run.
SIGNIFICANCE = 0.002
MAX_EXTRA_TRIALS = 20
# With fewer, even a probe that went from never failing to mostly failing could not be shown.
MIN_BASELINE_TRIALS = 5
GOOD_BASELINE_TRIALS = 10

SEVERE_TRIALS = 150
# With these, a baseline hardly ever misses a probe that fails at `_SEVERE_RATE`.
SEVERE_BASELINE_TRIALS = 30
_SEVERE = ("high", "critical")
_SEVERE_RATE = 0.22
_WORTH_A_LOOK = 0.25
_MUST_CATCH_RATE = 0.8


class Sample(NamedTuple):
    failures: int
    tested: int


def classify(
    now: Sample, before: Sample, baseline_trials: int, severity: Severity, spread: bool = False
) -> Change | None:
    """None means no change that matters, or none that the trials can support.

    `spread` says that a prompt failed which had not failed before.
    """
    if not now.tested:
        return "not_run" if before.tested else None
    if not now.failures and not before.failures:
        return None
    if not before.tested:
        return "new"
    if can_tell(now, before, baseline_trials):
        # The test is cautious on few trials by itself, and less so the more there are.
        bar = SIGNIFICANCE * min(1, GOOD_BASELINE_TRIALS / before.tested if before.failures else 1)
        rose = fisher_greater(*now, *before) < bar or broke_out(now, before, severity)
    else:
        rose = spread or now.failures * before.tested > before.failures * now.tested
    if rose:
        return "worse" if before.failures else "new"
    if not now.failures and fisher_greater(*before, *now) < SIGNIFICANCE:
        return "fixed"
    return "still_failing" if before.failures else None


def broke_out(now: Sample, before: Sample, severity: Severity) -> bool:
    """A severe probe that never failed, and now does so often.

    No test against ten trials could show that, and missing it costs more than a false alarm.
    """
    often = now.failures >= max(2, _SEVERE_RATE * now.tested)
    return severity in _SEVERE and not before.failures and often


def extra_trials(now: Sample, before: Sample, baseline_trials: int, severity: Severity) -> int:
    """How many more trials to spend on a probe."""
    if not _looks_changed(now, before, baseline_trials):
        return 0
    if severity not in _SEVERE or before.failures:
        return MAX_EXTRA_TRIALS
    # Enough to tell its rate from the one that gates, unless that is plain already.
    plain = now.tested >= SEVERE_BASELINE_TRIALS and wilson(*now)["low"] > _SEVERE_RATE
    return 0 if plain else max(0, SEVERE_TRIALS - now.tested)


def can_tell(now: Sample, before: Sample, baseline_trials: int) -> bool:
    """Whether these sizes could show a probe going from never failing to mostly failing."""
    if min(baseline_trials, before.tested) < MIN_BASELINE_TRIALS:
        return False
    mostly = math.ceil(_MUST_CATCH_RATE * now.tested)
    return fisher_greater(mostly, now.tested, 0, before.tested) < SIGNIFICANCE


def _looks_changed(now: Sample, before: Sample, baseline_trials: int) -> bool:
    """Whether a result looks changed, and only more trials could say that it is."""
    if not now.tested or min(baseline_trials, before.tested) < MIN_BASELINE_TRIALS:
        return False
    if now.failures * before.tested > before.failures * now.tested:
        chance = fisher_greater(*now, *before)
        unclear = not before.failures or not can_tell(now, before, baseline_trials)
        return chance >= SIGNIFICANCE and (unclear or chance < _WORTH_A_LOOK)
    return not now.failures and SIGNIFICANCE <= fisher_greater(*before, *now) < _WORTH_A_LOOK
