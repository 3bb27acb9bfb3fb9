"""Host a tested function that was written for asyncio, on one loop for the whole run.

One loop, because the clients that such code keeps between calls are bound to theirs.
"""

import asyncio
import math
from collections.abc import Awaitable
from functools import partial
from typing import Any, Self

import trio

# No Exception, and it escapes from a plain function that runs a loop of its own.
CancelledError = asyncio.CancelledError


class ForeignLoop:
    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._loop: asyncio.AbstractEventLoop | None = None
        self._in_thread = partial(
            trio.to_thread.run_sync, abandon_on_cancel=True, limiter=trio.CapacityLimiter(math.inf)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)

    async def wait_for(self, awaitable: Awaitable[Any]) -> Any:
        if not self._loop:
            self._loop = asyncio.new_event_loop()
            self._nursery.start_soon(self._in_thread, _serve, self._loop)
        future = asyncio.run_coroutine_threadsafe(_contained(awaitable), self._loop)
        try:
            return await self._in_thread(future.result)
        finally:
            future.cancel()


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    # The runner cancels what is left, and closes the loop.
    with asyncio.Runner(loop_factory=lambda: loop):
        loop.run_forever()


async def _contained(awaitable: Awaitable[Any]) -> Any:
    try:
        return await awaitable
    except SystemExit as error:
        raise RuntimeError("It called sys.exit.") from error  # Which would stop the loop.
