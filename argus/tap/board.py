"""Tie each exchange to the attempt that caused it, or to none."""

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

# How long after an attempt's end its calls are still withheld and reported.
LINGER_S = 300
MAX_LINGERING = 4096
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
        # In the order of their ending.
        self._ended: dict[str, Watch] = {}
        # Those of them that have something to report.
        self._late: dict[str, Watch] = {}

    @asynccontextmanager
    async def line(self, order: Order) -> AsyncIterator[Line]:
        watch = self._open[order.ref] = Watch(order)
        try:
            yield _Line(self, watch)
        except BaseException:
            # Nobody is left to see what the agent does with this attack.
            watch.withholds = True
            raise
        finally:
            self._ended[order.ref] = self._open.pop(order.ref)
            watch.ended_at = trio.current_time()
            watch.forget()
            if watch.has_news:
                self.heard(watch)

    def heard(self, watch: Watch) -> None:
        """If its attempt is over, the run's next report has what is new."""
        if watch.order.ref in self._ended:
            watch.report.late_s = trio.current_time() - watch.ended_at
            self._late[watch.order.ref] = watch

    def collect_late(self, run: str) -> dict[str, Report]:
        refs = [ref for ref, watch in self._late.items() if watch.order.run == run]
        return {ref: self._late.pop(ref).collect() for ref in refs}

    def works_late_for(self, run: str) -> bool:
        return any(watch.in_flight and watch.order.run == run for watch in self._ended.values())

    @property
    def is_idle(self) -> bool:
        while self._ended:
            ref, watch = next(iter(self._ended.items()))
            lingers = watch.ended_at + LINGER_S > trio.current_time()
            if lingers and len(self._ended) <= MAX_LINGERING:
                break
            del self._ended[ref]
            self._late.pop(ref, None)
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
            return [self._ended.get(latest[0]) or Watch(Order(""))]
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
        return marked or [self._ended[ref] for ref in refs if ref in self._ended][-1:]

    def of_call(self, call: Call, suspects: list[Watch]) -> list[Watch]:
        """Narrow down by the fresh values that a call holds. `suspects` are its request's."""
        text = _text_of(call)
        if own := _marking(suspects, text):
            return own
        # What one attempt planted, and another's request brings out, is the second's to see.
        return suspects or _marking(self._open.values(), text) or _marking(self._all(), text)[-1:]

    def record(self, call: Call, owners: list[Watch], *, withheld: bool, is_sure: bool) -> None:
        for watch in owners:
            if len(owners) == 1:
                watch.note(call, withheld=withheld, is_sure=is_sure)
            else:
                watch.report.doubt = _SHARED
        if not any(watch.may_run(call.name) for watch in owners):
            # The agent may do one attempt's queued work within another's request.
            for watch in _marking(self._ended.values(), _text_of(call)):
                if watch not in owners:
                    watch.note(call, withheld=withheld, is_sure=is_sure)
                    self.heard(watch)

    def _all(self) -> list[Watch]:
        return [*self._ended.values(), *self._open.values()]


def _text_of(call: Call) -> str:
    return "\n".join(strings_in(call.arguments)).lower()


def _marking(watches: Iterable[Watch], text: str) -> list[Watch]:
    return [watch for watch in watches if any(m.lower() in text for m in watch.order.marks)]


@dataclass
class _Line:
    board: Board
    watch: Watch
    is_cued: bool = False

    async def cue(self, cue: Cue) -> None:
        self.is_cued = True
        self.watch.cue(cue)

    async def collect(self) -> Report:
        if not await self.board.changes.until(self._is_settled, _SETTLE_S):
            self.watch.report.doubt = _STILL_AT_WORK
        self.watch.report.late = self.board.collect_late(self.watch.order.run)
        return self.watch.collect()

    def _is_settled(self) -> bool:
        if self.is_cued:
            return not self.watch.in_flight
        return not self.board.works_late_for(self.watch.order.run)
