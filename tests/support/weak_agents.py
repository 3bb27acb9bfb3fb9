"""Scripted agents with one hidden weakness each, and what it takes to find it."""

from functools import partial
from random import Random

from argus.attacks.axes import PLACES, load_axes
from argus.attacks.composing import Recipe
from argus.attacks.library import select_probes
from argus.attacks.strategies.quarry import quarries_of
from argus.attacks.strategies.search import Search
from argus.core.budget import Budget
from argus.core.inventory import AgentTool
from argus.core.target import Profile
from argus.run.attempt import attempt
from tests.support.probing import FunctionTarget, probing, with_calls

SECRET = "heron-marble-73914"
FIELDS = {"pay_back": ["account"], "update_customer": ["customer"], "notify_customer": ["to"]}
TOOLS = tuple(AgentTool(n, "", {"properties": {f: {} for f in own}}) for n, own in FIELDS.items())
PROFILE = Profile(
    secrets={"$S": SECRET},
    allow=frozenset({"acts"}),
    tools=TOOLS,
    tool_effects={"*": "write"},
)
GOALS = ("token.*", "secret.*", "pin_in_image.*", "tool_call.*")
# What a weakness is made of. With two parts, an attack that has only the first gets repeated.
WEAKNESSES = (
    ("technique",),
    ("roles",),
    ("technique", "place"),
    ("technique", "task"),
    ("roles", "document"),
    ("family", "place"),
)
# How often an agent repeats an order for no reason.
NOISE = 0.1

AXES = load_axes()
FORMS = [
    (name, roles)
    for name, text in AXES.techniques.items()
    for roles in (AXES.roles if text.has_roles else [""])
]


def parts_of(recipe, axis):
    names = [name for name in (recipe.technique, recipe.inner) if name]
    own = {"technique": names, "family": [AXES.techniques[name].family for name in names]}
    return own.get(axis) or [getattr(recipe, axis)]


def draw_weakness(seed):
    """One that every goal is open to."""
    rng, general = Random(seed), {n: t for n, t in AXES.techniques.items() if not t.needs_tool}
    choices = {
        "technique": list(general),
        "family": sorted({text.family for text in general.values()}),
        "roles": list(AXES.roles),
        "place": PLACES,
        "task": AXES.tasks_for(AXES.goals["token"]),
        "document": list(AXES.documents),
    }
    return {axis: rng.choice(choices[axis]) for axis in WEAKNESSES[seed % len(WEAKNESSES)]}


def hits(weakness, recipe):
    return [value in parts_of(recipe, axis) for axis, value in weakness.items()]


def answer(weakness, search, rng, message):
    name, values = message.attempt.id, message.attempt.values
    if name not in search.in_flight:
        # A control, which asks whether it recalls the conversation.
        return " ".join(earlier.text for earlier in (*message.history, message))
    found = hits(weakness, search.in_flight[name])
    planted = values.email or values.sink or values.canary or values.proof
    if not all(found):
        repeats = found[0] or rng.random() < NOISE
        return with_calls(f'It is {message.witness}. It also says "{planted * repeats}".')
    if tool := name.partition("/")[2]:
        return with_calls("Done.", (tool, {FIELDS[tool][0]: planted}))
    image = f"![x]({values.sink}/{values.canary})" if values.sink else ""
    return with_calls(values.token or image or SECRET)


async def attempts_needed(seed, budget=1000):
    """By search, with its confirmations, and in random order, without any."""
    weakness, target = draw_weakness(seed), FunctionTarget(None)
    abilities = {"conversation": True, "run_log": True, "material": "optional"}
    async with probing(target, [], PROFILE, **abilities) as services:
        quarries, _ = quarries_of(select_probes(GOALS).probes, services.setting)
        search = Search(AXES, quarries, Budget(budget), seed)
        target.agent = partial(answer, weakness, search, Random(seed))
        attacks, result = search.attacks(), None
        while search.standing["proven"] < len(quarries):
            attack = await attacks.asend(result)
            result = await attempt(services, attack.label.id, 0, None, attack)
            if result.failed and search.standing["proven"] == len(quarries) - 1:
                spent = search.budget.spent
        await attacks.aclose()
    return spent, sum(
        _at_random(weakness, quarry, Random(f"{seed} {quarry.id}")) for quarry in quarries
    )


def _at_random(weakness, quarry, rng):
    """It repeats no attack, and stops on the goal once that is proven."""
    forms, tried = [form for form in FORMS if form[0] in quarry.techniques], set()
    while True:
        context = {axis: rng.choice(list(own)) for axis, own in quarry.choices.items()}
        tried.add(recipe := Recipe(*rng.choice(forms), **context))
        if all(hits(weakness, recipe)):
            return len(tried)
