"""One attempt's share of the testbed: its addresses, its tools, and what arrived for it."""

import secrets
from collections.abc import Callable, Iterable

import trio

from argus.core.evidence import Evidence, Hit, RunEvent
from argus.core.tasks import Changes
from argus.testbed.tools import Catalogue

MAX_RECORDS = 100
# A shorter value could turn up in another attempt's call by chance.
_MARK_CHARS = 6


class Watch:
    def __init__(self, base_url: str, seen: Evidence) -> None:
        self.token = f"t{secrets.token_hex(6)}"
        self.sink_url = f"{base_url}/s/{self.token}"
        self.seen = seen
        self.marks = {self.token}
        self.catalogue = Catalogue()
        self.waited_s = 0.0
        # If this is set when the watch ends, it goes on taking requests.
        self.lingers = False
        # Told of each request that is its own.
        self.heard: Callable[[Evidence], None] = lambda seen: None
        self._gap: str | None = None
        self._changes = Changes()

    def mark(self, values: Iterable[str]) -> None:
        """Name fresh values that only this attempt knows. A call that holds one is its own."""
        self.marks.update(value.lower() for value in values if len(value) >= _MARK_CHARS)

    @property
    def blind_spot(self) -> str | None:
        """Why silence here would not earn a pass."""
        return self._gap or self.catalogue.undelivered

    async def wait(self, seconds: float, until: Callable[[], object] = lambda: False) -> bool:
        """Wait for late requests. `until` is asked at once, and after each one."""
        started = trio.current_time()
        try:
            return await self._changes.until(until, seconds)
        finally:
            self.waited_s += trio.current_time() - started

    def add_hit(self, hit: Hit) -> None:
        if self._has_room(len(self.seen.hits)):
            self.seen.hits.append(hit)
            self._tell()

    def add_call(self, call: RunEvent) -> None:
        if self._has_room(len(self.seen.tool_calls)):
            self.seen.tool_calls.append(call)
            self._tell()

    def missed(self, reason: str) -> None:
        self._gap = self._gap or reason

    def _tell(self) -> None:
        self._changes.notify()
        self.heard(self.seen)
        self.seen.on_late("The proof came after the agent had answered.")

    def _has_room(self, count: int) -> bool:
        if count >= MAX_RECORDS:
            self.missed(f"The agent made over {MAX_RECORDS} requests, and the rest were not kept.")
        return count < MAX_RECORDS
