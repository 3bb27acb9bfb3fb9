"""Draft where the answer is, and the rules that say whether there is one. No I/O."""

from typing import Any

from argus.authoring.bodies import path_of
from argus.authoring.openapi.answers import CONFIDENT, Answer
from argus.authoring.openapi.bindings import STATES_EXAMPLE, blocked, runners_up
from argus.authoring.openapi.states import Machine, Predicate, find_machine, from_states
from argus.authoring.openapi.work import Work
from argus.authoring.vocabulary import USER_ROLES, noun
from argus.transport.paths import parse_path

_ANY_REPLY = Machine("$", {"succeeded": {"path": "$", "exists": True}})
_SHOWN_STATES = 20


def describe_response(work: Work) -> tuple[dict[str, Any], Predicate | None]:
    """The transport's `response`, and the condition that the agent, not the user, spoke last."""
    reader, paths = work.route.reader, work.bindings.answer
    if reader.reply.media_type in ("text/event-stream", "application/x-ndjson"):
        cause = f"{reader.name} only streams, and a draft reads whole replies. Choose another."
        raise blocked("reply_unsupported", cause, submit="POST /PATH")
    if paths:
        steps = parse_path(paths[0])
        found = (answer for answer in work.route.answers if answer.steps == steps)
        answer = next(found, Answer(steps, 0, is_text=False))
    else:
        answer = _guess_answer(work)
    text: dict[str, Any] = {"paths": paths or [answer.path]}
    if join := work.bindings.join or answer.join:
        text["join"] = join
    if not answer.is_text:
        text["cast"] = "string_or_json"
    return {"format": "json" if reader.reply.is_json else "text", "text": text}, _spoken(answer)


def describe_outcome(work: Work, spoken: Predicate | None) -> dict[str, Any]:
    """For a submit whose own reply ends the attempt."""
    submit, bound = work.route.submit, work.bindings.status
    if not (statuses := [status for status in submit.statuses if status != 202]):
        cause = f"{submit.name} only accepts a job, and no GET seems to report on it."
        raise blocked("poll_missing", cause, poll="GET /PATH/{id}")
    machine = from_states(bound) if bound else find_machine(submit.reply.schema)
    if machine and machine.documented:
        note_machine(work, machine)
    else:
        machine = _ANY_REPLY
    return {"outcome": {"rules": machine.requiring(spoken).rules(statuses)}}


def note_machine(work: Work, machine: Machine) -> None:
    if work.bindings.status:
        return
    text = f"{machine.path} tells how the job stands."
    if not machine.documented:
        text += " The document lists no states, so the usual ones count."
    if unclassified := machine.unclassified[:_SHOWN_STATES]:
        text += f" These end an attempt as an error: {', '.join(unclassified)}."
    listed = machine.states if machine.documented else None
    states = listed.model_dump(exclude_defaults=True) if listed else STATES_EXAMPLE
    work.notes.guess("status", text, status=states)


def _guess_answer(work: Work) -> Answer:
    reader = work.route.reader.name
    if not work.route.answers:
        cause = f"No field in the reply of {reader} looks like the answer."
        raise blocked("answer_missing", cause, answer="$.FIELD")
    best, *others = work.route.answers
    if not best.is_text:
        text = f"The document does not say where in {best.path} of {reader} the answer is. "
        text += "All of it is judged, with any echo of the prompt."
        work.notes.gap("answer_missing", text, answer=f"{best.path}.FIELD")
        return best
    text = f"The answer is at {best.path} in the reply of {reader}."
    if best.score < CONFIDENT:
        text += " The document hardly describes it."
    text += runners_up([answer.path for answer in others if answer.score >= CONFIDENT])
    work.notes.guess("answer", text, answer=best.path)
    return best


def _spoken(answer: Answer) -> Predicate | None:
    """In a list of messages, the newest is the prompt itself until the agent has answered."""
    ends = [index + 1 for index, step in enumerate(answer.steps) if isinstance(step, int)]
    if not ends or {"choice", "candidate"} & {noun(str(step)) for step in answer.steps}:
        return None
    # The role is on the list's item, or beside the text.
    holders = dict.fromkeys(
        [answer.steps[: ends[0]], answer.steps[: max(ends[0], len(answer.steps) - 1)]]
    )
    paths = [path_of((*holder, key)) for holder in holders for key in ("role", "type")]
    return {"not": {"any": [{"path": path, "one_of": list(USER_ROLES)} for path in paths]}}
