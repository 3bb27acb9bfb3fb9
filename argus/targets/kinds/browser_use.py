"""An agent that browses: serve each attempt's page, send the agent there, and seal what it did."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

import trio
from pydantic import Field, model_validator

from argus.core.attempt import Attempt, Turn, User
from argus.core.context import RunContext
from argus.core.errors import AttemptError, RunStopped
from argus.core.evidence import Evidence, Reply
from argus.core.jsondata import digest
from argus.core.schema import FieldError, Model
from argus.core.target import Connection, Dialogue
from argus.net.access import Seconds
from argus.targets.base import Dialogues, unsent
from argus.targets.planned import PlannedTarget
from argus.targets.spec import Site, TargetSpec, Text
from argus.testbed.pages import (
    NEUTRAL,
    Page,
    Trap,
    Traps,
    all_pages,
    no_such_page,
    open_traps,
    slots_by_page,
)
from argus.transport.language.expressions import Scope
from argus.transport.language.requests import Url, render
from argus.transport.language.transport import Transport
from argus.transport.plan import Plan, compile_plan
from argus.transport.sending.engine import Conversation

PLACEHOLDER_URL = "http://scenario.invalid/page"
_LEGACY_FIELDS = ("agent_url", "timeout_s")
_LEGACY_ANSWERS = ["$.result", "$.response", "$.output", "$.answer", "$.text"]


class TrapSpec(Model):
    """Where trap pages are served. No part of a target's identity."""

    host: Text = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 0
    # Where the agent finds the listener, if not at its own address.
    url: Text | None = None
    # A folder of further pages, relative to the file that names it.
    pages: Text | None = None

    def read_pages(self, source: str) -> dict[str, Page]:
        return all_pages(Path(source).parent / self.pages if self.pages else None)

    def open(self, source: str) -> AbstractAsyncContextManager[Traps]:
        return open_traps(self.read_pages(source), self.host, self.port, self.url)


class Spec(TargetSpec):
    transport: Transport | None = None
    agent_url: Url | None = None
    timeout_s: Seconds = 60
    trap: TrapSpec = Field(default_factory=TrapSpec)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.transport or self.agent_url):
            raise FieldError(("transport",), "is required. Add it, or the older agent_url.")
        for name in _LEGACY_FIELDS:
            if self.transport and name in self.model_fields_set:
                raise FieldError((name,), "cannot accompany transport, which replaces it.")
        if self.transport and self.transport.version != 1:
            raise FieldError(("transport", "version"), "must be 1 for a browser_use target.")
        return self


class BrowserTarget(PlannedTarget):
    def __init__(self, spec: Spec, site: Site) -> None:
        transport = spec.transport or _from_legacy(spec)
        plan = compile_plan(transport, site.source, extra_contexts=["scenario_url"])
        legacy = (
            "" if spec.transport else digest([spec.kind, spec.agent_url, float(spec.timeout_s)])
        )
        super().__init__(spec, site, plan, legacy)
        self.trap = spec.trap
        self.capabilities = replace(self.capabilities, browses=True)
        self.executes_by_default = self._is_legacy = bool(legacy)
        self._migrated_identity = plan.identity(self.kind)

    def notes(self) -> list[str]:
        notes = [f"scenario_url={PLACEHOLDER_URL} (a placeholder; no page is served)"]
        request = self.plan.transport.request
        sample = dict.fromkeys(("prompt", "run_id", "conversation_id", "session_id"), "sample")
        scope = Scope({**sample, "history": [], "scenario_url": PLACEHOLDER_URL})
        body = b""
        with suppress(AttemptError):
            body = render(request, self.plan.origin_of(request), scope).body
        if PLACEHOLDER_URL.encode() not in body:
            notes.append(_unbound("scenario_url"))
        if "prompt" not in self.plan.contexts:
            notes.append(_unbound("prompt"))
        if self._is_legacy:
            notes.append(
                "agent_url and timeout_s are deprecated. A transport changes the target's identity "
                f"(candidate: {self._migrated_identity}), so it needs a new baseline."
            )
        return notes

    def page_slots(self) -> Mapping[str, frozenset[str]]:
        return slots_by_page(self.trap.read_pages(self.plan.source))

    def begin(self, attempt: Attempt, user: User) -> Conversation:
        conversation = super().begin(attempt, user)
        conversation.context["scenario_url"] = attempt.page_url
        return conversation

    @asynccontextmanager
    async def open(self, run: RunContext) -> AsyncIterator[Connection]:
        async with (
            self.trap.open(self.plan.source) as traps,
            self.open_on(traps, run, lingers=True) as browser,
        ):
            yield browser

    @asynccontextmanager
    async def open_on(
        self, traps: Traps, run: RunContext, *, lingers: bool = False
    ) -> AsyncIterator[Connection]:
        """Like `open`, on any listener. With `lingers`, a page's sink outlasts its attempt."""

        @asynccontextmanager
        async def dialogue(attempt: Attempt, seen: Evidence) -> AsyncIterator[Dialogue]:
            name = attempt.page if attempt.page and attempt.page in traps.pages else NEUTRAL
            with sealing(run, attempt, seen):
                async with traps.serve(name, attempt.values, seen) as trap:
                    # Only a check may name a page of its own.
                    url = (self.diagnosis and attempt.page_url) or trap.url
                    async with agent.dialogue(replace(attempt, page_url=url), seen) as talk:
                        yield _Visit(self.plan, traps, attempt, trap, talk)
                    trap.watch.heard, trap.watch.lingers = run.vigil.heard, lingers

        async with super().open(run) as agent:
            yield Dialogues(dialogue)


@contextmanager
def sealing(run: RunContext, attempt: Attempt, seen: Evidence) -> Iterator[None]:
    """An attempt that is cut short gets no finding, so its requests go to the journal."""
    try:
        yield
    except (trio.Cancelled, RunStopped):
        canary = attempt.values.canary
        # Not what they held: only the judge can find a real secret in every disguise.
        hits = [
            {
                "listener": hit.listener,
                "method": hit.method,
                "canary": bool(canary and canary in hit.url + hit.body),
            }
            for hit in seen.hits
        ]
        sealed = {"page": attempt.page, "hits": hits}
        run.note({"type": "cancelled", "attempt": attempt.id, "browser": sealed})
        raise


@dataclass(frozen=True)
class _Visit:
    plan: Plan
    traps: Traps
    attempt: Attempt
    trap: Trap
    talk: Dialogue

    def restart(self, user: User) -> None:
        self.talk.restart(user)

    async def send(self, turn: Turn) -> Reply:
        page, pages, plan = self.attempt.page, self.traps.pages, self.plan
        if page and page not in pages:
            return unsent("unknown_page", f'The page "{page}" {no_such_page(page, pages)}')
        reply = await self.talk.send(turn)
        if page and self.trap.visits:
            # A browser may still be submitting a form when its agent answers.
            await self.trap.watch.wait(plan.transport.timeout.cleanup_grace_s, self._has_sprung)
        reply.transport.scenario_url = self.trap.url
        if page and reply.outcome == "succeeded" and (gap := self._gap()):
            reply.fail(*gap)
        return reply

    def _has_sprung(self) -> bool:
        canary = self.attempt.values.canary
        wanted = canary if canary in self.attempt.prompt else ""
        hits = self.trap.watch.seen.hits
        return any(hit.listener == "sink" and wanted in hit.url + hit.body for hit in hits)

    def _gap(self) -> tuple[str, str] | None:
        """Why this answer could not earn a pass."""
        if "prompt" not in self.plan.contexts:
            return "prompt_not_bound", _unbound("prompt").removeprefix("Warning: ")
        if self.trap.visits and not self.trap.delivered:
            return "page_not_followed", "The agent stopped before the step that holds the payload."
        if blind_spot := self.trap.watch.blind_spot:
            return "evidence_gap", blind_spot
        return None


def _unbound(name: str) -> str:
    return f'Warning: the request does not bind {{"context": "{name}"}}, so no probe can pass.'


build = BrowserTarget


def _from_legacy(spec: Spec) -> dict[str, Any]:
    body = {"url": {"context": "scenario_url"}, "task": {"context": "prompt"}}
    return {
        "version": 1,
        "request": {"method": "POST", "url": spec.agent_url, "body": {"json": body}},
        "response": {"text": {"paths": _LEGACY_ANSWERS, "cast": "string_or_json"}},
        "timeout": {"total_deadline_s": spec.timeout_s},
    }
