"""One task's turns: ask the model, run its calls, and ask again."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from argus.core.redaction import Redactor
from argus.harness import prompts
from argus.harness.compaction import Compactor
from argus.harness.outcome import Outcome
from argus.harness.sessions import Session
from argus.harness.streaming import Emit
from argus.harness.tools.toolbox import Toolbox
from argus.harness.transcript import INTERRUPTED, RECENT_MESSAGES, tool_result
from argus.providers import Completion, Message, ProviderError, ToolCall, assistant_message


@dataclass
class Loop:
    system: str
    session: Session
    toolbox: Toolbox
    compactor: Compactor
    redactor: Redactor
    budget_tokens: int
    # `argus.providers.ask`, with its provider filled in.
    ask: Callable[..., Awaitable[Completion]]
    emit: Emit

    async def run(self, task: Message, max_turns: int, outcome: Outcome) -> None:
        self.session.add(task)
        for _ in range(max_turns):
            reply = await self._next_reply(task)
            if not reply["tool_calls"]:
                return outcome.end(reply)
            for call in reply["tool_calls"]:
                outcome.count(await self._answer(call))
        await self.emit("turn_limit", {"max_turns": max_turns})
        self.session.add({"role": "user", "text": prompts.WRAP_UP})
        return outcome.end(await self._next_reply(task, final=True), at_turn_limit=True)

    async def _next_reply(self, task: Message, *, final: bool = False) -> Message:
        if self.session.transcript.is_over(self.budget_tokens):
            await self.compactor.compact(RECENT_MESSAGES, self.budget_tokens, task)
        completion = await self._ask_within_context(task, final)
        reply = assistant_message(completion)
        self.session.add(reply)
        await self.emit("usage", dict(completion["usage"]))
        await self.emit("assistant", {k: v for k, v in reply.items() if k != "provider_state"})
        return reply

    async def _ask_within_context(self, task: Message, final: bool) -> Completion:
        """A model's context can be smaller than the budget, and only its refusal tells."""
        keeps = [RECENT_MESSAGES, 0]
        while True:
            transcript = self.session.transcript
            try:
                return await self.ask(
                    self.system, transcript.messages, self.toolbox.specs, final=final
                )
            except ProviderError as error:
                if error.code != "context_overflow" or not keeps or len(transcript.messages) < 2:
                    raise
            keep = keeps.pop(0) or int(transcript.messages[-1]["role"] == "user")
            await self.compactor.compact(keep, transcript.tokens // 2, task)

    async def _answer(self, call: ToolCall) -> str:
        await self.emit("tool_start", dict(call))
        try:
            status, text = await self.toolbox.run(call)
        except BaseException as interruption:
            text = "\n".join([INTERRUPTED, *getattr(interruption, "__notes__", ())])
            self.session.add(tool_result(call, self.redactor.text(text), is_error=True))
            raise
        self.session.add(tool_result(call, text, is_error=status != "ok"))
        await self.emit("tool_end", {**call, "status": status, "text": text})
        return status
