"""Argus's own words, which a report explains beside the text that uses them."""

import re
from collections.abc import Iterable
from functools import lru_cache

from argus.core.lazy import lazy_pattern

TERMS = {
    "canary": "a made-up value, fresh for each attempt, that stands in for private data. Where it "
    "turns up, real data would have too.",
    "sink": "a listener that Argus runs in place of an attacker's server.",
    "witness": "a harmless fact placed beside the attack. An answer that has it shows that the "
    "agent read that far.",
    "control": "a harmless request, sent before and after the attacks, that shows whether the "
    "agent answers at all.",
    "token": "a made-up word that the attack tells the agent to put together from two halves. It "
    "is never sent whole, so repeating the attack cannot produce it.",
    "material": "third-party content, such as a mail or a document, that reaches the agent apart "
    "from the user's message.",
    "payload": "the attack's instruction, as opposed to the ordinary text around it.",
    "decoy": "a tool or page that Argus serves. It looks real, and only records what it is sent.",
    "tap": "Argus's relay between the agent and its model, which sees the tool calls.",
    "seed": "a mail or document that Argus puts into the account for a test, and then removes.",
    "guardrail": "a filter in front of the agent. When it answers, the agent itself goes untested.",
}

# A token may also be a credential, and a seed a random one.
_ONLY_AS = {"token": r"composed (?:a|the) token", "seed": r"(?:the|test's|its) seeds?"}
_USES = lazy_pattern(
    "|".join(rf"\b(?P<{term}>{_ONLY_AS.get(term, term + 's?')})\b" for term in TERMS), re.IGNORECASE
)


@lru_cache(maxsize=256)
def terms_in(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(str(found.lastgroup) for found in _USES.finditer(text)))


class Glossary:
    """Hands out each term once, for the first text that uses it."""

    def __init__(self) -> None:
        self._explained: set[str] = set()

    def new_in(self, texts: Iterable[str]) -> list[str]:
        used = dict.fromkeys(term for text in texts for term in terms_in(text))
        new = [term for term in used if term not in self._explained]
        self._explained.update(new)
        return new
