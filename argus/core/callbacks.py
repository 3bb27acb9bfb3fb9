"""Cross between plain and awaitable code, in both directions."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import trio

T = TypeVar("T")


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a plain or async function. A plain one runs in a thread, so it may block."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    # In a list, because Trio refuses a coroutine as a thread's result.
    [result] = await trio.to_thread.run_sync(
        lambda: [function(*args, **kwargs)], abandon_on_cancel=True
    )
    return await result if inspect.isawaitable(result) else result


def run_plainly(function: Callable[..., Awaitable[T]], *args: Any) -> T:
    if trio.lowlevel.in_trio_run():
        raise RuntimeError(f"Trio is already running here. Use `await {function.__name__}(...)`.")
    return trio.run(function, *args)
