"""Count requests against a run's budgets, and foresee what its turns will need."""

from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Literal

from argus.core.budget import Budget
from argus.core.errors import RunStopped
from argus.core.tasks import Changes
from argus.transport.language.lifecycle import Step
from argus.transport.plan import Plan

Purpose = Literal["provision", "setup", "submission", "poll", "retry", "cleanup"]
_USUAL_POLLS = 3


@dataclass(eq=False, repr=False)
class RequestBudget:
    requests: Budget = field(default_factory=Budget)
    # An intent takes its cleanup request from here before its resource is created.
    reserve: Budget = field(default_factory=Budget)
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def remaining(self) -> tuple[float, ...]:
        return self.requests.remaining, self.reserve.remaining

    def check(self) -> None:
        if self.requests.remaining < 1:
            spent = f"All {self.requests.limit} requests of budget.max_requests are spent."
            raise RunStopped("request_budget", spent)

    def spend(self, purpose: Purpose) -> None:
        if purpose != "cleanup" and not self.requests.take():
            self.check()
        self.counts[purpose] += 1


def budget_warnings(
    plan: Plan, env: Mapping[str, str], *, with_material: int, without_material: int
) -> list[str]:
    """Name each budget that cannot cover so many turns, with the number that would."""
    lifecycle, limits = plan.transport.lifecycle, plan.transport.budget
    turns = with_material + without_material
    if not turns:
        return []
    runs = [(step, 1) for step in lifecycle.run]
    runs += [(step, turns) for step in lifecycle.conversation]
    # Each turn is counted as a conversation of its own.
    need = "up to" if lifecycle.conversation else "at least"
    runs += [(s, with_material if s.if_present == "material" else turns) for s in lifecycle.attempt]
    least, most = _requests(plan, env, runs, turns)
    undos = sum(times for step, times in runs if step.undo)
    warnings = []
    if limits.max_requests and limits.max_requests < least:
        worst = f", and {most} if every poll is used" if most > least else ""
        warnings.append(
            f"budget.max_requests is {limits.max_requests}, but these probes need {need} "
            f"{least} requests{worst}. The run will stop when the budget is spent."
        )
    if limits.cleanup_reserve < undos:
        warnings.append(
            f"budget.cleanup_reserve is {limits.cleanup_reserve}, but these probes need {need} "
            f"{undos}. The run will stop when the reserve is spent."
        )
    return warnings


def _requests(
    plan: Plan, env: Mapping[str, str], runs: Sequence[tuple[Step, int]], turns: int
) -> tuple[int, int]:
    least = turns + sum(times * (2 if step.wait_until else 1) for step, times in runs)
    spare = sum(times * (s.wait_until.max_polls - 1) for s, times in runs if s.wait_until)
    if provision := plan.transport.lifecycle.provision:
        for find in provision.find:
            needed = [leaf.env for value in find.given.values() for leaf in value.leaves()]
            least += not find.given or any(name and not env.get(name) for name in needed)
    if plan.poll:
        least += turns * (2 if plan.poll.result else 1)
        spare += turns * (plan.poll.max_polls - 1)
    return least, least + spare


class Admission:
    """Starts no more turns side by side than the budgets can see to their end.

    Otherwise the last requests of a budget go to many setups, and no turn gets its answer.
    """

    def __init__(self, plan: Plan, budget: RequestBudget) -> None:
        lifecycle, poll = plan.transport.lifecycle, plan.poll
        steps = [*lifecycle.conversation, *lifecycle.attempt]
        requests = 1 + sum(2 if step.wait_until else 1 for step in steps)
        requests += min(poll.max_polls, _USUAL_POLLS) + bool(poll.result) if poll else 0
        self._budget = budget
        self._cost = (requests, sum(bool(step.undo) for step in steps))
        # What each budget should still hold once the turns inside have ended.
        self._spare = budget.remaining
        self._inside = 0
        self._left = Changes()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """A turn on its own always starts, so that a budget is spent exactly."""
        await self._left.until(lambda: not self._inside or min(self._after_one_more()) >= 0)
        self._spare = self._after_one_more()
        self._inside += 1
        try:
            yield
        finally:
            self._inside -= 1
            certain = self._less(self._budget.remaining, self._inside)
            self._spare = tuple(map(max, self._spare, certain))
            self._left.notify()

    def _after_one_more(self) -> tuple[float, ...]:
        return self._less(tuple(map(min, self._spare, self._budget.remaining)), 1)

    def _less(self, amounts: tuple[float, ...], turns: int) -> tuple[float, ...]:
        return tuple(have - turns * cost for have, cost in zip(amounts, self._cost, strict=True))
