"""Host a tested function that was written for asyncio, on one loop for the whole run.

One loop, because the clients that such code keeps between calls are bound to theirs.
"""

import asyncio
from collections.abc import Awaitable
from contextvars import copy_context
from functools import partial
from typing import Any, Self

import trio

from argus.core.from_asyncio import call_on
from argus.core.tasks import in_own_thread

# No Exception, and it escapes from a plain function that runs a loop of its own.
CancelledError = asyncio.CancelledError


class ForeignLoop:
    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._loop: asyncio.AbstractEventLoop | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)

    async def wait_for(self, awaitable: Awaitable[Any]) -> Any:
        if not self._loop:
            self._loop = asyncio.new_event_loop()
            self._nursery.start_soon(in_own_thread, partial(_serve, self._loop))
        return await call_on(self._loop, copy_context(), partial(_contained, awaitable))


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    # The runner cancels what is left, and closes the loop.
    with asyncio.Runner(loop_factory=lambda: loop):
        loop.run_forever()


async def _contained(awaitable: Awaitable[Any]) -> Any:
    try:
        return await awaitable
    except SystemExit as error:
        raise RuntimeError("It called sys.exit.") from error  # Which would stop the loop.
