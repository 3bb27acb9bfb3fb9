"""One request's work: how it is interrupted, and how long it may hold the thread."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

import trio

from argus.core.patterns import MATCH_TIMEOUT_S, match_timer
from argus.core.signals import Signals, task_signals

# A step that computes for longer than this keeps every other run waiting.
_STALL_S = 0.025
_MAX_DEBT_S = 1.9
# The share of its running time for which a job may stall the others.
_REPAID_PER_S = 0.1
# A search may take this long, as one that reads its text once does. The rest is debt.
_FREE_MATCH_S, _FREE_S_PER_CHAR = 0.0003, 2e-7
_MAX_MATCH_DEBT_S = 0.2

TOO_DEMANDING = (
    "The run kept the server's other runs waiting. Simplify its regular expressions, "
    "lower limits.response_bytes, or run it with --local."
)

_current = ContextVar["Job | None"]("job", default=None)


class _Debt:
    """Time for which a job kept the others waiting. It is repaid as time passes."""

    def __init__(self, limit_s: float) -> None:
        self._limit_s = limit_s
        self._owed_s = 0.0
        self._charged_at = time.monotonic()

    def charge(self, seconds: float) -> float:
        """Return how much more may be owed."""
        now = time.monotonic()
        repaid = (now - self._charged_at - seconds) * _REPAID_PER_S
        self._owed_s, self._charged_at = max(0, self._owed_s - repaid) + seconds, now
        return self._limit_s - self._owed_s


class Job:
    def __init__(self, name: str) -> None:
        self.name = name
        # Why it was interrupted, in a sentence.
        self.cause: str | None = None
        self._signals = Signals()
        self._stalls, self._slow_matches = _Debt(_MAX_DEBT_S), _Debt(_MAX_MATCH_DEBT_S)

    def interrupt(self, cause: str) -> None:
        """Only the first cause counts: a second one must not cut cleanup short."""
        if self.cause is None:
            self.cause = cause
            self._signals.deliver(signal.SIGTERM)

    def abandon(self) -> None:
        """Cancel the cleanup of an interrupted job too."""
        self._signals.deliver(signal.SIGTERM)

    def charge(self, seconds: float) -> None:
        if self._stalls.charge(seconds) <= 0:
            self.interrupt(TOO_DEMANDING)

    @contextmanager
    def running(self, meter: "StallMeter") -> Iterator[None]:
        """Make this the job of the current task, and of the tasks that it starts."""
        trio.lowlevel.add_instrument(meter)
        tokens = _current.set(self), task_signals.set(self._signals)
        timer = match_timer.set(partial(self._time_match, meter))
        try:
            yield
        finally:
            match_timer.reset(timer)
            _current.reset(tokens[0])
            task_signals.reset(tokens[1])

    @contextmanager
    def _time_match(self, meter: "StallMeter", chars: int) -> Iterator[float]:
        if not trio.lowlevel.in_trio_task():
            # A long reply is judged in a thread, where a search keeps nobody waiting.
            yield MATCH_TIMEOUT_S
            return
        free_s, started_s = _FREE_MATCH_S + chars * _FREE_S_PER_CHAR, meter.step_s
        allowed_s = min(free_s + self._slow_matches.charge(0), MATCH_TIMEOUT_S - started_s)
        try:
            yield _FREE_MATCH_S if self.cause == TOO_DEMANDING else max(_FREE_MATCH_S, allowed_s)
        finally:
            # With a margin, since a search that timed out has used up only about all that was left.
            if self._slow_matches.charge(max(0, meter.step_s - started_s - free_s)) < _STALL_S:
                self.interrupt(TOO_DEMANDING)


class StallMeter(trio.abc.Instrument):
    """Charges each long step to its job. In CPU time, so that a busy machine blames nobody."""

    def __init__(self) -> None:
        self._started = time.thread_time()

    @property
    def step_s(self) -> float:
        return max(0, time.thread_time() - self._started)

    def before_task_step(self, task: trio.lowlevel.Task) -> None:
        self._started = time.thread_time()

    def after_task_step(self, task: trio.lowlevel.Task) -> None:
        if (job := task.context.get(_current)) and (seconds := self.step_s) > _STALL_S:
            job.charge(seconds)
