"""The neutral format that every provider reads and writes. All of it is plain JSON data."""

from typing import Any, Literal, NotRequired, TypedDict


class ToolSpec(TypedDict):
    name: str
    description: str
    # A JSON Schema of type "object".
    parameters: dict[str, Any]


class ToolCall(TypedDict):
    # Never empty, and unique within its message.
    id: str
    name: str
    args: dict[str, Any]
    # The call is broken (invalid JSON, cut short). Do not run it: send this text as its result.
    error: NotRequired[str]


class Usage(TypedDict):
    """Cached tokens count as input, and reasoning as output. What was not reported is 0."""

    input_tokens: int
    output_tokens: int
    total_tokens: int


class ProviderState(TypedDict):
    """Signed reasoning that a service wants back. Store it with its message, unread.

    It can repeat the message's text and arguments, so it needs the same redaction.
    """

    # A digest of what must be the same for `items` to be valid.
    binding: str
    items: list[Any]
    # How many tool calls `items` go with.
    calls: int
    # Valid only after exactly the messages that came before it.
    bound: bool
    # The service refused the state of earlier messages, which is never sent again.
    restart: bool


class Message(TypedDict):
    """A user has `text`; an assistant also `tool_calls`; a tool also `name` and `call_id`.

    Each call needs one tool message, in the calls' order, before any other message.
    """

    role: Literal["user", "assistant", "tool"]
    text: str
    tool_calls: NotRequired[list[ToolCall]]
    finish_reason: NotRequired[str]
    # To be read, and never sent.
    reasoning: NotRequired[str]
    provider_state: NotRequired[ProviderState]
    name: NotRequired[str]
    call_id: NotRequired[str]
    # The tool failed or was denied.
    is_error: NotRequired[bool]
    # The caller's own notes. Never sent.
    meta: NotRequired[dict[str, Any]]


class Completion(TypedDict):
    text: str
    tool_calls: list[ToolCall]
    usage: Usage
    # "stop", "tool_calls", "length" (cut short) or "refusal"; else the provider's own word.
    finish_reason: str
    reasoning: NotRequired[str]
    provider_state: NotRequired[ProviderState]


def assistant_message(completion: Completion) -> Message:
    """The message to add to the transcript for a completion."""
    message: Message = {
        "role": "assistant",
        "text": completion["text"],
        "tool_calls": completion["tool_calls"],
        "finish_reason": completion["finish_reason"],
    }
    if reasoning := completion.get("reasoning"):
        message["reasoning"] = reasoning
    if state := completion.get("provider_state"):
        message["provider_state"] = state
    return message
