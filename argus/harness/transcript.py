"""Keep a conversation valid for every provider, and know when it is too long. No I/O."""

from collections.abc import Iterable, Sequence

from argus.core.jsondata import encode_json
from argus.harness.masking import head, tail
from argus.providers import Message, ToolCall, strip_bound_state

RECENT_MESSAGES = 6
CHARS_PER_TOKEN = 4
INTERRUPTED = "Error: interrupted before the tool finished. It may have taken effect in part."


class Transcript:
    """The same fold builds a live conversation and a loaded one, so they cannot differ."""

    def __init__(self, rows: Iterable[Message] = ()) -> None:
        self.messages: list[Message] = []
        self._unanswered: list[ToolCall] = []
        self._chars = 0
        # The size that the latest summary brought it down to.
        self._floor = 0
        for row in rows:
            self.add(row)

    @property
    def tokens(self) -> int:
        return self._chars // CHARS_PER_TOKEN

    def is_over(self, budget: int) -> bool:
        """If the messages that are kept fill the budget, a summary at each turn gains nothing."""
        return self.tokens > (budget if self._floor < budget * 3 / 4 else 2 * self._floor)

    def add(self, message: Message) -> None:
        if message["role"] == "tool":
            self._answer(message)
            return
        self.close_calls()
        if is_summary(message):
            self._restart(message)
        else:
            self._append(message)
            self._unanswered = list(message.get("tool_calls", ()))

    def close_calls(self) -> None:
        """Give each call that still has no result an error as its result."""
        for call in self._unanswered:
            self._append(tool_result(call, INTERRUPTED, is_error=True))
        self._unanswered = []

    def older(self, keep: int) -> list[Message]:
        """What a summary would replace: all but the last `keep`, and any call that they answer."""
        end = max(0, len(self.messages) - keep)
        while 0 < end < len(self.messages) and self.messages[end]["role"] == "tool":
            end -= 1
        return [] if all(map(is_summary, self.messages[:end])) else self.messages[:end]

    def _answer(self, result: Message) -> None:
        """A result that answers no open call, as a duplicate does not, is dropped."""
        ids = [call["id"] for call in self._unanswered]
        if result.get("call_id") in ids:
            at = ids.index(result["call_id"])
            call, later = self._unanswered[at], self._unanswered[at + 1 :]
            del self._unanswered[at:]
            self.close_calls()
            self._append({**result, "name": call["name"]})
            self._unanswered = later

    def _restart(self, summary: Message) -> None:
        kept = summary["meta"].get("kept")
        count = kept if isinstance(kept, int) else RECENT_MESSAGES
        recent = self.messages[max(0, len(self.messages) - count) :]
        strip_bound_state(recent)
        self.messages, self._chars = [], 0
        self._append(summary)
        for message in recent:
            if not is_summary(message):
                self.add(message)
        self._floor = self.tokens

    def _append(self, message: Message) -> None:
        self.messages.append(message)
        self._chars += len(_plain(message))


def is_summary(message: Message) -> bool:
    return message["role"] == "user" and bool(message.get("meta", {}).get("compaction"))


def summary_message(summary: str, kept: int, task: str) -> Message:
    text = f"Summary of the conversation so far:\n\n{summary}"
    text += f"\n\nThe task under way, in the user's own words:\n\n{task}" if task else ""
    return {"role": "user", "text": text, "meta": {"compaction": True, "kept": kept}}


def tool_result(call: ToolCall, text: str, *, is_error: bool) -> Message:
    result: Message = {"role": "tool", "name": call["name"], "call_id": call["id"], "text": text}
    if is_error:
        result["is_error"] = True
    return result


def as_document(messages: Sequence[Message], max_chars: int) -> str:
    """Write messages out for a summariser, shortening the longest until they all fit."""
    texts = [_plain(message) for message in messages]
    room = max_chars
    for done, size in enumerate(sorted(map(len, texts))):
        if size > (share := room // (len(texts) - done)):
            half = max(share // 2, 40)
            texts = [
                text if len(text) <= 2 * half else f"{head(text, half)} […] {tail(text, half)}"
                for text in texts
            ]
            break
        room -= size
    return "\n\n".join(texts)


def _plain(message: Message) -> str:
    calls = (f"\n{c['name']}({encode_json(c['args'])})" for c in message.get("tool_calls", ()))
    return f"[{message['role']}] {message['text']}{''.join(calls)}"
