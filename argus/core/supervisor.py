"""Own a run's tasks, its business deadline, and the cleanup that outlives both."""

import math
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import trio

from argus.core.signals import listen_for_signals
from argus.core.tasks import open_tasks


class Supervisor:
    """The first interrupt cancels the business; the second cancels cleanup too."""

    def __init__(self, nursery: trio.Nursery, business: trio.CancelScope) -> None:
        self.nursery = nursery
        self.timed_out = False
        self._business = business
        self._cleanups: set[trio.CancelScope] = set()
        self._interrupts = 0

    @property
    def interrupted(self) -> bool:
        return self._interrupts > 0

    @property
    def cleanup_interrupted(self) -> bool:
        return self._interrupts > 1

    def interrupt(self) -> None:
        self._interrupts += 1
        self._business.cancel()
        if self.cleanup_interrupted:
            # One by one, because a nested shield ignores the cancellation of an outer one.
            for scope in self._cleanups:
                scope.cancel()

    @contextmanager
    def cleanup(self, seconds: float) -> Iterator[trio.CancelScope]:
        """Shield a block from everything but its own deadline and a second interrupt."""
        with trio.move_on_after(seconds, shield=True) as scope:
            if self.cleanup_interrupted:
                scope.cancel()
            self._cleanups.add(scope)
            try:
                yield scope
            finally:
                self._cleanups.remove(scope)

    @asynccontextmanager
    async def grace(self, seconds: float) -> AsyncIterator[None]:
        """Give a block `seconds` more once it is cancelled, though never past a deadline.

        A create that is already on the wire can then still deliver the id that its undo needs.
        """

        async def shorten_when_cancelled(scope: trio.CancelScope) -> None:
            try:
                await trio.sleep_forever()
            finally:
                scope.deadline = min(scope.deadline, trio.current_time() + seconds)

        await trio.lowlevel.checkpoint_if_cancelled()
        remaining = max(0, trio.current_effective_deadline() - trio.current_time())
        async with open_tasks() as nursery:
            with self.cleanup(remaining) as scope:
                nursery.start_soon(shorten_when_cancelled, scope)
                yield
            if scope.cancelled_caught:
                await trio.sleep_forever()  # Raises the cancellation that the shield held back.
            nursery.cancel_scope.cancel()


@asynccontextmanager
async def supervise(deadline_s: float = math.inf) -> AsyncIterator[Supervisor]:
    """Run a block as one unit of work; afterwards the supervisor tells how it ended.

    Tasks in `supervisor.nursery` end with the block. They outlive its cancellation, so
    cleanup can still rely on them.
    """
    business = trio.CancelScope(relative_deadline=deadline_s)
    async with open_tasks() as nursery:
        supervisor = Supervisor(nursery, business)
        with listen_for_signals(lambda _: supervisor.interrupt()), business:
            yield supervisor
        supervisor.timed_out = business.cancelled_caught and not supervisor.interrupted
        nursery.cancel_scope.cancel()
