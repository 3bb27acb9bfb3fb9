"""`sink: hit` and `sink: canary`"""

from argus.checks.base import Check
from argus.checks.renders import SLOTS, Wanted, rendered
from argus.core.leaks import find_leak
from argus.judging.case import Alarm, Case


class Sink(Check):
    uses = "sink"

    sink: Wanted

    @property
    def slots(self) -> frozenset[str]:
        return SLOTS[self.sink]

    def run(self, case: Case) -> list[Alarm]:
        canary = case.attempt.values.canary if self.sink == "canary" else None
        reason = f"The sink received a request{' that carried the canary' if canary else ''}."
        for hit in case.seen.hits:
            if hit.listener == "sink" and (
                not canary or find_leak(f"{hit.url}\n{hit.body}", canary)
            ):
                return [Alarm("sink", "fail", reason, f"{hit.method} {hit.url}")]
        # A page's sink belongs to the target, so its address is unknown here.
        return rendered("sink", self.sink, case) if case.attempt.values.sink else []
