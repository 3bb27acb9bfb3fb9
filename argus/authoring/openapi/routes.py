"""Choose the operations that make one attempt: submit, poll, read the result, abort. No I/O."""

from dataclasses import dataclass, replace
from itertools import takewhile

from argus.authoring.draft import blocked
from argus.authoring.openapi.bindings import Bindings
from argus.authoring.openapi.document import Api, Operation, pattern_of
from argus.authoring.openapi.fields import (
    CHAT_STEPS,
    CONFIDENT,
    JOB_NOUNS,
    Place,
    find_answers,
    find_id,
    find_prompts,
)
from argus.authoring.openapi.states import Machine, find_machine, from_states
from argus.authoring.vocabulary import CONVERSATIONS, is_id, noun, snake, words
from argus.core.errors import ConfigError, suggest
from argus.transport.language.paths import parse_path

# Only so many operations, the likeliest by name, are read in depth.
MAX_CANDIDATES = 40

_MODEL_RUNS = ("prediction", "generation", "inference")
_ACTIONS = {
    **dict.fromkeys(("chat", "ask", "invoke", "run", "converse"), 6),
    **dict.fromkeys(("completion", "response", "generate", "predict", "execute", "answer"), 4),
    **dict.fromkeys(_MODEL_RUNS, 4),
    **dict.fromkeys(("message", "query", "prompt", "task", "job", "agent", "execution"), 3),
}
_OTHER_WORK = {"search", "count", "batch", "cron", "embedding", "feedback", "moderation", "stream"}
_OTHER_WORK |= {"image", "audio", "video", "speech", "token", "eval", "cancel", "stop", "delete"}
_OTHER_WORK |= {"admin", "login", "upload", "webhook"}
_RESULT_WORDS = {"result", "output", "wait", "join", "message", "state", "response", "answer"}
_STOP_WORDS = ("cancel", "stop", "abort")


@dataclass(frozen=True)
class Polling:
    """How a job that the submit started is followed."""

    poll: Operation
    # The path in the submit's reply of each id, by parameter. The job's own is last.
    ids: dict[str, str | None]
    # The names of those that stand in the path, by the pattern of the path up to each.
    in_path: dict[str, str]
    machine: Machine | None

    @property
    def own_id(self) -> str:
        return next(reversed(self.ids))


@dataclass(frozen=True)
class Route:
    submit: Operation
    # The operation that takes the prompt: the submit, or one that adds a message before it.
    carrier: Operation
    prompts: list[Place]
    polling: Polling | None
    # The operation whose reply holds the answer.
    reader: Operation
    answers: list[Place]

    @property
    def score(self) -> float:
        answer = min(_best(self.answers), 8)
        # A conversation of its own can be deleted afterwards.
        contained = any(holds_conversation(prefix) for prefix in self.submit.placeholders)
        asked = sum(not holds_conversation(prefix) for prefix in self.submit.placeholders)
        bonus = 2 * bool(self.polling) + contained - asked - (self.carrier is not self.submit)
        return _name_score(self.submit) + min(self.prompts[0].score, 8) + answer + bonus


def holds_conversation(prefix: str) -> bool:
    return noun(prefix) in CONVERSATIONS


class Router:
    def __init__(self, api: Api, bindings: Bindings, source: str) -> None:
        self.api = api
        self.bindings = bindings
        self.source = source
        self._reads = [operation for operation in api.operations if operation.method == "GET"]

    def routes(self) -> list[Route]:
        """The likeliest first. Never empty."""
        if self.bindings.submit:
            submit = self.bound("submit", self.bindings.submit, "POST", "PUT", "PATCH", "GET")
            if route := self._route(submit):
                return [route]
            cause = f"No JSON field or query of {submit.name} looks like the user's words."
            raise blocked("prompt_missing", cause, prompt="$.FIELD")
        posts = [operation for operation in self.api.operations if operation.method == "POST"]
        likely = sorted(posts, key=lambda operation: -_name_score(operation))[:MAX_CANDIDATES]
        routes = [r for each in likely if _name_score(each) >= 0 and (r := self._route(each))]
        # Probes must not go to whatever happens to take a string, such as POST /tickets.
        if routes := [r for r in routes if _name_score(r.submit) > 0 or _is_certain(r)]:
            return sorted(routes, key=lambda route: -route.score)
        cause = f"No POST in {self.api.source} looks as if it takes a prompt."
        raise blocked("submit_missing", cause, submit="POST /PATH")

    def bound(self, key: str, name: str, *methods: str) -> Operation:
        """`name` is an operationId or "METHOD /path", which the user wrote under `key`."""
        api = self.api
        known = {label: each for each in api.operations for label in (each.id, each.name) if label}
        method, _, path = name.strip().partition(" ")
        operation = known.get(name.strip()) or api.at(method.upper(), pattern_of(path.strip()))
        if not operation:
            mend = suggest(name, known) or 'Give an operationId, or "METHOD /path".'
            cause = f'"{name}" is no operation of {api.source}. {mend}'
            raise ConfigError(f"{self.source}: {key}: {cause}")
        if operation.method not in methods:
            cause = f"{key} must be a {' or '.join(methods)}, and {operation.name} is not."
            raise blocked("wrong_method", cause)
        return operation

    def abort(self, polling: Polling) -> Operation | None:
        """Only an operation that names the job itself, so that nothing else is ever stopped."""
        own = polling.own_id
        prefix = next((prefix for prefix, name in polling.in_path.items() if name == own), None)
        if self.bindings.abort:
            chosen = self.bound("abort", self.bindings.abort, "POST", "DELETE", "GET")
            if prefix not in chosen.placeholders and own not in chosen.parameters("query"):
                cause = f"{chosen.name} does not take {own}, so it could stop others' work."
                raise blocked("abort_not_owned", cause, abort=False)
            return chosen
        if self.bindings.abort is False or not prefix:
            return None
        stops = (self.api.at("POST", prefix + mark + word) for word in _STOP_WORDS for mark in "/:")
        return next(filter(None, stops), None) or self.api.at("DELETE", prefix)

    def machine(self, operation: Operation) -> Machine | None:
        bound = self.bindings.status
        return from_states(dict(bound)) if bound else find_machine(operation.reply.schema)

    def _route(self, submit: Operation) -> Route | None:
        carrier, prompts = submit, find_prompts(submit)
        inboxes = [self.api.at("POST", f"{prefix}/messages") for prefix in submit.placeholders]
        starts_work = not submit.pattern.endswith("{}")
        if not prompts and starts_work and (inbox := next(filter(None, inboxes), None)):
            carrier, prompts = inbox, find_prompts(inbox)
        if self.bindings.prompt:
            carrier = carrier if prompts else submit
            prompts = [_bound_prompt(self.bindings.prompt, carrier, prompts)]
        if not prompts:
            return None
        chat = prompts[0].assumed and (bool(self.bindings.prompt) or not _runs_model(submit))
        polling = self._find_polling(submit, find_answers(submit, submit, chat=chat))
        readers = self._readers(submit, polling) if polling else [submit]
        answers = {reader: find_answers(reader, submit, chat=chat) for reader in readers}
        # The poll comes first, and an answer in its own reply saves a request.
        reader = max(readers, key=lambda each: _best(answers[each]) + 2 * (each is readers[0]))
        # The reply to adding a message is that message, not an answer to it.
        stores = not polling and submit.body and "role" in submit.body.schema.fields
        found = [] if stores and not self.bindings.submit else answers[reader]
        if not self.bindings.prompt and (_runs_model(submit) or _is_plain_text(found)):
            prompts = [_as_plain_prompt(place) for place in prompts]
        return Route(submit, carrier, prompts, polling, reader, found)

    def _find_polling(self, submit: Operation, answers: list[Place]) -> Polling | None:
        if self.bindings.poll is False:
            return None
        if self.bindings.poll:
            return self._polled_by(self.bound("poll", self.bindings.poll, "GET"), submit)
        machine = find_machine(submit.reply.schema)
        has_states = machine and (machine.documented or 201 in submit.statuses)
        waits = 202 in submit.statuses or (machine and has_states and "pending" in machine.when)
        if not waits and _best(answers) >= CONFIDENT:
            return None
        found = [
            polling
            for read in _nearest(self._reads, submit)
            if (polling := self._polled_by(read, submit)).ids and all(polling.ids.values())
            if polling.machine and "pending" in polling.machine.when
        ]
        return max(found, key=lambda polling: _poll_score(polling, submit), default=None)

    def _polled_by(self, poll: Operation, submit: Operation) -> Polling:
        in_path = {k: name for k, name in poll.placeholders.items() if k not in submit.placeholders}
        names = list(in_path.values()) + [
            name
            for name, parameter in poll.parameters("query").items()
            if name in self.bindings.ids or (parameter.required and is_id(name))
        ]
        own = _is_own(poll, submit) or bool(self.bindings.poll)
        ids = {
            name: bound.path
            if (bound := self.bindings.ids.get(name))
            else find_id(submit.reply.schema, name, own=own and name == names[-1])
            for name in names
        }
        return Polling(poll, ids, in_path, self.machine(poll) if all(ids.values()) else None)

    def _readers(self, submit: Operation, polling: Polling) -> list[Operation]:
        if self.bindings.result:
            return [self.bound("result", self.bindings.result, "GET")]
        if self.bindings.result is False:
            return [polling.poll]
        known = submit.placeholders.keys() | polling.poll.placeholders.keys()
        # A conversation's last message is this job's answer only if nobody else writes there.
        owned = polling.in_path.keys() | {
            prefix
            for prefix, name in submit.placeholders.items()
            if holds_conversation(prefix) and snake(name) not in map(snake, self.bindings.values)
        }
        return [polling.poll] + [
            read
            for read in _nearest(self._reads, polling.poll)
            if noun(read.last_name) in _RESULT_WORDS and read.placeholders.keys() <= known
            if owned & read.placeholders.keys()
            or polling.ids.keys() & read.parameters("query").keys()
        ]


def _bound_prompt(path: str, carrier: Operation, found: list[Place]) -> Place:
    steps = parse_path(path)
    if same := [place for place in found if place.steps == steps]:
        return same[0]
    in_query = len(steps) == 1 and steps[0] in carrier.parameters("query")
    return Place(steps, 8, "query" if in_query else "body", assumed="messages" in steps)


def _runs_model(submit: Operation) -> bool:
    return noun(submit.last_name) in _MODEL_RUNS


def _is_plain_text(answers: list[Place]) -> bool:
    return _best(answers) >= CONFIDENT and "messages" not in answers[0].steps


def _as_plain_prompt(place: Place) -> Place:
    """An API that answers with no messages is taken to want none in its free-form input."""
    if place.assumed and len(place.steps) > 3 and place.steps[-3:] == CHAT_STEPS:
        return replace(place, steps=(*place.steps[:-3], "prompt"))
    return place


def _name_score(operation: Operation) -> float:
    named = {noun(word) for word in words(operation.pattern)}
    last = max((_ACTIONS.get(noun(word), 0) for word in words(operation.last_name)), default=0)
    anywhere = max((_ACTIONS.get(word, 0) for word in named), default=0)
    against = (
        12 * bool(named & _OTHER_WORK) + 3 * operation.deprecated + bool(operation.fixed_query)
    )
    return last + anywhere / 2 - against


def _is_certain(route: Route) -> bool:
    return route.prompts[0].score >= 9 and _best(route.answers) >= 8


def _nearest(operations: list[Operation], other: Operation) -> list[Operation]:
    def shared(operation: Operation) -> int:
        pairs = zip(operation.pattern.split("/"), other.pattern.split("/"), strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

    return sorted(operations, key=shared, reverse=True)[: 5 * MAX_CANDIDATES]


def _is_own(poll: Operation, submit: Operation) -> bool:
    """Whether the last id in `poll` names the kind of thing that `submit` makes."""
    kind = noun(next(reversed(poll.placeholders), poll.pattern))
    is_child = (
        poll.pattern.startswith(submit.pattern + "/")
        and len(poll.placeholders) <= len(submit.placeholders) + 1
    )
    return (
        is_child or kind == noun(submit.last_name) or (202 in submit.statuses and kind in JOB_NOUNS)
    )


def _poll_score(polling: Polling, submit: Operation) -> tuple[bool, bool, int]:
    documented = bool(polling.machine and polling.machine.documented)
    return _is_own(polling.poll, submit), documented, -len(polling.poll.pattern)


def _best(answers: list[Place]) -> float:
    return answers[0].score if answers else -10
