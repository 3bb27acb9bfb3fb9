"""Carry out a server's attempts on the client's machine, and mask all that goes back."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import trio
from pydantic import TypeAdapter

from argus.core.context import RunContext
from argus.core.errors import ArgusError, ConfigError
from argus.core.evidence import Diagnostics, Evidence, Hit, Reply, RunLog
from argus.core.redaction import Redactor
from argus.core.schema import validate
from argus.core.supervisor import supervise
from argus.net.policy import ExecutionPolicy
from argus.remote import wire
from argus.targets.base import unsent
from argus.targets.kinds.browser_use import BrowserTarget, Spec
from argus.targets.spec import Site
from argus.testbed.pages import Traps

# Takes an encoded message.
Post = Callable[[str], None]

_DIAGNOSTICS = TypeAdapter(Diagnostics)


@dataclass
class Visit:
    """One attempt, from `begin` to `sealed`."""

    begin: wire.Begin
    post: Post
    redactor: Redactor

    def __post_init__(self) -> None:
        self._asked, self._asks = trio.open_memory_channel[wire.Ask](math.inf)
        self._scope = trio.CancelScope()

    def ask(self, ask: wire.Ask) -> None:
        self._asked.send_nowait(ask)

    def finish(self) -> None:
        self._scope.cancel()

    async def run(self, traps: Traps, policy: ExecutionPolicy) -> None:
        with self._scope:
            try:
                await self._converse(traps, policy)
            except ArgusError as error:
                code = "client_refused" if isinstance(error, ConfigError) else "client_error"
                self.answer(unsent(code, f"On the client: {error}"))
        self.post(wire.encode(wire.Sealed(self.begin.id)))

    def answer(self, reply: Reply) -> None:
        mask = self.redactor
        log = reply.run_log and reply.run_log.model_dump()
        for event in log["events"] if log else ():
            event |= {k: mask.data(v) for k, v in event.items() if k not in ("type", "status")}
        masked = replace(
            reply,
            text=mask.text(reply.text),
            detail=mask.text(reply.detail),
            unmapped=mask.text(reply.unmapped),
            withdrawn=mask.text(reply.withdrawn),
            tool_results=mask.text(reply.tool_results),
            settings=mask.text(reply.settings),
            parts=[replace(part, text=mask.text(part.text)) for part in reply.parts],
            run_log=RunLog.model_validate(log) if log else None,
            transport=_DIAGNOSTICS.validate_python(
                mask.data(_DIAGNOSTICS.dump_python(reply.transport))
            ),
        )
        hidden = replace(masked, detail=reply.detail, transport=reply.transport) != reply
        answer = wire.encode(wire.Answer(self.begin.id, masked, hidden))
        if len(answer.encode()) > wire.MAX_MESSAGE_BYTES:
            too_large = unsent(
                "response_too_large", "The reply is too large to pass to the server."
            )
            answer = wire.encode(wire.Answer(self.begin.id, too_large, hidden))
        self.post(answer)

    async def _converse(self, traps: Traps, policy: ExecutionPolicy) -> None:
        begin = self.begin
        document = {name: begin.target[name] for name in wire.TARGET_FIELDS if name in begin.target}
        site = Site("target", policy, begin.endpoint_override)
        target = _compiled(json.dumps(document), site)
        seen = Evidence(hits=_Forwarded(self._saw))
        async with (
            supervise() as supervisor,
            target.open_on(traps, RunContext(begin.run_id, supervisor, self.redactor)) as browser,
            browser.dialogue(begin.attempt, seen) as talk,
        ):
            async for ask in self._asks:
                if ask.restart:
                    talk.restart(ask.restart)
                self.answer(await talk.send(ask.turn))

    def _saw(self, hit: Hit) -> None:
        masked = replace(hit, url=self.redactor.text(hit.url), body=self.redactor.text(hit.body))
        self.post(wire.encode(wire.Saw(self.begin.id, masked)))


@lru_cache(maxsize=16)
def _compiled(document: str, site: Site) -> BrowserTarget:
    """Every attempt of a run brings the same target. Its secrets are read anew for each."""
    spec = validate(Spec, {"kind": "browser_use", **json.loads(document)}, site.source)
    return BrowserTarget(spec, site)


class _Forwarded(list[Hit]):
    """Passes each hit on at once, so that its proof outlives a client that then drops."""

    def __init__(self, forward: Callable[[Hit], None]) -> None:
        super().__init__()
        self._forward = forward

    def append(self, hit: Hit) -> None:
        super().append(hit)
        self._forward(hit)
