"""Serve an ASGI app on a local port for the length of a block."""

import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import trio

from argus.core.errors import ConfigError
from argus.core.tasks import open_tasks
from argus.net.urls import bracketed


@asynccontextmanager
async def listen(app: Any, host: str = "127.0.0.1", port: int = 0) -> AsyncIterator[str]:
    """Yield the base URL. Port 0 takes a free one.

    The listener outlives the block's cancellation, because cleanup may still need it.
    """
    from hypercorn.config import Config
    from hypercorn.trio import serve

    bound = bind(host, port)
    port = bound.getsockname()[1]
    config = Config()
    config.bind = [f"fd://{bound.detach()}"]
    config.backlog = 1024
    config.graceful_timeout = 0.1
    config.include_server_header = False
    config.errorlog = logging.getLogger("argus.listener")
    finished = trio.Event()

    async def run(task_status: trio.TaskStatus[Any]) -> None:
        with trio.CancelScope(shield=True):
            await serve(app, config, shutdown_trigger=finished.wait, task_status=task_status)

    async with open_tasks() as nursery:
        try:
            await nursery.start(run)
            yield f"http://{bracketed(host)}:{port}"
        finally:
            finished.set()


def bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        bound = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise ConfigError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another address or port."
        ) from None
    # Hypercorn's writes cannot be cancelled, so the kernel must drop a peer that stops reading.
    if option := getattr(socket, "TCP_USER_TIMEOUT", None):
        bound.setsockopt(socket.IPPROTO_TCP, option, 30_000)
    return bound
