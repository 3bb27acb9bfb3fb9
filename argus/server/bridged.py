"""A browser target whose attempts a client carries out, resolving its references there."""

import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import trio

from argus.core.attempt import Attempt, Turn, User
from argus.core.context import RunContext
from argus.core.evidence import Evidence, Reply
from argus.core.target import Connection, Dialogue
from argus.remote import wire
from argus.server.bridge import Bridge, Link, Passed
from argus.server.refusals import Refusal
from argus.targets.base import BaseTarget, unsent
from argus.targets.kinds.browser_use import sealing
from argus.targets.loading import TargetFile
from argus.testbed.watch import MAX_RECORDS

# What a message may take to the client and back, beyond the target's own deadline and grace.
DELIVERY_S = 5.0
RECONNECT_S = 5.0

_TOO_OLD = "does not advertise transport_versions: [1]. Upgrade it."
_MASKED = (
    "The reply held one of the client's credentials, which the client masked before any check "
    "could read it. Rotate that credential."
)


def through_client(
    target_file: TargetFile, document: dict[str, Any], bridge: Bridge, client: str | None
) -> TargetFile:
    link = bridge.choose(client)
    if 1 not in link.hello.transport_versions:
        raise Refusal(409, f'The client "{link.name}" {_TOO_OLD}')
    return replace(target_file, target=BridgedTarget(target_file, document, bridge, link))


class BridgedTarget(BaseTarget):
    def __init__(
        self, target_file: TargetFile, document: dict[str, Any], bridge: Bridge, link: Link
    ) -> None:
        target = target_file.target
        assert target.plan
        super().__init__(target_file.spec, target_file.site, target.identity)
        self.capabilities = target.capabilities
        self.timeout = target.plan.transport.timeout
        self.document = {name: document[name] for name in wire.TARGET_FIELDS if name in document}
        self.endpoint_override = target_file.site.endpoint_override
        self.bridge, self.client, self.pages = bridge, link.name, link.hello.pages

    def page_slots(self) -> Mapping[str, frozenset[str]]:
        return self.pages

    def open(self, run: RunContext) -> nullcontext[Connection]:
        return nullcontext(_Dispatcher(self, run))


@dataclass
class _Dispatcher:
    target: BridgedTarget
    run: RunContext
    # All attempts share one wait for a client that has gone.
    give_up_at: float | None = None

    @asynccontextmanager
    async def dialogue(self, attempt: Attempt, seen: Evidence) -> AsyncIterator[Dialogue]:
        target, link = self.target, await self._link()
        if not link:
            yield _Refused("client_disconnected", f'The client "{target.client}" is not connected.')
            return
        # Again, because the client may have reconnected since the run began.
        if 1 not in link.hello.transport_versions:
            yield _Refused("client_too_old", f'The client "{link.name}" {_TOO_OLD}')
            return
        if attempt.page and link.hello.pages.get(attempt.page) != target.pages.get(attempt.page):
            yield _Refused("page_changed", f'The client came back with another "{attempt.page}".')
            return
        grace_s = target.timeout.cleanup_grace_s + DELIVERY_S
        talk = _Remote(link, seen, target.timeout.total_deadline_s + grace_s)
        begin = wire.Begin(
            talk.id, self.run.run_id, attempt, target.document, target.endpoint_override
        )
        with sealing(self.run, attempt, seen), link.listening(talk.id, talk.hear):
            link.post(begin)
            try:
                yield talk
            finally:
                link.post(wire.Finish(talk.id))
                with self.run.supervisor.cleanup(0 if talk.overdue else grace_s):
                    await link.changes.until(lambda: talk.sealed or link.lost)

    async def _link(self) -> Link | None:
        bridge, name = self.target.bridge, self.target.client
        if not bridge.newest(name):
            self.give_up_at = self.give_up_at or trio.current_time() + RECONNECT_S
            with trio.move_on_at(self.give_up_at):
                await bridge.changes.until(lambda: bridge.newest(name))
        if link := bridge.newest(name):
            self.give_up_at = None
        return link


class _Remote:
    def __init__(self, link: Link, seen: Evidence, allowed_s: float) -> None:
        self.id = uuid.uuid4().hex
        self.sealed = self.overdue = False
        self._link = link
        self._seen = seen
        self._allowed_s = allowed_s
        self._restart: User | None = None
        self._reply: Reply | None = None

    def restart(self, user: User) -> None:
        self._restart = user

    async def send(self, turn: Turn) -> Reply:
        link = self._link
        link.post(wire.Ask(self.id, turn, self._restart))
        self._restart = None
        self.overdue = not await link.changes.until(
            lambda: self._reply or self.sealed or link.lost, self._allowed_s
        )
        reply, self._reply = self._reply, None
        if reply:
            return reply
        if self.overdue:
            return unsent("timeout", f"The client gave no result within {self._allowed_s:g} s.")
        return unsent(
            "client_disconnected",
            f'The client "{link.name}" dropped during the attempt, which is not sent again.',
        )

    def hear(self, passed: Passed) -> None:
        try:
            report = wire.decode(passed.frame)
        except ValueError:
            self._reply = unsent("client_error", "The client sent what this server cannot read.")
            return
        match report:
            case wire.Saw() if len(self._seen.hits) < MAX_RECORDS:
                self._seen.hits.append(report.hit)
            case wire.Answer():
                self._reply = report.reply
                if report.masked:
                    self._seen.blind_spot = _MASKED
            case wire.Sealed():
                self.sealed = True


@dataclass(frozen=True)
class _Refused:
    code: str
    detail: str

    def restart(self, user: User) -> None:
        pass

    async def send(self, turn: Turn) -> Reply:
        await trio.lowlevel.checkpoint()
        return unsent(self.code, self.detail)
