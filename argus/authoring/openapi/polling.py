"""Draft how a job is followed, read and stopped. No I/O."""

from typing import Any

from argus.authoring.bodies import MESSAGES, Bound
from argus.authoring.openapi.answers import newest_first
from argus.authoring.openapi.bindings import STATES_EXAMPLE, blocked
from argus.authoring.openapi.replies import note_machine
from argus.authoring.openapi.requests import Call
from argus.authoring.openapi.routes import Job
from argus.authoring.openapi.states import Predicate
from argus.authoring.openapi.work import Work

_INTERVAL_S = 1
# Enough to last until the default deadline.
_MAX_POLLS = 300


def describe_polling(
    work: Work, job: Job, request: dict[str, Any], spoken: Predicate | None
) -> dict[str, Any]:
    """The transport's `outcome` and `delivery`. `request` is the drafted submit."""
    submit, reader = work.route.submit, work.route.reader
    if not work.bindings.poll:
        work.notes.guess("poll", f"{job.poll.name} reports on the job.", poll=job.poll.name)
    _refuse_client_named(work, job, request)
    selectors, ids = _capture_ids(work, job)
    if not job.machine or "pending" not in job.machine.when:
        cause = f"The reply of {job.poll.name} shows no running and finished states."
        raise blocked("status_missing", cause, status=STATES_EXAMPLE)
    note_machine(work, job.machine)
    machine = job.machine.requiring(spoken if reader is job.poll else None)
    # A job that ends at once is still polled, unless the submit's reply has all that a poll has.
    has_all = job.poll.reply.schema.fields.keys() <= submit.reply.schema.fields.keys()
    at_submit = machine.rules(submit.statuses, with_success=reader is job.poll and has_all)
    delivery = {
        "kind": "poll",
        "ids": selectors,
        "request": work.requests.build(Call(job.poll, ids)),
        "pending": machine.when["pending"],
        "interval_s": _INTERVAL_S,
        "max_polls": _MAX_POLLS,
        "submit_http_status": submit.statuses,
        "submit_outcome": {"rules": at_submit},
        **({} if reader is job.poll else _result(work, ids, spoken)),
        **_abort(work, job, ids),
    }
    return {"outcome": {"rules": machine.rules(job.poll.statuses)}, "delivery": delivery}


def _refuse_client_named(work: Work, job: Job, request: dict[str, Any]) -> None:
    if not job.ids:
        cause = f"{job.poll.name} takes no id of a new job."
        raise blocked("poll_id_binding_missing", cause, poll="GET /PATH/{id}")
    body = request.get("body", {}).get("json", {})
    sent = {*request.get("query", ()), *(name for name in body if _is_scalar(body[name]))}
    if clash := sent & {job.own_id, "run_id"}:
        raise blocked(
            "poll_id_binding_missing",
            f"{work.route.submit.name} sends {min(clash)}, so the client names the job, and a "
            "draft cannot tell that it is new. Take it out of values, or write the target by hand.",
        )


def _capture_ids(work: Work, job: Job) -> tuple[dict[str, Any], dict[str, Bound]]:
    """The selectors by variable, and the variables by parameter."""
    selectors, variables = {}, {}
    for name, path in job.ids.items():
        if bound := work.bindings.ids.get(name):
            selector = bound.model_dump(exclude_unset=True)
        elif path:
            selector = {"path": path}
            work.notes.guess("id", f"{name} is at {path} in the submit's reply.", ids={name: path})
        else:
            cause = f"The reply of {work.route.submit.name} shows no {name} to poll with."
            raise blocked("poll_id_binding_missing", cause, ids={name: "$.FIELD"})
        variables[name] = "run_id" if name == job.own_id else work.inputs.variable(name, "job_")
        selectors[variables[name]] = selector
    for slot, name in job.poll.slots.items():
        if slot not in work.route.submit.slots:
            work.requests.slots[slot] = variables[name]
    return selectors, {name: Bound({"var": variable}) for name, variable in variables.items()}


def _result(work: Work, ids: dict[str, Bound], spoken: Predicate | None) -> dict[str, Any]:
    reader = work.route.reader
    if not work.bindings.result:
        work.notes.guess("result", f"{reader.name} has the answer.", result=reader.name)
    request = work.requests.build(Call(reader, ids | newest_first(reader)))
    expect = {"http_status": reader.statuses} | ({"when": spoken} if spoken else {})
    return {"result": {"request": request, "expect": expect}}


def _abort(work: Work, job: Job, ids: dict[str, Bound]) -> dict[str, Any]:
    if not (abort := work.router.abort(job)):
        work.notes.note("left_behind", "A job that outlasts its deadline is not stopped.")
        return {}
    if not work.bindings.abort:
        work.notes.guess("abort", f"{abort.name} stops an unfinished job.", abort=abort.name)
    # Services differ from their documents most in how they say "done" with no content.
    expect = {"http_status": sorted({*abort.statuses, 200, 202, 204})}
    return {"abort": {"request": work.requests.build(Call(abort, ids)), "expect": expect}}


def _is_scalar(value: dict[str, Any]) -> bool:
    nested = "object" in value or "array" in value or value == MESSAGES.expression
    return not nested and not isinstance(value.get("literal"), dict | list)
