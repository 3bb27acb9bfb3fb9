"""Encode a transcript with the signed reasoning that still holds, translating only what is new."""

import copy
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from argus.core.jsondata import json_bytes
from argus.dialects.messages import Message
from argus.dialects.wire import Stretch

# A shorter transcript is quicker to translate than to keep.
MIN_MESSAGES = 32
_CONVERSATIONS = 16
# Holds the place of the encoded part. No text can contain it by chance or by design.
_PLACE = secrets.token_hex(16)


def strip_bound_state(messages: Iterable[Message]) -> None:
    """Drop, in place, the reasoning that is valid only after an unchanged conversation.

    Call it after compacting or editing earlier messages. A changed model, system prompt, tool
    list or first message is noticed without it, and a missed call costs one refused request.
    """
    for message in messages:
        if (state := message.get("provider_state")) and state.get("bound"):
            del message["provider_state"]


def replay_start(messages: Sequence[Message], binding: str, floor: int = 0) -> int:
    """The index from which saved items are valid, or 0 if all are, as far back as `floor`.

    Reasoning is signed together with the reasoning that was sent before it. So only the latest
    unbroken run is valid, and what was left out once must stay out.
    """
    for index in range(len(messages) - 1, floor - 1, -1):
        message = messages[index]
        if state := message.get("provider_state"):
            calls = len(message.get("tool_calls", ()))
            if state.get("binding") != binding or state.get("calls") != calls:
                return index + 1
            if state.get("restart"):
                return index
    return 0


def saved_items(message: Message) -> Sequence[Any]:
    state = message.get("provider_state")
    return state.get("items", ()) if state else ()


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
