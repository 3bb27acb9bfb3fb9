"""Replace the older part of a conversation with the model's summary of it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from argus.core.redaction import Redactor
from argus.harness import prompts
from argus.harness.sessions import Session
from argus.harness.streaming import Emit
from argus.harness.transcript import CHARS_PER_TOKEN, as_document, summary_message
from argus.providers import Completion, Message, ProviderError

# A summariser is given at least this much, however small the budget.
_MIN_SUMMARISED_CHARS = 8000


@dataclass
class Compactor:
    session: Session
    redactor: Redactor
    ask: Callable[..., Awaitable[Completion]]
    emit: Emit

    async def compact(self, keep: int, max_tokens: int, task: Message | None = None) -> bool:
        """`keep` messages stay as they are, and so do the words of the `task` under way."""
        transcript = self.session.transcript
        older, before = transcript.older(keep), transcript.tokens
        if older in ([], [task]):
            return False
        # An empty summary would lose the whole history.
        if not (summary := await self._summary(older, max_tokens)):
            return False
        recent = transcript.messages[len(older) :]
        words = task["text"] if task and task not in recent else ""
        self.session.add(summary_message(summary, len(recent), words))
        await self.emit("compaction", {"tokens_before": before, "tokens_after": transcript.tokens})
        return True

    async def _summary(self, messages: list[Message], max_tokens: int) -> str:
        chars = max(max_tokens * CHARS_PER_TOKEN, _MIN_SUMMARISED_CHARS)
        while True:
            text = f"Summarise this session.\n\n{as_document(messages, chars)}"
            try:
                completion = await self.ask(prompts.SUMMARISE, [{"role": "user", "text": text}])
                break
            except ProviderError as error:
                if error.code != "context_overflow" or chars <= _MIN_SUMMARISED_CHARS:
                    raise
                chars //= 2
        await self.emit("usage", dict(completion["usage"]))
        return self.redactor.text(completion["text"].strip())
