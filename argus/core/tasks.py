"""Start tasks without wrapping their errors in a group."""

from collections.abc import AsyncIterator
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
