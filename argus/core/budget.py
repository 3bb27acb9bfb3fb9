"""An allowance of anything that is counted: requests, calls, tokens, attempts."""

import math
from dataclasses import dataclass


@dataclass(slots=True)
class Budget:
    limit: float = math.inf
    spent: int = 0

    @property
    def remaining(self) -> float:
        return self.limit - self.spent

    def take(self, amount: int = 1) -> bool:
        """All of it, or nothing."""
        if fits := amount <= self.remaining:
            self.spent += amount
        return fits

    def give_back(self, amount: int = 1) -> None:
        self.spent -= amount
