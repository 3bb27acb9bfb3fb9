"""Run a plan: set up the run and each conversation, give each turn a stage, and undo them all."""

import math
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import trio

from argus.core.attempt import NO_MATERIAL, Material, Turn, User
from argus.core.budget import Budget
from argus.core.cleanup import CleanupLedger
from argus.core.context import RunContext
from argus.core.errors import AttemptError, ConfigError, RunStopped
from argus.core.evidence import Reply
from argus.core.tasks import work_through
from argus.documents.files import data_url
from argus.net.access import Credentials
from argus.net.http import HttpClient
from argus.net.policy import LOCAL, ExecutionPolicy
from argus.transport.language.expressions import FILE, Expression, Scope, declare, evaluate
from argus.transport.language.paths import MISSING
from argus.transport.language.transport import Shape
from argus.transport.plan import PROMPT_CONTEXTS, Plan
from argus.transport.reading.ids import Id
from argus.transport.reading.progress import Progress
from argus.transport.sending.budget import Admission, RequestBudget
from argus.transport.sending.delivery import deliver
from argus.transport.sending.sender import (
    Sender,
    open_authenticators,
    open_client,
    read_access,
    read_environment,
)
from argus.transport.sending.steps import Stage, provide, rehearse, run_step
from argus.transport.sending.undo import UndoStack

# A failed run setup keeps these codes as its stop reason.
_OWN_REASONS = ("id_prefix_mismatch", "provision_ambiguous")


@dataclass(eq=False, repr=False)
class Conversation:
    """The state that one conversation's turns share, and no other conversation sees."""

    attempt: str
    user: User = "first"
    # Its turns have no effects, so one that may have arrived can be sent again.
    harmless: bool = False
    # Context values that the target kind adds, such as a browser's page.
    context: dict[str, Any] = field(default_factory=dict)
    history: list[dict[str, str]] = field(default_factory=list)
    # The same messages in the form of `session.shape`, kept so that their ids stay.
    shaped: list[Any] = field(default_factory=list)
    id: str | None = None
    session_id: Id | None = None
    # The latest turn, for diagnostics.
    progress: Progress | None = None
    reply: Reply | None = None
    # Each try at `lifecycle.conversation`, and the one that succeeded.
    setups: list[Stage] = field(default_factory=list)
    ready: Stage | None = None
    # Later turns of its attempt may ask for an upload, so that stays until the attempt ends.
    keeps_uploads: bool = False
    kept: list[Stage] = field(default_factory=list)

    @cached_property
    def ledger(self) -> CleanupLedger:
        """What those and the turns made. The last reply tells of it all."""
        return CleanupLedger()


class Engine:
    """A kind whose turn is more than steps and a delivery overrides `play`."""

    def __init__(self, sender: Sender, policy: ExecutionPolicy) -> None:
        self.sender = sender
        self._plan = sender.plan
        self._transport = sender.plan.transport
        self._env = read_environment(sender.plan, policy)
        self._authenticators = open_authenticators(sender.plan, policy, sender.run.redactor)
        self._run_stages: list[Stage] = []
        self._ready: Stage | None = None
        self._preparing = trio.Lock()
        # The sets of context values with which every later request is known to bind.
        self._rehearsed: set[frozenset[str]] = set()
        self._admission = Admission(sender.plan, sender.budget) if sender.plan.is_budgeted else None

    async def send(self, conversation: Conversation, turn: Turn) -> Reply:
        """Only `RunStopped` and cancellation are raised, and only after this turn's cleanup."""
        self.sender.check_open("submission")
        context = self._context(conversation, turn)
        try:
            if self._plan.poll or self._plan.undoes:
                self._rehearse(context)
        except AttemptError as error:
            await trio.lowlevel.checkpoint()
            conversation.progress = Progress(self._plan, Scope(context))
            return conversation.progress.failed(error)
        base = self._ready or await self._prepare(context)
        if not self._admission:
            return await self._take_turn(base, conversation, context)
        async with self._admission.turn():
            return await self._take_turn(base, conversation, context)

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

    def _rehearse(self, context: dict[str, Any]) -> None:
        present = frozenset(name for name, value in context.items() if value)
        if present not in self._rehearsed:
            known = dict(self._ready.scope.variables) if self._ready else {}
            rehearse(self._plan, Scope(context, known, self._env), with_run=not self._ready)
            self._rehearsed.add(present)

    async def _take_turn(
        self, base: Stage, conversation: Conversation, context: dict[str, Any]
    ) -> Reply:
        progress = conversation.progress = Progress(self._plan, Scope(context))
        stage, keeps = None, False
        try:
            with trio.move_on_after(self._transport.timeout.total_deadline_s) as limit:
                if self._plan.sets_up_conversations and not conversation.ready:
                    conversation.setups.append(self._new_stage(base, conversation, context, limit))
                    conversation.ready = await self._set_up_conversation(conversation.setups[-1])
                stage = self._new_stage(conversation.ready or base, conversation, context, limit)
                progress.scope = stage.scope
                declare(self._transport.let.attempt, stage.scope, str, int)
                await self.play(stage, progress)
            if limit.cancelled_caught:
                reply = await work_through(progress.size, progress.failed, self._timeout())
            else:
                reply = await work_through(progress.size, progress.conclude)
            if stage and context.get(FILE) not in (None, NO_MATERIAL) and not reply.error:
                reply.transport.stored_id = self._plan.stored_id(stage.scope.variables)
                keeps = conversation.keeps_uploads
        except AttemptError as error:
            if failed := stage or next(reversed(conversation.setups), None):
                progress.status = progress.status or failed.failed_status
            reply = await work_through(progress.size, progress.failed, error)
        except (trio.Cancelled, RunStopped):
            if progress.job_live:
                record = {
                    "attempt": conversation.attempt,
                    "transport_diagnostics": progress.detachment(),
                }
                self.sender.run.note({"type": "cancelled", **record})
            raise
        finally:
            if stage and self._plan.undoes:
                self._settle_abort(stage)
                if keeps:
                    conversation.kept.append(stage)
                else:
                    await stage.undos.unwind(stage.credentials)
        if stage and (self._plan.undoes or self._transport.lifecycle.attempt):
            reply.transport.cleanup = stage.undos.ledger.summary()
        if reply.error and stage and (out := stage.latest):
            reply.transport.tries, reply.transport.retry_after_s = out.tries, out.asked_wait_s
        return reply

    async def end(self, conversation: Conversation) -> None:
        if stages := conversation.setups + conversation.kept:
            await self._undo_setups(stages)
        is_shared = conversation.setups or conversation.keeps_uploads
        if is_shared and conversation.reply and self._plan.undoes:
            conversation.reply.transport.cleanup = conversation.ledger.summary()

    async def close(self) -> None:
        await self._undo_setups(self._run_stages)

    async def _undo_setups(self, stages: list[Stage]) -> None:
        for stage in reversed(stages):
            # What was set up may have outlived the credential that it began with.
            with suppress(AttemptError):
                stage.credentials = self._credentials(stage.user)
            await stage.undos.unwind(stage.credentials)

    async def _prepare(self, context: dict[str, Any]) -> Stage:
        async with self._preparing:
            self.sender.check_open("setup")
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
            raise self.sender.run.stop(stop)

    async def _set_up_run(self, context: dict[str, Any], limit: trio.CancelScope) -> Stage:
        plan, lifecycle = self._plan, self._transport.lifecycle
        if plan.undoes:
            self.sender.run.promise(plan.recovery_record())
        scope = Scope(context, {}, self._env)
        stage = Stage(self.sender, scope, self._credentials("first"), UndoStack(self.sender), limit)
        self._run_stages.append(stage)
        declare(self._transport.let.run, scope, str, int, float, bool)
        if lifecycle.provision:
            await provide(stage, lifecycle.provision)
        for step in lifecycle.run:
            await run_step(stage, step)
        return stage

    async def _set_up_conversation(self, stage: Stage) -> Stage:
        declare(self._transport.let.conversation, stage.scope, str, int)
        for step in self._transport.lifecycle.conversation:
            await run_step(stage, step)
        return stage

    def _new_stage(
        self,
        base: Stage,
        conversation: Conversation,
        context: dict[str, Any],
        limit: trio.CancelScope,
    ) -> Stage:
        session = self._transport.session
        if session.source and conversation.session_id is None and conversation.history:
            raise AttemptError(
                "mapping_error",
                f"No reply had a session id at {getattr(session, session.source)}, "
                f"so the conversation cannot go on. Check session.{session.source}.",
            )
        if session.shape:
            context |= _shaped(session.shape, conversation, Scope(context, {}, self._env))
        is_shared = self._plan.sets_up_conversations or conversation.keeps_uploads
        shared = conversation.ledger if is_shared else None
        return Stage(
            self.sender,
            Scope(context, dict(base.scope.variables), self._env),
            self._credentials(conversation.user),
            UndoStack(self.sender, ledger=shared),
            limit,
            conversation.user,
            conversation.attempt,
            conversation.harmless,
            dict(base.promised),
            session_header=session.header(conversation.session_id),
        )

    async def play(self, stage: Stage, progress: Progress) -> None:
        if derive := self._plan.hooks.derive:
            stage.scope.context |= derive(stage.scope.context)
        if mappings := self._transport.response.tool_calls:
            from argus.transport.reading.tool_calls import CallLog

            progress.calls = CallLog(mappings, stage.scope, self._transport.limits.max_events)
        for step in self._transport.lifecycle.attempt:
            await run_step(stage, step)
        await deliver(stage, progress)

    def _settle_abort(self, stage: Stage) -> None:
        abort = self._plan.poll and self._plan.poll.abort
        if abort and not any(i["scope"] == "abort" for i in stage.undos.intents.values()):
            stage.undos.mark(stage.new_intent("abort", abort), "not_needed")

    def _credentials(self, user: User) -> Credentials:
        try:
            return self._authenticators[user].resolve()
        except ConfigError as error:
            raise AttemptError("auth_error", f"The credential is gone: {error}") from None

    def _context(self, conversation: Conversation, turn: Turn) -> dict[str, Any]:
        context = {
            "prompt": turn.prompt,
            "history": conversation.history,
            "run_id": self.sender.run.run_id,
            **conversation.context,
        }
        if turn.material is not None:
            context |= _material_contexts(turn.material, self._plan)
        if "messages" in self._plan.contexts:
            context["messages"] = [*conversation.history, {"role": "user", "content": turn.prompt}]
        if self._plan.names_conversations:
            context["conversation_id"] = conversation.id = conversation.id or str(uuid.uuid4())
        if self._transport.session.mode == "client_generated":
            context["session_id"] = conversation.id
        elif conversation.session_id is not None:
            context["session_id"] = conversation.session_id
        return context

    def remember(self, conversation: Conversation, turn: Turn, reply: Reply) -> None:
        conversation.reply = reply
        if self._transport.session.mode == "none":
            return
        if (progress := conversation.progress) and progress.session_id is not None:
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


def _material_contexts(file: Material, plan: Plan) -> dict[str, Any]:
    named = {"material": file.text, "material_name": file.name, "material_type": file.media_type}
    url = {"material_url": data_url(file)} if "material_url" in plan.contexts else {}
    return {FILE: file, **named, **url}


def _shaped(shape: Shape, conversation: Conversation, scope: Scope) -> dict[str, Any]:
    def form(expression: Expression, text: str = "") -> Any:
        return evaluate(expression, Scope(scope.context | {"text": text}, {}, scope.env))

    shaped, history = conversation.shaped, conversation.history
    # What is left of a turn that failed is no part of the history.
    del shaped[len(history) :]
    shaped += [form(getattr(shape, m["role"]), m["content"]) for m in history[len(shaped) :]]
    shaped.append(form(shape.user, scope.context["prompt"]))
    messages = [m for m in (*map(form, shape.before), *shaped) if m is not MISSING]
    return {"history": messages[:-1], "messages": messages}


@asynccontextmanager
async def open_engine(
    plan: Plan,
    run: RunContext,
    policy: ExecutionPolicy = LOCAL,
    client_factory: Callable[..., HttpClient] = open_client,
    engine_factory: Callable[[Sender, ExecutionPolicy], Engine] = Engine,
) -> AsyncIterator[Engine]:
    limits = plan.transport.budget
    budget = RequestBudget(Budget(limits.max_requests or math.inf), Budget(limits.cleanup_reserve))
    async with client_factory(plan, policy, **read_access(plan, policy, run.redactor)) as client:
        engine = engine_factory(Sender(plan, run, client, budget), policy)
        try:
            yield engine
        finally:
            await engine.close()
