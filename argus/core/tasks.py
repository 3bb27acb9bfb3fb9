"""Start tasks, and let them wait for each other."""

import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from typing import Any, TypeVar

import trio

from argus.core.errors import ArgusError

T = TypeVar("T")

_LONG_CHARS = 100_000

_long_work = trio.lowlevel.RunVar[trio.CapacityLimiter | None]("long work", None)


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
        # A scope costs more than the wait.
        with trio.move_on_after(seconds) if seconds < math.inf else nullcontext():
            while not done():
                await self._event.wait()
        return bool(done())


async def in_own_thread(function: Callable[[], T]) -> T:
    """For a call that may never return, and must not use up the threads that look names up."""
    limiter = trio.CapacityLimiter(1)
    return await trio.to_thread.run_sync(function, abandon_on_cancel=True, limiter=limiter)


async def work_through(size: int, function: Callable[..., T], *arguments: Any) -> T:
    """Work through `size` characters, in a thread if they are many, so that other tasks go on.

    No cancellation cuts it short, since a reply that has come may hold proof.
    """
    if size <= _LONG_CHARS:
        return function(*arguments)
    if not (limiter := _long_work.get()):
        # More threads would only take the interpreter from the loop more often.
        _long_work.set(limiter := trio.CapacityLimiter(2))
    with trio.CancelScope(shield=True):
        done = await trio.to_thread.run_sync(function, *arguments, limiter=limiter)
    return done  # noqa: RET504  mypy cannot know that this scope never swallows anything.
