"""Submit a turn, and stay with it until a rule says how it ended."""

from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import trio

from argus.core.cleanup import Intent
from argus.core.errors import AttemptError, RunStopped
from argus.net.http import Response
from argus.net.retry_after import parse_retry_after
from argus.transport.captures import capture_all
from argus.transport.expressions import Expression, Scope
from argus.transport.gate import Call
from argus.transport.guards import check_captured_ids
from argus.transport.outcomes import (
    check_expectation,
    decode,
    http_error,
    match_rule,
    unmatched,
)
from argus.transport.paths import MISSING
from argus.transport.polling import check_identity, check_location, delay_before_poll
from argus.transport.predicates import holds
from argus.transport.progress import Progress
from argus.transport.schema.delivery import Poll, Result
from argus.transport.schema.replies import SUCCESS_STATUSES
from argus.transport.stage import Stage
from argus.transport.undo import intent_record

_BUSY = (429, 503, 529)
_MAX_RETRY_WAIT_S = 60


async def deliver(stage: Stage, progress: Progress) -> None:
    """On return `progress.rule` is set. Anything else is an error."""
    if poll := stage.gate.plan.poll:
        await _Job(stage, poll, progress).run()
        return
    call, reader = stage.call("submission", progress.transport.request), None
    if stream := stage.gate.plan.stream:
        from argus.transport.streaming import StreamReader

        reader = StreamReader(stage, stream, progress)
        reader.attach(call)
    response = await _submit_patiently(stage, call, progress)
    if reader and (progress.fold or (progress.document is MISSING and response.status < 300)):
        progress.rule = reader.conclude()
        return
    rules = progress.transport.outcome
    progress.rule = match_rule(rules, response.status, progress.document, stage.scope)
    if not progress.rule:
        raise unmatched(response.status, progress.document)


async def _exchange(stage: Stage, call: Call, progress: Progress) -> Response:
    try:
        response = await stage.gate.send(call)
    except BaseException:
        if call.response:
            progress.saw(call.response.status, call.response.body, MISSING)
        raise
    document = MISSING if progress.fold else decode(response, progress.transport.response.format)
    progress.saw(response.status, response.body, document)
    return response


async def _submit_patiently(stage: Stage, call: Call, progress: Progress) -> Response:
    for retry in range(stage.gate.plan.retries):
        call.tolerated = _BUSY
        response = await _exchange(stage, call, progress)
        if response.status not in _BUSY:
            return response
        asked = parse_retry_after(response.headers.get("retry-after"), datetime.now(UTC))
        wait_s = min(0.5 * 2**retry if asked is None else asked, _MAX_RETRY_WAIT_S)
        if trio.current_time() + wait_s >= stage.deadline:
            return response
        await stage.gate.pause(wait_s, stage.deadline)
        call = replace(call, purpose="retry", tolerated=(), queued=False, response=None)
    return await _exchange(stage, call, progress)


class _Job:
    """One submission with polling. It is never submitted twice."""

    def __init__(self, stage: Stage, poll: Poll, progress: Progress) -> None:
        self._stage = stage
        self._poll = poll
        self._progress = progress
        self._before_submit = stage.scope
        self._abort: Intent | None = None

    async def run(self) -> None:
        stage, poll, progress = self._stage, self._poll, self._progress
        tapped: list[tuple[Expression, Any]] = []
        call = stage.call(
            "submission", progress.transport.request, lambda *sent: tapped.append(sent)
        )
        await stage.gate.queue(call)
        # With an abort to arm, the id of a job that is already submitted is worth a short wait.
        grace = stage.gate.run.supervisor.grace(progress.transport.timeout.cleanup_grace_s)
        async with grace if poll.abort else nullcontext():
            response = await self._submit(call, tapped)
        if progress.rule:
            return
        await self._follow(response, submitted=progress.document)
        progress.job_live = False
        if self._abort:
            stage.undos.mark(self._abort, "not_needed")
        if poll.result and progress.rule and progress.rule.outcome == "succeeded":
            await self._read_result(poll.result)

    async def _submit(self, call: Call, tapped: list[tuple[Expression, Any]]) -> Response:
        stage, poll, progress = self._stage, self._poll, self._progress
        if poll.location == "verify":
            call.check_head = lambda head: check_location(head, call.request.url)
        response = await _exchange(stage, call, progress)
        status, document = response.status, progress.document
        progress.rule = match_rule(poll.submit_outcome, status, document, stage.scope)
        if progress.rule:
            return response
        if status not in poll.submit_http_status:
            raise http_error(status, ", which is not in submit_http_status")
        if document is MISSING or poll.submit_outcome.unmatched != "accepted":
            raise unmatched(status, document)
        self._accept(call, response, tapped)
        return response

    def _accept(self, call: Call, response: Response, tapped: list[tuple[Expression, Any]]) -> None:
        stage, poll, plan = self._stage, self._poll, self._stage.gate.plan
        ids = capture_all(poll.selectors, self._progress.document, stage.scope).ids
        context = stage.scope.context | ({"run_id": ids["run_id"]} if "run_id" in ids else {})
        stage.scope = Scope(context, stage.scope.variables | ids, stage.scope.env)
        poll_url = stage.call("poll", poll.request).request.url
        if poll.location == "verify":
            try:
                check_location(response, call.request.url, poll_url)
            except RunStopped as stop:
                raise stage.gate.run.stop(stop) from None
        if plan.transport.version == 2:
            check_captured_ids(
                ids,
                submit=plan.transport.request,
                poll=poll.request,
                variables=self._before_submit.variables,
                tapped=tapped,
                run_inputs=plan.run_inputs,
            )
        self._progress.ids, self._progress.job_live = ids, True
        if poll.abort:
            self._abort = stage.bound(stage.new_intent("abort", poll.abort), poll.abort)
            stage.undos.note(intent_record(self._abort), sync=True)

    async def _follow(self, response: Response, submitted: Any) -> None:
        stage, poll, progress = self._stage, self._poll, self._progress
        rules = progress.transport.outcome
        max_polls = min(poll.max_polls, stage.gate.plan.poll_cap or poll.max_polls)
        for number in range(max_polls):
            delay = delay_before_poll(poll, response, datetime.now(UTC), first=not number)
            await stage.gate.pause(delay, stage.deadline)
            response = await _exchange(stage, self._poll_call(), progress)
            status, document = response.status, progress.document
            rule = match_rule(rules, status, document, stage.scope)
            readable = status in SUCCESS_STATUSES and document is not MISSING
            if document is not MISSING:
                self._check_identity(submitted, may_omit=not (readable or rule))
            if rule:
                progress.rule = rule
                return
            if not (readable and holds(poll.pending, document, stage.scope)):
                raise unmatched(status, document)
        raise AttemptError(
            "poll_limit", f"The job is still pending after {max_polls} polls (max_polls)."
        )

    def _check_identity(self, submitted: Any, *, may_omit: bool) -> None:
        progress = self._progress
        try:
            check_identity(
                self._poll,
                progress.document,
                submitted,
                progress.ids,
                self._before_submit,
                may_omit,
            )
        except AttemptError:
            # What another job said is no evidence about this one.
            progress.document, progress.body = MISSING, b""
            raise

    def _poll_call(self) -> Call:
        call = self._stage.call("poll", self._poll.request)
        if self._poll.location == "verify":
            call.check_head = lambda head: check_location(head, call.request.url, call.request.url)
        return call

    async def _read_result(self, result: Result) -> None:
        stage, progress = self._stage, self._progress
        response = await _exchange(stage, stage.call("poll", result.request), progress)
        if result.expect:
            check_expectation(result.expect, response.status, progress.document, stage.scope)
        elif response.status not in SUCCESS_STATUSES:
            raise http_error(response.status, " to the result request")
