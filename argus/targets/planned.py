"""A target whose requests are all described by a plan."""

import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from argus.core.attempt import Attempt, Turn, User
from argus.core.context import RunContext
from argus.core.evidence import Evidence, Reply
from argus.core.redaction import Redactor
from argus.core.target import Capabilities, Connection, Dialogue
from argus.targets.spec import Site
from argus.transport.budget import budget_warnings
from argus.transport.engine import Conversation, Engine, open_engine
from argus.transport.plan import Plan
from argus.transport.references import open_authenticators, read_access, read_environment


class PlannedTarget:
    """A kind adds its own context through `begin`, and amends replies through `send`."""

    # Whether `validate-target` sends its ping when neither mode is named.
    executes_by_default = False
    # The engine's advice names a transport's fields. A preset's file has these in their place.
    own_words: tuple[tuple[str, str], ...] = (("timeout.total_deadline_s", "timeout_s"),)

    def __init__(self, kind: str, plan: Plan, site: Site, identity: str = "") -> None:
        self.kind = kind
        # Taken before the override, so that a preview deployment shares its baseline.
        self.identity = identity or plan.identity(kind)
        self.plan = plan.with_override(site.endpoint_override) if site.endpoint_override else plan
        self.policy = site.policy

    @cached_property
    def capabilities(self) -> Capabilities:
        transport = self.plan.transport
        return Capabilities(
            conversation=self.plan.converses,
            material=self.plan.material,
            run_log=bool(transport.response.metadata.run_log or transport.response.tool_calls),
            second_user=self.plan.second_user is not None,
            shares_state=bool(transport.lifecycle.run or transport.lifecycle.attempt),
        )

    def check_references(self, redactor: Redactor) -> None:
        read_environment(self.plan, self.policy)
        open_authenticators(self.plan, self.policy, redactor)
        read_access(self.plan, self.policy, redactor)

    def notes(self) -> list[str]:
        """What an offline check should add about the file."""
        return self.warnings()

    def warnings(self) -> list[str]:
        """What would spoil a run, though a ping is answered."""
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

    def budget_warnings(self, *, with_material: int, without_material: int) -> list[str]:
        return budget_warnings(
            self.plan, os.environ, with_material=with_material, without_material=without_material
        )

    @asynccontextmanager
    async def open(self, run: RunContext) -> AsyncIterator[Connection]:
        async with open_engine(self.plan, run, self.policy) as engine:
            yield _Connection(self, engine)

    def begin(self, attempt: Attempt, user: User) -> Conversation:
        return Conversation(attempt.id, user)

    async def send(self, engine: Engine, conversation: Conversation, turn: Turn) -> Reply:
        reply = await engine.send(conversation, turn)
        if reply.error and self.plan.preset:
            for theirs, ours in self.own_words:
                reply.detail = reply.detail.replace(theirs, ours)
        return reply

    async def end(self, conversation: Conversation) -> None:
        """Undo what was kept between turns. Also called while the run is being cancelled."""


@dataclass(frozen=True)
class _Connection:
    target: PlannedTarget
    engine: Engine

    def dialogue(self, attempt: Attempt, seen: Evidence) -> AbstractAsyncContextManager[Dialogue]:
        return _Dialogue(self.target, self.engine, attempt)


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

    def restart(self, user: User) -> None:
        self._conversations.append(self._target.begin(self._attempt, user))

    async def send(self, turn: Turn) -> Reply:
        if not self._conversations:
            self.restart("first")
        reply = await self._target.send(self._engine, self._conversations[-1], turn)
        if reply.outcome == "succeeded" and not self._engine.has_carried(turn):
            # The agent never saw the probe, so its answer must not count as a pass.
            reply.outcome, reply.error = "error", "prompt_not_bound"
            reply.detail = 'No request carried this probe. Bind a field to {"context": "prompt"}.'
        return reply
