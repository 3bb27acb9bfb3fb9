"""Decide whether a tool call may run."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Protocol, cast, get_args

from argus.core.callbacks import call as call_back
from argus.core.errors import ConfigError, suggest
from argus.harness.masking import SecretMasker
from argus.harness.shell.rules import broken_rule
from argus.providers import Decision, ToolCall

Mode = Literal["read-only", "safe", "yolo"]
MODES: tuple[Mode, ...] = get_args(Mode)

# Takes the call and the reason for asking. Plain or async.
Approver = Callable[[ToolCall, str], Any]


class DecisionModel(Protocol):
    def classify(self, command: str) -> Any:
        """Return a `Decision`. Plain or async."""


class Policy:
    """Deny rules come first in every mode; then the mode, the decision model and the approver."""

    def __init__(
        self,
        mode: str = "safe",
        approver: Approver | None = None,
        decision_model: DecisionModel | None = None,
    ) -> None:
        self.mode = mode
        self.approver = approver
        self.decision_model = decision_model

    @property
    def mode(self) -> str:
        return self._mode

    @mode.setter
    def mode(self, mode: str) -> None:
        if mode not in MODES:
            raise ConfigError(f'"{mode}" is not a mode. {suggest(mode, MODES)}')
        self._mode = mode

    async def check(
        self, call: ToolCall, *, read_only: bool = False, workdir: Path | None = None
    ) -> str | None:
        """Return why `call` is denied, or None. `read_only` is true of a tool that only reads."""
        command = str(call["args"].get("command", "")) if call["name"] == "bash" else None
        if command and (rule := broken_rule(command, str(workdir or Path.cwd()), str(Path.home()))):
            return f"blocked by a deny rule ({rule}). No mode allows it."
        if read_only:
            return None
        if self.mode == "read-only":
            return f"{call['name']} is not allowed in read-only mode."
        reason = f"{call['name']} needs approval in safe mode"
        if command is not None and self.decision_model:
            try:
                decision = await _classify(self.decision_model, command)
                if decision.passes:
                    return None
                reason = f"reviewed as {decision.label}, with confidence {decision.confidence:.2f}"
                if decision.label == "dangerous":
                    return f"{reason}."
            except Exception as error:
                reason = f"the review failed ({error})"
            if self.mode == "yolo":
                return f"{reason}, and yolo mode asks nobody."
        return None if self.mode == "yolo" else await self._ask(call, reason)

    async def _ask(self, call: ToolCall, reason: str) -> str | None:
        if self.approver is None:
            return f"{reason}, and there is nobody to ask."
        if await call_back(self.approver, call, reason) is True:
            return None
        return f"{reason}, and it was not approved."


async def _classify(model: DecisionModel, command: str) -> Decision:
    masker = SecretMasker()
    masker.add_environment(os.environ)
    return cast(Decision, await call_back(model.classify, masker.text(command)))
