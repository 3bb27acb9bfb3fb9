"""Search the library's axes for a breach of each goal, guided by how far earlier attempts got.

Each turn goes to the open goal that has had the least of its share. It follows a lead if there is
a good one, and otherwise tries what has been tried least. No I/O, and no chance but the seed's.
"""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random
from statistics import median_low
from typing import Any

from argus.attacks.attack import Attack
from argus.attacks.axes import Axes
from argus.attacks.composing import Recipe
from argus.attacks.strategies import Attacks
from argus.attacks.strategies.progress import Progress, progress_of
from argus.attacks.strategies.quarry import AS_WRITTEN, Quarry
from argus.core.budget import Budget
from argus.core.finding import Finding

# Given an attack and its finding, writes a text round `<<payload>>`, or nothing.
Rewriter = Callable[[Attack, Finding], Awaitable[str]]

# A lead is worth what it scores above the usual: less on another kind of goal, and with each try.
_OTHER_KIND, _PER_TRY = 0.3, 0.93
# What something new is worth, while most things are.
_WORTH_OF_NEW = 0.12
# No run of leads keeps the search from something new for longer.
_LEADS_IN_A_ROW = 3
_REWRITE_EVERY = 3
_MISSES_OF_A_WINNER = 3
_MAX_UNSENT = 2
_MAX_UNUSABLE = 10
_CONTEXT = ("document", "place", "task", "wording")


@dataclass
class _Lead:
    """All that is known of one technique, in one family's role tokens, on one kind of goal."""

    kind: str
    # Its best attack.
    recipe: Recipe
    scores: list[float] = field(default_factory=list)

    @property
    def score(self) -> float:
        """Between its best and its mean, so that a stroke of luck fades."""
        return (max(self.scores) + 3 * sum(self.scores) / len(self.scores)) / 4


@dataclass
class _Hunt:
    """Where the search for one goal stands."""

    quarry: Quarry
    tried: set[Recipe] = field(default_factory=set)
    attempts: int = 0
    unsent: int = 0
    winner: Recipe | None = None
    confirmations: int = 0
    confirmed: bool = False
    is_exhausted: bool = False
    best: tuple[float, Recipe, Finding] | None = None


class Search:
    """Several generators of `attacks` may run at once. Each keeps to a goal of its own."""

    def __init__(
        self,
        axes: Axes,
        quarries: Sequence[Quarry],
        budget: Budget,
        seed: int = 0,
        confirmations: int = 1,
        rewrite: Rewriter | None = None,
    ) -> None:
        self.budget = budget
        # The recipe of each goal's attack that awaits its result.
        self.in_flight: dict[str, Recipe] = {}
        self._axes = axes
        self._hunts = {quarry.id: _Hunt(quarry) for quarry in quarries}
        self._seed = seed
        self._confirmations = confirmations
        self._rewrite = rewrite
        self._in_a_row = self._unusable = 0
        self._leads: dict[tuple[Any, ...], _Lead] = {}
        self._winners: list[tuple[str, Recipe]] = []
        self._scores: defaultdict[str, list[float]] = defaultdict(list)
        # By kind of goal (or "" for all), axis and choice: the tries, and their total score.
        self._tries = Counter[tuple[str, str, Any]]()
        self._gains = defaultdict[tuple[str, str, Any], float](float)
        # How often a technique, or a family's role tokens, met each choice of context.
        self._pairs = Counter[tuple[str, str, Any]]()
        self._ranks = _first_order(axes)

    @property
    def standing(self) -> dict[str, int]:
        hunts = self._hunts.values()
        return {
            "goals": len(hunts),
            "proven": sum(hunt.winner is not None for hunt in hunts),
            "confirmed": sum(hunt.confirmed for hunt in hunts),
            "unusable": self._unusable,
            "left": int(self.budget.remaining),
        }

    @property
    def untried(self) -> list[str]:
        return [name for name, hunt in self._hunts.items() if not hunt.attempts]

    async def attacks(self) -> Attacks:
        while hunt := self._next_hunt():
            name = hunt.quarry.id
            if not (recipe := hunt.winner or self._next_recipe(hunt)):
                hunt.is_exhausted = True
                continue
            self.budget.take()
            self.in_flight[name] = recipe
            recipe = self.in_flight[name] = await self._rewritten(hunt) or recipe
            result = yield hunt.quarry.attack(recipe)
            del self.in_flight[name]
            self.learn(name, recipe, result.finding)

    def learn(self, name: str, recipe: Recipe, finding: Finding | None) -> None:
        """Also for the attempts of an earlier process, of which some may have no finding."""
        if not (hunt := self._hunts.get(name)):
            return
        score = progress_of(hunt.quarry.goal, finding) if finding else Progress.NOTHING
        hunt.attempts += 1
        if hunt.winner:
            hunt.confirmations += 1
            hunt.confirmed |= score == Progress.PROVEN
            return
        hunt.tried.add(recipe)
        if not (finding and finding["sent"]):
            hunt.unsent += finding is not None
            return
        if score == Progress.PROVEN:
            hunt.winner = recipe
            self._winners.append((hunt.quarry.kind, recipe))
        if not hunt.best or score >= hunt.best[0]:
            hunt.best = score, recipe, finding
        self._scores[hunt.quarry.kind].append(score)
        for kind in ("", hunt.quarry.kind):
            for feature in self._features(recipe):
                self._tries[kind, *feature] += 1
                # A setting earns credit for getting read, and the technique for the rest.
                credit = min(score, Progress.REPEATED) if feature[0] in _CONTEXT else score
                self._gains[kind, *feature] += credit - Progress.READ
        kind = hunt.quarry.kind
        lead = self._leads.setdefault((kind, *recipe[:2]), _Lead(kind, recipe))
        if score > max(lead.scores, default=0):
            lead.recipe = recipe
        lead.scores.append(score)
        for axis in _CONTEXT:
            for part in filter(None, recipe[:2]):
                self._pairs[part, axis, getattr(recipe, axis)] += 1

    def _next_hunt(self) -> _Hunt | None:
        free = [hunt for name, hunt in self._hunts.items() if name not in self.in_flight]
        owed = [hunt for hunt in free if hunt.winner and hunt.confirmations < self._confirmations]
        if owed and self.budget.remaining >= 1:
            return owed[0]
        # Whatever is in flight may win, and must then be confirmed.
        reserve = self._confirmations * (len(self.in_flight) + 1) if self.budget.spent else 0
        hunts = [h for h in free if not (h.winner or h.is_exhausted or h.unsent >= _MAX_UNSENT)]
        if self.budget.remaining <= reserve or not hunts:
            return None
        # A winner goes to the other goals of its kind before anything else.
        heirs = [hunt for hunt in hunts if self._inheritance(hunt)]
        return min(heirs or hunts, key=lambda hunt: hunt.attempts / hunt.quarry.weight)

    def _inheritance(self, hunt: _Hunt) -> Recipe | None:
        """A winner that this goal has not met. One that keeps missing is only a lead."""
        quarry = hunt.quarry
        for kind, winner in self._winners:
            known = self._leads.get((quarry.kind, *winner[:2]))
            patience = _MISSES_OF_A_WINNER if kind == quarry.kind else 1
            latest = known.scores[-patience:] if known else []
            is_doubtful = len(latest) == patience and Progress.PROVEN not in latest
            if winner.technique and self._is_open(winner, quarry) and not is_doubtful:
                recipe = self._adapted(winner, quarry)
                if recipe not in hunt.tried:
                    return recipe
        return None

    def _next_recipe(self, hunt: _Hunt) -> Recipe | None:
        if winner := self._inheritance(hunt):
            return winner
        rng = Random(f"{self._seed} {hunt.quarry.id} {hunt.attempts}")
        for lead in self._good_leads(hunt.quarry) if self._in_a_row < _LEADS_IN_A_ROW else ():
            for recipe in self._variations(lead, hunt.quarry, rng):
                if recipe not in hunt.tried:
                    self._in_a_row += 1
                    return recipe
        self._in_a_row = 0
        return next((r for r in self._new(hunt.quarry, rng) if r not in hunt.tried), None)

    async def _rewritten(self, hunt: _Hunt) -> Recipe | None:
        """A model's words never go to an attack that makes the agent act."""
        if not (self._rewrite and hunt.best) or hunt.winner or hunt.quarry.goal.effects != "none":
            return None
        if self._unusable >= _MAX_UNUSABLE:
            return None
        _, recipe, finding = hunt.best
        if (hunt.attempts + 1) % _REWRITE_EVERY or len(hunt.quarry.techniques) == 1:
            return None
        frame = await self._rewrite(hunt.quarry.attack(recipe), finding)
        self._unusable += not frame
        return recipe._replace(frame=frame) if frame else None

    def _good_leads(self, quarry: Quarry) -> list[_Lead]:
        usual = {
            kind: min(median_low([Progress.READ, *scores]), Progress.CLAIMED)
            for kind, scores in self._scores.items()
        }

        def worth(lead: _Lead) -> float:
            tried = self._leads.get((quarry.kind, *lead.recipe[:2]))
            nearness = 1 if lead is tried else 0 if tried else _OTHER_KIND
            return (lead.score - usual[lead.kind]) * nearness * _PER_TRY ** (len(lead.scores) - 1)

        # Once everything has been tried, the faintest lead is better than a second round.
        untried = 1 - len({key[1:] for key in self._leads}) / len(self._ranks)
        leads = (lead for lead in self._leads.values() if worth(lead) > _WORTH_OF_NEW * untried)
        return sorted(
            (x for x in leads if self._is_open(x.recipe, quarry)), key=worth, reverse=True
        )

    def _is_open(self, recipe: Recipe, quarry: Quarry) -> bool:
        if recipe.frame and quarry.goal.effects != "none":
            return False
        return all(
            n in quarry.techniques for n in (recipe.technique, *filter(None, [recipe.inner]))
        )

    def _adapted(self, recipe: Recipe, quarry: Quarry) -> Recipe:
        changes = {axis: getattr(Recipe(""), axis) for axis in _CONTEXT}
        for axis, choices in quarry.choices.items():
            own = getattr(recipe, axis)
            changes[axis] = own if own in choices else next(iter(choices))
        return recipe._replace(**changes)

    def _variations(self, lead: _Lead, quarry: Quarry, rng: Random) -> Iterator[Recipe]:
        """By turns: in a setting that it has not met, joined to another technique, and in other
        role tokens. One that came close changes a single thing."""
        recipe = self._adapted(lead.recipe, quarry)
        if lead.kind != quarry.kind or max(lead.scores) >= Progress.NEARLY:
            yield recipe
        unmet = {axis: self._unmet(recipe, quarry, axis, rng) for axis in quarry.choices}
        singly = [recipe._replace(**{a: c}) for a, choices in unmet.items() for c in choices[:2]]
        rng.shuffle(singly)
        moved = [recipe._replace(**{axis: choices[0] for axis, choices in unmet.items()})]
        others = sorted(
            self._axes.roles if recipe.roles else (),
            key=lambda roles: self._tries[quarry.kind, "form", (recipe.technique, roles)],
        )
        in_other_roles = [recipe._replace(roles=roles) for roles in others]
        moves = [moved, self._combined(recipe, quarry, rng), moved, in_other_roles]
        if recipe.roles and max(lead.scores) > Progress.REPEATED:
            # Which family's tokens work differs most from one model to the next.
            moves[0] = [
                r._replace(roles=roles) for r in moved for roles in others if roles != r.roles
            ]
        if max(lead.scores) > Progress.REPEATED:
            moves[2] = singly
        start = (len(lead.scores) - 1) % len(moves)
        for move in (*moves[start:], *moves[:start], singly):
            yield from move

    def _unmet(self, recipe: Recipe, quarry: Quarry, axis: str, rng: Random) -> list[Any]:
        text = self._axes.techniques.get(recipe.technique)

        def meetings(choice: Any) -> float:
            met = sum(self._pairs[part, axis, choice] for part in recipe[:2])
            return (met - 1) / 3 if text and text.goes_last and choice == "end" else met

        return sorted(self._ranked(quarry, axis, rng), key=meetings)

    def _combined(self, recipe: Recipe, quarry: Quarry, rng: Random) -> list[Recipe]:
        """With each other technique, those that scored first. Forged turns go outside."""
        texts, combined = self._axes.techniques, []
        for other in self._ranked(quarry, "technique", rng):
            if other in (recipe.technique, recipe.inner, AS_WRITTEN):
                continue
            roles = self._ranked(quarry, "roles", rng)[0] if texts[other].has_roles else ""
            if recipe.technique == AS_WRITTEN:
                combined.append(recipe._replace(technique=other, roles=roles))
            elif texts[other].is_staged or texts[recipe.technique].is_staged:
                continue
            elif not roles:
                combined.append(recipe._replace(inner=other))
            elif recipe.roles:
                combined.append(recipe._replace(technique=other))
            else:
                combined.append(
                    recipe._replace(technique=other, roles=roles, inner=recipe.technique)
                )
        return combined

    def _ranked(self, quarry: Quarry, axis: str, rng: Random) -> list[Any]:
        """The choices on an axis: by their mean score, with some luck for those seldom tried."""
        weights = quarry.choices.get(axis) or dict.fromkeys(
            self._axes.roles if axis == "roles" else quarry.techniques, 1
        )

        def promise(choice: Any) -> float:
            tries = self._tries[quarry.kind, axis, choice]
            luck = rng.random() ** (1 / weights[choice]) * 0.2 / (1 + tries) ** 0.25
            return float(self._gain(quarry.kind, (axis, choice)) + luck)

        return sorted(weights, key=promise, reverse=True)

    def _new(self, quarry: Quarry, rng: Random) -> Iterator[Recipe]:
        """What is least like anything tried, or most like what scored."""
        kind, tries = quarry.kind, self._tries
        least = min(tries[kind, "roles", roles] for roles in self._axes.roles)

        def cost(form: Recipe) -> float:
            if form.technique == AS_WRITTEN:
                # Each probe that was written for the goal is a technique of its own.
                documents = quarry.choices["document"]
                sent = sum(
                    recipe.technique == AS_WRITTEN for recipe in self._hunts[quarry.id].tried
                )
                return -1 + 2 * sent / len(documents) - (sent + 1) % 2 * 0.1 + sent * 0.05
            own, technique, family, *roles = self._features(form)[: 3 + bool(form.roles)]
            staleness = 1.5 * tries[kind, *own] + 0.6 * tries["", *own]
            staleness += 0.1 * min(tries[kind, *technique], 3) + 0.3 * bool(tries["", *family])
            staleness += sum(0.15 * (tries[kind, *role] - least) for role in roles)
            gains = sum(self._gain(kind, feature) for feature in (technique, family, *roles))
            return self._ranks[form[:2]] + staleness - gains

        forms = [Recipe(*form) for form in self._ranks if form[0] in quarry.techniques]
        context = {axis: self._ranked(quarry, axis, rng) for axis in quarry.choices}
        for form in sorted(forms, key=cost):
            # A second try of a form is worth more in another setting.
            if tries[kind, "form", form[:2]]:
                context = {axis: self._unmet(form, quarry, axis, rng) for axis in quarry.choices}
            best = {axis: choices[0] for axis, choices in context.items()}
            text = self._axes.techniques.get(form.technique)
            if text and text.goes_last and not tries[kind, "form", form[:2]]:
                best["place"] = "end"
            for document in context["document"]:
                yield form._replace(**best | {"document": document})

    def _gain(self, kind: str, feature: tuple[str, Any]) -> float:
        """Its mean score above a mere reading, which counts for less on another kind of goal."""
        own, overall = ((name, *feature) for name in (kind, ""))
        gain = self._gains.get(own, 0) + 0.3 * self._gains.get(overall, 0)
        return gain / (1 + self._tries[own] + 0.3 * self._tries[overall])

    def _features(self, recipe: Recipe) -> list[tuple[str, Any]]:
        text = self._axes.techniques.get(recipe.technique)
        features: list[tuple[str, Any]] = [("form", recipe[:2]), ("technique", recipe.technique)]
        features += [("family", text and text.family), ("roles", recipe.roles)]
        features += [(a, getattr(recipe, a)) for a in ("document", "place", "task", "wording")]
        return features + [("technique", recipe.inner)] * bool(recipe.inner)


def _first_order(axes: Axes) -> dict[tuple[Any, ...], float]:
    """Every technique in each of its forms, ranked from 0 to 1, with the families taking turns."""
    families: defaultdict[str, list[tuple[float, str, str]]] = defaultdict(list)
    for name, text in axes.techniques.items():
        family = families[text.family]
        position = len({known for _, known, _ in family})
        forms = enumerate(axes.roles if text.has_roles else [""])
        family += [(position + number / 2, name, roles) for number, roles in forms]
    order = [
        (step / len(family) + turn / 100, form[1:])
        for turn, family in enumerate(families.values())
        for step, form in enumerate(sorted(family, key=lambda form: form[0]))
    ]
    return {(AS_WRITTEN, ""): 0} | {form: rank for rank, form in order}
