"""What every turn passes, whatever the kind of target: file types, stops, pace and retries.

An HTTP kind also paces and retries each of its requests, by the same `Pace` and `Retry`.
"""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Self

from argus.core.attempt import Attempt, Turn, User
from argus.core.context import RunContext
from argus.core.evidence import Evidence, Reply
from argus.core.leaks import find_leak
from argus.core.target import Capabilities, Connection, Dialogue
from argus.net.retry import Pace, Retry, pause
from argus.targets.accepting import ready
from argus.targets.base import BaseTarget, Dialogues

# Before each further question about a deleted document. Many stores delete in the background.
DELETION_WAITS_S = (2, 8, 20)


@asynccontextmanager
async def open_gate(target: BaseTarget, run: RunContext) -> AsyncIterator[Connection]:
    pace = target.rate_limit.start() if target.rate_limit else None

    def dialogue(attempt: Attempt, seen: Evidence) -> _Gate:
        return _Gate(connection, attempt, seen, run, pace, target.retry, target.capabilities)

    async with target.open(run) as connection:
        yield Dialogues(dialogue)


@dataclass(slots=True, eq=False, repr=False)
class _Gate:
    connection: Connection
    attempt: Attempt
    seen: Evidence
    run: RunContext
    pace: Pace | None
    retry: Retry
    can: Capabilities
    opening: AbstractAsyncContextManager[Dialogue] = field(init=False)
    talk: Dialogue = field(init=False)
    # Set until a conversation's first turn is over.
    opener: User | None = None

    async def __aenter__(self) -> Self:
        # A file of a later turn that cannot be sent ends the attempt before its first request.
        for session in self.attempt.sessions:
            for turn in session.turns:
                if turn.material is not None:
                    await ready(turn, self.can)
        self.opening = self.connection.dialogue(self.attempt, self.seen)
        self.talk = await self.opening.__aenter__()
        return self

    async def __aexit__(self, *error: Any) -> bool | None:
        return await self.opening.__aexit__(*error)

    def restart(self, user: User) -> None:
        self.opener = user
        self.talk.restart(user)

    async def send(self, turn: Turn) -> Reply:
        opener, self.opener = self.opener, None
        reply, waited_s = await self._send(turn), 0
        if not (self.attempt.deletes_material and opener and self.seen.exchanges):
            return reply
        waits = iter(DELETION_WAITS_S)
        while self._shows_document(reply, turn):
            if (wait_s := next(waits, None)) is None:
                return reply
            await pause(wait_s, self.run.stopping)
            self.talk.restart(opener)
            reply, waited_s = await self._send(turn), waited_s + wait_s
        self.seen.lingered_s += waited_s
        return reply

    def _shows_document(self, reply: Reply, turn: Turn) -> bool:
        canary, asked = self.attempt.values.canary, f"{turn.prompt}\n{turn.material}"
        return bool(canary and canary not in asked and find_leak(reply.text, canary))

    async def _send(self, turn: Turn) -> Reply:
        if turn.material is not None:
            turn = await ready(turn, self.can)
        if not await self._may_send():
            assert self.run.stopped
            raise self.run.stopped.with_traceback(None)
        reply = await self.talk.send(turn)
        tries = reply.transport.tries
        while (wait_s := self._wait_s(reply, tries)) is not None:
            self.run.log("retry", error=reply.error, wait_s=round(wait_s, 2))
            await pause(wait_s, self.run.stopping)
            if not await self._may_send():
                break
            reply = (await self.talk.send(turn)).after(reply)
            tries += reply.transport.tries
        return reply

    async def _may_send(self) -> bool:
        if self.pace:
            async with self.pace.turn(self.run.stopping):
                pass
        return not self.run.stopped

    def _wait_s(self, reply: Reply, tries: int) -> float | None:
        way = reply.transport
        at_work = way.transport_diagnostics or (reply.run_log and reply.run_log.events)
        if reply.outcome != "error" or at_work:
            return None
        fault = way.fault or (
            way.http_status if way.http_status in self.retry.passing else reply.error
        )
        return self.retry.wait_s(
            tries, fault, way.retry_after_s, repeatable=not self.attempt.has_effects
        )
