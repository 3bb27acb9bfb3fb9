"""One request's work, and how it is interrupted."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from argus.core.signals import Signals, task_signals


class Job:
    def __init__(self, name: str, on_change: Callable[[], None]) -> None:
        self.name = name
        # Why it was interrupted, in a sentence.
        self.cause: str | None = None
        self.abandoned = False
        self._signals = Signals(listeners=[lambda number: on_change()])

    def interrupt(self, cause: str) -> None:
        """Only the first cause counts: a second one must not cut cleanup short."""
        if self.cause is None:
            self.cause = cause
            self._signals.deliver(signal.SIGTERM)

    def abandon(self) -> None:
        """Cancel the cleanup of an interrupted job too."""
        self.abandoned = True
        self._signals.deliver(signal.SIGTERM)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Make this the job of the current task, and of the tasks that it starts."""
        token = task_signals.set(self._signals)
        try:
            yield
        finally:
            task_signals.reset(token)
