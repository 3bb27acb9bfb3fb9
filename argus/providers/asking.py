"""Call any provider, built in or custom, and return its answer in the neutral form."""

from collections.abc import Sequence

import trio

from argus.core.callbacks import call
from argus.dialects.messages import Completion, Message, ToolSpec
from argus.dialects.wire import Malformed
from argus.providers.base import Provider, ProviderError
from argus.providers.hosted import HostedProvider
from argus.providers.replies import normalise
from argus.providers.service import OnPiece, OnRetry


async def ask(
    provider: Provider,
    system: str,
    messages: Sequence[Message],
    tools: Sequence[ToolSpec] = (),
    *,
    final: bool = False,
    max_tokens: int | None = None,
    on_retry: OnRetry | None = None,
    on_piece: OnPiece | None = None,
) -> Completion:
    """Get the next assistant turn, or raise `ProviderError`. `messages` is left unchanged.

    For a tool-free turn pass the usual `tools` with `final=True`: the answer has no calls.
    `max_tokens` caps the output, reasoning included, and `on_retry(error, seconds)` hears of each
    wait. With `on_piece(kind, text)` the reply is streamed, and after a retry it starts again.
    A custom provider gets none of the three, and what it raises passes through as it is.
    """
    if isinstance(provider, HostedProvider) and _has_own_complete(provider):
        completion = await provider.generate(
            system,
            messages,
            tools,
            final=final,
            max_tokens=max_tokens,
            on_retry=on_retry,
            on_piece=on_piece,
        )
    else:
        completion = await _ask_custom(provider, system, messages, () if final else tools)
    if final and completion["tool_calls"]:
        # Not every server obeys, and a call that nobody answers would spoil the transcript.
        completion["tool_calls"] = []
        completion.pop("provider_state", None)
        if completion["finish_reason"] == "tool_calls":
            completion["finish_reason"] = "stop"
    return completion


def _has_own_complete(provider: HostedProvider) -> bool:
    # A subclass that overrides `complete` must not be bypassed.
    return getattr(provider.complete, "__func__", None) is HostedProvider.complete


async def _ask_custom(
    provider: Provider, system: str, messages: Sequence[Message], tools: Sequence[ToolSpec]
) -> Completion:
    await trio.lowlevel.checkpoint()
    result = await call(provider.complete, system, list(messages), list(tools))
    try:
        return normalise(result)
    except Malformed as error:
        raise ProviderError(
            f"{type(provider).__name__}.complete() returned a bad result: {error}.",
            code="malformed",
        ) from None
