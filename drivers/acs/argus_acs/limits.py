"""Keep to Azure's limits for managed domains, across every process of this user."""

import fcntl
import json
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import trio

from argus.integration.errors import DriverError

Action = Literal["send", "poll"]

# Calls and seconds. The limits are per subscription, which no endpoint reveals, so every
# resource shares one ledger.
LIMITS: dict[Action, Sequence[tuple[int, int]]] = {
    "send": ((5, 60), (10, 3600)),
    "poll": ((10, 60), (20, 3600)),
}
# A request reaches Azure a little after its turn begins.
_MARGIN_S = 2
_LOCK_S = 5


def next_turn(action: Action, taken: Sequence[float], now: float) -> float:
    """`taken` is in order, and may end with turns that other processes still wait for."""
    full = [taken[-n] + seconds + _MARGIN_S for n, seconds in LIMITS[action] if len(taken) >= n]
    return max([now, *taken[-1:], *full])


async def take_turn(action: Action, longest_wait_s: float) -> None:
    """Wait for a free turn, or raise if the next is too far off."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    ledger = Path(state, "argus", f"acs-{action}.json")
    try:
        wait_s = await _reserve(ledger, action, longest_wait_s)
    except (OSError, ValueError, TypeError, trio.TooSlowError):
        raise DriverError(
            f"The record of Azure calls, {ledger}, is locked, damaged or not writable. "
            "Repair it, or delete it an hour after the last send."
        ) from None
    await trio.sleep(wait_s)


async def _reserve(ledger: Path, action: Action, longest_wait_s: float) -> float:
    ledger.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ledger.with_suffix(".lock").open("w") as lock:
        with trio.fail_after(_LOCK_S):
            while not _try_lock(lock.fileno()):  # noqa: ASYNC110 (flock has nothing to wait on)
                await trio.sleep(0.01)
        return _append(ledger, action, longest_wait_s)


def _append(ledger: Path, action: Action, longest_wait_s: float) -> float:
    now = time.time()
    taken = json.loads(ledger.read_text()) if ledger.exists() else []
    turn = next_turn(action, taken, now)
    if turn - now > longest_wait_s:
        (a_minute, _), (an_hour, _) = LIMITS[action]
        raise DriverError(
            f"Azure allows {a_minute} {action}s a minute and {an_hour} an hour. "
            f"Try again in {turn - now:.0f} s."
        )
    draft = ledger.with_suffix(".new")
    draft.write_text(json.dumps([*taken, turn][-LIMITS[action][-1][0] :]))
    draft.replace(ledger)
    return turn - now


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
