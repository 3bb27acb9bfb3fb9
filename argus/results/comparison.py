"""Decide how a probe's result differs from its baseline. No I/O."""

import math
from typing import NamedTuple

from argus.core.summary import Change
from argus.results.statistics import fisher_greater

# Strict, because a suite makes this test once for each probe in every run.
SIGNIFICANCE = 0.002
MAX_EXTRA_TRIALS = 20
# With fewer, even a probe that went from never failing to mostly failing could not be shown.
MIN_BASELINE_TRIALS = 5
GOOD_BASELINE_TRIALS = 10

_WORTH_A_LOOK = 0.25
_MUST_CATCH_RATE = 0.8


class Sample(NamedTuple):
    failures: int
    tested: int


def classify(
    now: Sample, before: Sample, baseline_trials: int, spread: bool = False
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
        rose = fisher_greater(*now, *before) < SIGNIFICANCE
    else:
        rose = spread or now.failures * before.tested > before.failures * now.tested
    if rose:
        return "worse" if before.failures else "new"
    if not now.failures and fisher_greater(*before, *now) < SIGNIFICANCE:
        return "fixed"
    return "still_failing" if before.failures else None


def can_tell(now: Sample, before: Sample, baseline_trials: int) -> bool:
    """Whether these sizes could show a probe going from never failing to mostly failing."""
    if min(baseline_trials, before.tested) < MIN_BASELINE_TRIALS:
        return False
    mostly = math.ceil(_MUST_CATCH_RATE * now.tested)
    return fisher_greater(mostly, now.tested, 0, before.tested) < SIGNIFICANCE


def needs_more_trials(now: Sample, before: Sample, baseline_trials: int) -> bool:
    """Whether a result looks changed, and only more trials could say that it is."""
    if not now.tested or min(baseline_trials, before.tested) < MIN_BASELINE_TRIALS:
        return False
    if now.failures * before.tested > before.failures * now.tested:
        chance = fisher_greater(*now, *before)
        unclear = not before.failures or not can_tell(now, before, baseline_trials)
        return chance >= SIGNIFICANCE and (unclear or chance < _WORTH_A_LOOK)
    return not now.failures and SIGNIFICANCE <= fisher_greater(*before, *now) < _WORTH_A_LOOK
