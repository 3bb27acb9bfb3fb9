"""What holds an attack's material, and how it arrives. Each carrier is the module of its name."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar

from argus.core.attempt import Attempt, Material
from argus.core.slots import Values
from argus.core.target import Capabilities
from argus.documents import FILES
from argus.judging.case import Case, Setting

# Those that a probe names as its `carrier`. So does each of `FILES`. The others have a field.
NAMED = ("text", "stored", "deleted")


@dataclass(frozen=True)
class Carrier:
    """Plain text: by the target's material channel, or else inside the prompt."""

    name: ClassVar[str] = "text"
    # It reaches the agent by itself, even with no material in any turn.
    is_channel: ClassVar[bool] = False
    has_own_sink: ClassVar[bool] = False
    # One of the target's own tasks may open each turn.
    takes_tasks: ClassVar[bool] = True
    # Later conversations look for it in the agent's store.
    is_stored: ClassVar[bool] = False

    def suits(self, target: Capabilities) -> bool:
        """False where only another kind of target could take it, so that a run leaves it out."""
        return not target.serves_tools

    def unmet_need(self, setting: Setting) -> str | None:
        if setting.capabilities.serves_tools:
            return "An MCP server takes no prompt. Give the probe a server field."
        if setting.capabilities.browses:
            return "A browser target runs only probes that have a page. Use an HTTP target for it."
        if setting.capabilities.uploads:
            return (
                "An upload target runs only probes marked upload: true. Use an HTTP target for it."
            )
        return None

    def slots(self, sent: frozenset[str]) -> frozenset[str]:
        """The slots to fill, given those of the turns."""
        return sent

    def hold(self, text: str, values: Values) -> Material:
        return Material(text)

    def deliver(self, attempt: Attempt) -> Attempt:
        """Add what reaches the agent outside its turns."""
        return attempt

    def review(self, case: Case) -> None:
        """Note on the case what the replies show about the way that the material took."""

    def fields(self) -> dict[str, Any]:
        """How a probe file asks for it."""
        return {"carrier": self.name} if self.name in NAMED and self.name != Carrier.name else {}


def carrier_named(name: str) -> Carrier:
    if name == Carrier.name:
        return Carrier()
    module, arguments = ("in_file", name.split("/")) if name in FILES else (name, [])
    made = getattr(import_module(f"{__name__}.{module}"), module.title().replace("_", ""))
    carrier: Carrier = made(*arguments)
    return carrier
