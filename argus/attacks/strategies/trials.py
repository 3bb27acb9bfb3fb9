"""Give an attack several chances, each with fresh values."""

from argus.attacks.attack import Attack
from argus.attacks.strategies import Attacks
from argus.core.budget import Budget


async def trials(count: int, budget: Budget, attack: Attack) -> Attacks:
    for _ in range(count):
        if not budget.take() or (yield attack).failed:
            return
