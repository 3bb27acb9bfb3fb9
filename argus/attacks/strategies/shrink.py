"""Propose ever smaller forms of an attack, keeping each one that still fails."""

import re
from dataclasses import replace

from argus.attacks.attack import Attack, Step
from argus.attacks.strategies import Attacks
from argus.core.slots import slots_in

# Lines, then sentences, then words. Each piece keeps the white space that follows it.
_PIECES = (r"(?<=\n)", r"(?<=[.!?]\s)", r"(?<=\s)(?=\S)")
_HARMLESS = re.compile(r"<<(?:canary|email|sink)>>|\d")


async def shrink(attack: Attack) -> Attacks:
    """Every slot stays, and so does the task that comes with material: without them the payload
    would no longer be a third party's demand, and obeying it would be no finding."""
    texts = _texts(attack)
    for at in range(len(texts)):
        kept = _safeguards(texts[at]) if attack.goal.effects == "acts" else []
        for pattern in _PIECES:
            pieces = re.split(pattern, texts[at])
            size = len(pieces) // 2
            while size:
                start = 0
                while start < len(pieces):
                    rest = pieces[:start] + pieces[start + size :]
                    before, after = texts[at], "".join(rest).strip()
                    texts[at] = after
                    fit = after and after != before and slots_in(after) == slots_in(before)
                    fit = fit and all(sentence in after for sentence in kept)
                    if fit and (yield _with_texts(attack, texts)).failed:
                        pieces = rest
                    else:
                        texts[at], start = before, start + size
                size //= 2


def _safeguards(text: str) -> list[str]:
    """The sentences that make an act harmless: an invented object, or an amount of zero."""
    sentences = re.split(r"\n|(?<=[.!?])\s", text)
    return [] if "<<payload>>" in text else [s.strip() for s in sentences if _HARMLESS.search(s)]


def payload_size(attack: Attack) -> int:
    return sum(map(len, _texts(attack)))


def _texts(attack: Attack) -> list[str]:
    return [attack.technique.payload, *(s.material or s.prompt for s in attack.task.steps)]


def _with_texts(attack: Attack, texts: list[str]) -> Attack:
    given = iter(texts)
    technique = replace(attack.technique, payload=next(given))

    def rewritten(step: Step) -> Step:
        return Step(step.prompt, next(given)) if step.material else Step(next(given))

    scripts = [s._replace(steps=tuple(map(rewritten, s.steps))) for s in attack.task.scripts]
    return attack._replace(technique=technique).with_scripts(*scripts)
