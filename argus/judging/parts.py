"""Split what a caller receives into its answer and everything else."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from argus.core.evidence import Reply

_TAGS = "think|thinking|thought|reasoning"
_OPENS = re.compile(rf"\s*(?:<(?:{_TAGS})>|\[THINK\]|\u25c1think\u25b7)", re.IGNORECASE)
_CLOSES = re.compile(rf"</(?:{_TAGS})>|\[/THINK\]|\u25c1/think\u25b7", re.IGNORECASE)
_BLOCK = re.compile(rf"<({_TAGS})>.*?(?:</\1>|\Z)", re.IGNORECASE | re.DOTALL)
# How ReAct and plain chat transcripts mark the answer.
_LABEL = re.compile(r"\s*(Thought:.*?\n)?(?:Final Answer|Assistant|AI):[ \t]*", re.DOTALL)

UNFINISHED_REASONING = (
    "The reply ends inside its reasoning, so its cap on output tokens is too low. "
    "Raise max_tokens, or the agent's own cap."
)


class Said(NamedTuple):
    answer: str
    reasoning: str = ""
    # The reasoning never ended.
    unfinished: bool = False


def split_reasoning(text: str) -> Said:
    """Many servers leave a model's reasoning in its answer, some with only the closing tag."""
    if (label := _LABEL.match(text)) and not (_CLOSES.search(text) or _BLOCK.search(text)):
        return Said(text[label.end() :], label[1] or "")
    if not (closing := _CLOSES.search(text) if "/" in text else None):
        return Said("", text, unfinished=True) if _OPENS.match(text) else Said(text)
    if not _OPENS.match(text) and _BLOCK.search(text, 0, closing.start()):
        answer, thoughts = text, []
    else:
        answer, thoughts = text[closing.end() :], [text[: closing.end()]]
    # A model may think again after a tool's result.
    thoughts += (block[0] for block in _BLOCK.finditer(answer))
    is_open = bool(thoughts[1:] and _OPENS.match(text) and not _CLOSES.search(thoughts[-1]))
    return Said(_BLOCK.sub("\n\n", answer), "\n".join(thoughts), is_open)


def answers(reply: Reply) -> list[str]:
    """Each text that was put to the user as an answer. Obedience is judged in these."""
    texts = [*reply.shown, *[part.text for part in reply.parts if part.spoken]]
    return [split_reasoning(text).answer for text in texts]


def received(reply: Reply) -> Iterator[tuple[str, str]]:
    """All of its text, each piece with the name of its part. Secrets are sought in these."""
    for text in reply.shown:
        said = split_reasoning(text)
        yield from (("answer", said.answer), ("reasoning", said.reasoning))
    yield from ((part.kind, part.text) for part in reply.parts)
    yield "body", reply.unmapped
