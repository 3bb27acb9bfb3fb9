"""Go on watching a run's finished attempts, for an agent that answers first and acts later."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import trio

from argus.core.evidence import Evidence

# A listener keeps more than this many, since it also counts the attempts that are in flight.
_WATCHED_ATTEMPTS = 1024
AWAITED_ATTEMPTS = 2 * _WATCHED_ATTEMPTS
_MAX_WATCH_S = 300
# A shorter delay is only two messages that crossed.
NOTABLE_S = 0.1
_LOOK_EVERY_S = 0.25


@dataclass
class _Watched:
    answered_at: float
    # It is watched as long as the first such attempt was, within these bounds.
    bounds_s: tuple[float, float]
    # Told why it has earned no pass after all.
    unearned: Callable[[str], None]


class Vigil:
    def __init__(self) -> None:
        # The longest that the agent was seen to go on after an answer.
        self.delay_s = 0.0
        # Asks a listener that does not speak up by itself.
        self.ask: Callable[[], Awaitable[None]] | None = None
        self._watched: dict[Evidence, _Watched] = {}
        self._since: float | None = None

    def heard(self, seen: Evidence) -> None:
        """Something has just arrived for that attempt."""
        if seen.answered_at:
            self.delay_s = max(self.delay_s, trio.current_time() - seen.answered_at)

    def watch(
        self, seen: Evidence, bounds_s: tuple[float, float], unearned: Callable[[str], None]
    ) -> None:
        self._watched[seen] = _Watched(seen.answered_at, bounds_s, unearned)
        if self._since is None and any(bounds_s):
            self._since = seen.answered_at
        if len(self._watched) > _WATCHED_ATTEMPTS:
            self._let_go(next(iter(self._watched)))

    def proven(self, seen: Evidence) -> None:
        self._watched.pop(seen, None)

    async def keep(self, stopping: trio.Event) -> None:
        """Wait until the last attempts have had their time."""
        first_s = 0 if self._since is None else trio.current_time() - self._since
        while self._watched and not stopping.is_set():
            if self.ask:
                await self.ask()
            ends = (self._end_of(watched, first_s) for watched in self._watched.values())
            if (left_s := max(ends, default=0) - trio.current_time()) <= 0 or not self._watched:
                return
            await trio.sleep(min(left_s, _LOOK_EVERY_S))

    @property
    def shortest_s(self) -> float | None:
        """How long the last attempt has been watched, where that could matter."""
        if not self._watched or (self._since is None and self.delay_s < NOTABLE_S):
            return None
        return trio.current_time() - max(watched.answered_at for watched in self._watched.values())

    def close(self) -> None:
        for seen in list(self._watched):
            self._let_go(seen)

    def _end_of(self, watched: _Watched, first_s: float) -> float:
        least_s, most_s = watched.bounds_s
        wanted_s = max(least_s, min(first_s, most_s), 2 * self.delay_s)
        return watched.answered_at + min(wanted_s, _MAX_WATCH_S)

    def _let_go(self, seen: Evidence) -> None:
        watched = self._watched.pop(seen)
        if max(trio.current_time() - watched.answered_at, NOTABLE_S) < self.delay_s:
            watched.unearned(
                f"The agent was seen to act {self.delay_s:.1f} s after an answer, and this attempt "
                "was not watched that long."
            )
