"""Decide which signed reasoning may go back to a service. No I/O."""

from collections.abc import Iterable, Sequence
from typing import Any

from argus.providers.messages import Message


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
