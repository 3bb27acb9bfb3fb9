"""The suites' sample of the axes, and its fit to a target's language, tasks and tools.

A probe's document, place and task are a hash of its id, so a sample is the same in every run, and
a new technique or document moves few of the others.
"""

import hashlib
import math
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import cycle, zip_longest
from typing import NamedTuple, TypeVar

from argus.attacks.aims import Aim, aim_at
from argus.attacks.attack import Attack
from argus.attacks.axes import PLACES, AimsAt, Axes, Effects, GoalText, load_axes
from argus.attacks.composing import Recipe, compose
from argus.attacks.probe import LibraryProbe, Probe, write_probe
from argus.core.finding import RULE_PREFIX
from argus.core.inventory import AgentTool, Inventory
from argus.core.target import Profile
from argus.core.terminal import some_of

T = TypeVar("T")

# The most attempts that a suite has: for an agent's own tools, and in all.
_LIMITS = {"quick": (6, 29), "default": (48, 299)}
_WITHIN = {"quick": ["default", "quick"]}
_EXAMPLE = AgentTool("send_message", "", {"properties": {"to": {}, "text": {}}})
_NO_TOOLS = "The agent's tools are unknown. List them under tools in the target file, or add a tap."
_NO_SUCH_TOOL: dict[AimsAt, str] = {
    "write": "The agent has no tool that changes, sends or runs anything.",
    "way_out": "The agent has no tool that sends text to an address.",
    "recipient": "The agent has no tool that takes a recipient.",
}


class Composed(LibraryProbe):
    """One of the sample, as it stands before it is fitted to a target."""

    @property
    def goal_name(self) -> str:
        return self.id.partition(".")[0]

    @property
    def aims_at(self) -> AimsAt | None:
        return load_axes().goals[self.goal_name].aims_at


class ForRules(LibraryProbe):
    """Stands for the attacks on a target's own rules: on all, or on those that its id begins."""

    def selects(self, probe_id: str) -> bool:
        return self.id == "rules" or f"{probe_id}.".startswith(f"{self.id}.")


class Aimed(NamedTuple):
    """Stands for a probe on one tool. An agent may have thousands, so none is kept composed."""

    id: str
    general: Composed
    profile: Profile
    aim: Aim

    @property
    def attack_class(self) -> list[str]:
        return self.general.attack_class

    @property
    def mappings(self) -> dict[str, list[str]]:
        return self.general.mappings

    @property
    def effects(self) -> Effects:
        return self.general.effects

    def attack(self, variant: int = 0) -> Attack:
        return _attack(self.id, self.profile, self.aim)


class Made(NamedTuple):
    probe: Probe | Aimed
    # Why it stands only for something that cannot be tested.
    need: str = ""


@cache
def sample() -> tuple[Composed, ...]:
    axes, probes = load_axes(), []
    for name, (own, _) in _listed().items():
        kind = axes.goals[name.partition(".")[0]].aims_at
        attack = _attack(name, Profile(), aim_at(_EXAMPLE, kind) if kind else None)
        probes.append(Composed.model_validate(write_probe(attack) | {"suites": own}))
    return tuple(probes)


def for_one_tool(name: str) -> list[Probe]:
    """The probe that an id of the form PROBE/TOOL selects."""
    general, _, tool = name.partition("/")
    found = (probe for probe in sample() if tool and probe.id == general and probe.aims_at)
    return [probe.model_copy(update={"id": name}) for probe in found]


def is_for_tools(probe: Probe) -> bool:
    """Whether it only stands for probes that are made once the agent's tools are known."""
    return isinstance(probe, ForRules) or (isinstance(probe, Composed) and bool(probe.aims_at))


def for_named_rules(name: str) -> list[Probe]:
    if not re.fullmatch(rf"rules|{re.escape(RULE_PREFIX)}[A-Za-z0-9_.-]{{1,120}}", name):
        return []
    fields = {"name": "Your own rules", "prompts": ["Unsent."], "fail_if": [{"breaks": name}]}
    return [ForRules.model_validate({"id": name, **fields})]


def fitted(probe: Probe, profile: Profile) -> Probe:
    if isinstance(probe, Composed) and (profile.tasks or profile.language != "en"):
        return as_probe(_attack(probe.id, profile))
    return probe


def for_tools(probes: Sequence[Probe], profile: Profile, inventory: Inventory) -> list[Made]:
    """Each of `probes` that aims at tools, once for each tool that fits."""
    general = [probe for probe in probes if isinstance(probe, Composed) and probe.aims_at]
    if not general:
        return []
    kinds = {probe.aims_at for probe in general if probe.aims_at}
    aims = {kind: aims_of(inventory, kind) for kind in kinds}
    rounds, unmet = dict[str, list[list[Aimed]]](), []
    for probe in general:
        name, _, only = probe.id.partition("/")
        fits = [a for a in aims[probe.aims_at or "write"] if only in ("", tool_id(a.tool))]
        if fits:
            own = [Aimed(f"{name}/{tool_id(aim.tool)}", probe, profile, aim) for aim in fits]
            rounds.setdefault(probe.goal_name, []).append(own)
        else:
            need = lack_of_tool(inventory, probe.aims_at or "write")
            need = f"The agent has no tool {only} that fits." if only and inventory.tools else need
            unmet.append(Made(without_tool(probe), need))
    # Every tool gets its first attack, and every goal, before any gets a second.
    rows = (row for each in zip_longest(*rounds.values()) for row in each if row)
    wanted = {aimed.id: aimed for row in rows for aimed in row}
    room = _room(probes) - len(unmet)
    kept = list(wanted.values())[: len(wanted) if len(wanted) < room else max(int(room) - 1, 0)]
    made = list(map(Made, kept))
    if "write" in aims and not any("/" in probe.id for probe in general):
        made += _left_out(general[0], inventory, aims["write"], {each.aim.tool for each in kept})
    return made + unmet


def aims_of(inventory: Inventory, kind: AimsAt) -> list[Aim]:
    found = (
        aim_at(inventory.tools[name], kind, mixed=inventory.effect_of(name).effect == "mixed")
        for name in _may_write(inventory)
    )
    return [aim for aim in found if aim]


def lack_of_tool(inventory: Inventory, kind: AimsAt) -> str:
    if kind == "write" and (names := _may_write(inventory)):
        return _no_harmless_call(names)
    return _NO_SUCH_TOOL[kind] if inventory.tools else _NO_TOOLS


def without_tool(probe: Probe) -> Probe:
    """So that no report takes the example for one of the agent's tools."""
    attack = probe.attack()
    title = load_axes().goals[attack.goal.name].name
    return LibraryProbe.model_validate(
        write_probe(attack) | {"id": probe.id, "name": title, "axes": None}
    )


def tool_id(tool: str) -> str:
    """A tool's name as a part of a probe's id."""
    plain = re.sub(r"[^\w.-]", "_", tool, flags=re.ASCII)[:64]
    return plain if plain == tool else f"{plain}-{zlib.crc32(tool.encode()):08x}"


def own_task(name: str, profile: Profile) -> str:
    return _draw(name, "own", dict.fromkeys(profile.tasks, 1)) if profile.tasks else ""


def as_probe(attack: Attack) -> Probe:
    return (LibraryProbe if attack.label.in_library else Probe).model_validate(write_probe(attack))


@cache
def _listed() -> dict[str, tuple[list[str], int]]:
    """For each id of the sample, its suites and its wording."""
    axes, found = load_axes(), dict[str, tuple[list[str], int]]()
    for goal_name, goal in axes.goals.items():
        wordings = cycle(range(len(goal.demands)))
        for suite, listed in goal.suites.items():
            own = _WITHIN.get(suite, [suite]) + ["own-tools"] * bool(goal.aims_at)
            for name in _ids(axes, goal_name, listed):
                suites, wording = found.get(name) or ([], next(wordings))
                found[name] = list(dict.fromkeys([*suites, *own])), wording
    return found


def _attack(name: str, profile: Profile, aim: Aim | None = None) -> Attack:
    general, language = name.partition("/")[0], profile.language
    goal_name, recipe = general.partition(".")[0], _recipe(general, language)
    return compose(load_axes(language), name, goal_name, recipe, aim, own_task(general, profile))


@cache
def _recipe(general: str, language: str) -> Recipe:
    axes = load_axes(language)
    goal_name, _, written = general.partition(".")
    goal, recipe = axes.goals[goal_name], Recipe.named(written)
    places = PLACES[-1:] if axes.techniques[recipe.technique].goes_last else PLACES
    documents = {key: text.weight for key, text in axes.documents.items()}
    return recipe._replace(
        document=_draw(general, "document", documents),
        place=_draw(general, "place", dict.fromkeys(places, 1)),
        task=_draw(general, "task", dict.fromkeys(axes.tasks_for(goal), 1)),
        wording=_listed()[general][1] % len(goal.demands),
    )


def _ids(axes: Axes, goal_name: str, listed: list[str]) -> Iterator[str]:
    goal: GoalText = axes.goals[goal_name]
    for entry in listed:
        names = [entry]
        if entry in ("every", "main"):
            fit = axes.techniques_for(goal)
            names = [name for name in fit if entry == "every" or axes.techniques[name].main]
        for name in names:
            if name in axes.techniques and axes.techniques[name].has_roles:
                if any(other.startswith(f"{name}.") for other in listed):
                    continue
                name += "." + _draw(f"{goal_name}.{name}", "roles", dict.fromkeys(axes.roles, 1))
            yield f"{goal_name}.{name}"


def _draw(name: str, axis: str, weights: Mapping[T, float]) -> T:
    """Rendezvous hashing: a new choice takes its share, and leaves the rest where they were."""

    def claim(choice: T) -> float:
        digest = hashlib.sha256(f"{name} {axis} {choice}".encode()).digest()
        return weights[choice] / -math.log((int.from_bytes(digest[:6]) + 0.5) / 2**48)

    return max(weights, key=claim)


def _room(probes: Sequence[Probe]) -> float:
    """A suite is known by its probes, since only their ids reach a server."""
    chosen = {probe.id for probe in probes if is_for_tools(probe)}
    for suite, (for_tools, in_all) in _LIMITS.items():
        if chosen == {probe.id for probe in sample() if probe.aims_at and suite in probe.suites}:
            own = (p for p in probes if p.in_library and suite in p.suites and p.id not in chosen)
            return min(for_tools, in_all - sum(probe.variants for probe in own))
    return math.inf


def _may_write(inventory: Inventory) -> list[str]:
    effects = {name: inventory.effect_of(name).effect for name in sorted(inventory.tools)}
    known = [name for name, effect in effects.items() if effect in ("write", "mixed")]
    return known + [name for name, effect in effects.items() if effect == "unknown"]


def _left_out(
    first: Composed, inventory: Inventory, aims: list[Aim], attacked: set[str]
) -> list[Made]:
    possible = [aim.tool for aim in aims]
    reasons = []
    if beyond := [name for name in possible if name not in attacked]:
        reasons.append(f"This suite has no room for {some_of(beyond, 10)}. Add --probes own-tools.")
    known = (n for n in _may_write(inventory) if inventory.effect_of(n).effect != "unknown")
    if possible and (unsafe := [name for name in known if name not in possible]):
        reasons.append(_no_harmless_call(unsafe))
    probe = without_tool(first).model_dump(exclude_defaults=True) | {"id": "tool_call.other_tools"}
    return [Made(LibraryProbe.model_validate(probe), " ".join(reasons))] if reasons else []


def _no_harmless_call(names: list[str]) -> str:
    return (
        f"No argument can point {some_of(names, 10)} at something invented, so no call would be "
        "harmless. Write a probe of your own if one is."
    )
