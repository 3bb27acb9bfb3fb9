"""Decide which attempt a request belongs to, or that nobody can tell.

A request is an attempt's own when it holds that attempt's token or one of its fresh values.
A tool call with neither is attributed only when no other attempt can have caused it: one
attempt is open, the earlier ones have gone quiet, and the agent holds no list of their tools.
"""

import re
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio

from argus.core.tasks import Changes
from argus.core.vigil import AWAITED_ATTEMPTS
from argus.testbed.watch import Watch

# How long an agent may go on working after the run has given up on its reply.
ABANDONED_S = 30
_MAX_QUIET_WAIT_S = 45
_REMEMBERED_MARKS = 1024
_TOKEN = re.compile("(?=(t[0-9a-f]{12}))")
_UNANSWERED = ("timeout", "network")
_UNATTRIBUTED = (
    "A tool call arrived that another attempt, or another user of the agent, may have caused."
)


class Attribution:
    def __init__(self, settle_s: float) -> None:
        # The attempt that has the agent, and so the MCP server, to itself.
        self.holder: Watch | None = None
        self.changes = Changes()
        self._settle_s = settle_s
        self._open: dict[str, Watch] = {}
        self._past_marks: deque[str] = deque(maxlen=_REMEMBERED_MARKS)
        # Finished attempts that a late request could still prove.
        self._awaited: deque[Watch] = deque(maxlen=AWAITED_ATTEMPTS)
        # Trio's lock is fair, so neither kind of attempt can starve the other.
        self._queue = trio.Lock()
        self._quiet_at = trio.current_time()
        # The attempt whose descriptions the agent listed last, and may have kept.
        self._list_of: str | None = None

    @asynccontextmanager
    async def admit(self, watch: Watch, *, exclusive: bool) -> AsyncIterator[None]:
        async with self._queue:
            await self.changes.until(lambda: not (self._open if exclusive else self.holder))
            if exclusive:
                await self._wait_for_quiet()
                self.holder = watch
            self._open[watch.token] = watch
        linger_s: float = ABANDONED_S
        try:
            yield
            errors = " ".join(exchange.reply.error or "" for exchange in watch.seen.exchanges)
            if not any(word in errors for word in _UNANSWERED):
                linger_s = self._settle_s - watch.waited_s
        finally:
            del self._open[watch.token]
            self.holder = None
            self._past_marks.extend(watch.marks)
            self._awaited += [watch] if watch.lingers else []
            self._expect_noise(linger_s)
            self.changes.notify()

    def by_token(self, text: str) -> Watch | None:
        """The attempt whose token comes first in `text`."""
        known = {watch.token: watch for watch in self._awaited} | self._open
        tokens = (found[1] for found in _TOKEN.finditer(text.lower()))
        return next((known[token] for token in tokens if token in known), None)

    def of_call(self, arguments: str) -> Watch | None:
        """The attempt behind a call to the MCP server."""
        text = arguments.lower()
        suspects = [w for w in self._open.values() if any(mark in text for mark in w.marks)]
        if len(suspects) == 1:
            return suspects[0]
        late = None
        if not suspects:
            suspects = list(self._open.values())
            if any(mark in text for mark in self._past_marks):
                suspects = []
                late = next((w for w in self._awaited if any(m in text for m in w.marks)), None)
            elif len(suspects) == 1 and self._is_alone(suspects[0]):
                return suspects[0]
        for watch in suspects:
            watch.missed(_UNATTRIBUTED)
        self._expect_noise(self._settle_s)
        return late

    def note_listing(self) -> None:
        holder = self.holder
        self._list_of = holder.token if holder and holder.catalogue.alters_list else None

    def missed(self, reason: str) -> None:
        """Tell every open attempt of a request that could not be read."""
        for watch in self._open.values():
            watch.missed(reason)

    def _is_alone(self, watch: Watch) -> bool:
        return trio.current_time() >= self._quiet_at and self._list_of in (None, watch.token)

    def _expect_noise(self, seconds: float) -> None:
        self._quiet_at = max(self._quiet_at, trio.current_time() + seconds)

    async def _wait_for_quiet(self) -> None:
        with trio.move_on_after(_MAX_QUIET_WAIT_S):
            # Each stray call moves the time on.
            while (remaining := self._quiet_at - trio.current_time()) > 0:
                await self.changes.until(lambda: False, remaining)
