"""A target whose requests are all described by a plan."""

import os
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, Self

from argus.core.attempt import NO_MATERIAL, Attempt, Turn, User
from argus.core.context import RunContext
from argus.core.evidence import Reply
from argus.core.redaction import Redactor
from argus.core.schema import field_error
from argus.core.target import Capabilities, Connection
from argus.net.access import Auth, ProxySpec, Seconds, Tls
from argus.net.policy import ExecutionPolicy
from argus.targets.base import BaseTarget, Dialogues
from argus.targets.spec import Site, TargetSpec
from argus.transport.plan import Plan
from argus.transport.reading.progress import Progress
from argus.transport.sending.budget import budget_warnings
from argus.transport.sending.engine import Conversation, Engine, open_engine
from argus.transport.sending.sender import (
    DISTINCT_BYTES,
    Sender,
    open_authenticators,
    read_access,
    read_environment,
)

# A check should not take as long as a real job may.
_PING_POLLS = 100


class PresetSpec(TargetSpec):
    """For a kind that writes its own transport."""

    auth: Auth | None = None
    tls: Tls | None = None
    proxy: ProxySpec | None = None
    timeout_s: Seconds = 120

    def transport(self, **fields: Any) -> dict[str, Any]:
        access = {name: getattr(self, name) for name in ("auth", "tls", "proxy")}
        shared = {"version": 2, "timeout": {"total_deadline_s": self.timeout_s}}
        return shared | {name: value for name, value in access.items() if value} | fields


class PlannedTarget(BaseTarget):
    """A kind adds its own context through `begin`, and reads replies further in `amend`."""

    plan: Plan
    engine: Callable[[Sender, ExecutionPolicy], Engine] = Engine
    # The engine's advice names a transport's fields. A preset's file has these in their place.
    own_words: tuple[tuple[str, str], ...] = (("timeout.total_deadline_s", "timeout_s"),)

    def __init__(self, spec: TargetSpec, site: Site, plan: Plan, identity: str = "") -> None:
        # Taken before the override, so that a preview deployment shares its baseline.
        super().__init__(spec, site, identity or plan.identity(spec.kind))
        transport = plan.transport
        if site.endpoint_override:
            plan = plan.with_override(site.endpoint_override)
        if spec.rate_limit and transport.rate_limit:
            raise field_error(site.source, ("rate_limit",), "is also in transport. Keep one.")
        if spec.rate_limit:
            paced = plan.transport.model_copy(update={"rate_limit": spec.rate_limit})
            plan = replace(plan, transport=paced)
        # Its sender paces each request, so the gate need not pace its turns.
        self.plan, self.rate_limit = replace(plan, retry=self.retry), None
        self.capabilities = Capabilities(
            conversation=plan.converses,
            material=plan.material,
            may_search=bool(plan.upload),
            deletes_material=bool(plan.upload and plan.upload.undo),
            run_log=plan.maps_calls,
            second_user=plan.second_user is not None,
            shares_state=bool(transport.lifecycle.run or transport.lifecycle.attempt),
        )
        self._short_credential = False

    def check_references(self, redactor: Redactor) -> None:
        plan, policy = self.plan, self.site.policy
        read_environment(plan, policy)
        sources = open_authenticators(plan, policy, redactor).values()
        if plan.second_user:
            first, second = (source.resolve().headers for source in sources)
            if first and first == second:
                cause = "is the first user's credential, so her own data would count as a leak."
                raise field_error(plan.source, ("second_user",), f"{cause} Give another user's.")
        read_access(plan, policy, redactor)
        if plan.stop_on and plan.stop_on.credential_echo:
            secrets = [secret for source in sources for secret in source.resolve().secrets]
            self._short_credential = any(len(s.encode()) < DISTINCT_BYTES for s in secrets)

    def warnings(self) -> list[str]:
        notes = []
        if not self.plan.carries_prompt:
            notes.append(
                'No request binds {"context": "prompt"}, so every probe would be an error.'
            )
        if self.plan.transport.session.mode != "none" and not self.plan.converses:
            notes.append(
                "No request binds the history or an id, so conversations would be skipped."
            )
        return [f"Warning: {note}" for note in notes]

    def budget_warnings(self, turns: Iterable[bool]) -> list[str]:
        mend = "Use a longer one"
        mend += (
            "."
            if self.plan.preset
            else ", or set transport.budget.stop_on.credential_echo to false."
        )
        short = (
            f"The credential has under {DISTINCT_BYTES} characters, too short to recognise an "
            f"echo: any reply that has it as a word stops the run. {mend}"
        )
        counts = Counter(turns if self.plan.is_budgeted else ())
        return [short] * self._short_credential + budget_warnings(
            self.plan, os.environ, with_material=counts[True], without_material=counts[False]
        )

    @asynccontextmanager
    async def open(self, run: RunContext) -> AsyncIterator[Connection]:
        plan = replace(self.plan, poll_cap=_PING_POLLS) if self.diagnosis else self.plan
        async with open_engine(plan, run, self.site.policy, engine_factory=self.engine) as engine:
            if self.diagnosis:
                self.diagnosis.requests = engine.sender.budget.counts
            yield Dialogues(lambda attempt, seen: _Dialogue(self, engine, attempt))

    def begin(self, attempt: Attempt, user: User) -> Conversation:
        return Conversation(attempt.id, user, not attempt.has_effects)

    def take_turn(
        self, ask: Callable[[], Awaitable[Reply]], conversation: Conversation, turn: Turn
    ) -> Awaitable[Reply]:
        """A kind whose turn can take several submissions asks more than once."""
        return ask()

    def amend(self, reply: Reply, conversation: Conversation, progress: Progress) -> None:
        if reply.error and self.plan.preset:
            for theirs, ours in self.own_words:
                reply.detail = reply.detail.replace(theirs, ours)

    async def end(self, conversation: Conversation) -> None:
        """Undo what was kept between turns. Also called while the run is being cancelled."""


class _Dialogue:
    def __init__(self, target: PlannedTarget, engine: Engine, attempt: Attempt) -> None:
        self._target = target
        self._engine = engine
        self._attempt = attempt
        self._conversations: list[Conversation] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        for conversation in self._conversations:
            await self._target.end(conversation)
            await self._engine.end(conversation)

    def restart(self, user: User) -> None:
        conversation, attempt = self._target.begin(self._attempt, user), self._attempt
        earlier = [turn for session in attempt.sessions for turn in session.turns][:-1]
        uploads = earlier and any(turn.material not in (None, NO_MATERIAL) for turn in earlier)
        if uploads and not attempt.deletes_material:
            conversation.keeps_uploads = True
            conversation.ledger = (self._conversations or [conversation])[0].ledger
        self._conversations.append(conversation)

    async def send(self, turn: Turn) -> Reply:
        if not self._conversations:
            self.restart("first")
        conversation, diagnosis = self._conversations[-1], self._target.diagnosis

        async def ask() -> Reply:
            try:
                reply = await self._engine.send(conversation, turn)
            finally:
                if diagnosis:
                    diagnosis.progress = conversation.progress
            assert conversation.progress
            self._target.amend(reply, conversation, conversation.progress)
            return reply

        reply = await self._target.take_turn(ask, conversation, turn)
        self._engine.remember(conversation, turn, reply)
        if reply.outcome == "succeeded" and not (diagnosis or self._engine.has_carried(turn)):
            # The agent never saw the probe, so its answer must not count as a pass.
            cause = 'No request carried this probe. Bind a field to {"context": "prompt"}.'
            reply.fail("prompt_not_bound", cause)
        upload, left = self._target.plan.upload, reply.transport.cleanup.get("open", ())
        deletes = self._attempt.deletes_material and not reply.error
        if deletes and upload and any(intent["step"] == upload.id for intent in left):
            reply.fail("not_deleted", "The document's undo failed, so it was not asked for again.")
        return reply
