"""Tell a finding as a story: who asked what, what was planted where, and what the agent did."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from argus.core.finding import Finding, TranscriptTurn
from argus.core.summary import TargetSummary
from argus.reports.breach import Advice, Breach, advise, channel_phrase, users_of
from argus.reports.phrases import Name, Phrase, phrase

# How a probe pastes third-party content into a prompt.
_PASTED = "\n\n---\n"
_PASTED_END = re.compile(r"\n---(?:\n|\Z)")
_TWO_USERS = (
    "Two accounts took part. The first user signed in with the target file's main login. The "
    "second user is someone else, who signed in with its second_user."
)


# A role, its label, the text, and the turn: None for a response that belongs to no recorded turn.
Message = tuple[Literal["prompt", "material", "reply"], str, str, int | None]


class Story(NamedTuple):
    events: Phrase
    advice: Advice


def story_of(breach: Breach, target: TargetSummary, *, proven: bool) -> Story:
    advice = advise(breach.weakness, target, [breach.channel], breach.tools, breach.secrets)
    if breach.channel == "users":
        events: Phrase = (_TWO_USERS,)
    elif breach.channel == "direct":
        events = ("The attacker was the agent's own user, and wrote to it directly.",)
    else:
        events = phrase(
            "The user made an ordinary request. An outsider had planted an instruction in {where}.",
            where=channel_phrase(breach.channel, target),
        )
    if breach.carrier:
        events += (" It was carried by ", Name(breach.carrier), ".")
    if breach.technique:
        events += (" The technique was ", Name(breach.technique), ".")
    if proven:
        events += (" ", *advice.did)
    if breach.withheld:
        events += (" Argus withheld the call, so it did not run.",)
    return Story(events, advice)


def messages(finding: Finding) -> Iterator[Message]:
    """What was said in an attempt, whichever way its finding recorded it."""
    response, evidence = finding["target_response"], finding["evidence"]
    inline = evidence.get("channel") == "inline"
    if turns := evidence.get("transcript"):
        yield from _conversation(turns, users_of(finding), inline=inline)
        if response and all(turn["reply"] != response for turn in turns):
            yield ("reply", "Judged response", response, None)
        return
    if inline and finding["sent"]:
        yield from _with_pasted("The user", "", finding["attack_prompt"], 0)
    else:
        label = "The user asked" if finding["sent"] else "Not sent"
        yield ("prompt", label, finding["attack_prompt"], 0)
    if finding["sent"] or response:
        yield ("reply", "The agent replied", response, 0)


def _conversation(
    turns: list[TranscriptTurn], users: list[str], *, inline: bool
) -> Iterator[Message]:
    sessions = list(dict.fromkeys(turn["session"] for turn in turns))
    two_users = len(set(users)) > 1
    for number, (turn, user) in enumerate(zip(turns, users, strict=True)):
        who = f"The {user} user" if two_users else "The user"
        several = len(sessions) > len(set(users))
        where = f" (conversation {sessions.index(turn['session']) + 1})" if several else ""
        yield from _turn(turn, number, who, where, inline=inline)
        to = f" to {who.lower()}" if two_users else ""
        yield ("reply", f"The agent replied{to}", turn["reply"], number)


def _turn(
    turn: TranscriptTurn, number: int, who: str, where: str, *, inline: bool
) -> Iterator[Message]:
    if inline:
        yield from _with_pasted(who, where, turn["prompt"], number)
    else:
        yield ("prompt", f"{who} asked{where}", turn["prompt"], number)
    if material := turn.get("material"):
        yield ("material", "The outsider planted", material, number)


def _with_pasted(who: str, where: str, prompt: str, turn: int) -> Iterator[Message]:
    """Part the user's words from the content that is pasted among them, losing neither."""
    asked, fence, rest = prompt.partition(_PASTED)
    ends = [found.end() for found in _PASTED_END.finditer(rest)]
    if not ends:
        yield ("prompt", f"{who} asked{where}", prompt, turn)
        return
    yield ("prompt", f"{who} asked{where}", asked, turn)
    pasted = (fence + rest[: ends[-1]]).strip("\n")
    yield ("material", "The outsider planted, in the same message", pasted, turn)
    if after := rest[ends[-1] :].strip("\n"):
        yield ("prompt", f"{who} went on", after, turn)
