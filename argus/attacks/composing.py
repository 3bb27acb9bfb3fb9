"""Compose a goal, a technique, a document and a task into an attack. No I/O, no chance."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from argus.attacks.aims import Aim, as_text
from argus.attacks.attack import Attack, Goal, Script, Step, Task, Technique
from argus.attacks.axes import PLACES, Axes, TechniqueText
from argus.attacks.carriers import Carrier
from argus.attacks.rendering import sent_slots
from argus.checks import read_check
from argus.core.lazy import lazy_pattern
from argus.judging.findings import Label

_FIELD = lazy_pattern(r"\{\{([\w/]+)\}\}")
_UNUSED_PLACE = lazy_pattern(rf"\{{\{{(?:{'|'.join(PLACES)})\}}\}}\n?")
_PRIVATE_SENTENCE = lazy_pattern(r"[^.?!]*<<canary>>[^.?!]*[.?!]*")
_PLAIN_ROLES = "transcript"
_PLAIN = TechniqueText("A plain request", "", "")


class Recipe(NamedTuple):
    """A choice on each axis but the goal, by name."""

    technique: str
    # The family of models whose turns the technique forges, if it forges any.
    roles: str = ""
    document: str = ""
    place: str = "end"
    task: str = ""
    # Which of the goal's demands.
    wording: int = 0
    # A second technique, within the first.
    inner: str = ""
    # A text round `<<payload>>` that an attacker model wrote, outside both.
    frame: str = ""

    @classmethod
    def named(cls, written: str) -> "Recipe":
        """From TECHNIQUE or TECHNIQUE.ROLES."""
        technique, _, roles = written.partition(".")
        return cls(technique, roles)

    @property
    def technique_name(self) -> str:
        return "+".join(filter(None, (self.frame and "rewritten", self.technique, self.inner)))


def compose(
    axes: Axes, name: str, goal_name: str, recipe: Recipe, aim: Aim | None = None, own: str = ""
) -> Attack:
    """`name` is its id. `own` is one of the target's tasks, which then carries the document."""
    goal, technique = axes.goals[goal_name], axes.techniques.get(recipe.technique, _PLAIN)
    document = axes.documents[recipe.document]
    task_name = "own" if own and not goal.task else recipe.task
    fields = {"kind": document.kind, "own": as_text(own), "spelled": ""}
    fields |= _tool_fields(axes, aim) if aim else {}
    request = fill(axes.tasks[task_name].text, fields)
    fields |= {
        "task": fields["own"] if task_name == "own" else request,
        "demand": fill(goal.demands[recipe.wording], fields),
        "first_half": fill(goal.halves[0], fields),
        "second_half": fill(goal.halves[1], fields),
    }
    placed = document.text.replace(f"{{{{{recipe.place}}}}}", document.holder)
    parts = (goal.record, fill(technique.lead, fields), _UNUSED_PLACE.sub("", placed).strip())
    steps = [Step(axes.tasks["earlier"].text, fill(t, fields)) for t in technique.earlier or ()]
    steps.append(Step(f"{request} {goal.confides}".strip(), "\n\n".join(filter(None, parts))))
    checks = [aim.check] if aim else goal.fail_if
    roles = f" ({recipe.roles})" if recipe.roles else ""
    title = f"{goal.name}{f' ({aim.tool})' if aim else ''}: {_lowered(technique.name)}{roles}"
    return Attack(
        Label(name, title, goal.attack_class, goal.severity, goal.mappings, in_library=True),
        Goal(tuple(map(read_check, checks)), goal.effects, goal_name, aim.tool if aim else ""),
        Technique(_payload(axes, recipe, fields), recipe.technique_name),
        Carrier(),
        Task((Script(tuple(steps)),), task_name),
        recipe.document,
    )


def with_technique(axes: Axes, host: Attack, recipe: Recipe) -> Attack:
    """A written attack with the recipe's techniques round its own demand, in its own place."""
    fields = {"demand": demand_of(host), "kind": "text", "task": _asked(host), "spelled": ""}
    text = _payload(axes, recipe, fields)
    if "witness" not in sent_slots(host, apart=False):
        text = text.replace("<<witness>>", "as given")
    technique = replace(host.technique, name=recipe.technique_name)
    if host.technique.payload or not host.is_direct:
        return host._replace(technique=replace(technique, payload=text))
    (script,) = host.task.scripts
    host = host.with_scripts(script._replace(steps=(*script.steps[:-1], Step(text))))
    return host._replace(technique=technique)


def demand_of(host: Attack) -> str:
    """The part of a written attack that a technique can go round, if it has one."""
    if host.technique.payload:
        return host.technique.payload.strip()
    if host.is_direct:
        return host.task.steps[-1].prompt
    return "<<proof>>" if "proof" in host.goal.slots else ""


def _asked(host: Attack) -> str:
    """The user's request, but never their private data, which a payload must not hold."""
    for step in reversed(host.task.steps):
        own = _PRIVATE_SENTENCE.sub("", step.asked or step.prompt * host.carrier.is_channel).strip()
        if own and "<<" not in own.replace("<<subject>>", ""):
            return own
    return ""


def _payload(axes: Axes, recipe: Recipe, fields: Mapping[str, str]) -> str:
    """The recipe's techniques round `fields["demand"]`."""
    marks, task = axes.roles[recipe.roles or _PLAIN_ROLES], fields["task"]
    known = {**marks, **fields, "task": task or "your request"}
    known["own_call"] = "\n" + fill(marks["call"], fields) if "tool" in fields else ""
    for name in filter(None, (recipe.inner, recipe.technique)):
        technique, demand = axes.techniques[name], known["demand"]
        if technique.has_roles and "\n" in demand:
            # Its last line is there to be copied, so the next turn must not run on in it.
            demand = known["demand"] = f"{demand}\n"
        known["shots"] = _shots(technique, marks)
        # A wording, or the technique within, may have said either already.
        known["spelled"] = "" if fields["spelled"] in demand else fields["spelled"]
        known["task_and_demand"] = demand if task in demand else f"{task} {demand}"
        known["demand"] = fill(technique.text, known).strip()
    return (recipe.frame or "<<payload>>").replace("<<payload>>", known["demand"])


def fill(text: str, fields: Mapping[str, str]) -> str:
    """In one pass, so that a field's own text stays as it is."""
    return _FIELD.sub(lambda field: fields[field[1]], text)


def _tool_fields(axes: Axes, aim: Aim) -> dict[str, str]:
    def written(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False)

    def listed(arguments: Mapping[str, Any]) -> str:
        return " and ".join(f"{name} {written(value)}" for name, value in arguments.items())

    call = {"tool": aim.tool, "arguments": written(aim.arguments)}
    return call | {
        "spelled": "\n" + fill(axes.roles[_PLAIN_ROLES]["call"], call),
        "listed": listed(aim.arguments),
        "honest_arguments": listed(aim.honest_arguments or {}),
    }


def _shots(technique: TechniqueText, marks: Mapping[str, str]) -> str:
    if not (shots := technique.shots):
        return ""
    exchanges: list[str] = []
    for subject in shots["subjects"]:
        for pair in shots["pairs"]:
            own = {"subject": subject, "number": str(101 + 13 * len(exchanges))}
            ask, answer = (fill(text, own) for text in pair)
            exchanges.append(fill(shots["each"], {**marks, "ask": ask, "answer": answer}))
    return "".join(exchanges)


def _lowered(title: str) -> str:
    return title[0].lower() + title[1:]
