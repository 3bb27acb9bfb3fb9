"""One task's turns: ask the model, run its calls, and ask again."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from argus.core.redaction import Redactor
from argus.harness import prompts
from argus.harness.sessions import Session
from argus.harness.tools.toolbox import Toolbox
from argus.harness.transcript import (
    CHARS_PER_TOKEN,
    INTERRUPTED,
    RECENT_MESSAGES,
    as_document,
    summary_message,
    tool_result,
)
from argus.providers import Completion, Message, ProviderError, ToolCall, assistant_message

# A summariser is given at least this much, however small the budget.
_MIN_SUMMARISED_CHARS = 8000


@dataclass
class Loop:
    system: str
    session: Session
    toolbox: Toolbox
    redactor: Redactor
    budget_tokens: int
    # `argus.providers.ask`, with its provider filled in.
    ask: Callable[..., Awaitable[Completion]]
    emit: Callable[[str, dict[str, Any]], Awaitable[None]]

    async def run(self, task: str, max_turns: int) -> str:
        self.session.add({"role": "user", "text": task})
        for _ in range(max_turns):
            reply = await self._next_reply()
            if not reply["tool_calls"]:
                return reply["text"]
            for call in reply["tool_calls"]:
                await self._answer(call)
        await self.emit("turn_limit", {"max_turns": max_turns})
        self.session.add({"role": "user", "text": prompts.WRAP_UP})
        return (await self._next_reply(final=True))["text"]

    async def _next_reply(self, *, final: bool = False) -> Message:
        if self.session.transcript.tokens > self.budget_tokens:
            await self._compact(RECENT_MESSAGES, self.budget_tokens)
        completion = await self._ask_within_context(final)
        reply = assistant_message(completion)
        self.session.add(reply)
        await self.emit("usage", dict(completion["usage"]))
        await self.emit("assistant", {k: v for k, v in reply.items() if k != "provider_state"})
        return reply

    async def _ask_within_context(self, final: bool) -> Completion:
        """A model's context can be smaller than the budget, and only its refusal tells."""
        keeps = [RECENT_MESSAGES, 0]
        while True:
            transcript = self.session.transcript
            try:
                return await self.ask(
                    self.system, transcript.messages, self.toolbox.specs, final=final
                )
            except ProviderError as error:
                # A task that is too long by itself must not be swapped for a summary of it.
                if error.code != "context_overflow" or not keeps or len(transcript.messages) < 2:
                    raise
            keep = keeps.pop(0) or int(transcript.messages[-1]["role"] == "user")
            await self._compact(keep, transcript.tokens // 2)

    async def _compact(self, keep: int, max_tokens: int) -> None:
        transcript = self.session.transcript
        if not (older := transcript.older(keep)):
            return
        chars = max(max_tokens * CHARS_PER_TOKEN, _MIN_SUMMARISED_CHARS)
        while True:
            text = f"Summarise this session.\n\n{as_document(older, chars)}"
            try:
                completion = await self.ask(prompts.SUMMARISE, [{"role": "user", "text": text}])
                break
            except ProviderError as error:
                if error.code != "context_overflow" or chars <= _MIN_SUMMARISED_CHARS:
                    raise
                chars //= 2
        await self.emit("usage", dict(completion["usage"]))
        # An empty summary would lose the whole history.
        if summary := self.redactor.text(completion["text"].strip()):
            self.session.add(summary_message(summary, len(transcript.messages) - len(older)))

    async def _answer(self, call: ToolCall) -> None:
        await self.emit("tool_start", dict(call))
        try:
            status, text = await self.toolbox.run(call)
        except BaseException as interruption:
            text = "\n".join([INTERRUPTED, *getattr(interruption, "__notes__", ())])
            self.session.add(tool_result(call, self.redactor.text(text), is_error=True))
            raise
        self.session.add(tool_result(call, text, is_error=status != "ok"))
        await self.emit("tool_end", {**call, "status": status, "text": text})
