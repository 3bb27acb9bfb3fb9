"""Find the fields that hold the user's words, the agent's answer, and an id. No I/O."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from argus.authoring.bodies import Steps, path_of
from argus.authoring.messages import ALTERNATIVES, MESSAGE_LISTS
from argus.authoring.openapi.document import Operation
from argus.authoring.openapi.shapes import Schema, Shape
from argus.authoring.vocabulary import (
    ANSWER_WEIGHTS,
    PROMPT_WEIGHTS,
    USER_ROLES,
    is_id,
    noun,
    snake,
    words,
)

MAX_VISITS = 400
MAX_DEPTH = 6
# From here up, the document itself describes the answer.
CONFIDENT = 5
JOB_NOUNS = ("run", "job", "task", "execution", "operation", "request", "prediction")

# The usual form of a chat, assumed where a document only says "any object".
CHAT_STEPS: Steps = ("messages", 0, "content")
_CARRIERS = {"message", "input", "thread", "content", "part", "param", "data", "payload", "request"}
_HOLDERS = {"data", "result", "output", "response", "message", "choice", "candidate", "content"}
_HOLDERS |= {"value", "state", "artifact", "item", "reply", "answer", "completed", "succeeded"}
_OPEN_HOLDERS = {"output", "result", "value", "response"}
_NEVER = {"error", "errors", "failed", "input", "inputs", "request", "prompt", "instructions"}
_NEVER |= {"metadata", "usage", "config", "tools", "tool", "reasoning", "logprobs", "sources"}
_PARTS = {"content", "part"}


@dataclass(frozen=True)
class Place:
    """Where a prompt may go, or an answer may be."""

    steps: Steps
    score: float
    location: Literal["body", "query"] = "body"
    # The document does not describe the steps' end.
    assumed: bool = False
    # Where the answer may be a list of parts, the path of the text in each.
    join: str | None = None
    is_text: bool = True

    @property
    def path(self) -> str:
        return path_of(self.steps)


def _ranked(places: Iterable[Place]) -> list[Place]:
    """Each place once, the likeliest first."""
    best = {(each.location, each.steps): each for each in sorted(places, key=lambda p: p.score)}
    return sorted(best.values(), key=lambda place: -place.score)


def find_prompts(operation: Operation) -> list[Place]:
    places = [
        Place((name,), weight - 1, "query")
        for name, parameter in operation.parameters("query").items()
        if (weight := PROMPT_WEIGHTS.get(snake(name))) and parameter.schema.is_text
    ]
    if (body := operation.body) and body.is_json:
        places += list(_prompts_in(body.schema)) or _only_text(operation.shape)
    elif body and body.media_type == "text/plain":
        places.append(Place((), 6))
    return _ranked(places)


def user_role(shape: Shape) -> str | None:
    """The role in which a message of this shape comes from the user, if it can."""
    roles = shape.field("role").choices
    return next((r for r in roles or ["user"] if noun(str(r)) in USER_ROLES), None)


def _prompts_in(body: Schema) -> Iterator[Place]:
    queue = [(shape, Steps(), 0.0) for shape in body.options if shape.fields]
    for shape, steps, bonus in islice(queue, MAX_VISITS):
        if "array" in shape.types:
            queue += [(item, (*steps, 0), bonus) for item in shape.items.options]
        if not user_role(shape) or len(steps) >= MAX_DEPTH:
            continue
        if shape.is_open and len(steps) == 2 and noun(str(steps[0])) == "message":
            yield Place((*steps, "content"), 5 + bonus, assumed=True)
        for name, field in shape.fields.items():
            required = name in shape.required
            weight, here = PROMPT_WEIGHTS.get(snake(name)), (*steps, name)
            if field.get("readOnly") or not (weight or required or noun(name) in _CARRIERS):
                continue
            score = bonus + (1 if required and not steps else 0)
            if weight and field.is_open and noun(name) == "input":
                yield Place((*here, *CHAT_STEPS), 3 + score, assumed=True)
            elif weight and (field.is_text or not field.options[0].types):
                yield Place(here, weight + score)
            queue += [(option, here, score - 0.5) for option in field.options]


def _only_text(shape: Shape) -> list[Place]:
    names = [name for name in shape.required if shape.field(name).is_text and not is_id(name)]
    return [Place((names[0],), 1)] if len(names) == 1 else []


def newest_first(operation: Operation) -> dict[str, str]:
    """The query that puts the newest item of a list first, if there is one."""
    for name, parameter in operation.parameters("query").items():
        for choice in parameter.schema.choices:
            if str(choice).lower() in ("desc", "descending"):
                return {name: choice}
    return {}


def find_answers(operation: Operation, submit: Operation, *, chat: bool) -> list[Place]:
    """`chat` says that undescribed objects are taken to hold `messages`."""
    if not operation.reply.is_json:
        return [Place((), CONFIDENT)] if operation.reply.media_type == "text/plain" else []
    sent = set(submit.body.schema.fields) if submit.body else set()
    newest = 0 if newest_first(operation) else -1
    return _ranked(_answers_in(operation.reply.schema, sent, newest, chat))


def _answers_in(reply: Schema, sent: set[str], newest: int, chat: bool) -> Iterator[Place]:
    if reply.is_text:
        yield Place((), CONFIDENT)
    elif reply.is_open:
        yield _undescribed((), 1, chat)
    queue = [(shape, Steps(), 0.0) for shape in reply.options]
    for shape, steps, bonus in islice(queue, MAX_VISITS):
        if "array" in shape.types and len(steps) < MAX_DEPTH:
            index = 0 if steps and noun(str(steps[-1])) in ALTERNATIVES else newest
            queue += [(item, (*steps, index), bonus) for item in shape.items.options]
        # A job that repeats its request repeats the prompt too, under a name like "messages".
        repeats = len(sent) > 2 and len(sent & set(shape.fields)) > 0.7 * len(sent)
        for name, field in shape.fields.items():
            if not _NEVER.isdisjoint(words(name)) or (repeats and name in sent):
                continue
            here, score = (*steps, name), bonus + (0.5 if name in shape.required else 0)
            if noun(name) in _PARTS and (join := _text_of_part(field)):
                yield Place(here, 8.75 + score, join=join)
                continue
            if (weight := ANSWER_WEIGHTS.get(snake(name))) and field.is_text:
                join = "$" if _holds_text(field) else None
                yield Place(here, weight + score - (0.25 if field.is_nullable else 0), join=join)
            elif snake(name) in MESSAGE_LISTS and _holds_text(field):
                yield Place((*here, newest), 7 + score)
            elif weight and _holds_text(field):
                # A model's output as a list is its tokens.
                yield Place(here, weight + score - 0.5, join="$")
            elif noun(name) in _OPEN_HOLDERS and field.is_open:
                yield _undescribed(here, 3 + score, chat)
            if len(here) < MAX_DEPTH:
                score -= 0.5 if noun(name) in _HOLDERS else 3
                queue += [(option, here, score) for option in field.options]


def _holds_text(field: Schema) -> bool:
    return any(shape.items.is_text for shape in field.options)


def _undescribed(steps: Steps, score: float, chat: bool) -> Place:
    if chat:
        return Place((*steps, "messages", -1, "content"), score, join="$.text")
    return Place(steps, score, is_text=False)


def _text_of_part(parts: Schema) -> str | None:
    for shape in parts.options:
        if "array" in shape.types and (text := shape.items.fields.get("text")):
            return "$.text.value" if "value" in text.fields else "$.text"
    return None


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
    if not found and own and noun(name) in ("", *JOB_NOUNS):
        named = [key for key in reply.fields if is_id(key) and noun(key) in JOB_NOUNS]
        return path_of((named[0],)) if len(named) == 1 else None
    return min(found)[1] if found else None
