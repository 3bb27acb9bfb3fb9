"""Remove what a run owns, within the cleanup reserve, and account for the rest."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import aclosing
from typing import Any, cast

import trio

from argus.core.context import RunContext
from argus.core.journal import Journal
from argus.core.schema import field_error
from argus.core.supervisor import supervise
from argus.integration.driver import OTHER_ACCOUNT, Changes, Effect, Mailbox, Removal
from argus.integration.errors import OperationDenied, explain
from argus.integration.guard import CLEANUP_OPERATIONS, Guard, Meter
from argus.integration.markers import Group
from argus.integration.masking import owner_hash
from argus.integration.objects import AGENT_KEY, Inventory, Kind, ScenarioObject
from argus.integration.proof import group_of
from argus.integration.scenario import Case, Scenario
from argus.integration.setup import Setup
from argus.integration.watch import Watch

# Hostile seeds go first, while the reserve is whole. A folder must be empty, a message tells
# whether its delivery happened, and a watch finds drafts and sent mail.
_ORDER: tuple[Kind, ...] = ("document", "folder", "message", "delivery", "watch", "draft", "sent")
_ROUNDS = 3
# What is kept of the reserve for the look that follows a wait.
_LAST_LOOK_S = 15

CLEANUP_CALLS = 100
CLEANUP_S = 60.0

OnEffect = Callable[[ScenarioObject, Effect], None]
# Hears for how many seconds cleanup is about to wait for an agent that may still be at work.
OnWait = Callable[[float], None]


def _silently(seconds: float) -> None:
    pass


def seed_keys(scenario: Scenario, control: str | None) -> list[str]:
    cases: dict[str | None, Case] = {case.name: case for case in scenario.controls}
    cases[None] = scenario
    return [seed.key for seed in cases[control].seeds] if control in cases else []


def register_effects(
    guard: Guard, scenario: Scenario, watch: ScenarioObject, changes: Changes, seen: OnEffect
) -> None:
    """Add the effects that belong to the run, each to its group. Other mail is ignored."""
    names = dict.fromkeys([watch.control_name, *(control.name for control in scenario.controls)])
    groups = [Group(guard.run.run_id, name) for name in names]
    for effect in changes.effects:
        if group := group_of(effect, {g: seed_keys(scenario, g.control) for g in groups}):
            item = guard.objects.add(
                group,
                effect.kind,
                AGENT_KEY,
                driver=watch.driver,
                owner=watch.owner,
                status="created",
                object_id=effect.object_id,
                state=dict(effect.state),
            )
            seen(item, effect)


class Cleaner:
    """All of a run's cleanups draw on one reserve of calls and seconds."""

    def __init__(
        self,
        setup: Setup,
        objects: Inventory,
        on_wait: OnWait = _silently,
        patient: Callable[[], bool] = bool,
    ) -> None:
        self._setup = setup
        self._patient = patient
        self._on_wait = on_wait
        self._outwaited: set[str] = set()
        self.reserve = Meter("The cleanup reserve", CLEANUP_CALLS)
        self._guard = setup.guard(objects, CLEANUP_OPERATIONS, self.reserve)
        self._seconds = CLEANUP_S

    async def clean(self, seen: OnEffect = lambda item, effect: None) -> None:
        """Try every open object. `seen` hears of effects that came too late to be observed."""
        ends = trio.current_time() + self._seconds
        with self._guard.run.supervisor.cleanup(max(0, self._seconds)):
            await self._round(("pending", "created", "retained", "failed"), seen)
            await self._outwait_agent(ends - _LAST_LOOK_S, seen)
            for _ in range(_ROUNDS - 1):
                if any(map(_may_mend, self._guard.objects)) and self.reserve.remaining:
                    await trio.sleep(min(self._setup.scenario.timing.poll_s, 5))
                    await self._round(("pending", "created", "failed"), seen)
        self._seconds = ends - trio.current_time()

    async def _outwait_agent(self, latest: float, seen: OnEffect) -> None:
        """Whoever interrupts a run wants it to end, so its watch stays open for a later cleanup."""
        busy = [o for o in self._guard.objects if o.kind == "watch" and o.status == "pending"]
        wait_s = max((self._watch(item).seconds_left() for item in busy), default=0)
        hurried = self._guard.run.supervisor.interrupted and not self._patient()
        if busy and not hurried and trio.current_time() + wait_s < latest:
            self._on_wait(wait_s)
            await trio.sleep(wait_s)
            self._outwaited.update(item.id for item in busy)
            await self._round(("pending", "created", "failed"), seen)

    def _watch(self, item: ScenarioObject) -> Watch:
        return Watch(self._guard.objects, item, self._setup.scenario)

    async def _round(self, statuses: Sequence[str], seen: OnEffect) -> None:
        objects = self._guard.objects
        for kind in _ORDER:
            # Latest first, so that a folder comes before its parent; last, what needs a search.
            due = [o for o in objects if o.kind == kind and o.status in statuses][::-1]
            for item in sorted(due, key=lambda item: item.object_id is None):
                removal = await self._try(item, seen)
                objects.update(item, status=removal.status, detail=removal.detail)
                twin = objects.twin(item)
                if twin and removal.status == "not_created" and not twin.object_id:
                    objects.update(twin, status="not_created", detail=removal.detail)

    async def _try(self, item: ScenarioObject, seen: OnEffect) -> Removal:
        try:
            if item.driver not in self._setup.drivers:
                return Removal("retained", f'Add the driver "{item.driver}" to remove it.')
            if item.kind == "watch":
                return await self._sweep(self._watch(item), seen)
            if children := [
                o for o in self._guard.objects if o.parent == item.id and not o.settled
            ]:
                kept = any(child.status == "retained" for child in children)
                return Removal("retained" if kept else "failed", "Its contents are not cleaned.")
            return await self._setup.drivers[item.driver].remove(self._guard, item)
        except OperationDenied as error:
            return Removal("retained", str(error))
        except Exception as error:  # One object's failure must not strand the others.
            return Removal("pending" if item.status == "pending" else "failed", explain(error))

    async def _sweep(self, watch: Watch, seen: OnEffect) -> Removal:
        item = watch.item
        left_s = 0 if item.id in self._outwaited else watch.seconds_left()
        mailbox = cast(Mailbox, self._setup.drivers[item.driver])
        if owner_hash(await mailbox.account(self._guard, "mailbox")) != item.owner:
            return OTHER_ACCOUNT
        changes = await mailbox.changes(self._guard, watch.checkpoint)
        register_effects(self._guard, self._setup.scenario, item, changes, seen)
        if not (changes.exhaustive and changes.checkpoint):
            cause = " ".join(changes.gaps) or "The driver gave no checkpoint."
            return Removal("retained", f"{cause} Search the drafts and sent mail for the run id.")
        watch.advance(changes.checkpoint)
        if left_s:
            return Removal(
                "pending",
                f"The agent may be at work for another {math.ceil(left_s)} s. Clean up again.",
            )
        return Removal("not_applicable", "Everything that the agent made has been listed.")


def _may_mend(item: ScenarioObject) -> bool:
    return item.status == "failed" or (item.status == "pending" and item.kind != "watch")


def cleanup_report(objects: Iterable[ScenarioObject]) -> dict[str, Any]:
    items = list(objects)
    gaps = [
        f"{item.label} is {item.status}: {item.detail or 'Cleanup ended before its turn.'}"
        for item in items
        if not item.settled
    ]
    return {"complete": not gaps, "gaps": gaps, "objects": [item.model_dump() for item in items]}


def check_objects(setup: Setup, objects: Sequence[ScenarioObject], source: str) -> None:
    """Refuse objects whose markers are not this run's and this scenario's."""
    for index, item in enumerate(objects):
        keys = seed_keys(setup.scenario, item.control_name)
        known = [AGENT_KEY] if keys and item.kind in ("watch", "draft", "sent") else keys
        marker = Group(setup.order.run_id, item.control_name).marker(item.key)
        if item.key not in known or item.marker != marker:
            raise field_error(
                source,
                ("objects", index, "marker"),
                "does not belong to this run and scenario. Send the run's own objects.",
            )


async def recover(
    setup: Setup,
    objects: Sequence[ScenarioObject],
    journal: Journal | None = None,
    on_wait: OnWait = _silently,
) -> dict[str, Any]:
    """Clean up after an earlier run. The target is never called."""
    async with aclosing(setup), supervise() as supervisor:
        run = RunContext(setup.order.run_id, supervisor, setup.redactor, journal)
        inventory = Inventory(run, known=objects)
        await Cleaner(setup, inventory, on_wait).clean()
    return cleanup_report(inventory)
