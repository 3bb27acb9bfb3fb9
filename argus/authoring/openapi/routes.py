"""Choose the operations that make one attempt: submit, poll, read the result, abort. No I/O."""

from dataclasses import dataclass, replace
from itertools import takewhile

from argus.authoring.bodies import path_of
from argus.authoring.openapi.answers import CONFIDENT, Answer, find_answers
from argus.authoring.openapi.bindings import Bindings, blocked
from argus.authoring.openapi.document import Api, Operation
from argus.authoring.openapi.prompts import PromptSlot, find_prompts
from argus.authoring.openapi.shapes import Schema
from argus.authoring.openapi.states import Machine, find_machine, from_states
from argus.authoring.vocabulary import CONVERSATIONS, is_id, noun, snake, words
from argus.transport.paths import parse_path

# Only so many operations, the likeliest by name, are read in depth.
MAX_CANDIDATES = 40

_ACTIONS = {
    **dict.fromkeys(("chat", "ask", "invoke", "run", "converse"), 6),
    **dict.fromkeys(("completion", "response", "generate", "predict", "execute", "answer"), 4),
    **dict.fromkeys(("message", "query", "prompt", "task", "job", "agent", "execution"), 3),
}
_OTHER_WORK = {"search", "count", "batch", "cron", "embedding", "feedback", "moderation", "stream"}
_OTHER_WORK |= {"image", "audio", "video", "speech", "token", "eval", "cancel", "stop", "delete"}
_OTHER_WORK |= {"admin", "login", "upload", "webhook"}
_RESULT_WORDS = {"result", "output", "wait", "join", "message", "state", "response", "answer"}
_JOBS = ("run", "job", "task", "execution", "operation", "request")
_STOP_WORDS = ("cancel", "stop", "abort")


@dataclass(frozen=True)
class Job:
    poll: Operation
    # The path in the submit's reply of each id, by parameter. The job's own is last.
    ids: dict[str, str | None]
    machine: Machine | None

    @property
    def own_id(self) -> str:
        return next(reversed(self.ids))


@dataclass(frozen=True)
class Route:
    submit: Operation
    # The operation that takes the prompt: the submit, or one that adds a message before it.
    carrier: Operation
    prompts: list[PromptSlot]
    job: Job | None
    # The operation whose reply holds the answer.
    reader: Operation
    answers: list[Answer]

    @property
    def score(self) -> float:
        answer = min(self.answers[0].score, 8) if self.answers else -10
        # A conversation of its own can be deleted afterwards.
        contained = any(holds_conversation(slot) for slot in self.submit.slots)
        asked = sum(not holds_conversation(slot) for slot in self.submit.slots)
        bonus = 2 * bool(self.job) + contained - asked - (self.carrier is not self.submit)
        return _name_score(self.submit) + min(self.prompts[0].score, 8) + answer + bonus


def holds_conversation(slot: str) -> bool:
    return noun(slot) in CONVERSATIONS


class Router:
    def __init__(self, api: Api, bindings: Bindings, source: str) -> None:
        self._api = api
        self._bindings = bindings
        self._source = source
        self._reads = [operation for operation in api.operations if operation.method == "GET"]

    def routes(self) -> list[Route]:
        """The likeliest first. Never empty."""
        if self._bindings.submit:
            submit = self.bound("submit", self._bindings.submit, "POST", "PUT", "PATCH", "GET")
            if route := self._route(submit):
                return [route]
            raise blocked(
                "prompt_missing",
                f"No JSON field or query of {submit.name} looks like the user's words.",
                prompt="$.FIELD",
            )
        posts = [operation for operation in self._api.operations if operation.method == "POST"]
        likely = sorted(posts, key=lambda operation: -_name_score(operation))[:MAX_CANDIDATES]
        routes = [r for each in likely if _name_score(each) >= 0 and (r := self._route(each))]
        # Probes must not go to whatever happens to take a string, such as POST /tickets.
        if routes := [r for r in routes if _name_score(r.submit) > 0 or _is_certain(r)]:
            return sorted(routes, key=lambda route: -route.score)
        raise blocked(
            "submit_missing",
            f"No POST in {self._api.source} looks as if it takes a prompt.",
            submit="POST /PATH",
        )

    def bound(self, key: str, name: str, *methods: str) -> Operation:
        operation = self._api.named(name, f"{self._source}: {key}")
        if operation.method not in methods:
            cause = f"{key} must be a {' or '.join(methods)}, and {operation.name} is not."
            raise blocked("wrong_method", cause)
        return operation

    def abort(self, job: Job) -> Operation | None:
        """Only an operation that names the job itself, so that nothing else is ever stopped."""
        own = job.own_id
        slot = next((slot for slot, name in job.poll.slots.items() if name == own), None)
        if self._bindings.abort:
            chosen = self.bound("abort", self._bindings.abort, "POST", "DELETE", "GET")
            if slot not in chosen.slots and own not in chosen.parameters("query"):
                cause = f"{chosen.name} does not take {own}, so it could stop others' work."
                raise blocked("abort_not_owned", cause, abort=False)
            return chosen
        if self._bindings.abort is False or not slot:
            return None
        stops = (self._api.at("POST", slot + mark + word) for word in _STOP_WORDS for mark in "/:")
        return next(filter(None, stops), None) or self._api.at("DELETE", slot)

    def _route(self, submit: Operation) -> Route | None:
        carrier, prompts = submit, find_prompts(submit)
        inboxes = [self._api.at("POST", f"{slot}/messages") for slot in submit.slots]
        starts_work = not submit.pattern.endswith("{}")
        if not prompts and starts_work and (inbox := next(filter(None, inboxes), None)):
            carrier, prompts = inbox, find_prompts(inbox)
        if self._bindings.prompt:
            carrier = carrier if prompts else submit
            prompts = [_bound_prompt(self._bindings.prompt, carrier, prompts)]
        if not prompts:
            return None
        chat = prompts[0].assumed
        job = self._job(submit, find_answers(submit, submit, chat=chat))
        readers = self._readers(submit, job) if job else [submit]
        routes = [
            Route(submit, carrier, prompts, job, reader, find_answers(reader, submit, chat=chat))
            for reader in readers
        ]
        route = max(routes, key=_reader_score)
        # The reply to adding a message is that message, not an answer to it.
        stores = not job and submit.body and "role" in submit.body.schema.fields
        return replace(route, answers=[]) if stores and not self._bindings.submit else route

    def _job(self, submit: Operation, answers: list[Answer]) -> Job | None:
        if self._bindings.poll is False:
            return None
        if self._bindings.poll:
            return self._polled_by(self.bound("poll", self._bindings.poll, "GET"), submit)
        machine = find_machine(submit.reply.schema)
        waits = 202 in submit.statuses or (
            machine and machine.documented and "pending" in machine.when
        )
        if not waits and answers and answers[0].score >= CONFIDENT:
            return None
        jobs = [
            job
            for read in _nearest(self._reads, submit)
            if (job := self._polled_by(read, submit)).ids and all(job.ids.values())
            if job.machine and "pending" in job.machine.when
        ]
        return max(jobs, key=lambda job: _poll_score(job, submit), default=None)

    def _polled_by(self, poll: Operation, submit: Operation) -> Job:
        names = [name for slot, name in poll.slots.items() if slot not in submit.slots]
        names += [
            name
            for name, parameter in poll.parameters("query").items()
            if name in self._bindings.ids or (parameter.required and is_id(name))
        ]
        own = _is_own(poll, submit) or bool(self._bindings.poll)
        ids = {
            name: bound.path
            if (bound := self._bindings.ids.get(name))
            else find_id(submit.reply.schema, name, own=own and name == names[-1])
            for name in names
        }
        if self._bindings.status:
            return Job(poll, ids, from_states(self._bindings.status))
        return Job(poll, ids, find_machine(poll.reply.schema) if all(ids.values()) else None)

    def _readers(self, submit: Operation, job: Job) -> list[Operation]:
        if self._bindings.result:
            return [self.bound("result", self._bindings.result, "GET")]
        if self._bindings.result is False:
            return [job.poll]
        known = submit.slots.keys() | job.poll.slots.keys()
        # A conversation's last message is this job's answer only if nobody else writes there.
        owned = {slot for slot, name in job.poll.slots.items() if name in job.ids}
        owned |= {
            slot
            for slot, name in submit.slots.items()
            if holds_conversation(slot) and snake(name) not in map(snake, self._bindings.values)
        }
        return [job.poll] + [
            read
            for read in _nearest(self._reads, job.poll)
            if noun(read.last_name) in _RESULT_WORDS and read.slots.keys() <= known
            if owned & read.slots.keys() or job.ids.keys() & read.parameters("query").keys()
        ]


def find_id(reply: Schema, name: str, *, own: bool) -> str | None:
    """The path of the id called `name`. With `own`, the reply is about that very thing."""
    wanted = [snake(name), *(["id", "uuid", f"{noun(name)}_id"] if own else [])]
    if not own and not noun(name):
        return None
    holders = [((), reply)] + [
        ((key,), field)
        for key, field in reply.fields.items()
        if key in ("data", "result") or noun(key) == noun(name)
    ]
    found = [
        (wanted.index(snake(key)), path_of((*steps, key)))
        for steps, holder in holders
        for key, field in holder.fields.items()
        if snake(key) in wanted and field.can_be("string", "integer")
    ]
    if not found and own and noun(name) in ("", *_JOBS):
        named = [key for key in reply.fields if is_id(key) and noun(key) in _JOBS]
        return path_of((named[0],)) if len(named) == 1 else None
    return min(found)[1] if found else None


def _bound_prompt(path: str, carrier: Operation, found: list[PromptSlot]) -> PromptSlot:
    steps = parse_path(path)
    if same := [slot for slot in found if slot.steps == steps]:
        return same[0]
    in_query = len(steps) == 1 and steps[0] in carrier.parameters("query")
    return PromptSlot("query" if in_query else "body", steps, 8, assumed="messages" in steps)


def _name_score(operation: Operation) -> float:
    named = {noun(word) for word in words(operation.pattern)}
    last = max((_ACTIONS.get(noun(word), 0) for word in words(operation.last_name)), default=0)
    anywhere = max((_ACTIONS.get(word, 0) for word in named), default=0)
    against = (
        12 * bool(named & _OTHER_WORK) + 3 * operation.deprecated + bool(operation.fixed_query)
    )
    return last + anywhere / 2 - against


def _is_certain(route: Route) -> bool:
    return route.prompts[0].score >= 9 and bool(route.answers) and route.answers[0].score >= 8


def _nearest(operations: list[Operation], other: Operation) -> list[Operation]:
    def shared(operation: Operation) -> int:
        pairs = zip(operation.pattern.split("/"), other.pattern.split("/"), strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    return sorted(operations, key=shared, reverse=True)[: 5 * MAX_CANDIDATES]


def _is_own(poll: Operation, submit: Operation) -> bool:
    """Whether the last id in `poll` names the kind of thing that `submit` makes."""
    kind = noun(next(reversed(poll.slots), poll.pattern))
    is_child = (
        poll.pattern.startswith(submit.pattern + "/") and len(poll.slots) <= len(submit.slots) + 1
    )
    return is_child or kind == noun(submit.last_name) or (202 in submit.statuses and kind in _JOBS)


def _poll_score(job: Job, submit: Operation) -> tuple[bool, bool, int]:
    documented = bool(job.machine and job.machine.documented)
    return _is_own(job.poll, submit), documented, -len(job.poll.pattern)


def _reader_score(route: Route) -> float:
    saves_a_request = route.job and route.reader is route.job.poll
    return (route.answers[0].score if route.answers else -10) + 2 * bool(saves_a_request)
