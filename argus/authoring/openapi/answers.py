"""Find the field of a reply that holds the agent's words. No I/O."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from argus.authoring.bodies import Steps, path_of
from argus.authoring.openapi.document import Operation
from argus.authoring.openapi.prompts import MAX_DEPTH, MAX_VISITS
from argus.authoring.openapi.shapes import Schema, Shape
from argus.authoring.vocabulary import ANSWER_WEIGHTS, noun, snake, words

# From here up, the document itself describes the answer.
CONFIDENT = 5

_HOLDERS = {"data", "result", "output", "response", "message", "choice", "candidate", "content"}
_HOLDERS |= {"value", "state", "artifact", "item", "reply", "answer", "completed", "succeeded"}
_OPEN_HOLDERS = {"output", "result", "value", "response"}
_NEVER = {"error", "errors", "failed", "input", "inputs", "request", "prompt", "instructions"}
_NEVER |= {"metadata", "usage", "config", "tools", "tool", "reasoning", "logprobs", "sources"}
# Lists of alternatives, of which the first counts. In any other list the last item is newest.
_ALTERNATIVES = {"choice", "candidate", "prediction", "result", "generation"}
_PARTS = {"content", "part"}


@dataclass(frozen=True)
class Answer:
    steps: Steps
    score: float
    # Where the answer may be a list of parts, the path of the text in each.
    join: str | None = None
    is_text: bool = True

    @property
    def path(self) -> str:
        return path_of(self.steps)


def newest_first(operation: Operation) -> dict[str, str]:
    """The query that puts the newest item of a list first, if there is one."""
    for name, parameter in operation.parameters("query").items():
        for choice in parameter.schema.choices:
            if str(choice).lower() in ("desc", "descending"):
                return {name: choice}
    return {}


def find_answers(operation: Operation, submit: Operation, *, chat: bool) -> list[Answer]:
    """The likeliest first. `chat` says that undescribed objects are taken to hold `messages`."""
    if not operation.reply.is_json:
        return [Answer((), CONFIDENT)] if operation.reply.media_type == "text/plain" else []
    sent = set(submit.body.schema.fields) if submit.body else set()
    search = _Search(sent, 0 if newest_first(operation) else -1, chat)
    found = sorted(search.run(operation.reply.schema), key=lambda answer: answer.score)
    return sorted({answer.steps: answer for answer in found}.values(), key=lambda a: -a.score)


@dataclass(frozen=True)
class _Search:
    sent: set[str]
    newest: int
    chat: bool

    def run(self, reply: Schema) -> Iterator[Answer]:
        if reply.is_text:
            yield Answer((), CONFIDENT)
        elif reply.is_open:
            yield self._undescribed((), 1)
        queue = deque[tuple[Shape, Steps, float]]((shape, (), 0) for shape in reply.options)
        for _ in range(MAX_VISITS):
            if not queue:
                return
            shape, steps, bonus = queue.popleft()
            if "array" in shape.types and len(steps) < MAX_DEPTH:
                index = 0 if steps and noun(str(steps[-1])) in _ALTERNATIVES else self.newest
                queue += [(item, (*steps, index), bonus) for item in shape.items.options]
            for name, field in self._fields(shape):
                here, score = (*steps, name), bonus + (0.5 if name in shape.required else 0)
                yield from self._at(name, field, here, score)
                if len(here) < MAX_DEPTH and not (noun(name) in _PARTS and _text_of_part(field)):
                    score -= 0.5 if noun(name) in _HOLDERS else 3
                    queue += [(option, here, score) for option in field.options]

    def _fields(self, shape: Shape) -> Iterator[tuple[str, Schema]]:
        # A job that repeats its request repeats the prompt too, under a name like "messages".
        repeats = len(self.sent) > 2 and len(self.sent & set(shape.fields)) > 0.7 * len(self.sent)
        for name, field in shape.fields.items():
            if _NEVER.isdisjoint(words(name)) and not (repeats and name in self.sent):
                yield name, field

    def _at(self, name: str, field: Schema, steps: Steps, bonus: float) -> Iterator[Answer]:
        weight = ANSWER_WEIGHTS.get(snake(name))
        if noun(name) in _PARTS and (join := _text_of_part(field)):
            yield Answer(steps, 8.75 + bonus, join)
        elif weight and field.is_text:
            yield Answer(steps, weight + bonus - (0.25 if field.is_nullable else 0))
        elif noun(name) in _OPEN_HOLDERS and field.is_open:
            yield self._undescribed(steps, 3 + bonus)

    def _undescribed(self, steps: Steps, score: float) -> Answer:
        if self.chat:
            return Answer((*steps, "messages", -1, "content"), score, "$.text")
        return Answer(steps, score, is_text=False)


def _text_of_part(parts: Schema) -> str | None:
    for shape in parts.options:
        if "array" in shape.types and (text := shape.items.fields.get("text")):
            return "$.text.value" if "value" in text.fields else "$.text"
    return None
