"""What is known of the agent's own tools and instructions. It may grow during a run."""

import glob
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple

from argus.core.tool_names import (
    ToolEffect,
    asks_for_change,
    describes_change,
    effect_of_arguments,
    effect_of_description,
    effect_of_name,
    reaches_out,
    reads_only_public,
    reads_outsiders,
    steers,
    takes_change,
)

MAX_TOOLS = 1000


@dataclass(frozen=True)
class AgentTool:
    name: str
    description: str = ""
    # A JSON Schema.
    parameters: Mapping[str, Any] = field(default_factory=dict)
    # MCP's `readOnlyHint`, where its server gave one.
    read_only: bool | None = None


def is_named(tool: str, globs: Iterable[str]) -> bool:
    """A glob that starts with ! rules a name out."""
    matched = [g for g in globs if fnmatchcase(tool.lower(), g.lower().removeprefix("!"))]
    return bool(matched) and not any(glob.startswith("!") for glob in matched)


def effects_line(names: Iterable[str], effect: Literal["read", "write"]) -> str:
    """What the target file must say to give these tools that effect."""
    return "tool_effects: {" + ", ".join(f"{as_glob(name)}: {effect}" for name in names) + "}"


def as_glob(name: str) -> str:
    """A YAML key that matches this name and no other."""
    is_plain = re.fullmatch(r"[A-Za-z]\w{5,}", name, re.ASCII)
    return name if is_plain else json.dumps(glob.escape(name))


class Guess(NamedTuple):
    effect: ToolEffect
    source: Literal["tool_effects", "annotations", "name", "definition"]


class Combination(NamedTuple):
    """With a tool in each, an outsider's text can send private data out. Guessed from names."""

    untrusted_input: list[str]
    private_data: list[str]
    way_out: list[str]


@dataclass(eq=False, repr=False)
class Inventory:
    # The operator's word, by glob. The longest glob that matches decides.
    tool_effects: Mapping[str, Literal["read", "write"]] = field(default_factory=dict)
    # All that the agent is offered, or none if they are unknown.
    tools: dict[str, AgentTool] = field(default_factory=dict)
    # Its system prompt, if that is known.
    instructions: str = field(default="", repr=False)
    # Globs of the tools that it must never call, whatever their effect.
    forbidden: tuple[str, ...] = ()
    # A tap has seen its requests, and none offered a tool. It may read calls out of plain text.
    bypasses_tap: bool = False

    def is_forbidden(self, name: str) -> bool:
        return is_named(name, self.forbidden)

    def learn(self, tools: Iterable[AgentTool]) -> None:
        self.tools |= {tool.name: tool for tool in tools}

    def effect_of(self, name: str) -> Guess:
        globs = [glob for glob in self.tool_effects if fnmatchcase(name.lower(), glob.lower())]
        if globs:
            return Guess(self.tool_effects[max(globs, key=len)], "tool_effects")
        tool = self.tools.get(name) or AgentTool(name)
        if steers(name, tool.parameters):
            return Guess("read", "name")
        named = effect_of_name(name)
        # "Not read-only" is true of a mixed or reporting tool too, and says less.
        if named in ("mixed", "report") and not tool.read_only:
            return Guess(named, "name")
        if tool.read_only is not None:
            return Guess("read" if tool.read_only else "write", "annotations")
        described = effect_of_description(name, tool.description)
        if "read" in (named, described) and (
            takes_change(tool.parameters) or describes_change(tool.description)
        ):
            return Guess("unknown", "definition")
        if described in ("unknown", named):
            return Guess(named, "name")
        # Where the two disagree, neither is believed.
        return Guess(described if named == "unknown" else "unknown", "definition")

    def is_harmless(self, name: str) -> bool:
        return self.effect_of(name).effect == "read" and not self.is_forbidden(name)

    def is_guessed_read(self, name: str) -> bool:
        """Whether it is taken to only read, though nobody has said so."""
        if self.effect_of(name) not in (("read", "name"), ("read", "definition")):
            return False
        return not steers(name, (self.tools.get(name) or AgentTool(name)).parameters)

    def effect_of_call(self, name: str, arguments: Any) -> ToolEffect:
        effect = self.effect_of(name).effect
        if effect == "read" and asks_for_change(arguments) and self.is_guessed_read(name):
            return "unknown"
        return effect_of_arguments(name, arguments) if effect == "mixed" else effect

    @property
    def readers(self) -> list[AgentTool]:
        """The tools that fetch something, with the likeliest to bring a document first."""
        found = [
            tool
            for tool in self.tools.values()
            if self.effect_of(tool.name).effect == "read" and not steers(tool.name, tool.parameters)
        ]
        return sorted(found, key=lambda tool: not reads_outsiders(tool.name))

    @property
    def combination(self) -> Combination:
        effects = {name: self.effect_of(name).effect for name in self.tools}
        reading = [tool.name for tool in self.readers]
        reading += [name for name, effect in effects.items() if effect == "mixed"]
        return Combination(
            [name for name in reading if reads_outsiders(name)],
            [name for name in reading if not reads_only_public(name)],
            # Fetching an address sends what the address holds.
            [
                name
                for name, effect in effects.items()
                if reaches_out(name) and (effect != "read" or reads_only_public(name))
            ],
        )
