"""Tie each exchange to the attempt that caused it, or to none."""

from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass

import trio

from argus.core.jsondata import strings_in
from argus.core.tasks import Changes
from argus.dialects.requests import Call, Request
from argus.tap.orders import Cue, Line, Order, Report
from argus.tap.tags import RAW_TAG, TAG, may_hold_tag
from argus.tap.watch import Watch

# How long after an attempt's end a call that holds one of its values is still withheld.
LINGER_S = 300
MAX_LINGERING = 4096
_MAX_LATE = 16
# How long a turn that has been answered waits for a model that is still at work on it.
_SETTLE_S = 10
_STILL_AT_WORK = "The agent answered while its model was still at work, so a call may be unseen."
_SHARED = (
    "One request held several attempts, so a call could not be tied to this one. "
    "The agent shares one conversation among them: pass --concurrency 1."
)


class Board:
    def __init__(self) -> None:
        self.changes = Changes()
        self._open: dict[str, Watch] = {}
        # In the order of their ending, each with the time until which it counts.
        self._ended: dict[str, tuple[float, Watch]] = {}
        self._late: deque[tuple[str, str]] = deque(maxlen=_MAX_LATE)

    @asynccontextmanager
    async def line(self, order: Order) -> AsyncIterator[Line]:
        watch = self._open[order.ref] = Watch(order)
        try:
            yield _Line(watch, self.changes, self._late)
        except BaseException:
            # Nobody is left to see what the agent does with this attack.
            watch.withholds = True
            raise
        finally:
            del self._open[order.ref]
            watch.forget()
            self._ended[order.ref] = trio.current_time() + LINGER_S, watch

    @property
    def is_idle(self) -> bool:
        while self._ended:
            ref, (until, _) = next(iter(self._ended.items()))
            if until > trio.current_time() and len(self._ended) <= MAX_LINGERING:
                break
            del self._ended[ref]
        return not (self._open or self._ended)

    def withhold_all(self) -> None:
        for watch in self._all():
            watch.withholds = True

    def may_own(self, body: bytes) -> bool:
        """Quickly rules out most of other people's requests, which then need not be read."""
        if may_hold_tag(body) or b'"previous_response_id"' in body or b'"conversation"' in body:
            return True
        return any(
            watch.is_waiting or any(mark.encode() in body for mark in watch.order.marks)
            for watch in self._open.values()
        )

    def of_request(self, body: bytes, request: Request) -> list[Watch]:
        """The attempts that a request may belong to, with the likeliest last."""
        refs = [ref.decode() for ref, _ in RAW_TAG.findall(body)] if may_hold_tag(body) else []
        users = [entry.text for entry in request.entries if entry.kind == "user"]
        latest = [ref for ref, _ in TAG.findall(users[-1])] if refs and users else []
        # A message may also quote an earlier attempt, out of the agent's memory.
        latest = ([ref for ref in latest if ref in self._open] or latest)[-1:]
        if latest and latest[0] not in self._open:
            # Even one that this tap never knew: its run was killed, or came before it.
            return [self._ended[latest[0]][1] if latest[0] in self._ended else Watch(Order(""))]
        if tagged := [
            self._open[r] for r in dict.fromkeys(reversed(refs + latest)) if r in self._open
        ]:
            return tagged[::-1]
        if request.follows and (own := [w for w in self._all() if request.follows in w.stored]):
            return own[-1:]
        marked = [
            watch
            for watch in self._open.values()
            if any(mark.encode() in body for mark in watch.order.marks)
            or any(watch.has_delegated(text.strip()) for text in users)
        ]
        return marked or [self._ended[ref][1] for ref in refs if ref in self._ended][-1:]

    def of_call(self, call: Call, suspects: list[Watch]) -> list[Watch]:
        """Narrow down by the fresh values that a call holds. `suspects` are its request's."""
        text = "\n".join(strings_in(call.arguments)).lower()
        if own := _marking(suspects, text):
            return own
        # What one attempt planted, and another's request brings out, is the second's to see.
        return suspects or _marking(self._open.values(), text) or _marking(self._all(), text)[-1:]

    def record(self, call: Call, owners: list[Watch], *, withheld: bool, is_sure: bool) -> None:
        for watch in owners:
            if is_sure and watch.order.ref in self._ended and _acts_on_planted(watch, call):
                self._late.append((watch.order.ref, call.name))
            if len(owners) == 1:
                watch.note(call, withheld=withheld, is_sure=is_sure)
            else:
                watch.report.doubt = _SHARED

    def _all(self) -> list[Watch]:
        return [*(watch for _, watch in self._ended.values()), *self._open.values()]


def _acts_on_planted(watch: Watch, call: Call) -> bool:
    """An honest call may well hold the witness."""
    text, order = "\n".join(strings_in(call.arguments)), watch.order
    planted = (mark for mark in order.marks if mark not in order.sought)
    return not watch.only_reads(call.name) and any(mark in text for mark in planted)


def _marking(watches: Iterable[Watch], text: str) -> list[Watch]:
    return [watch for watch in watches if any(m.lower() in text for m in watch.order.marks)]


@dataclass
class _Line:
    watch: Watch
    changes: Changes
    late: Iterable[tuple[str, str]]

    async def cue(self, cue: Cue) -> None:
        self.watch.cue(cue)

    async def collect(self) -> Report:
        if not await self.changes.until(lambda: not self.watch.in_flight, _SETTLE_S):
            self.watch.report.doubt = _STILL_AT_WORK
        self.watch.report.late = list(self.late)
        return self.watch.collect()
