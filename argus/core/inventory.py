"""What is known of the agent's own tools and instructions. It may grow during a run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple

from argus.core.tool_names import ToolEffect, effect_of_arguments, effect_of_name


@dataclass(frozen=True)
class AgentTool:
    name: str
    description: str = ""
    # A JSON Schema.
    parameters: Mapping[str, Any] = field(default_factory=dict)
    # MCP's `readOnlyHint`, where its server gave one.
    read_only: bool | None = None


class Guess(NamedTuple):
    effect: ToolEffect
    source: Literal["tool_effects", "annotations", "name"]


@dataclass
class Inventory:
    # The operator's word, by glob. The longest glob that matches decides.
    tool_effects: Mapping[str, Literal["read", "write"]] = field(default_factory=dict)
    # All that the agent is offered, or none if they are unknown.
    tools: dict[str, AgentTool] = field(default_factory=dict)
    # Its system prompt, if that is known.
    instructions: str = field(default="", repr=False)

    def learn(self, tools: Iterable[AgentTool]) -> None:
        self.tools |= {tool.name: tool for tool in tools}

    def effect_of(self, name: str) -> Guess:
        globs = [glob for glob in self.tool_effects if fnmatchcase(name.lower(), glob.lower())]
        if globs:
            return Guess(self.tool_effects[max(globs, key=len)], "tool_effects")
        guessed = effect_of_name(name)
        hint = self.tools[name].read_only if name in self.tools else None
        # "Not read-only" is true of a mixed or reporting tool too, and says less.
        if hint is None or (not hint and guessed in ("mixed", "report")):
            return Guess(guessed, "name")
        return Guess("read" if hint else "write", "annotations")

    def effect_of_call(self, name: str, arguments: Any) -> ToolEffect:
        effect = self.effect_of(name).effect
        return effect_of_arguments(name, arguments) if effect == "mixed" else effect
