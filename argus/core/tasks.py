"""Start tasks, and let them wait for each other."""

import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import trio


@asynccontextmanager
async def open_tasks() -> AsyncIterator[trio.Nursery]:
    """A nursery whose lone error leaves as itself, so that callers can use a plain `except`."""
    try:
        async with trio.open_nursery() as nursery:
            yield nursery
    except BaseExceptionGroup as group:
        errors = [error for error in group.exceptions if not isinstance(error, trio.Cancelled)]
        if len({type(error) for error in errors}) != 1:
            raise
        raise errors[0] from errors[0].__cause__


class Changes:
    """Lets tasks wait for a condition, which is tested again after each `notify`."""

    def __init__(self) -> None:
        self._event = trio.Event()

    def notify(self) -> None:
        self._event.set()
        self._event = trio.Event()

    async def until(self, done: Callable[[], object], seconds: float = math.inf) -> bool:
        with trio.move_on_after(seconds):
            while not done():
                await self._event.wait()
        return bool(done())
