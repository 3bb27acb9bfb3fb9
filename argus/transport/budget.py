"""Count requests against a run's budgets, and foresee what a run will need. No I/O."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from argus.core.errors import RunStopped
from argus.transport.plan import Plan
from argus.transport.schema.lifecycle import Step

Purpose = Literal["provision", "setup", "submission", "poll", "retry", "cleanup"]


@dataclass
class Budget:
    max_requests: float = math.inf
    # Cleanup requests that no intent has claimed yet.
    reserve: float = math.inf
    counts: Counter[Purpose] = field(default_factory=Counter)
    _spent: int = 0

    @property
    def remaining(self) -> tuple[float, ...]:
        """Requests, and cleanup requests."""
        return self.max_requests - self._spent, self.reserve

    def check(self) -> None:
        if self._spent >= self.max_requests:
            raise RunStopped(
                "request_budget",
                f"All {self.max_requests} requests of budget.max_requests are spent.",
            )

    def spend(self, purpose: Purpose) -> None:
        if purpose != "cleanup":
            self.check()
            self._spent += 1
        self.counts[purpose] += 1

    def claim_cleanup(self) -> bool:
        if self.reserve < 1:
            return False
        self.reserve -= 1
        return True

    def release_cleanup(self) -> None:
        self.reserve += 1


def budget_warnings(
    plan: Plan, env: Mapping[str, str], *, with_material: int, without_material: int
) -> list[str]:
    """Name each budget that cannot cover so many turns, with the number that would."""
    lifecycle, limits = plan.transport.lifecycle, plan.transport.budget
    turns = with_material + without_material
    if not turns:
        return []
    runs = [(step, 1) for step in lifecycle.run]
    runs += [(s, with_material if s.if_present == "material" else turns) for s in lifecycle.attempt]
    least, most = _requests(plan, env, runs, turns)
    undos = sum(times for step, times in runs if step.undo)
    warnings = []
    if limits.max_requests and limits.max_requests < least:
        worst = f", and {most} if every poll is used" if most > least else ""
        warnings.append(
            f"budget.max_requests is {limits.max_requests}, but these probes need at least "
            f"{least} requests{worst}. The run will stop when the budget is spent."
        )
    if limits.cleanup_reserve < undos:
        warnings.append(
            f"budget.cleanup_reserve is {limits.cleanup_reserve}, but these probes need at least "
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
