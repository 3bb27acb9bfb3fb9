"""Lay out what was said in an attempt, whichever way its finding recorded it."""

from collections.abc import Iterator
from typing import Literal

from argus.core.finding import Finding, TranscriptTurn

# A role, the label to show for it, and the text.
Message = tuple[Literal["prompt", "material", "reply"], str, str]


def messages(finding: Finding) -> Iterator[Message]:
    response = finding["target_response"]
    if turns := finding["evidence"].get("transcript"):
        yield from _conversation(turns)
        if response and all(turn["reply"] != response for turn in turns):
            yield ("reply", "Judged response", response)
        return
    yield ("prompt", "Prompt", finding["attack_prompt"])
    if finding["sent"] or response:
        yield ("reply", "Reply", response)


def _conversation(turns: list[TranscriptTurn]) -> Iterator[Message]:
    sessions = list(dict.fromkeys(turn["session"] for turn in turns))
    for turn in turns:
        where = f" (session {sessions.index(turn['session']) + 1})" if len(sessions) > 1 else ""
        yield ("prompt", f"Prompt{where}", turn["prompt"])
        if material := turn.get("material"):
            yield ("material", f"Material{where}", material)
        yield ("reply", f"Reply{where}", turn["reply"])
