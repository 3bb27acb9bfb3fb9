"""Put a route, its requests and its rules together as a version 2 target."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from argus.authoring.bodies import MESSAGES, Bound, leaves, path_of
from argus.authoring.draft import RESERVE, Draft, Notes, blocked, filled
from argus.authoring.messages import every_message
from argus.authoring.openapi.access import find_auth, find_server
from argus.authoring.openapi.bindings import STATES_EXAMPLE, Bindings
from argus.authoring.openapi.document import Api, Operation
from argus.authoring.openapi.fields import CONFIDENT, Place, find_id, newest_first
from argus.authoring.openapi.requests import Inputs, RequestWriter
from argus.authoring.openapi.resources import Resources
from argus.authoring.openapi.routes import Polling, Router
from argus.authoring.openapi.shapes import SHOWN
from argus.authoring.openapi.states import Machine, Predicate
from argus.authoring.vocabulary import USER_ROLES, names_conversation, names_sender, noun, snake
from argus.core.errors import ConfigError, suggest
from argus.core.files import read_config
from argus.core.schema import field_error, validate
from argus.transport.language.paths import parse_path

_ANY_REPLY = Machine("$", {"succeeded": {"path": "$", "exists": True}})
_SHOWN_STATES = 20
_INTERVAL_S = 1
# Enough to last until the default deadline.
_MAX_POLLS = 300


def draft_target(document: Path, bindings: Path | None = None) -> Draft:
    source = str(bindings or "")
    if document.parts[:1] in (("http:",), ("https:",)):
        raise ConfigError("--openapi takes a file, and fetches nothing. Download the document.")
    # A file of only comments reads as null.
    written = read_config(bindings) if bindings else None
    settled = validate(Bindings, {} if written is None else written, source)
    return draft_from(Api(read_config(document), document.name), settled, source)


def draft_from(api: Api, bindings: Bindings, source: str = "") -> Draft:
    drafter = _Drafter(api, bindings, source)
    return Draft(drafter.transport(), f"Drafted from {api.source}.", drafter.notes)


class _Drafter:
    def __init__(self, api: Api, bindings: Bindings, source: str) -> None:
        self.bindings, self.notes, self.router = bindings, Notes(), Router(api, bindings, source)
        self.route, *others = self.router.routes()
        submit, notes = self.route.submit, self.notes
        answering = [other.submit.name for other in others if other.answers]
        self._guess("submit", submit.name, f"{submit.name} runs the agent.", answering)
        server = bindings.server.rstrip("/") if bindings.server else find_server(submit, notes)
        given = bindings.auth.model_dump(exclude_unset=True) if bindings.auth else None
        self.auth = given or find_auth(api, submit, notes)
        self.inputs = Inputs(server, self.auth, bindings.values, notes)

    def transport(self) -> dict[str, Any]:
        resources = Resources(self.router, self.inputs)
        submission = self._submission(resources.provide(self.route.submit), resources.steps)
        response, spoken = self._response()
        undoes = any("undo" in step for step in resources.steps)
        if polling := self.route.polling:
            ending = self._polling(polling, submission["request"], spoken)
            if not undoes:
                self.notes.note("left_behind", "Each finished job stays on the service.")
        else:
            ending = self._outcome(spoken)
        self._refuse_unused()
        self._note_unresolved()
        return filled(
            version=2,
            auth=self.auth,
            let=filled(**self.inputs.let),
            lifecycle=filled(attempt=resources.steps),
            **submission,
            response=response,
            **ending,
            budget=RESERVE if undoes or "abort" in ending.get("delivery", ()) else None,
        )

    def _guess(self, key: str, value: Any, text: str, others: Sequence[str] = ()) -> None:
        """Note a choice, unless the binding `key` made it."""
        if not getattr(self.bindings, key):
            also = f" Also possible: {', '.join(others[:3])}." if others else ""
            self.notes.guess(key, text + also, **{key: value})

    def _write(self, operation: Operation, fixed: dict[str, Any]) -> dict[str, Any]:
        return RequestWriter(self.inputs, operation, fixed).write()

    def _submission(self, fixed: dict[str, Bound], steps: list[dict[str, Any]]) -> dict[str, Any]:
        """The transport's `request` and `session`. May add a step that sends the message first."""
        route, submit = self.route, self.route.submit
        best, *others = route.prompts
        text = f"The prompt goes in the {best.location} of {route.carrier.name}, at {best.path}."
        if best.assumed:
            text += " The document does not say; this is the usual form."
        self._guess("prompt", best.path, text, [each.path for each in others if not each.assumed])
        prompt: Place | None = best
        if route.carrier is not submit:
            message = RequestWriter(self.inputs, route.carrier, prompt=prompt).write()
            expect = {"http_status": route.carrier.statuses}
            steps.append({"id": "add_message", "request": message, "expect": expect})
            prompt = None
        session = None if steps else self._server_session(fixed)
        allowed = self.bindings.session is not False
        # Where the service keeps the conversation, sending it again would double it.
        names = [*self.bindings.values, *submit.shape.required, *submit.placeholders.values()]
        is_remembered = not steps and any(names_conversation(n) or names_sender(n) for n in names)
        replays = allowed and not session and not is_remembered
        writer = RequestWriter(self.inputs, submit, fixed, prompt, is_submit=True, replays=replays)
        request = writer.write()
        contexts = [leaf for place, leaf in leaves(request) if place[-1] == "context"]
        if "messages" in contexts or (allowed and self.inputs.has_conversation_id and not steps):
            session = session or {"mode": "client_generated"}
        return {"request": request, "session": session}

    def _server_session(self, fixed: dict[str, Bound]) -> dict[str, Any] | None:
        """An optional id that the reply returns, and that the next turn sends back."""
        submit, chosen = self.route.submit, self.bindings.session
        if chosen is False or (self.route.polling and not chosen):
            return None
        for name in submit.shape.fields:
            # An example does not tell which of its fields may be left out.
            is_optional = name not in submit.shape.required or submit.shape.get(SHOWN)
            is_open = is_optional and name not in fixed and not self.inputs.key_of(name)
            fits = is_open and (name == chosen if chosen else names_conversation(name))
            if fits and (path := find_id(submit.reply.schema, name, own=False)):
                self._guess("session", name, f"{name} continues a conversation.")
                self.notes.note("left_behind", f"Each {name} stays on the service.")
                fixed[name] = Bound({"context": "session_id", "missing": "omit"})
                return {"mode": "server_returned", "id_path": path}
        if chosen:
            cause = f"session must name an optional field that {submit.name} also returns."
            raise blocked("binding_unused", cause, session=False)
        return None

    def _response(self) -> tuple[dict[str, Any], Predicate | None]:
        """The transport's `response`, and the condition that the agent spoke last."""
        reader, paths = self.route.reader, self.bindings.answer
        if reader.reply.media_type in ("text/event-stream", "application/x-ndjson"):
            cause = f"{reader.name} only streams, and a draft reads whole replies. Choose another."
            raise blocked("reply_unsupported", cause, submit="POST /PATH")
        if paths:
            steps = parse_path(paths[0])
            found = (answer for answer in self.route.answers if answer.steps == steps)
            answer = next(found, Place(steps, 0, is_text=False))
        else:
            answer = self._guess_answer()
        reads_all = answer.is_text or bool(paths)
        places = map(parse_path, paths or [answer.path])
        text: dict[str, Any] = {
            "paths": [every_message(p) if reads_all else path_of(p) for p in places]
        }
        if join := self.bindings.join or answer.join:
            text["join"] = join
        if not answer.is_text:
            text["cast"] = "string_or_json"
        return {"format": "json" if reader.reply.is_json else "text", "text": text}, _spoken(answer)

    def _outcome(self, spoken: Predicate | None) -> dict[str, Any]:
        """For a submit whose own reply ends the attempt."""
        submit = self.route.submit
        if not (statuses := [status for status in submit.statuses if status != 202]):
            cause = f"{submit.name} only accepts a job, and no GET seems to report on it."
            raise blocked("poll_missing", cause, poll="GET /PATH/{id}")
        machine = self.router.machine(submit)
        if machine and machine.documented:
            self._note_machine(machine)
        else:
            machine = _ANY_REPLY
        return {"outcome": {"rules": machine.requiring(spoken).rules(statuses)}}

    def _note_machine(self, machine: Machine) -> None:
        text = f"{machine.path} tells how the job stands."
        if not machine.documented:
            text += " The document lists no states, so the usual ones count."
        if unclassified := machine.unclassified[:_SHOWN_STATES]:
            text += f" These end an attempt as an error: {', '.join(unclassified)}."
        self._guess("status", (machine.documented and machine.states) or STATES_EXAMPLE, text)

    def _guess_answer(self) -> Place:
        reader = self.route.reader.name
        if not self.route.answers:
            cause = f"No field in the reply of {reader} looks like the answer."
            raise blocked("answer_missing", cause, answer="$.FIELD")
        best, *others = self.route.answers
        if not best.is_text:
            text = f"The document does not say where in {best.path} of {reader} the answer is. "
            text += "All of it is judged, with any echo of the prompt."
            self.notes.gap("answer_missing", text, answer=f"{best.path}.FIELD")
            return best
        text = f"The answer is at {best.path} in the reply of {reader}."
        if best.score < CONFIDENT:
            text += " The document hardly describes it."
        self._guess("answer", best.path, text, [a.path for a in others if a.score >= CONFIDENT])
        return best

    def _polling(
        self, polling: Polling, request: dict[str, Any], spoken: Predicate | None
    ) -> dict[str, Any]:
        """The transport's `outcome` and `delivery`. `request` is the drafted submit."""
        submit, reader, poll = self.route.submit, self.route.reader, polling.poll
        self._guess("poll", poll.name, f"{poll.name} reports on the job.")
        self._refuse_client_named(polling, request)
        selectors, ids = self._capture_ids(polling)
        if not polling.machine or "pending" not in polling.machine.when:
            cause = f"The reply of {poll.name} shows no running and finished states."
            raise blocked("status_missing", cause, status=STATES_EXAMPLE)
        self._note_machine(polling.machine)
        machine = polling.machine.requiring(spoken if reader is poll else None)
        # A job that ends at once is still polled, unless the submit's reply has all of a poll's.
        has_all = poll.reply.schema.fields.keys() <= submit.reply.schema.fields.keys()
        at_submit = machine.rules(submit.statuses, with_success=reader is poll and has_all)
        delivery = {
            "kind": "poll",
            "ids": selectors,
            "request": self._write(poll, ids),
            "pending": machine.when["pending"],
            "interval_s": _INTERVAL_S,
            "max_polls": _MAX_POLLS,
            "submit_http_status": submit.statuses,
            "submit_outcome": {"rules": at_submit},
            **({} if reader is poll else self._result(ids, spoken)),
            **self._abort(polling, ids),
        }
        return {"outcome": {"rules": machine.rules(poll.statuses)}, "delivery": delivery}

    def _refuse_client_named(self, polling: Polling, request: dict[str, Any]) -> None:
        if not polling.ids:
            cause = f"{polling.poll.name} takes no id of a new job."
            raise blocked("poll_id_binding_missing", cause, poll="GET /PATH/{id}")
        body = request.get("body", {}).get("json", {})
        sent = {*request.get("query", ()), *(name for name in body if _is_scalar(body[name]))}
        if clash := sent & {polling.own_id, "run_id"}:
            cause = f"{self.route.submit.name} sends {min(clash)}, so the client names the job, "
            cause += "and a draft cannot tell that it is new. "
            mend = "Take it out of values, or write the target by hand."
            raise blocked("poll_id_binding_missing", cause + mend)

    def _capture_ids(self, polling: Polling) -> tuple[dict[str, Any], dict[str, Bound]]:
        """The selectors by variable, and the variables by parameter."""
        selectors, variables = {}, {}
        for name, path in polling.ids.items():
            if bound := self.bindings.ids.get(name):
                selector = bound.model_dump(exclude_unset=True)
            elif path:
                selector = {"path": path}
                text = f"{name} is at {path} in the submit's reply."
                self.notes.guess("id", text, ids={name: path})
            else:
                cause = f"The reply of {self.route.submit.name} shows no {name} to poll with."
                raise blocked("poll_id_binding_missing", cause, ids={name: "$.FIELD"})
            is_own = name == polling.own_id
            variables[name] = "run_id" if is_own else self.inputs.variable(name, "job_")
            selectors[variables[name]] = selector
        self.inputs.in_paths |= {key: variables[name] for key, name in polling.in_path.items()}
        return selectors, {name: Bound({"var": variable}) for name, variable in variables.items()}

    def _result(self, ids: dict[str, Bound], spoken: Predicate | None) -> dict[str, Any]:
        reader = self.route.reader
        self._guess("result", reader.name, f"{reader.name} has the answer.")
        request = self._write(reader, ids | newest_first(reader))
        expect = {"http_status": reader.statuses} | ({"when": spoken} if spoken else {})
        return {"result": {"request": request, "expect": expect}}

    def _abort(self, polling: Polling, ids: dict[str, Bound]) -> dict[str, Any]:
        if not (abort := self.router.abort(polling)):
            self.notes.note("left_behind", "A job that outlasts its deadline is not stopped.")
            return {}
        self._guess("abort", abort.name, f"{abort.name} stops an unfinished job.")
        # Services differ from their documents most in how they say "done" with no content.
        expect = {"http_status": sorted({*abort.statuses, 200, 202, 204})}
        return {"abort": {"request": self._write(abort, ids), "expect": expect}}

    def _refuse_unused(self) -> None:
        """A binding that changed nothing is most likely misspelt."""
        bindings, submit, polling = self.bindings, self.route.submit, self.route.polling
        for key in bindings.values:
            if key not in self.inputs.used:
                known = {*submit.shape.fields, *submit.parameters("query")}
                near = suggest(key, sorted({*known, *submit.placeholders.values()} - {key}))
                mend = near or 'For a field it does not describe, write "$.name".'
                cause = f"is no input of {submit.name}, or is where the prompt goes. {mend}"
                raise field_error(self.router.source, ("values", key), cause)
        for key in bindings.ids:
            if not polling or key not in polling.ids:
                cause = "is no id that the poll takes. Check poll."
                raise field_error(self.router.source, ("ids", key), cause)
        for key in ("result", "abort"):
            if getattr(bindings, key) and not polling:
                raise field_error(self.router.source, (key,), "goes only with polling. Add poll.")

    def _note_unresolved(self) -> None:
        if unresolved := sorted(self.router.api.references.unresolved):
            # Only its end, since a URL may hold a credential.
            first = snake(unresolved[0].partition("?")[0].rpartition("/")[2])
            self.notes.note(
                "ref_unresolved",
                f'{len(unresolved)} $ref, such as "{first}", lead outside the document or nowhere, '
                "and were not read. Bundle the document into one file.",
            )


def _spoken(answer: Place) -> Predicate | None:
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


def _is_scalar(value: dict[str, Any]) -> bool:
    nested = "object" in value or "array" in value or value == MESSAGES.expression
    return not nested and not isinstance(value.get("literal"), dict | list)
