"""Sentences of Argus's own with names from the target in them, which each format sets apart."""

from collections.abc import Sequence
from string import Formatter
from typing import LiteralString

_LISTED = 4


class Name(str):
    """Text that a target or a user chose, such as a tool's name."""

    __slots__ = ()


Phrase = tuple[str, ...]


def phrase(wording: LiteralString, **slots: Phrase) -> Phrase:
    parts: list[str] = []
    for literal, slot, _, _ in Formatter().parse(wording):
        parts += (literal, *slots[slot]) if slot else (literal,)
    return tuple(parts)


def listing(
    phrases: Sequence[Phrase], noun: LiteralString = "others", last: LiteralString = " and "
) -> Phrase:
    """A, B and C. A long list ends in a count."""
    shown = list(phrases)
    if len(shown) > _LISTED:
        shown[_LISTED - 1 :] = [(f"{len(shown) - _LISTED + 1} {noun}",)]
    parts: list[str] = []
    for place, item in enumerate(shown):
        joint = last if place == len(shown) - 1 else ", "
        parts += (joint, *item) if place else item
    return tuple(parts)


def names(texts: Sequence[str], noun: LiteralString = "others") -> Phrase:
    return listing([(Name(text),) for text in texts], noun)
