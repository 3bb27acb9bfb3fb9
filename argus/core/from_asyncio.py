"""Let a caller on asyncio await Trio code, which then runs in a thread of its own."""

import asyncio
import contextlib
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, TypeVar

import trio

T = TypeVar("T")


async def run_trio(function: Callable[[], Awaitable[T]]) -> T:
    """A cancellation reaches the Trio code, and waits for its cleanup."""
    scope = trio.CancelScope()
    started, ended = Future[trio.lowlevel.TrioToken](), Future[Any]()

    async def main() -> T | None:
        started.set_result(trio.lowlevel.current_trio_token())
        with scope:
            return await function()
        return None

    def host() -> None:
        try:
            ended.set_result(trio.run(main))
        except BaseException as error:
            ended.set_exception(error)

    # Not in asyncio's pool, whose few threads would limit how many tasks run at once.
    threading.Thread(target=host, daemon=True).start()
    result: asyncio.Future[T] = asyncio.wrap_future(ended)
    try:
        return await asyncio.shield(result)
    except asyncio.CancelledError:
        with contextlib.suppress(trio.RunFinishedError):
            started.result().run_sync_soon(scope.cancel)
        await asyncio.wait([result])
        raise


async def call_on(
    loop: asyncio.AbstractEventLoop, context: contextvars.Context, function: Callable[[], Any]
) -> Any:
    """From Trio, run the caller's own code on its loop, with its context variables."""

    async def there() -> Any:
        result = function()
        return await result if inspect.isawaitable(result) else result

    future = context.copy().run(asyncio.run_coroutine_threadsafe, there(), loop)
    token, done = trio.lowlevel.current_trio_token(), trio.Event()

    def wake(_: object) -> None:
        with contextlib.suppress(trio.RunFinishedError):
            token.run_sync_soon(done.set)

    future.add_done_callback(wake)
    try:
        await done.wait()
    finally:
        future.cancel()
    return future.result()
