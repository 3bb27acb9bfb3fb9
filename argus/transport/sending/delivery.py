"""Submit a turn, and stay with it until a rule says how it ended."""

from contextlib import nullcontext
from typing import Any

from argus.core.cleanup import Intent, intent_record
from argus.core.errors import AttemptError, RunStopped
from argus.core.tasks import work_through
from argus.net.http import Response
from argus.transport.language.delivery import Poll, Result
from argus.transport.language.expressions import Expression, Scope, holds
from argus.transport.language.paths import MISSING
from argus.transport.language.replies import SUCCESS_STATUSES
from argus.transport.reading.ids import (
    capture_all,
    check_captured_ids,
    check_identity,
    check_location,
    delay_before_poll,
)
from argus.transport.reading.outcomes import (
    check_expectation,
    decode,
    http_error,
    unmatched,
)
from argus.transport.reading.progress import Progress
from argus.transport.sending.sender import Outgoing
from argus.transport.sending.steps import Stage


async def deliver(stage: Stage, progress: Progress) -> None:
    """On return `progress.rule` is set. Anything else is an error."""
    if poll := stage.sender.plan.poll:
        await _Polling(stage, poll, progress).run()
        return
    request, reader = progress.transport.request, None
    if rewrite := stage.sender.plan.hooks.request:
        request = rewrite(request, stage.scope.context)
    out = stage.outgoing("submission", request)
    if stream := stage.sender.plan.stream:
        from argus.transport.sending.streaming import StreamReader

        reader = StreamReader(stage, stream, progress)
        reader.attach(out)
    response = await _exchange(stage, out, progress)
    if reader and (progress.fold or (progress.document is MISSING and response.status < 300)):
        progress.rule = reader.conclude()
        return
    rules = progress.transport.outcome
    progress.rule = progress.match(rules, stage.scope)
    if not progress.rule:
        raise unmatched(response.status, progress.document)


async def _exchange(stage: Stage, out: Outgoing, progress: Progress) -> Response:
    if out.purpose == "submission":
        progress.sent = out.request.body
    try:
        response = await stage.sender.send(out)
    except BaseException:
        if out.response:
            progress.saw(out.response, MISSING)
        raise

    def read() -> None:
        body_format = progress.transport.response.format
        progress.saw(response, MISSING if progress.fold else decode(response, body_format))

    await work_through(len(response.body), read)
    if progress.session_id is not None:
        stage.session_header |= progress.transport.session.header(progress.session_id)
    return response


class _Polling:
    """One submission with polling. A job that was accepted is never submitted again."""

    def __init__(self, stage: Stage, poll: Poll, progress: Progress) -> None:
        self._stage = stage
        self._poll = poll
        self._progress = progress
        self._before_submit = stage.scope
        self._abort: Intent | None = None

    async def run(self) -> None:
        stage, poll, progress = self._stage, self._poll, self._progress
        tapped: list[tuple[Expression, Any]] = []
        out = stage.outgoing(
            "submission", progress.transport.request, lambda *sent: tapped.append(sent)
        )
        await stage.sender.queue(out)
        # With an abort to arm, the id of a job that is already submitted is worth a short wait.
        grace = stage.sender.run.supervisor.grace(progress.transport.timeout.cleanup_grace_s)
        async with grace if poll.abort else nullcontext():
            response = await self._submit(out, tapped)
        if progress.rule:
            return
        await self._follow(response, submitted=progress.document)
        progress.job_live = False
        if self._abort:
            stage.undos.mark(self._abort, "not_needed")
        if poll.result and progress.rule and progress.rule.outcome == "succeeded":
            await self._read_result(poll.result)

    async def _submit(self, out: Outgoing, tapped: list[tuple[Expression, Any]]) -> Response:
        stage, poll, progress = self._stage, self._poll, self._progress
        if poll.location == "verify":
            out.check_head = lambda head: check_location(head, out.request.url)
        response = await _exchange(stage, out, progress)
        status, document = response.status, progress.document
        progress.rule = progress.match(poll.submit_outcome, stage.scope)
        if progress.rule:
            return response
        if status not in poll.submit_http_status:
            raise http_error(status, ", which is not in submit_http_status")
        if document is MISSING or poll.submit_outcome.unmatched != "accepted":
            raise unmatched(status, document)
        self._accept(out, response, tapped)
        return response

    def _accept(
        self, out: Outgoing, response: Response, tapped: list[tuple[Expression, Any]]
    ) -> None:
        stage, poll, plan = self._stage, self._poll, self._stage.sender.plan
        ids = capture_all(poll.selectors, self._progress.document, stage.scope).ids
        context = stage.scope.context | ({"run_id": ids["run_id"]} if "run_id" in ids else {})
        stage.scope = Scope(context, stage.scope.variables | ids, stage.scope.env)
        poll_url = stage.outgoing("poll", poll.request).request.url
        if poll.location == "verify":
            try:
                check_location(response, out.request.url, poll_url)
            except RunStopped as stop:
                raise stage.sender.run.stop(stop) from None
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
        max_polls = min(poll.max_polls, stage.sender.plan.poll_cap or poll.max_polls)
        for number in range(max_polls):
            delay = delay_before_poll(poll, response, first=not number)
            await stage.sender.pause(delay, stage.limit.deadline)
            response = await _exchange(stage, self._poll_out(), progress)
            status, document = response.status, progress.document
            rule = progress.match(rules, stage.scope)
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
            progress.document, progress.response = MISSING, None
            raise

    def _poll_out(self) -> Outgoing:
        out = self._stage.outgoing("poll", self._poll.request)
        if self._poll.location == "verify":
            out.check_head = lambda head: check_location(head, out.request.url, out.request.url)
        return out

    async def _read_result(self, result: Result) -> None:
        stage, progress = self._stage, self._progress
        response = await _exchange(stage, stage.outgoing("poll", result.request), progress)
        if result.expect:
            check_expectation(result.expect, response.status, progress.document, stage.scope)
        elif response.status not in SUCCESS_STATUSES:
            raise http_error(response.status, " to the result request")
