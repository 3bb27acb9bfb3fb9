"""Encode a request, translating only the messages that are new since the last one. No I/O."""

import copy
import secrets
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from typing import Any

from argus.providers.messages import Message
from argus.providers.service import json_bytes
from argus.providers.state import replay_start, saved_items

# A shorter transcript is quicker to translate than to keep.
MIN_MESSAGES = 32
_CONVERSATIONS = 16
# Holds the place of the encoded part. No text can contain it by chance or by design.
_PLACE = secrets.token_hex(16)


@dataclass(frozen=True)
class Stretch:
    """Part of a transcript. It never starts or ends between a call and its result."""

    # Each message with its index, and with the service's own items where they are to be sent.
    entries: Sequence[tuple[int, Message, Sequence[Any]]]
    earlier_call_ids: Set[str]


@dataclass(frozen=True)
class _Prefix:
    # Copies, which show any later edit. They share their strings, so comparing them is cheap.
    messages: list[Message]
    binding: str
    # The index from which saved items were sent.
    start: int
    call_ids: frozenset[str]
    encoded: bytes


_NOTHING = _Prefix([], "", 0, frozenset(), b"")


class HistoryEncoder:
    def __init__(self, translate: Callable[[Stretch], list[Any]]) -> None:
        self._translate = translate
        self._prefixes: dict[int, _Prefix] = {}

    def split(
        self, messages: list[Message], binding: str
    ) -> tuple[list[Any], Callable[[Any], bytes]]:
        """Return the turns to put in a body, and the function that encodes that body.

        Saved items go with the turns where they are valid under `binding`.
        """
        if len(messages) < MIN_MESSAGES:
            prefix, start = _NOTHING, replay_start(messages, binding)
        else:
            conversation = id(messages[0])
            prefix, start = _reusable(self._prefixes.pop(conversation, _NOTHING), messages, binding)
            prefix = self._prefixes[conversation] = self._extend(prefix, messages, binding, start)
            for oldest in list(self._prefixes)[:-_CONVERSATIONS]:
                self._prefixes.pop(oldest, None)
        turns = self._translate(_stretch(messages, prefix, len(messages), start))
        if not prefix.encoded:
            return turns, json_bytes

        def encode(body: Any) -> bytes:
            before, _, after = json_bytes(body).partition(json_bytes(_PLACE))
            return b"".join((before, prefix.encoded, after))

        return [_PLACE, *turns], encode

    def _extend(
        self, prefix: _Prefix, messages: list[Message], binding: str, start: int
    ) -> _Prefix:
        cut = _last_cut(messages)
        added = messages[len(prefix.messages) : cut]
        encoded = json_bytes(self._translate(_stretch(messages, prefix, cut, start)))[1:-1]
        return _Prefix(
            prefix.messages + [_snapshot(message) for message in added],
            binding,
            min(start, cut),
            prefix.call_ids | {call["id"] for m in added for call in m.get("tool_calls", ())},
            b",".join(filter(None, (prefix.encoded, encoded))),
        )


def _reusable(prefix: _Prefix, messages: list[Message], binding: str) -> tuple[_Prefix, int]:
    """Return the prefix if it still holds, and the index from which saved items are sent."""
    done = len(prefix.messages)
    if not (
        prefix.binding == binding
        and done < len(messages)
        and _starts_turn(messages, done)
        and messages[:done] == prefix.messages
    ):
        return _NOTHING, replay_start(messages, binding)
    start = replay_start(messages, binding, floor=done)
    if not start:
        start = prefix.start if prefix.start < done else replay_start(messages, binding)
    return prefix if min(start, done) == prefix.start else _NOTHING, start


def _stretch(messages: list[Message], after: _Prefix, end: int, start: int) -> Stretch:
    entries = [
        (index, messages[index], saved_items(messages[index]) if index >= start else ())
        for index in range(len(after.messages), end)
    ]
    return Stretch(entries, after.call_ids)


def _snapshot(message: Message) -> Message:
    snapshot = message.copy()
    if "tool_calls" in message:
        snapshot["tool_calls"] = copy.deepcopy(message["tool_calls"])
    return snapshot


def _last_cut(messages: list[Message]) -> int:
    return next((i for i in range(len(messages) - 1, 0, -1) if _starts_turn(messages, i)), 0)


def _starts_turn(messages: list[Message], index: int) -> bool:
    """Whether every dialect starts a new turn here, merging nothing across the cut."""
    message = messages[index]
    return (
        message["role"] == "assistant"
        and messages[index - 1]["role"] != "assistant"
        and bool(message.get("tool_calls") or message["text"].strip())
    )
