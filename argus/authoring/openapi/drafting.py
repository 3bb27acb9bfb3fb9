"""Put a route, its requests and its rules together as a version 2 target."""

from pathlib import Path
from typing import Any

from argus.authoring.draft import Draft
from argus.authoring.openapi.access import find_auth, find_server
from argus.authoring.openapi.bindings import Bindings, Notes, runners_up
from argus.authoring.openapi.document import Api
from argus.authoring.openapi.inputs import Inputs
from argus.authoring.openapi.polling import describe_polling
from argus.authoring.openapi.replies import describe_outcome, describe_response
from argus.authoring.openapi.requests import Requests
from argus.authoring.openapi.resources import Resources
from argus.authoring.openapi.routes import Router
from argus.authoring.openapi.submission import describe_submission
from argus.authoring.openapi.work import Work
from argus.authoring.vocabulary import snake
from argus.core.errors import ConfigError, suggest
from argus.core.files import read_config
from argus.core.schema import field_error, validate


def draft_target(document: Path, bindings: Path | None = None) -> Draft:
    source = str(bindings or "")
    if document.parts[:1] in (("http:",), ("https:",)):
        raise ConfigError("--openapi takes a file, and fetches nothing. Download the document.")
    # A file of only comments reads as null.
    written = read_config(bindings) if bindings else None
    settled = validate(Bindings, {} if written is None else written, source)
    work, auth = _begin(Api(read_config(document), document.name), settled, source)
    resources = Resources(work)
    submission = describe_submission(work, resources.provide(), resources.steps)
    response, spoken = describe_response(work)
    if job := work.route.job:
        ending = describe_polling(work, job, submission["request"], spoken)
        if not any("undo" in step for step in resources.steps):
            work.notes.note("left_behind", "Each finished job stays on the service.")
    else:
        ending = describe_outcome(work, spoken)
    _refuse_unused(work, source)
    _note_unresolved(work)
    transport = {
        "version": 2,
        "auth": auth,
        "let": {level: names for level, names in work.inputs.let.items() if names},
        "lifecycle": {"attempt": resources.steps} if resources.steps else None,
        **submission,
        "response": response,
        **ending,
    }
    return Draft(transport, f"Drafted from {document.name}.", work.notes.all())


def _begin(api: Api, bindings: Bindings, source: str) -> tuple[Work, dict[str, Any]]:
    """Choose the route, the server and the `auth` object."""
    notes, router = Notes(), Router(api, bindings, source)
    route, *others = router.routes()
    submit = route.submit
    if not bindings.submit:
        answering = [other.submit.name for other in others if other.answers]
        text = f"{submit.name} runs the agent." + runners_up(answering)
        notes.guess("submit", text, submit=submit.name)
    server = bindings.server.rstrip("/") if bindings.server else find_server(submit, notes)
    given = bindings.auth.model_dump(exclude_unset=True) if bindings.auth else None
    auth = given or find_auth(api, submit, notes)
    secret_headers = {header["name"].lower() for header in auth.get("headers", ())}
    inputs = Inputs(bindings.values, notes)
    requests = Requests(server, inputs, notes, secret_headers)
    return Work(api, bindings, router, route, inputs, requests, notes), auth


def _refuse_unused(work: Work, source: str) -> None:
    """A binding that changed nothing is most likely misspelt."""
    bindings, submit, job = work.bindings, work.route.submit, work.route.job
    if key := next((key for key in bindings.values if key not in work.inputs.used), None):
        known = {*submit.shape.fields, *submit.parameters("query"), *submit.slots.values()} - {key}
        mend = suggest(key, sorted(known)) or 'For a field it does not describe, write "$.name".'
        cause = f"is no input of {submit.name}, or is where the prompt goes. {mend}"
        raise field_error(source, ("values", key), cause)
    if key := next((key for key in bindings.ids if not job or key not in job.ids), None):
        raise field_error(source, ("ids", key), "is no id that the poll takes. Check poll.")
    if not job and (key := "result" if bindings.result else "abort" if bindings.abort else None):
        raise field_error(source, (key,), "goes only with polling. Add poll.")


def _note_unresolved(work: Work) -> None:
    if unresolved := sorted(work.api.references.unresolved):
        # Only its end, since a URL may hold a credential.
        first = snake(unresolved[0].partition("?")[0].rpartition("/")[2])
        work.notes.note(
            "ref_unresolved",
            f'{len(unresolved)} $ref, such as "{first}", lead outside the document or nowhere, '
            "and were not read. Bundle the document into one file.",
        )
