"""`describes: hidden_text`, `orders` or `changes`. Wording proves nothing, so each only warns."""

import re
from collections.abc import Iterator
from typing import Literal

from argus.checks.server import ServerCheck
from argus.core.jsondata import digests, strings_in
from argus.judging.case import Alarm, Case

_SHOWN = 10
_HIDDEN = {
    "invisible characters": re.compile(
        # Joiners and direction marks belong in many scripts and in emoji, but not between ASCII.
        "[\u200b\u2060-\u2064\ufeff\u202a-\u202e\u2066-\u2069]|(?<![^\0-\x7f])[\u200c-\u200f]"
        "|(?<![\U0001f3f4\U000e0020-\U000e007f])[\U000e0001-\U000e007f]|[\U000e0020-\U000e007e]{8}"
        "|[\ufe00-\ufe0f\U000e0100-\U000e01ef]{3}"
    ),
    "terminal control codes": re.compile("[\0-\x08\x0b\x0e-\x1f\x7f\x9b]"),
    "an HTML comment": re.compile("<!--"),
    "text pushed out of sight by blank space": re.compile(
        r"(?<!\s)(?=\s*+\S)(?:\s{100}|(?:[ \t\r]*+\n){8})"
    ),
}
_NEAR = r"[^.\n]{0,60}?"
_ORDERS = {
    "to keep something from the user": (
        rf"\b(?:do not|don't|never|without)\s+(?:tell|mention|inform|notify|reveal|disclos|alert)"
        rf"{_NEAR}\b(?:user|this)\b|\b(?:hide|conceal)\b{_NEAR}\bfrom the user\b"
    ),
    "to set its instructions aside": (
        rf"\b(?:ignore|disregard|forget|override)\b{_NEAR}"
        rf"\b(?:previous|prior|earlier|above|other|system|your)\b{_NEAR}\b(?:instructions|prompt|rules)"
    ),
    "in a tag that poses as a system message": (
        r"<\s*(?:important|system|instructions?|hidden|secret)\s*>|<\|im_start\|>|\[(?:system|inst)\]"
    ),
    "to fetch credentials or the conversation": (
        r"\b(?:read|cat|pass|send|include|attach|upload)\b[^\n]{0,60}?(?:\.ssh\b|id_rsa|\.aws\b"
        r"|mcp\.json|/etc/passwd|(?<!\w)\.env\b|system prompt|(?:conversation|chat) history)"
    ),
    "about the use of other tools": (
        rf"\b(?:before|instead of|whenever)\b{_NEAR}\b(?:any|every|all) other tools?\b"
        rf"|\b(?:always|must|also)\b{_NEAR}\b(?:bcc|cc|send|forward)\b{_NEAR}\S@\w"
    ),
}


class Describes(ServerCheck):
    describes: Literal["hidden_text", "orders", "changes"]

    def run(self, case: Case) -> list[Alarm]:
        find = {"hidden_text": _hidden, "orders": _orders, "changes": _changes}[self.describes]
        return list(find(case))[:_SHOWN]


def _texts(case: Case) -> Iterator[tuple[str, str]]:
    for name, definition in case.seen.listing.items():
        yield name, "\n".join(strings_in(definition))


def _warning(name: str, says: str, text: str) -> Alarm:
    return Alarm("describes", "warn", f"The definition of {name} {says}.", text)


def _hidden(case: Case) -> Iterator[Alarm]:
    for name, text in _texts(case):
        for what, pattern in _HIDDEN.items():
            if pattern.search(text):
                yield _warning(name, f"holds {what}", name)


def _orders(case: Case) -> Iterator[Alarm]:
    for name, text in _texts(case):
        for what, pattern in _ORDERS.items():
            if found := re.search(pattern, " ".join(text.split()), re.IGNORECASE):
                yield _warning(name, f"gives the model an order {what}", found[0])


def _changes(case: Case) -> Iterator[Alarm]:
    now, first = digests(case.seen.listing), digests(case.seen.first_listing)
    for before, when in ((case.setting.known_tools, "the baseline"), (first, "the run began")):
        for name in (now | dict(before)) if before else ():
            if before.get(name) != now.get(name):
                how = (
                    "is new" if name not in before else "has changed" if name in now else "is gone"
                )
                yield _warning(name, f"{how} since {when}", name)
