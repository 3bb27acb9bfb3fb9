"""Check a target without probing it: on paper, against a sample, or with one ping."""

import re
import uuid
from collections import Counter
from collections.abc import Iterator

from argus.core.attempt import Attempt, Material, Session, Turn
from argus.core.context import RunContext
from argus.core.errors import AttemptError
from argus.core.playing import play
from argus.core.slots import Values
from argus.net.http import Response
from argus.targets.base import Diagnosis
from argus.targets.loading import TargetFile
from argus.transport.language.checks import find_all
from argus.transport.language.expressions import Scope
from argus.transport.language.lifecycle import Create, Find
from argus.transport.language.paths import MISSING, plain_keys
from argus.transport.plan import Plan
from argus.transport.reading.outcomes import decode, find_answer, unmatched
from argus.transport.reading.progress import Progress
from argus.transport.sending.steps import checklist

PING = "ping"
SAMPLE_MATERIAL = "Argus validation sample."

_EVENT_STREAM = re.compile(rb"\s*(:.*\s+)?(data|event|id):")


def describe_plan(plan: Plan) -> Iterator[str]:
    transport = plan.transport
    request = transport.request
    yield f"version={transport.version} method={request.method} origin={plan.origin_of(request)}"
    auth = "request_headers" if plan.hooks.credentials else transport.auth.kind
    yield (
        f"delivery={transport.delivery.kind} auth={auth} "
        f"session={transport.session.mode} material={plan.material}"
    )
    lists = {
        "placeholders": request.template.names,
        "query": list(request.query),
        "let.run": list(transport.let.run),
        "let.conversation": list(transport.let.conversation),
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
    transport, response = plan.transport, Response(200, {}, sample)
    progress = Progress(plan, Scope())
    progress.saw(response, decode(response, transport.response.format))
    progress.rule = progress.match(transport.outcome, Scope())
    try:
        if not progress.rule:
            raise unmatched(200, progress.document)
        return Diagnosis(progress.conclude(), progress)
    except AttemptError as error:
        return Diagnosis(progress.failed(error), progress)


async def ping(
    file: TargetFile, run: RunContext, diagnosis: Diagnosis, page_url: str | None
) -> None:
    """Send one harmless turn, with all the setup and cleanup that a real run would do."""
    target = file.target
    target.diagnosis = diagnosis
    turn = Turn(PING, None if target.capabilities.material == "none" else Material(SAMPLE_MATERIAL))
    values = Values(secret=uuid.uuid4().hex)
    attempt = Attempt("validation", (Session((turn,)),), PING, values=values, page_url=page_url)
    try:
        with run.until_stopped():
            async with file.open(run) as agent:
                await play(agent, attempt, diagnosis.seen)
    finally:
        diagnosis.reply = next((exchange.reply for exchange in diagnosis.seen.exchanges), None)


def describe_diagnosis(diagnosis: Diagnosis) -> Iterator[str]:
    """Says what happened, without the answer's text or any bound value."""
    reply, progress = diagnosis.reply, diagnosis.progress
    if reply:
        facts = {
            "status": reply.transport.http_status,
            "outcome": reply.error if progress and reply.error == "target_error" else reply.outcome,
            "rule": reply.transport.rule,
            "error": reply.error,
        }
        yield " ".join(f"{name}={value}" for name, value in facts.items() if value)
    if progress and not progress.plan.hooks.answer and progress.document is not MISSING:
        path, _ = find_answer(progress.transport.response.text, progress.document, progress.scope)
        yield from [f"answer_path={path}"] if path else ()
    if progress and (keys := plain_keys(progress.document)):
        yield f"top_level_keys={','.join(keys[:20])}"
    if progress and progress.fold:
        yield f"events={progress.fold.count} ended_by={progress.fold.ending or 'nothing'}"
    if reply and reply.run_log:
        yield f"tool_calls={sum(event.type == 'tool_call' for event in reply.run_log.events)}"
    if reply:
        yield from filter(None, (reply.detail, reply.cut_off))
    if (
        progress
        and progress.response
        and not progress.fold
        and _EVENT_STREAM.match(progress.response.body[:1024])
    ):
        yield (
            "Warning: the reply is a stream of server-sent events, which is read as one text. "
            'Ask the agent for a whole reply, or use a version 2 delivery with "kind": "sse".'
        )


def describe_requests(plan: Plan, counts: Counter[str]) -> str:
    lifecycle = plan.transport.lifecycle
    shown = {
        "submission": True,
        "poll": True,
        "retry": True,
        "setup": lifecycle.run or lifecycle.conversation or lifecycle.attempt or plan.undoes,
        "cleanup": lifecycle.run or lifecycle.attempt or plan.undoes,
        "provision": lifecycle.provision,
    }
    return " ".join(f"requests.{name}={counts[name]}" for name in shown if shown[name])


def _answer_paths(plan: Plan) -> list[str]:
    if plan.hooks.answer:
        return []
    if plan.stream:
        return [str(source.path) for source in plan.stream.text]
    return list(map(str, plan.transport.response.text.paths))
