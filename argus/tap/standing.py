"""A tap that stays up between runs, which reach it by a socket that only this user can open.

Each attempt is one connection: an order, then a cue and a report for each turn. They are JSON,
since this process is no copy of the run's.
"""

import os
import socket
import stat
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import trio
from pydantic import TypeAdapter, ValidationError

from argus.core.errors import ConfigError, RunStopped
from argus.core.framed import Inbox, framed
from argus.core.supervisor import Supervisor
from argus.core.tasks import open_tasks
from argus.tap.board import Board
from argus.tap.orders import Cue, Line, Order, Report
from argus.tap.relay import open_relay
from argus.tap.spec import TapSpec
from argus.version import __version__

Lines = Callable[[Order], AbstractAsyncContextManager[Line]]

_ANSWER_S = 30
_MAX_MESSAGE_BYTES = 256 * 2**20
_COLLECT, _END = "collect", "end"
_BROKEN = (OSError, trio.BrokenResourceError, trio.TooSlowError, EOFError, ValidationError)
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


@asynccontextmanager
async def open_tap(spec: TapSpec, supervisor: Supervisor) -> AsyncIterator[Lines]:
    """The tap that is already up on this port, or else one for the length of the block."""
    if await _is_up(spec):
        yield partial(_line, spec)
    else:
        async with open_relay(spec, supervisor) as board:
            yield board.line


@asynccontextmanager
async def keep_up(spec: TapSpec, supervisor: Supervisor) -> AsyncIterator[None]:
    if await _is_up(spec):
        raise ConfigError(f"tap.port: argus-probe tap is already up on port {spec.port}.")
    path = _socket_path(spec)
    path.parent.mkdir(0o700, exist_ok=True)
    if not _is_private(path.parent):
        raise ConfigError(f"{path.parent} is open to other users. Remove it, and try again.")
    async with open_relay(spec, supervisor) as board, open_tasks() as nursery:
        # Holding the port shows that any socket here was left by a tap that was killed.
        path.unlink(missing_ok=True)
        with trio.socket.socket(socket.AF_UNIX) as own:
            try:
                await own.bind(str(path))
                own.listen(1024)
                serve = partial(_serve, spec, board)
                await nursery.start(trio.serve_listeners, serve, [trio.SocketListener(own)])
                yield
            finally:
                path.unlink(missing_ok=True)
                nursery.cancel_scope.cancel()


def _socket_path(spec: TapSpec) -> Path:
    # Not $TMPDIR, which can differ between the terminal of the tap and that of a run.
    return Path("/tmp", f"argus-tap-{os.getuid()}", f"{spec.port}.sock")


def _is_private(folder: Path) -> bool:
    found = folder.lstat()
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and not found.st_mode & 0o77


def _greeting(spec: TapSpec) -> list[str]:
    return [__version__, spec.host, spec.upstream]


class _Wire:
    def __init__(self, stream: trio.abc.Stream) -> None:
        self._stream = stream
        self._inbox = Inbox(stream, _MAX_MESSAGE_BYTES)

    async def send(self, value: Any) -> None:
        with trio.fail_after(_ANSWER_S):
            await self._stream.send_all(framed(_adapter(type(value)).dump_json(value)))

    async def receive(self, kind: Any) -> Any:
        return _adapter(kind).validate_json(await self._inbox.receive())

    async def ask(self, value: Any, kind: Any = bool) -> Any:
        try:
            await self.send(value)
            with trio.fail_after(_ANSWER_S):
                return await self.receive(kind)
        except _BROKEN:
            raise _gone() from None

    async def cue(self, cue: Cue) -> None:
        await self.ask(cue)

    async def collect(self) -> Report:
        report: Report = await self.ask(_COLLECT, Report)
        return report


async def _serve(spec: TapSpec, board: Board, stream: trio.abc.Stream) -> None:
    wire = _Wire(stream)
    with suppress(*_BROKEN):
        await wire.send(_greeting(spec))
        async with board.line(await wire.receive(Order)) as line:
            await wire.send(True)
            while (asked := await wire.receive(Cue | str)) != _END:
                if isinstance(asked, Cue):
                    await line.cue(asked)
                await wire.send(await line.collect() if asked == _COLLECT else True)
        await wire.send(True)


async def _connect(spec: TapSpec, stream: trio.abc.Stream) -> _Wire:
    wire = _Wire(stream)
    with trio.fail_after(_ANSWER_S):
        if await wire.receive(list) != _greeting(spec):
            raise ConfigError(
                f"tap.port: the argus-probe tap on port {spec.port} has another upstream, host or "
                "version. Restart it with this target file, or choose another port."
            )
    return wire


async def _is_up(spec: TapSpec) -> bool:
    with suppress(*_BROKEN):
        if _is_private((path := _socket_path(spec)).parent):
            async with await trio.open_unix_socket(path) as stream:
                await _connect(spec, stream)
                return True
    return False


@asynccontextmanager
async def _line(spec: TapSpec, order: Order) -> AsyncIterator[Line]:
    try:
        stream = await trio.open_unix_socket(_socket_path(spec))
    except OSError:
        raise _gone() from None
    with stream.socket:
        try:
            wire = await _connect(spec, stream)
        except (*_BROKEN, ConfigError):
            raise _gone() from None
        await wire.ask(order)
        yield wire
        await wire.ask(_END)


def _gone() -> RunStopped:
    return RunStopped("tap_closed", "argus-probe tap has stopped. Start it again, and resume.")
