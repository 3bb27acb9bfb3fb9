"""When a request may leave: at the pace of a rate limit, and again after a passing fault."""

import math
import random
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import NamedTuple

import trio

# An HTTP status, or the code of an error.
Fault = int | str | None

_UNREACHED = frozenset({"dns_error", "connect_error", "connect_timeout", "proxy_error"})
LOST = _UNREACHED | {"network_error"}


class Retry(NamedTuple):
    attempts: int = 1
    max_wait_s: float = 60
    passing: frozenset[Fault] = LOST | {429, 502, 503, 504, 529}
    # After these nothing was acted on, so anything may be sent again.
    turned_away: frozenset[Fault] = _UNREACHED | {429}
    first_wait_s: float = 0.5

    def wait_s(
        self, tries: int, fault: Fault, asked_s: float | None, *, repeatable: bool
    ) -> float | None:
        """The wait before another try, or None if there is none. It never undercuts `asked_s`."""
        may_pass = fault in self.passing and (repeatable or fault in self.turned_away)
        return self.wait_after(tries, asked_s) if may_pass else None

    def wait_after(self, tries: int, asked_s: float | None) -> float | None:
        """For a fault that is known to be worth another try."""
        if tries >= self.attempts:
            return None
        if asked_s is None:
            return backoff_s(tries, self.first_wait_s, self.max_wait_s)
        return asked_s if asked_s <= self.max_wait_s else None


def backoff_s(tries: int, first_s: float = 0.5, longest_s: float = math.inf) -> float:
    # Jitter, or a fleet that was refused together would come back together.
    return random.uniform(0.75, 1) * min(first_s * 2.0 ** min(tries - 1, 32), longest_s)


async def pause(seconds: float, early: trio.Event | None) -> None:
    with trio.move_on_after(max(0, seconds)):
        await (trio.Event() if early is None else early).wait()


class Pace:
    def __init__(self, interval_s: float) -> None:
        self._interval_s = interval_s
        self._queue = trio.StrictFIFOLock()
        self._next = -math.inf

    @asynccontextmanager
    async def turn(self, early: trio.Event | None) -> AsyncIterator[None]:
        """Tasks enter in order, each an interval after the last one left, or once it is `early`."""
        async with self._queue:
            await pause(self._next - trio.current_time(), early)
            yield
            self._next = trio.current_time() + self._interval_s


def parse_retry_after(value: str | None, now: datetime) -> float | None:
    """Return the seconds to wait, or None if the header is missing or invalid."""
    if value is None:
        return None
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value := value.strip()):
        return float(value)
    from email.utils import parsedate_to_datetime

    try:
        moment = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return max(0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds())
