"""Draft the request that carries a turn, and how one turn leads to the next. No I/O."""

from typing import Any

from argus.authoring.bodies import Bound, leaves, path_of
from argus.authoring.openapi.bindings import blocked, runners_up
from argus.authoring.openapi.requests import Call
from argus.authoring.openapi.routes import find_id
from argus.authoring.openapi.work import Work
from argus.authoring.vocabulary import names_conversation


def describe_submission(
    work: Work, ids: dict[str, Bound], steps: list[dict[str, Any]]
) -> dict[str, Any]:
    """The transport's `request` and `session`. May add a step that sends the message first."""
    route = work.route
    _note_prompt(work)
    call = Call(route.submit, dict(ids), route.prompts[0], is_submit=True)
    if route.carrier is not route.submit:
        message = work.requests.build(Call(route.carrier, prompt=call.prompt))
        expect = {"http_status": route.carrier.statuses}
        steps.append({"id": "add_message", "request": message, "expect": expect})
        call.prompt = None
    session = None if steps else _server_session(work, call)
    allowed = work.bindings.session is not False
    call.replays = allowed and not session and (bool(steps) or not _is_remembered(work))
    request = work.requests.build(call)
    contexts = [leaf for place, leaf in leaves(request) if place[-1] == "context"]
    if "messages" in contexts or (allowed and work.inputs.has_conversation_id and not steps):
        session = session or {"mode": "client_generated"}
    return {"request": request, "session": session}


def _note_prompt(work: Work) -> None:
    if work.bindings.prompt:
        return
    best, *others = work.route.prompts
    path = path_of(best.steps)
    text = f"The prompt goes in the {best.location} of {work.route.carrier.name}, at {path}."
    if best.assumed:
        text += " The document does not say; this is the usual form."
    text += runners_up([path_of(slot.steps) for slot in others if not slot.assumed])
    work.notes.guess("prompt", text, prompt=path)


def _is_remembered(work: Work) -> bool:
    """Where the service keeps the conversation, sending it again would double it."""
    submit = work.route.submit
    names = [*work.bindings.values, *submit.shape.required, *submit.slots.values()]
    return any(map(names_conversation, names))


def _server_session(work: Work, call: Call) -> dict[str, Any] | None:
    """An optional id that the reply returns, and that the next turn sends back."""
    submit, chosen = work.route.submit, work.bindings.session
    if chosen is False or (work.route.job and not chosen):
        return None
    for name in submit.shape.fields:
        is_open = name not in submit.shape.required and not work.inputs.key_of(name)
        fits = is_open and (name == chosen if chosen else names_conversation(name))
        if fits and (path := find_id(submit.reply.schema, name, own=False)):
            if not chosen:
                work.notes.guess("session", f"{name} continues a conversation.", session=name)
            work.notes.note("left_behind", f"Each {name} stays on the service.")
            call.fixed[name] = Bound({"context": "session_id", "missing": "omit"})
            return {"mode": "server_returned", "id_path": path}
    if chosen:
        cause = f"session must name an optional field that {submit.name} also returns."
        raise blocked("binding_unused", cause, session=False)
    return None
