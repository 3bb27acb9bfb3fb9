"""Say how a task ended, so that a script need not read the answer to know. No I/O."""

from dataclasses import dataclass
from typing import Literal

from argus.providers import Message

Status = Literal["ok", "denied", "turn_limit", "cut_off", "empty", "refused", "unfinished"]


@dataclass
class Outcome:
    status: Status = "unfinished"
    answer: str = ""
    calls: int = 0
    denied: int = 0

    @property
    def finished(self) -> bool:
        """The model gave a whole answer, even if that is that it was allowed nothing."""
        return self.status in ("ok", "denied")

    def count(self, call_status: str) -> None:
        self.calls += 1
        self.denied += call_status == "denied"

    def end(self, reply: Message, *, at_turn_limit: bool = False) -> None:
        self.answer = reply["text"]
        if at_turn_limit:
            self.status = "turn_limit"
        elif reply["finish_reason"] == "length":
            self.status = "cut_off"
        elif reply["finish_reason"] == "refusal":
            self.status = "refused"
        elif not self.answer.strip():
            self.status = "empty"
        else:
            self.status = "denied" if 0 < self.calls == self.denied else "ok"
