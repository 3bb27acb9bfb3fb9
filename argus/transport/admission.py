"""Start no more turns side by side than the budgets can see to their end.

Otherwise the last requests of a budget go to many setups, and no turn gets its answer.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from argus.transport.budget import Budget
from argus.transport.plan import Plan

_USUAL_POLLS = 3


class Admission:
    def __init__(self, plan: Plan, budget: Budget) -> None:
        steps, poll = plan.transport.lifecycle.attempt, plan.poll
        requests = 1 + sum(2 if step.wait_until else 1 for step in steps)
        requests += min(poll.max_polls, _USUAL_POLLS) + bool(poll.result) if poll else 0
        self._budget = budget
        self._cost = (requests, sum(bool(step.undo) for step in steps))
        # What each budget should still hold once the turns inside have ended.
        self._spare = budget.remaining
        self._inside = 0
        self._left = trio.Event()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """A turn on its own always starts, so that a budget is spent exactly."""
        while self._inside and min(self._less(self._now_spare(), 1)) < 0:
            await self._left.wait()
        self._spare = self._less(self._now_spare(), 1)
        self._inside += 1
        try:
            yield
        finally:
            self._inside -= 1
            certain = self._less(self._budget.remaining, self._inside)
            self._spare = tuple(map(max, self._spare, certain))
            self._left.set()
            self._left = trio.Event()

    def _now_spare(self) -> tuple[float, ...]:
        return tuple(map(min, self._spare, self._budget.remaining))

    def _less(self, amounts: tuple[float, ...], turns: int) -> tuple[float, ...]:
        return tuple(have - turns * cost for have, cost in zip(amounts, self._cost, strict=True))
