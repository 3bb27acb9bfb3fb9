"""One request's work: how it is interrupted, and how long it may hold the thread."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import trio

from argus.core.patterns import MATCH_TIMEOUT_S, match_timeout
from argus.core.signals import Signals, task_signals

# A step that computes for longer than this keeps every other run waiting.
_STALL_S = 0.025
_MAX_DEBT_S = 1.9
# The share of its running time for which a job may stall the others.
_REPAID_PER_S = 0.1
_LEAST_MATCH_S = 0.0005

TOO_DEMANDING = (
    "The run kept the server's other runs waiting. Simplify its regular expressions, "
    "lower limits.response_bytes, or run it with --local."
)

_current = ContextVar["Job | None"]("job", default=None)


class Job:
    def __init__(self, name: str) -> None:
        self.name = name
        # Why it was interrupted, in a sentence.
        self.cause: str | None = None
        self._signals = Signals()
        self._debt_s = 0.0
        self._charged_at = time.monotonic()

    def interrupt(self, cause: str) -> None:
        """Only the first cause counts: a second one must not cut cleanup short."""
        if self.cause is None:
            self.cause = cause
            self._signals.deliver(signal.SIGTERM)

    def abandon(self) -> None:
        """Cancel the cleanup of an interrupted job too."""
        self._signals.deliver(signal.SIGTERM)

    def charge(self, seconds: float) -> None:
        now = time.monotonic()
        repaid = (now - self._charged_at - seconds) * _REPAID_PER_S
        self._debt_s, self._charged_at = max(0, self._debt_s - repaid) + seconds, now
        if self._debt_s > _MAX_DEBT_S:
            self.interrupt(TOO_DEMANDING)

    @contextmanager
    def running(self, meter: "StallMeter") -> Iterator[None]:
        """Make this the job of the current task, and of the tasks that it starts."""

        def time_to_match() -> float:
            spent = MATCH_TIMEOUT_S if self.cause == TOO_DEMANDING else meter.step_s
            return max(_LEAST_MATCH_S, MATCH_TIMEOUT_S - spent)

        trio.lowlevel.add_instrument(meter)
        tokens = _current.set(self), task_signals.set(self._signals)
        timeout = match_timeout.set(time_to_match)
        try:
            yield
        finally:
            match_timeout.reset(timeout)
            _current.reset(tokens[0])
            task_signals.reset(tokens[1])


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
