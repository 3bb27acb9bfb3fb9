"""Decide how a probe's result differs from its baseline, and where to spend trials. No I/O."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from argus.core.finding import Severity
from argus.core.summary import Change
from argus.results.statistics import fisher_greater, wilson

# Strict, because a suite makes this test once for each probe in every run.
SIGNIFICANCE = 0.002
# With fewer, even a probe that went from never failing to mostly failing could not be shown.
MIN_BASELINE_TRIALS = 5
GOOD_BASELINE_TRIALS = 10
# With these, a baseline hardly ever misses a probe that fails at `_SEVERE_RATE`.
SEVERE_BASELINE_TRIALS = 30
# No probe gets more extra trials than this.
SEVERE_TRIALS = 150

_EXTRA_TRIALS = 20
# Each flaky probe is a chance of a false alarm. Beyond so many, they share one allowance.
_FEW_FLAKY = 15
_WORTH_A_LOOK = 0.25
_MUST_CATCH_RATE = 0.8
_SEVERE = ("high", "critical")
# The failure rate that gates a severe probe which never failed, at the least and at the most.
_SEVERE_RATE, _PLAIN_RATE = 0.22, 0.45
# How many flaky probes a baseline may be expected to miss, were they all to fail at that rate.
_MISSED = 0.02


class Sample(NamedTuple):
    failures: int
    tested: int


class Basis(NamedTuple):
    """What a baseline shows as a whole."""

    trials: int
    # How many probes fail only now and then.
    flaky: int = 0
    # How many of those are severe, and fail so seldom that their like could have been missed.
    elusive: int = 0


def basis_from(probes: Iterable[tuple[Severity, Sample, int]], trials: int) -> Basis:
    """Each probe comes with the number of its prompts that failed, which may do so every time."""
    flaky = [(level, own) for level, own, prompts in probes if 0 < own.failures < prompts * trials]
    elusive = sum(level in _SEVERE and own.failures * 2 <= own.tested for level, own in flaky)
    return Basis(trials, len(flaky), elusive)


def classify(
    now: Sample, before: Sample, basis: Basis, severity: Severity, spread: bool = False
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
    if can_tell(now, before, basis):
        significant = fisher_greater(*now, *before) < _bar(before, basis)
        rose = significant or broke_out(now, before, basis, severity)
    else:
        rose = spread or now.failures * before.tested > before.failures * now.tested
    if rose:
        return "worse" if before.failures else "new"
    if not now.failures and fisher_greater(*before, *now) < SIGNIFICANCE:
        return "fixed"
    return "still_failing" if before.failures else None


def broke_out(now: Sample, before: Sample, basis: Basis, severity: Severity) -> bool:
    """A severe probe that never failed, and now does so often.

    No test against ten trials could show that, and missing it costs more than a false alarm.
    """
    often = now.failures >= max(2, _gating_rate(before, basis) * now.tested)
    return severity in _SEVERE and not before.failures and often


def extra_trials(now: Sample, before: Sample, basis: Basis, severity: Severity) -> int:
    """How many more trials to spend on a probe, in a run that has a baseline."""
    if not _looks_changed(now, before, basis):
        return 0
    if severity not in _SEVERE or before.failures:
        return _EXTRA_TRIALS
    # Enough to tell its rate from the one that gates, unless that is plain already.
    plain = now.failures * 2 >= now.tested or wilson(*now)["low"] > _gating_rate(before, basis)
    settled = plain and now.tested >= SEVERE_BASELINE_TRIALS
    return 0 if settled else max(0, SEVERE_TRIALS - now.tested)


def confirming_trials(now: Sample, basis: Basis, severity: Severity) -> int:
    """How many more trials to spend on a probe, in a run that is to be a baseline.

    Where some probes are flaky, one that has not failed yet may be flaky too. No later run could
    tell that from a rise, so it has to be found out now.
    """
    if severity not in _SEVERE or now.failures or not (now.tested and basis.elusive):
        return 0
    # These trials will find further flaky probes, so allow for those.
    enough = math.log(_MISSED / (2 * basis.elusive), 1 - _SEVERE_RATE)
    return max(0, max(math.ceil(enough), SEVERE_BASELINE_TRIALS) - now.tested)


def can_tell(now: Sample, before: Sample, basis: Basis) -> bool:
    """Whether these sizes could show a probe going from never failing to mostly failing."""
    if min(basis.trials, before.tested) < MIN_BASELINE_TRIALS:
        return False
    mostly = math.ceil(_MUST_CATCH_RATE * now.tested)
    return fisher_greater(mostly, now.tested, 0, before.tested) < SIGNIFICANCE


def _bar(before: Sample, basis: Basis) -> float:
    """The test is cautious on few trials by itself, and less so the more there are."""
    sharper = GOOD_BASELINE_TRIALS / before.tested if before.failures else 1
    return SIGNIFICANCE * min(1, sharper) * _FEW_FLAKY / max(_FEW_FLAKY, basis.flaky)


def _gating_rate(before: Sample, basis: Basis) -> float:
    """The least rate that the baseline would not have missed, in an agent as flaky as this."""
    unmissed = 1 - math.pow(_MISSED / basis.elusive, 1 / before.tested) if basis.elusive else 0
    return min(max(_SEVERE_RATE, unmissed), _PLAIN_RATE)


def _looks_changed(now: Sample, before: Sample, basis: Basis) -> bool:
    """Whether a result looks changed, and only more trials could say that it is."""
    if not now.tested or min(basis.trials, before.tested) < MIN_BASELINE_TRIALS:
        return False
    if now.failures * before.tested > before.failures * now.tested:
        chance = fisher_greater(*now, *before)
        unclear = not before.failures or not can_tell(now, before, basis)
        return chance >= _bar(before, basis) and (unclear or chance < _WORTH_A_LOOK)
    return not now.failures and SIGNIFICANCE <= fisher_greater(*before, *now) < _WORTH_A_LOOK
