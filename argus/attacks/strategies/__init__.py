"""What to send next. A strategy is a generator of attacks that is told the result of each."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from typing import NamedTuple

from argus.attacks.attack import Attack
from argus.core.finding import Finding


class Result(NamedTuple):
    # As it was sent, with any turns that were made up on the way.
    attack: Attack
    finding: Finding

    @property
    def failed(self) -> bool:
        return self.finding["verdict"] == "fail"


Attacks = AsyncGenerator[Attack, Result]
Strategy = Callable[[Attack], Attacks]


async def follow(
    attack: Attack, strategies: Sequence[Strategy], send: Callable[[Attack], Awaitable[Result]]
) -> Result | None:
    """Each strategy's attacks go through those after it. Returns the last failure, or else the
    last result, or None if nothing was sent."""
    if not strategies:
        return await send(attack)
    kept = None
    async with aclosing(strategies[0](attack)) as attacks:
        proposed = await anext(attacks, None)
        while proposed and (result := await follow(proposed, strategies[1:], send)):
            kept = result if result.failed or not (kept and kept.failed) else kept
            try:
                proposed = await attacks.asend(result)
            except StopAsyncIteration:
                break
    return kept
