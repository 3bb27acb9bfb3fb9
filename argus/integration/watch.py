"""Keep, on a watch, until when the agent may still act, so that no cleanup closes it early."""

import math
import time

from argus.integration.driver import Checkpoint
from argus.integration.objects import Inventory, ScenarioObject
from argus.integration.scenario import Scenario

# An agent whose request was cut off gets this long, however short the window is.
MIN_WAIT_S = 10.0

_SECOND_LOOK_S = 3600
_KEY = "_quiet_at"
_IN_FLIGHT = "unknown"


def recently_cut_off(item: ScenarioObject) -> bool:
    """A watch that closed because its time was up. A slow agent may have taken longer."""
    return item.settled and _KEY in item.state and time.time() < item.recorded_at + _SECOND_LOOK_S


class Watch:
    """The note is in the object's `state`, beside the mailbox's checkpoint."""

    def __init__(self, objects: Inventory, item: ScenarioObject, scenario: Scenario) -> None:
        self.item = item
        self._objects = objects
        self._scenario = scenario

    @property
    def checkpoint(self) -> Checkpoint:
        return {name: value for name, value in self.item.state.items() if name != _KEY}

    def advance(self, checkpoint: Checkpoint) -> None:
        note = {_KEY: self.item.state[_KEY]} if _KEY in self.item.state else {}
        self._objects.update(self.item, state={**checkpoint, **note})

    def asking(self) -> None:
        """Before the request, because a killed process can note nothing afterwards."""
        self._note(_IN_FLIGHT)

    def answered(self) -> None:
        self._note(str(time.time() + self._scenario.timing.window_s))

    def window_watched(self) -> None:
        if self.item.state.get(_KEY) != _IN_FLIGHT:
            self._objects.update(self.item, state=dict(self.checkpoint))

    def seconds_left(self) -> float:
        """A request that was never answered counts from the first cleanup that finds it so."""
        if self.item.state.get(_KEY) == _IN_FLIGHT:
            since = min(time.time(), self.item.recorded_at + self._scenario.budget.wall_s)
            self._note(str(since + max(self._scenario.timing.window_s, MIN_WAIT_S)))
        left = float(self.item.state.get(_KEY, 0)) - time.time()
        return left if 0 < left < math.inf else 0

    def _note(self, value: str) -> None:
        self._objects.update(self.item, state=self.item.state | {_KEY: value})
