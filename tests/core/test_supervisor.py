import os
import signal

import pytest
import trio
import trio.testing

from argus.core.errors import ConfigError
from argus.core.signals import own_signals
from argus.core.supervisor import supervise


async def test_cleanup_has_its_own_deadline_after_the_business_one(autojump_clock):
    async with supervise(10) as supervisor:
        try:
            await trio.sleep_forever()
        finally:
            with supervisor.cleanup(5):
                await trio.sleep_forever()
    assert trio.current_time() == 15
    assert supervisor.timed_out


async def test_second_interrupt_reaches_nested_and_later_cleanup(autojump_clock):
    async def interrupt_twice():
        for _ in range(2):
            await trio.sleep(1)
            supervisor.interrupt()

    async with supervise() as supervisor:
        supervisor.nursery.start_soon(interrupt_twice)
        try:
            await trio.sleep_forever()
        finally:
            with supervisor.cleanup(60), supervisor.cleanup(60):
                await trio.sleep_forever()
            with supervisor.cleanup(60):
                await trio.sleep_forever()
    assert trio.current_time() == 2
    assert not supervisor.timed_out


@pytest.mark.parametrize(
    ("cancel_at", "deadline", "work_s", "ends_at", "finished"),
    [(1, 99, 2.5, 2.5, True), (1, 99, 50, 3, False), (98, 4, 5, 4, False), (98, 99, 7, 7, True)],
)
async def test_grace_delays_a_cancellation_but_not_a_deadline(
    autojump_clock, cancel_at, deadline, work_s, ends_at, finished
):
    async def cancel():
        await trio.sleep(cancel_at)
        supervisor.interrupt()

    done = []
    async with supervise(deadline) as supervisor:
        supervisor.nursery.start_soon(cancel)
        async with supervisor.grace(2):
            await trio.sleep(work_s)
            done.append(True)
    assert (trio.current_time(), bool(done)) == (ends_at, finished)


async def test_an_error_leaves_as_itself():
    with pytest.raises(ConfigError):
        async with supervise() as supervisor:
            supervisor.nursery.start_soon(trio.sleep_forever)
            raise ConfigError("bad")


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_cancels_every_run_and_handlers_come_back(number, code):
    async def run():
        async with supervise():
            await trio.sleep_forever()

    async def main():
        async with own_signals() as signals, trio.open_nursery() as nursery:
            nursery.start_soon(run)
            nursery.start_soon(run)
            await trio.testing.wait_all_tasks_blocked()
            os.kill(os.getpid(), number)
        return signals.exit_code

    before = signal.getsignal(number)
    assert trio.run(main) == code
    assert signal.getsignal(number) is before


@pytest.mark.parametrize(("gap_s", "cleanup_s"), [(0.01, 2.01), (1, 1)])
def test_a_signal_delivered_twice_at_once_leaves_cleanup_a_moment(gap_s, cleanup_s):
    async def press_twice():
        for _ in range(2):
            signal.raise_signal(signal.SIGINT)
            await trio.sleep(gap_s)

    async def main():
        async with own_signals(), supervise() as supervisor:
            supervisor.nursery.start_soon(press_twice)
            try:
                await trio.sleep_forever()
            finally:
                with supervisor.cleanup(60):
                    await trio.sleep_forever()
        return trio.current_time()

    clock = trio.testing.MockClock(autojump_threshold=0)
    assert trio.run(main, clock=clock) == pytest.approx(cleanup_s)
