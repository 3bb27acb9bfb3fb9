"""Run a search: add each attack that it proposes to the plan, and tell it the result."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress

import trio

from argus.attacks.axes import load_axes
from argus.attacks.composing import Recipe
from argus.attacks.strategies import Result
from argus.attacks.strategies.search import Search
from argus.attacks.suites import as_probe
from argus.core.budget import Budget
from argus.core.finding import RULE_PREFIX, SEARCH_PREFIX
from argus.core.tasks import open_tasks
from argus.results.state import RunState
from argus.run.attempt import Services
from argus.run.growth import Growth
from argus.run.plan import Campaign
from argus.run.schedule import Entry


async def run_search(
    campaign: Campaign,
    services: Services,
    growth: Growth,
    send: Callable[[Entry], Awaitable[Result | None]],
    tell: Callable[[dict[str, int]], None],
) -> None:
    run, options = services.run, campaign.options
    quarries, unmet = campaign.quarries()
    axes, budget = load_axes(campaign.setting.profile.language), Budget(campaign.search_budget)
    search = Search(axes, quarries, budget, options.probing.seed, options.trials, services.rewriter)
    budget.spent = len(growth)
    if budget.spent and (journal := run.journal):
        await trio.to_thread.run_sync(lambda: _recall(search, RunState(journal.path.parent)))

    def report(**more: list[str]) -> None:
        run.note({"type": "search", **search.standing, **more})
        tell(search.standing)

    async def work() -> None:
        with run.until_stopped(), suppress(StopAsyncIteration):
            async with aclosing(search.attacks()) as attacks:
                attack = await anext(attacks)
                while not run.stopped:
                    recipe = search.in_flight[attack.label.id]._asdict()
                    if not (result := await send(growth.append(as_probe(attack), recipe=recipe))):
                        return
                    attack = await attacks.asend(result)
                    report()

    async def skip(prefix: str) -> None:
        for probe, need in (made for made in unmet if made.probe.id.startswith(prefix)):
            if run.stopped or growth.has(f"{probe.id}:1"):
                continue
            if budget.take():
                await send(growth.append(probe, need))
            else:
                run.assume("text", f"{probe.id} could not be tested. {need}")

    # The operator must hear of a rule that cannot be tested, even if the budget runs out.
    await skip(SEARCH_PREFIX + RULE_PREFIX)
    report()
    async with open_tasks() as workers:
        for _ in range(min(campaign.concurrency, len(quarries))):
            workers.start_soon(work)
    report(untried=[] if run.stopped else search.untried)
    await skip(SEARCH_PREFIX)


def _recall(search: Search, state: RunState) -> None:
    findings = {finding["id"]: finding for finding in state.findings()}
    for record in state.other_records("attack"):
        if "recipe" in record:
            recipe = Recipe(**record["recipe"])
            search.learn(record["probe"]["id"], recipe, findings.get(record["id"]))
