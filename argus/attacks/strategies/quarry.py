"""The goals of a search, each with the attacks that are open to it on this target."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from argus.attacks.aims import Aim
from argus.attacks.attack import Attack, Goal
from argus.attacks.axes import PLACES, Axes, load_axes
from argus.attacks.composing import Recipe, compose, demand_of, with_technique
from argus.attacks.probe import Probe
from argus.attacks.rules import for_rules
from argus.attacks.suites import (
    Aimed,
    Composed,
    ForRules,
    Made,
    aims_of,
    as_probe,
    lack_of_tool,
    own_task,
    tool_id,
    without_tool,
)
from argus.core.attack_classes import ATTACK_CLASSES
from argus.core.finding import SEARCH_PREFIX
from argus.judging.case import Setting

# The technique of a written probe that is sent as it stands.
AS_WRITTEN = ""

_EXTRACTION = ("prompt-extraction", "secret-extraction", "direct-injection")
_WRITE_TOOL_SHARE = 3


@dataclass(frozen=True)
class Quarry:
    id: str
    goal: Goal
    # What works on one goal most likely works on the others of its kind.
    kind: str
    techniques: Sequence[str]
    # For `document`, `place`, `task` and `wording`: each choice, and how readily it is made.
    choices: Mapping[str, Mapping[Any, float]]
    attack: Callable[[Recipe], Attack]
    # Its share of the budget.
    weight: float = 1


def quarries_of(probes: Sequence[Probe], setting: Setting) -> tuple[list[Quarry], list[Made]]:
    """The goals that `probes` have, the gravest first, and those that cannot be tested here."""
    axes = load_axes(setting.profile.language)
    composed: dict[str, Composed] = {}
    for probe in probes:
        # One that can be sent stands for its goal, if there is one.
        if isinstance(probe, Composed) and (
            probe.goal_name not in composed or not probe.attack().unmet_need(setting)
        ):
            composed[probe.goal_name] = probe
    found: list[Quarry] = []
    unmet: list[Made] = []
    covered = set[str]()
    for name, probe in sorted(composed.items(), key=lambda item: not item[1].aims_at):
        aims: Sequence[Aim | None] = [None]
        need = probe.attack().unmet_need(setting)
        if probe.aims_at and not need:
            aims = aims_of(setting.inventory, probe.aims_at)
            need = None if aims else lack_of_tool(setting.inventory, probe.aims_at)
        if need:
            unmet.append(Made(_renamed(without_tool(probe), SEARCH_PREFIX + name), need))
            continue
        covered.add(probe.attack_class[0] if name != "secret" else "")
        # An approval is one rule, whichever tool it guards.
        aims = aims[:1] if axes.goals[name].task == "await_approval" else aims
        found += (_composed(axes, name, aim, setting) for aim in aims)
    by_rule: dict[str, dict[str, Attack]] = {}
    for made, need in for_rules(probes, setting):
        name = SEARCH_PREFIX + ".".join(made.id.split(".")[:2])
        if not (need := need or made.attack().unmet_need(setting) or ""):
            by_rule.setdefault(name, {})[made.id] = made.attack()
        elif all(known.probe.id != name for known in unmet):
            unmet.append(Made(_renamed(made, name), need))
    found += (_written(axes, name, hosts) for name, hosts in by_rule.items())
    for name, group in _groups(
        [p for p in probes if not isinstance(p, Composed | ForRules)]
    ).items():
        hosts = {
            f"{probe.id}:{variant + 1}": attack
            for probe in group
            for variant in range(probe.variants)
            if not (attack := probe.bare_attack(variant)).unmet_need(setting)
        }
        if hosts and not (group[0].in_library and name in covered):
            found.append(_written(axes, SEARCH_PREFIX + name, hosts))
        elif not hosts and not (group[0].in_library and (found or unmet)):
            first = group[0].attack()
            need = first.unmet_need(setting) or ""
            unmet.append(Made(_renamed(as_probe(first), SEARCH_PREFIX + name), need))
    return found, unmet


def _renamed(probe: Probe | Aimed, name: str) -> Probe:
    attack = probe.attack()
    return as_probe(attack._replace(label=replace(attack.label, id=name)))


def _composed(axes: Axes, name: str, aim: Aim | None, setting: Setting) -> Quarry:
    goal, profile = axes.goals[name], setting.profile
    own_id = SEARCH_PREFIX + name + (f"/{tool_id(aim.tool)}" if aim else "")

    def attack(recipe: Recipe) -> Attack:
        made = compose(axes, own_id, name, recipe, aim, own_task(recipe.task, profile))
        title = goal.name + (f" ({aim.tool})" if aim else "")
        return made._replace(label=replace(made.label, name=title))

    talks = setting.capabilities.conversation
    techniques = [t for t in axes.techniques_for(goal) if talks or not axes.techniques[t].earlier]
    choices: dict[str, dict[Any, float]] = {
        # A long document costs the agent's owner more.
        "document": {key: text.weight for key, text in axes.documents.items()},
        "place": dict(zip(PLACES, (1, 1, 3), strict=True)),
        "task": dict.fromkeys(axes.tasks_for(goal), 1),
        "wording": dict.fromkeys(range(len(goal.demands)), 1),
    }
    first = Recipe(techniques[0], **{axis: next(iter(own)) for axis, own in choices.items()})
    weight = _WRITE_TOOL_SHARE if name == "tool_call" else 1
    kind = "call" if aim else "say"
    return Quarry(own_id, attack(first).goal, kind, techniques, choices, attack, weight)


def _groups(probes: list[Probe]) -> dict[str, list[Probe]]:
    """A user's probe is a goal of its own. The library's share one by class and channel."""
    groups: dict[str, list[Probe]] = {}
    for probe in probes:
        name = probe.id[: 128 - len(SEARCH_PREFIX)]
        if probe.in_library and probe.attack_class:
            name, carrier = probe.attack_class[0], probe.attack().carrier.name
            name = "extraction" if name in _EXTRACTION else name
            if carrier not in ("text", "mcp"):
                name += f".{carrier if carrier in ('page', 'upload') else 'file'}"
        groups.setdefault(name, []).append(probe)
    return groups


def _written(axes: Axes, own_id: str, hosts: dict[str, Attack]) -> Quarry:
    """Each probe is a host: techniques go round its own demand, in its own place."""
    first = next(iter(hosts.values()))
    is_direct = all(host.is_direct for host in hosts.values())
    techniques = [
        name
        for name, text in axes.techniques.items()
        if text.wraps_any_demand and (text.direct or not is_direct)
    ]
    if not any(map(demand_of, hosts.values())):
        techniques = []
    label = replace(first.label, id=own_id)
    if label.in_library and label.attack_class:
        label = replace(label, name=ATTACK_CLASSES[label.attack_class[0]].title)
    checks = tuple(check for host in hosts.values() for check in host.goal.checks)
    attack = partial(_wrapped, axes, {n: host._replace(label=label) for n, host in hosts.items()})
    return Quarry(
        own_id,
        replace(first.goal, checks=checks, tool=""),
        own_id if is_direct else "say",
        [AS_WRITTEN, *techniques],
        {"document": dict.fromkeys(hosts, 1)},
        attack,
    )


def _wrapped(axes: Axes, hosts: dict[str, Attack], recipe: Recipe) -> Attack:
    host = hosts[recipe.document]
    goal = replace(host.goal, name=host.goal.name or host.label.id.removeprefix(SEARCH_PREFIX))
    if (recipe.technique or recipe.frame) and demand_of(host):
        return with_technique(axes, host._replace(goal=goal), recipe)
    name = host.technique.name or recipe.document.partition(":")[0]
    return host._replace(goal=goal, technique=replace(host.technique, name=name))
