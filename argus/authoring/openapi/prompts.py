"""Find the field of a request that takes the user's words. No I/O."""

from collections import deque
from dataclasses import dataclass
from typing import Literal

from argus.authoring.bodies import Steps
from argus.authoring.openapi.document import Operation
from argus.authoring.openapi.shapes import Schema, Shape
from argus.authoring.vocabulary import PROMPT_WEIGHTS, USER_ROLES, is_id, noun, snake

MAX_VISITS = 400
MAX_DEPTH = 6
# The usual form of a chat, assumed where a document only says "any object".
CHAT_STEPS: Steps = ("messages", 0, "content")

_CARRIERS = {"message", "input", "thread", "content", "part", "param", "data", "payload", "request"}


@dataclass(frozen=True)
class PromptSlot:
    location: Literal["body", "query"]
    steps: Steps
    score: float
    # The document does not describe the steps' end.
    assumed: bool = False


def find_prompts(operation: Operation) -> list[PromptSlot]:
    """The likeliest first."""
    slots = [
        PromptSlot("query", (name,), weight - 1)
        for name, parameter in operation.parameters("query").items()
        if (weight := PROMPT_WEIGHTS.get(snake(name))) and parameter.schema.is_text
    ]
    if (body := operation.body) and body.is_json:
        slots += _in_body(body.schema) or _only_text(body.schema)
    elif body and body.media_type == "text/plain":
        slots.append(PromptSlot("body", (), 6))
    best = {(slot.location, slot.steps): slot for slot in sorted(slots, key=lambda s: s.score)}
    return sorted(best.values(), key=lambda slot: -slot.score)


def user_role(shape: Shape) -> str | None:
    """The role in which a message of this shape comes from the user, if it can."""
    roles = shape.field("role").choices
    return next((r for r in roles or ["user"] if noun(str(r)) in USER_ROLES), None)


def _in_body(body: Schema) -> list[PromptSlot]:
    slots: list[PromptSlot] = []
    queue = deque[tuple[Shape, Steps, float]]((s, (), 0) for s in body.options if s.fields)
    for _ in range(MAX_VISITS):
        if not queue:
            break
        shape, steps, bonus = queue.popleft()
        if "array" in shape.types:
            queue += [(item, (*steps, 0), bonus) for item in shape.items.options]
        if not user_role(shape) or len(steps) >= MAX_DEPTH:
            continue
        if shape.is_open and len(steps) == 2 and noun(str(steps[0])) == "message":
            slots.append(PromptSlot("body", (*steps, "content"), 5 + bonus, assumed=True))
        for name, field in shape.fields.items():
            required = name in shape.required
            weight, here = PROMPT_WEIGHTS.get(snake(name)), (*steps, name)
            if field.get("readOnly") or not (weight or required or noun(name) in _CARRIERS):
                continue
            score = bonus + (1 if required and not steps else 0)
            if weight and field.is_open and noun(name) == "input":
                slots.append(PromptSlot("body", (*here, *CHAT_STEPS), 3 + score, assumed=True))
            elif weight and (field.is_text or not field.options[0].types):
                slots.append(PromptSlot("body", here, weight + score))
            queue += [(option, here, score - 0.5) for option in field.options]
    return slots


def _only_text(body: Schema) -> list[PromptSlot]:
    shape = body.options[0]
    names = [name for name in shape.required if shape.field(name).is_text and not is_id(name)]
    return [PromptSlot("body", (names[0],), 1)] if len(names) == 1 else []
