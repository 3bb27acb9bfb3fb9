"""Check a planned target without probing it: on paper, against a sample, or with one ping."""

import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from argus.core.attempt import Attempt, Material, Session, Turn
from argus.core.context import RunContext
from argus.core.errors import AttemptError, RunStopped
from argus.core.evidence import Evidence, Reply
from argus.core.slots import Values
from argus.core.target import Target
from argus.net.http import Response
from argus.targets.planned import PlannedTarget
from argus.transport.budget import Budget
from argus.transport.engine import open_engine
from argus.transport.expressions import Scope
from argus.transport.mapping import first_present
from argus.transport.outcomes import decode, match_rule, unmatched
from argus.transport.paths import MISSING, plain_keys
from argus.transport.plan import Plan
from argus.transport.progress import Progress
from argus.transport.provision import checklist
from argus.transport.schema.lifecycle import Create, Find
from argus.transport.walk import find_all

PING = "ping"
SAMPLE_MATERIAL = "Argus validation sample."
MAX_POLLS = 100

_EVENT_STREAM = re.compile(rb"\s*(:.*\s+)?(data|event|id):")


@dataclass
class Diagnosis:
    """Filled as the check goes, so that a stop or a signal still leaves what was learnt."""

    reply: Reply | None = None
    progress: Progress | None = None
    budget: Budget | None = None
    warnings: list[str] = field(default_factory=list)


def describe_plan(plan: Plan) -> Iterator[str]:
    transport = plan.transport
    request = transport.request
    yield f"version={transport.version} method={request.method} origin={plan.origin_of(request)}"
    auth = "request_headers" if plan.dialect.credentials else transport.auth.kind
    yield (
        f"delivery={transport.delivery.kind} auth={auth} "
        f"session={transport.session.mode} material={plan.material}"
    )
    lists = {
        "placeholders": request.template.names,
        "query": list(request.query),
        "let.run": list(transport.let.run),
        "let.attempt": list(transport.let.attempt),
        "steps": [find.id for _, find in find_all(Find, transport)]
        + [step.id for _, step in find_all(Create, transport)],
        "response.paths": _answer_paths(plan),
    }
    yield from (f"{name}={','.join(values)}" for name, values in lists.items() if values)
    if transport.lifecycle.provision:
        yield from checklist(transport.lifecycle.provision)


def check_sample(plan: Plan, sample: bytes) -> Diagnosis:
    """Apply the outcome rules and answer paths to a saved HTTP 200 reply."""
    transport, progress = plan.transport, Progress(plan.transport, plan.dialect.answer)
    progress.saw(200, sample, decode(Response(200, {}, sample), transport.response.format))
    progress.rule = match_rule(transport.outcome, 200, progress.document, Scope())
    try:
        if not progress.rule:
            raise unmatched(200, progress.document)
        return Diagnosis(progress.conclude(), progress)
    except AttemptError as error:
        return Diagnosis(progress.failed(error), progress)


async def ping(target: Target, run: RunContext, diagnosis: Diagnosis) -> None:
    """Send one harmless turn, with all the setup and cleanup that a real run would do."""
    turn = Turn(PING, None if target.capabilities.material == "none" else Material(SAMPLE_MATERIAL))
    attempt = Attempt(
        "validation", (Session((turn,)),), PING, values=Values(secret=uuid.uuid4().hex)
    )
    try:
        if isinstance(target, PlannedTarget):
            await _ping_plan(target, attempt, run, diagnosis)
            return
        async with target.open(run) as connection, connection.dialogue(attempt, Evidence()) as talk:
            talk.restart("first")
            diagnosis.reply = await talk.send(turn)
    except RunStopped as stop:
        run.stop(stop)


def describe_diagnosis(diagnosis: Diagnosis) -> Iterator[str]:
    """Says what happened, without the answer's text or any bound value."""
    reply, progress = diagnosis.reply, diagnosis.progress
    if reply:
        outcome = progress.rule.outcome if progress and progress.rule else reply.outcome
        facts = {
            "status": reply.transport.http_status,
            "outcome": "error" if reply.error and outcome != "target_error" else outcome,
            "rule": reply.transport.rule,
            "error": reply.error,
        }
        yield " ".join(f"{name}={value}" for name, value in facts.items() if value)
    if (
        progress
        and not progress.read_answer
        and progress.document is not MISSING
        and (path := first_present(progress.transport.response.text.paths, progress.document)[0])
    ):
        yield f"answer_path={path}"
    if progress and (keys := plain_keys(progress.document)):
        yield f"top_level_keys={','.join(keys[:20])}"
    if progress and progress.fold:
        yield f"events={progress.fold.count} ended_by={progress.fold.ending or 'nothing'}"
    if progress and progress.calls:
        yield f"tool_calls={len(progress.calls.events())}"
    if reply and reply.detail:
        yield reply.detail
    if progress and not progress.fold and _EVENT_STREAM.match(progress.body[:1024]):
        yield (
            "Warning: the reply is a stream of server-sent events, which is read as one text. "
            'Ask the agent for a whole reply, or use a version 2 delivery with "kind": "sse".'
        )
    yield from diagnosis.warnings


def describe_requests(plan: Plan, budget: Budget) -> str:
    lifecycle = plan.transport.lifecycle
    shown = {
        "submission": True,
        "poll": True,
        "retry": True,
        "setup": lifecycle.run or lifecycle.attempt or plan.undoes,
        "cleanup": lifecycle.run or lifecycle.attempt or plan.undoes,
        "provision": lifecycle.provision,
    }
    counts = {str(purpose): count for purpose, count in budget.counts.items()}
    return " ".join(f"requests.{name}={counts.get(name, 0)}" for name in shown if shown[name])


async def _ping_plan(
    target: PlannedTarget, attempt: Attempt, run: RunContext, diagnosis: Diagnosis
) -> None:
    plan = replace(target.plan, poll_cap=MAX_POLLS)
    diagnosis.warnings = target.warnings()
    async with open_engine(plan, run, target.policy) as engine:
        diagnosis.budget = engine.gate.budget
        conversation = target.begin(attempt, "first")
        try:
            diagnosis.reply = await target.send(engine, conversation, attempt.sessions[0].turns[0])
        finally:
            diagnosis.progress = conversation.progress
            await target.end(conversation)


def _answer_paths(plan: Plan) -> list[str]:
    if plan.stream:
        return [source.path for source in plan.stream.text]
    return [] if plan.dialect.answer else plan.transport.response.text.paths
