"""Start tasks, and let them wait for each other."""

import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import trio

from argus.core.errors import ArgusError


@asynccontextmanager
async def open_tasks() -> AsyncIterator[trio.Nursery]:
    """A nursery whose errors of one type leave as one, so that callers can use a plain `except`."""
    try:
        async with trio.open_nursery() as nursery:
            yield nursery
    except BaseExceptionGroup as group:
        errors = [error for error in group.exceptions if not isinstance(error, trio.Cancelled)]
        if len({type(error) for error in errors}) != 1:
            raise
        first, others = errors[0], dict.fromkeys(map(str, errors))
        if isinstance(first, ArgusError):
            first.args = ("\n".join(others),)
        else:
            for message in list(others)[1:]:
                first.add_note(f"Another task raised the same kind of error: {message}")
        raise first from first.__cause__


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
