"""Carry messages between the server and one of its own workers."""

import pickle
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import trio

from argus.core.framed import Inbox, framed
from argus.core.tasks import Changes, open_tasks

# The descriptors to read from and to write to.
Ends = tuple[int, int]


class Pipe:
    """Iterating gives the other side's messages, until it closes or dies."""

    def __init__(self, incoming: trio.abc.ReceiveStream) -> None:
        self._inbox, self._outbox = Inbox(incoming), bytearray()
        self._changes = Changes()
        self._writing = False

    def post(self, message: object) -> None:
        """Never waits, however busy the other side is."""
        self._outbox += framed(pickle.dumps(message))
        self._changes.notify()

    async def drained(self) -> None:
        await self._changes.until(lambda: not (self._outbox or self._writing))

    def __aiter__(self) -> "Pipe":
        return self

    async def __anext__(self) -> Any:
        try:
            data = await self._inbox.receive()
        except EOFError:
            raise StopAsyncIteration from None
        return pickle.loads(data)

    async def write(self, outgoing: trio.abc.SendStream) -> None:
        while await self._changes.until(lambda: self._outbox):
            data, self._outbox, self._writing = self._outbox, bytearray(), True
            with suppress(trio.BrokenResourceError):  # The reader hears of it.
                await outgoing.send_all(data)
            self._writing = False
            self._changes.notify()


@asynccontextmanager
async def open_pipe(ends: Ends) -> AsyncIterator[Pipe]:
    incoming, outgoing = map(trio.lowlevel.FdStream, ends)

    async def write() -> None:
        # A run is told to stop, and cleans up, after its request has been cancelled.
        with writing:
            await pipe.write(outgoing)

    pipe, writing = Pipe(incoming), trio.CancelScope(shield=True)
    async with incoming, outgoing, open_tasks() as nursery:
        nursery.start_soon(write)
        try:
            yield pipe
        finally:
            writing.cancel()
