"""Cross between plain and awaitable code, in both directions."""

import inspect
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, TypeVar, cast

import trio

from argus.core.tasks import open_tasks

T = TypeVar("T")

# Set while Argus works for a caller on asyncio. It runs a function on that caller's loop.
_callers_loop = ContextVar[Callable[[Callable[[], Any]], Awaitable[Any]] | None](
    "caller's loop", default=None
)


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a plain or async function. A plain one runs in a thread, so it may block."""
    if inspect.iscoroutinefunction(function):
        return await notify(function, *args, **kwargs)
    # In a list, because Trio refuses a coroutine as a thread's result.
    [result] = await trio.to_thread.run_sync(
        lambda: [function(*args, **kwargs)], abandon_on_cancel=True
    )
    if inspect.isawaitable(result) and (on_loop := _callers_loop.get()):
        return await on_loop(lambda: result)
    return await result if inspect.isawaitable(result) else result


async def notify(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a plain or async function that does not block, on the loop that it was written for."""
    on_loop = _callers_loop.get()
    if on_loop and not (getattr(function, "__module__", None) or "").startswith("argus."):
        return await on_loop(partial(function, *args, **kwargs))
    result = function(*args, **kwargs)
    return await result if inspect.isawaitable(result) else result


@asynccontextmanager
async def in_order(function: Callable[[T], object]) -> AsyncIterator[Callable[[T], None]]:
    """Yield a plain function that has `function` notified of each value, before the block ends."""
    if not (_callers_loop.get() or inspect.iscoroutinefunction(function)):
        yield cast(Callable[[T], None], function)
        return
    sender, receiver = trio.open_memory_channel[T](math.inf)

    async def relay() -> None:
        async for value in receiver:
            await notify(function, value)

    async with open_tasks() as nursery:
        nursery.start_soon(relay)
        with sender:
            yield sender.send_nowait


def callers_loop() -> Callable[[Awaitable[Any]], Awaitable[Any]] | None:
    """What awaits something on the caller's own loop, if that is asyncio's."""
    on_loop = _callers_loop.get()
    return (lambda awaitable: on_loop(lambda: awaitable)) if on_loop else None


async def on_trio(function: Callable[..., Awaitable[T]], *args: Any) -> T:
    """Await Trio code from Trio or from asyncio."""
    if trio.lowlevel.in_trio_task():
        return await function(*args)
    import asyncio

    from argus.core.from_asyncio import call_on, run_trio

    on_loop = partial(call_on, asyncio.get_running_loop(), copy_context())

    async def hosted() -> T:
        _callers_loop.set(on_loop)
        return await function(*args)

    return await run_trio(hosted)


def run_plainly(function: Callable[..., Awaitable[T]], *args: Any, **options: Any) -> T:
    """`options` are Trio's."""
    if trio.lowlevel.in_trio_run():
        name = getattr(function, "func", function).__name__
        raise RuntimeError(f"Trio is already running here. Use `await {name}(...)`.")
    return trio.run(function, *args, **options)
