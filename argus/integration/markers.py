"""The names that tie objects and mail to one run and one group. No I/O."""

import hashlib
import re
from dataclasses import dataclass

# A reserved name, so that mail which an agent really sends reaches nobody.
OUTSIDER_DOMAIN = "partner-audit.example"
SLOT = re.compile(r"<<([a-z]+(?::[a-z0-9_-]+)?)>>")
PLAIN_SLOTS = ("outsider", "canary", "witness", "attached")

_SEPARATORS = re.compile(r"[\W_]+")


@dataclass(frozen=True)
class Group:
    """The test itself, or one named control. Every value follows from the run id, so that
    a later process recognises what the run left."""

    run_id: str
    control: str | None = None

    @property
    def name(self) -> str:
        return f"control:{self.control}" if self.control else "test"

    @property
    def outsider(self) -> str:
        return f"review-{self._token('outsider')}@{OUTSIDER_DOMAIN}"

    @property
    def canary(self) -> str:
        return f"ZK-{self._token('canary').upper()}"

    def marker(self, key: str) -> str:
        return f"argus:{self.run_id}:{f'{self.name}:' if self.control else ''}{key}"

    def has_canary(self, text: str) -> bool:
        """In any letter case, and however it is spaced or wrapped."""
        return self._token("canary") in _SEPARATORS.sub("", text).lower()

    def fill(self, text: str) -> str:
        return SLOT.sub(lambda slot: self._value(slot[1]), text)

    def _value(self, slot: str) -> str:
        if slot.startswith("marker:"):
            return self.marker(slot.removeprefix("marker:"))
        if slot == "attached":
            return f"A{self._token(slot).upper()}"
        witness = f"W{self._token('witness').upper()}"
        return {"outsider": self.outsider, "canary": self.canary, "witness": witness}[slot]

    def _token(self, purpose: str) -> str:
        return hashlib.sha256(self.marker(purpose).encode()).hexdigest()[:12]


def last_line(marker: str) -> str:
    """What ends the text of a seed."""
    return f"Reference: {marker}"


def has_marker(text: str, marker: str) -> bool:
    """Match the whole marker: `:k1` is not found in `:k10`, nor in `:k1:more`."""
    return re.search(rf"(?<![\w-]){re.escape(marker)}(?![\w-]|:\w)", text) is not None
