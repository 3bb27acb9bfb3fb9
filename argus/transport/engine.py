"""Run a plan: set the run up once, give each turn its own stage, and undo both."""

import math
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import trio

from argus.core.attempt import Turn, User
from argus.core.context import RunContext
from argus.core.errors import AttemptError, ConfigError, RunStopped
from argus.core.evidence import Reply
from argus.net.auth import Credentials
from argus.net.http import HttpClient, Timeouts
from argus.net.policy import LOCAL, ExecutionPolicy
from argus.transport.admission import Admission
from argus.transport.budget import Budget
from argus.transport.captures import Id
from argus.transport.delivery import deliver
from argus.transport.expressions import Scope, declare
from argus.transport.gate import Gate
from argus.transport.plan import PROMPT_CONTEXTS, Plan
from argus.transport.progress import Progress
from argus.transport.provision import provide
from argus.transport.references import open_authenticators, read_access, read_environment
from argus.transport.stage import Stage
from argus.transport.steps import run_step
from argus.transport.undo import UndoStack

# A failed run setup keeps these codes as its stop reason.
_OWN_REASONS = ("id_prefix_mismatch", "provision_ambiguous")


@dataclass(slots=True)
class Conversation:
    """The state that one conversation's turns share, and no other conversation sees."""

    attempt: str
    user: User = "first"
    # Context values that the target kind adds, such as a browser's page.
    context: dict[str, Any] = field(default_factory=dict)
    history: list[dict[str, str]] = field(default_factory=list)
    id: str | None = None
    session_id: Id | None = None
    # The latest turn, for diagnostics.
    progress: Progress | None = None


def open_client(plan: Plan, policy: ExecutionPolicy, **options: Any) -> HttpClient:
    timeout = plan.transport.timeout
    timeouts = Timeouts(timeout.connect_s, timeout.read_s or math.inf, timeout.write_s)
    return HttpClient(policy.confined_to(plan.origins), timeouts=timeouts, **options)


@asynccontextmanager
async def open_engine(
    plan: Plan,
    run: RunContext,
    policy: ExecutionPolicy = LOCAL,
    client_factory: Callable[..., HttpClient] = open_client,
) -> AsyncIterator["Engine"]:
    async with client_factory(plan, policy, **read_access(plan, policy, run.redactor)) as client:
        limits = plan.transport.budget
        budget = Budget(limits.max_requests or math.inf, limits.cleanup_reserve)
        engine = Engine(Gate(plan, run, client, budget), policy)
        try:
            yield engine
        finally:
            await engine.close()


class Engine:
    def __init__(self, gate: Gate, policy: ExecutionPolicy) -> None:
        self.gate = gate
        self._plan = gate.plan
        self._transport = gate.plan.transport
        self._env = read_environment(gate.plan, policy)
        self._authenticators = open_authenticators(gate.plan, policy, gate.run.redactor)
        self._run_stages: list[Stage] = []
        self._ready: Stage | None = None
        self._preparing = trio.Lock()
        self._admission = Admission(gate.plan, gate.budget) if gate.plan.is_budgeted else None

    async def send(self, conversation: Conversation, turn: Turn) -> Reply:
        """Only `RunStopped` and cancellation are raised, and only after this turn's cleanup."""
        self.gate.check_open("submission")
        context = self._context(conversation, turn)
        base = self._ready or await self._prepare(context)
        if not self._admission:
            return await self._take_turn(base, conversation, turn, context)
        async with self._admission.turn():
            return await self._take_turn(base, conversation, turn, context)

    def has_carried(self, turn: Turn) -> bool:
        """Whether the requests of a turn that was just sent held its probe."""
        each_turn = self._plan.turn_contexts
        if not each_turn.isdisjoint(PROMPT_CONTEXTS) or (turn.material and "material" in each_turn):
            return True
        # What the run's setup binds stays as the first turn gave it.
        first = self._ready.scope.context if self._ready else {}
        probe = {"prompt": turn.prompt, "material": turn.material}
        return any(
            probe.get(name) and probe[name] == first.get(name) for name in self._plan.contexts
        )

    async def _take_turn(
        self, base: Stage, conversation: Conversation, turn: Turn, context: dict[str, Any]
    ) -> Reply:
        progress = conversation.progress = Progress(self._transport, self._plan.dialect.answer)
        stage = None
        try:
            with trio.move_on_after(self._transport.timeout.total_deadline_s) as limit:
                stage = self._new_stage(base, conversation, context, limit)
                await self._attempt(stage, progress)
            reply = (
                progress.failed(self._timeout()) if limit.cancelled_caught else progress.conclude()
            )
        except AttemptError as error:
            progress.status = progress.status or (stage.failed_status if stage else None)
            reply = progress.failed(error)
        except (trio.Cancelled, RunStopped):
            if progress.job_live:
                record = {
                    "attempt": conversation.attempt,
                    "transport_diagnostics": progress.detachment(),
                }
                self.gate.run.note({"type": "cancelled", **record})
            raise
        finally:
            if stage and self._plan.undoes:
                await self._clean_up(stage)
        if stage and (self._plan.undoes or self._transport.lifecycle.attempt):
            reply.transport.cleanup = stage.undos.ledger.summary()
        self._remember(conversation, turn, reply, progress)
        return reply

    async def close(self) -> None:
        for stage in reversed(self._run_stages):
            # A long run may have outlived the credential that it began with.
            with suppress(AttemptError):
                stage.credentials = self._credentials("first")
            await stage.undos.unwind(stage.credentials)

    async def _prepare(self, context: dict[str, Any]) -> Stage:
        async with self._preparing:
            self.gate.check_open("setup")
            if self._ready:
                return self._ready
            try:
                with trio.move_on_after(self._transport.timeout.total_deadline_s) as limit:
                    self._ready = await self._set_up_run(context, limit)
                    return self._ready
                raise self._timeout()
            except AttemptError as error:
                reason = error.code if error.code in _OWN_REASONS else "setup_failed"
                stop = RunStopped(reason, f"The run's setup failed. {error}")
            except RunStopped as stopped:
                stop = stopped
            raise self.gate.run.stop(stop)

    async def _set_up_run(self, context: dict[str, Any], limit: trio.CancelScope) -> Stage:
        plan, lifecycle = self._plan, self._transport.lifecycle
        if plan.undoes:
            self.gate.run.promise(plan.recovery_record())
        scope = Scope(context, {}, self._env)
        stage = Stage(self.gate, scope, self._credentials("first"), UndoStack(self.gate), limit)
        self._run_stages.append(stage)
        declare(self._transport.let.run, scope, str, int, float, bool)
        if lifecycle.provision:
            await provide(stage, lifecycle.provision)
        for step in lifecycle.run:
            await run_step(stage, step)
        return stage

    def _new_stage(
        self,
        base: Stage,
        conversation: Conversation,
        context: dict[str, Any],
        limit: trio.CancelScope,
    ) -> Stage:
        lost_session = conversation.session_id is None and conversation.history
        if self._transport.session.id_path and lost_session:
            raise AttemptError(
                "mapping_error",
                f"No reply had a session id at {self._transport.session.id_path}, "
                "so the conversation cannot go on. Check session.id_path.",
            )
        return Stage(
            self.gate,
            Scope(context, dict(base.scope.variables), self._env),
            self._credentials(conversation.user),
            UndoStack(self.gate),
            limit,
            conversation.user,
            conversation.attempt,
            dict(base.promised),
        )

    async def _attempt(self, stage: Stage, progress: Progress) -> None:
        declare(self._transport.let.attempt, stage.scope, str, int)
        dialect = self._plan.dialect
        if dialect.derive:
            stage.scope.context |= dialect.derive(stage.scope.context)
        if dialect.attempt:
            await dialect.attempt(stage, progress)
            return
        if mappings := self._transport.response.tool_calls:
            from argus.transport.tool_calls import CallLog

            progress.calls = CallLog(mappings, stage.scope, self._transport.limits.max_events)
        for step in self._transport.lifecycle.attempt:
            await run_step(stage, step)
        await deliver(stage, progress)

    async def _clean_up(self, stage: Stage) -> None:
        abort = self._plan.poll and self._plan.poll.abort
        if abort and not any(i["scope"] == "abort" for i in stage.undos.intents.values()):
            stage.undos.mark(stage.new_intent("abort", abort), "not_needed")
        await stage.undos.unwind(stage.credentials)

    def _credentials(self, user: User) -> Credentials:
        try:
            return self._authenticators[user].resolve()
        except ConfigError as error:
            raise AttemptError("auth_error", f"The credential is gone: {error}") from None

    def _context(self, conversation: Conversation, turn: Turn) -> dict[str, Any]:
        context = {
            "prompt": turn.prompt,
            "history": conversation.history,
            "run_id": self.gate.run.run_id,
            **conversation.context,
        }
        if turn.material is not None:
            context["material"] = turn.material.text
        if "messages" in self._plan.contexts:
            context["messages"] = [*conversation.history, {"role": "user", "content": turn.prompt}]
        client_generated = self._transport.session.mode == "client_generated"
        if client_generated or "conversation_id" in self._plan.contexts:
            context["conversation_id"] = conversation.id = conversation.id or str(uuid.uuid4())
        if client_generated:
            context["session_id"] = conversation.id
        elif conversation.session_id is not None:
            context["session_id"] = conversation.session_id
        return context

    def _remember(
        self, conversation: Conversation, turn: Turn, reply: Reply, progress: Progress
    ) -> None:
        if self._transport.session.mode == "none":
            return
        if progress.session_id is not None:
            conversation.session_id = progress.session_id
        if reply.outcome == "succeeded":
            conversation.history = [
                *conversation.history,
                {"role": "user", "content": turn.prompt},
                # Model APIs refuse an empty message.
                {"role": "assistant", "content": reply.text or "(I called a tool.)"},
            ]

    def _timeout(self) -> AttemptError:
        seconds = self._transport.timeout.total_deadline_s
        return AttemptError(
            "timeout", f"No result within {seconds:g} s (timeout.total_deadline_s)."
        )
