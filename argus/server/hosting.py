"""Run a Trio app under an asyncio server such as uvicorn, on one thread of its own."""

import asyncio
import signal
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from contextvars import copy_context
from functools import partial
from types import FrameType
from typing import Any

import trio
from starlette.types import ASGIApp, Receive, Scope, Send

from argus.core.from_asyncio import call_on


class TrioThread:
    def __init__(self, app: ASGIApp, on_signal: Callable[[], None]) -> None:
        self._app = app
        started = Future[tuple[trio.lowlevel.TrioToken, trio.Nursery]]()

        async def main() -> None:
            async with trio.open_nursery() as nursery:
                started.set_result((trio.lowlevel.current_trio_token(), nursery))
                await trio.sleep_forever()

        threading.Thread(target=trio.run, args=[main], name="argus-trio", daemon=True).start()
        self._token, self._nursery = started.result()
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                _also_on(number, partial(self._token.run_sync_soon, on_signal))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        loop, done, limit = asyncio.get_running_loop(), Future[None](), trio.CancelScope()

        async def serve() -> None:
            try:
                with limit:
                    await self._app(
                        scope, partial(_on_host, loop, receive), partial(_on_host, loop, send)
                    )
            except Exception as error:
                done.set_exception(error)
            else:
                done.set_result(None)

        self._token.run_sync_soon(self._nursery.start_soon, serve)
        finished = asyncio.wrap_future(done)
        try:
            await asyncio.shield(finished)
        except asyncio.CancelledError:
            self._token.run_sync_soon(limit.cancel)
            await asyncio.shield(finished)
            # Hypercorn cancels a lifespan that has just said its last word, and would print this.
            if scope["type"] != "lifespan":
                raise


async def _on_host(
    loop: asyncio.AbstractEventLoop, function: Callable[..., Awaitable[Any]], *arguments: Any
) -> Any:
    try:
        return await call_on(loop, copy_context(), partial(function, *arguments))
    except CancelledError:
        raise ConnectionAbortedError("The host has shut down.") from None


def _also_on(number: int, action: Callable[[], None]) -> None:
    """uvicorn tells an app of a signal only once its streams have ended, which is too late."""
    if callable(hosts_handler := signal.getsignal(number)):

        def both(number: int, frame: FrameType | None) -> None:
            action()
            hosts_handler(number, frame)

        signal.signal(number, both)
