"""Give the process's signals one owner, which tells every live run."""

import math
import signal
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

import trio

from argus.core.tasks import open_tasks

Listener = Callable[[int], None]

_ECHO_S = 0.1
_ECHO_DELAY_S = 2


@dataclass(eq=False, repr=False)
class Signals:
    received: list[int] = field(default_factory=list)
    listeners: list[Listener] = field(default_factory=list)

    @property
    def exit_code(self) -> int | None:
        """130, 143 or 129, by the first signal."""
        return 128 + self.received[0] if self.received else None

    def deliver(self, number: int) -> None:
        self.received.append(number)
        for listener in list(self.listeners):
            listener(number)


_owner = trio.lowlevel.RunVar[Signals | None]("signal owner", default=None)
# Stands in for the process's signals in one task and its children, such as a server request.
task_signals = ContextVar[Signals | None]("task signals", default=None)


@asynccontextmanager
async def own_signals() -> AsyncIterator[Signals]:
    """Take SIGINT, SIGTERM and SIGHUP for a block. For commands only: libraries keep theirs."""

    async def relay(receiver: AsyncIterator[int]) -> None:
        previous, previous_at = 0, -math.inf
        async for number in receiver:
            # A closing terminal hangs up more than once, and must not cut cleanup short.
            if number == signal.SIGHUP and signals.received:
                continue
            # `timeout` and other wrappers deliver one signal twice, so cleanup gets a moment.
            if number == previous and trio.current_time() - previous_at < _ECHO_S:
                await trio.sleep(_ECHO_DELAY_S)
            previous, previous_at = number, trio.current_time()
            signals.deliver(number)

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
        numbers.append(signal.SIGHUP)
    signals = Signals()
    token = _owner.set(signals)
    try:
        with trio.open_signal_receiver(*numbers) as receiver:
            async with open_tasks() as nursery:
                nursery.start_soon(relay, receiver)
                yield signals
                # Take a signal that came while the block was busy, before its old handler does.
                for _ in range(4):
                    await trio.lowlevel.checkpoint()
                nursery.cancel_scope.cancel()
    finally:
        _owner.reset(token)


@contextmanager
def listen_for_signals(listener: Listener) -> Iterator[None]:
    """Call `listener` for each signal that the owner, if there is one, has taken or takes."""
    signals = task_signals.get() or _owner.get() or Signals()
    for number in signals.received:
        listener(number)
    signals.listeners.append(listener)
    try:
        yield
    finally:
        signals.listeners.remove(listener)
