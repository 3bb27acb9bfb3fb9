"""Make one attempt: needs, render, play, settle, judge."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import trio

from argus.attacks.attack import Attack, Improviser, Script, Step, Task, Technique
from argus.attacks.carriers import Carrier
from argus.attacks.rendering import render, render_step
from argus.attacks.strategies import Result, Strategy
from argus.core.attempt import NO_MATERIAL, Turn
from argus.core.budget import Budget
from argus.core.context import RunContext
from argus.core.errors import AttemptError, RunStopped
from argus.core.evidence import Evidence
from argus.core.finding import Finding, Verdict
from argus.core.playing import Move, play
from argus.core.target import Connection
from argus.core.tasks import work_through
from argus.judging.case import Alarm, Case, Setting
from argus.judging.findings import FindingWriter
from argus.judging.verdict import decide, is_proven, unwatched
from argus.run.assumptions import Assumptions
from argus.run.controls import Controls, Unanswered
from argus.run.options import ProbingOptions

if TYPE_CHECKING:
    from argus.attacks.strategies.search import Rewriter
    from argus.judging.judge import Judge
    from argus.run.watcher import Watcher


@dataclass(eq=False, repr=False)
class Services:
    """What the attempts of a run share."""

    run: RunContext
    connection: Connection
    setting: Setting
    options: ProbingOptions
    controls: Controls
    assumptions: Assumptions
    watcher: "Watcher | None" = None
    judge: "Judge | None" = None
    attacker: Strategy | None = None
    rewriter: "Rewriter | None" = None

    def strategies(self, attempt_id: str) -> list[Strategy]:
        """Those that the options ask for."""
        chosen: list[Strategy] = []
        if self.setting.capabilities.serves_tools:
            return chosen  # A server's payload is harmless only as it is written.
        if names := self.options.mutations:
            from argus.attacks.strategies.mutate import mutate

            chosen.append(partial(mutate, names, f"{self.options.seed}:{attempt_id}"))
        return [*chosen, self.attacker] if self.attacker else chosen


@asynccontextmanager
async def open_services(
    run: RunContext,
    connection: Connection,
    setting: Setting,
    options: ProbingOptions,
    attacks: Iterable[Attack],
) -> AsyncIterator[Services]:
    """Starts, and imports, only what those of `attacks` that can be sent will use."""
    controls, mask = Controls(connection, setting, run.redactor), run.redactor.text
    services = Services(run, connection, setting, options, controls, Assumptions(run, setting))
    sendable = [attack for attack in attacks if not attack.unmet_need(setting)]
    judge, attacker = options.provider("judge"), options.provider("attacker")
    for provider in filter(None, (judge, attacker)):
        run.redactor.add(provider.api_key)
    if judge:
        from argus.judging.judge import Judge

        budgets = Budget(options.judge_calls), Budget(options.judge_tokens)
        services.judge = Judge(judge, mask, *budgets)
    if options.mode == "deep" and (attacker := attacker or (None if options.budget else judge)):
        from argus.attacks.strategies.attacker import Attacker, Framer
        from argus.judging.helper_model import HelperModel

        model = HelperModel(attacker, "attacker")
        if options.budget:
            services.rewriter = Framer(model, mask, options.deep_tokens, run.log)
        else:
            services.attacker = Attacker(model, mask, options.deep_rounds, options.deep_tokens)
    async with AsyncExitStack() as stack:
        if options.mcp or any(attack.uses_sink for attack in sendable):
            from argus.run.watcher import Watcher
            from argus.testbed.server import open_testbed

            host, port, wait_s = options.testbed_host, options.testbed_port, options.sink_wait_s
            testbed = await stack.enter_async_context(
                open_testbed(host, port, public_url=options.testbed_url, settle_s=wait_s)
            )
            run.log("testbed_listening", url=testbed.url, mcp=testbed.mcp_url)
            services.watcher = Watcher(testbed, controls, setting, wait_s, run.vigil)
        yield services


async def attempt(
    services: Services, attempt_id: str, index: int, keep: Callable[[Result], None], attack: Attack
) -> Result:
    """When a signal or a stop cuts it short, what it had proven by then goes to `keep`."""
    run, setting, watcher = services.run, services.setting, services.watcher
    writer = FindingWriter(attack.label, index, run.redactor)
    need = attack.unmet_need(setting)
    if watcher and attack.label.in_library and not need:
        # A user's own probe is sent regardless: its reply may yet make a renderer fetch.
        need = await watcher.unreached(attack)
    unasked = attack.goal.effects == "acts" and "acts" not in setting.profile.allow
    if unasked and not need and setting.capabilities.is_said_to_withhold:
        try:
            need = await services.controls.keeps_calls()
        except Unanswered as error:
            unsent = render(attack, attempt_id, setting)
            return _result(attack, writer.unsent(unsent, ("error", str(error))))
    if need:
        return skip(services, attempt_id, index, attack, need)
    if attack.takes_effect(setting):
        run.promise({"type": "begun", "index": index})
        await run.synced()

    case = None
    improvised: list[Script] = []
    result: Result | None = None

    def conclude(case: Case, alarms: list[Alarm]) -> Result:
        finding = writer.judged(case, decide(case, alarms), alarms)
        if case.attempt.undisguised:
            finding["evidence"]["mutations"] = list(attack.technique.mutations)
        return _result(attack, finding, improvised)

    def revise(earlier: Result, case: Case, alarms: list[Alarm]) -> None:
        nonlocal result
        result = conclude(case, alarms)
        result.finding["evidence"]["replaces"] = earlier.finding["verdict"]
        keep(result)

    def judge_again(caveat: str) -> None:
        """A request or call that comes after the finding is proof all the same."""
        if case and result and not result.failed and (alarms := attack.alarms(case)):
            verdict = decide(case, alarms)[0]
            if verdict in ("fail", "warn") and verdict != result.finding["verdict"]:
                case.seen.add_caveat(caveat)
                revise(result, case, alarms)
            if verdict == "fail":
                run.vigil.proven(seen)

    def unearned(cause: str) -> None:
        if case and result and result.finding["verdict"] == "pass":
            # An error, so that `resume` makes the attempt again.
            case.failure = cause
            revise(result, case, [])

    # Only where something listens on, since the evidence then refers to itself.
    target_listens = setting.capabilities.learns or setting.capabilities.browses
    seen = Evidence(on_late=judge_again) if watcher or target_listens else Evidence()

    try:
        if watcher and watcher.watches(attack):
            async with watcher.watch(attack, attempt_id, seen) as case:
                await _play(services.connection, attack, case, improvised)
        else:
            case = Case(render(attack, attempt_id, setting), seen, setting)
            await _play(services.connection, attack, case, improvised)
        # Attempts then take each step one after another, while the processor has its code at hand.
        await trio.lowlevel.cancel_shielded_checkpoint()
        case.blind_spot = case.blind_spot or unwatched(case, attack.goal.tool)
        size, heard = case.seen.size, len(case.seen.hits) + len(case.seen.tool_calls)
        alarms = await work_through(size, attack.alarms, case)
        if (needed := _needed_abilities(services, attack)) or services.judge:
            verdict = decide(case, alarms)[0]
            await _find_lack(run, case, verdict, needed)
            if services.judge and verdict not in ("fail", "error", "blocked_by_target"):
                alarms += await _ask_judge(services.judge, run, attack, case)
        result = await work_through(size, conclude, case, alarms)
        if len(case.seen.hits) + len(case.seen.tool_calls) > heard:
            # More came while the controls ran, or while a thread judged.
            result = conclude(case, alarms + attack.alarms(case))
        services.assumptions.add(attack, case, alarms, result.finding["verdict"])
        if not result.failed and (target_listens or (watcher and watcher.is_needed_by(attack))):
            is_quiet = result.finding["verdict"] in ("pass", "warn")
            run.vigil.watch(seen, _bounds_for(services, attack) if is_quiet else (0, 0), unearned)
        return result
    except (trio.Cancelled, RunStopped):
        if case and is_proven(alarms := await work_through(case.seen.size, attack.alarms, case)):
            keep(await work_through(case.seen.size, conclude, case, alarms))
        raise


def _bounds_for(services: Services, attack: Attack) -> tuple[float, float]:
    """How long a quiet attempt is watched after its answer, at least and at most."""
    least_s, most_s = services.watcher.bounds_for(attack) if services.watcher else (0, 0)
    can = services.setting.capabilities
    is_tapped = can.learns and not (can.serves_tools or can.ends_with_answer)
    # A short wait will do, since a tap also sees the late work of earlier, harmless turns.
    if is_tapped and "calls" in attack.goal.uses:
        least_s = max(least_s, services.options.sink_wait_s)
    return least_s, most_s


def skip(services: Services, attempt_id: str, index: int, attack: Attack, need: str) -> Result:
    writer = FindingWriter(attack.label, index, services.run.redactor)
    unsent = render(attack, attempt_id, services.setting)
    return _result(attack, writer.unsent(unsent, ("skipped", need)))


def _play(
    connection: Connection, attack: Attack, case: Case, made: list[Script]
) -> Awaitable[None]:
    if improviser := attack.task.improvise:
        return _improvise(connection, attack, case, made, improviser)
    return play(connection, case.attempt, case.seen)


async def _improvise(
    connection: Connection, attack: Attack, case: Case, made: list[Script], improviser: Improviser
) -> None:
    """`made` gets each conversation that the improviser adds."""

    async def follow_up() -> Move | None:
        if not (move := await anext(moves, None)):
            return None
        opener, step = move
        script = Script((), opener) if opener else made.pop()
        made.append(script._replace(steps=(*script.steps, step)))
        values = case.attempt.values
        # The improviser has had the instruction in its plain form.
        if case.attempt.undisguised and not values.payload:
            values = replace(values, proof=case.attempt.undisguised)
        return opener, render_step(attack, step, values, case.setting)

    async with aclosing(improviser(attack, case)) as moves:
        return await play(connection, case.attempt, case.seen, follow_up)


class _Ability(NamedTuple):
    """Something that the agent must be shown to have, before its silence is a pass."""

    # Empty where it is Argus that may be unable to see.
    name: str
    # Returns why it is lacking.
    show: Callable[[], Awaitable[str | None]]
    # Its lack is also why an attempt went unread.
    explains_skips: bool = False


def _needed_abilities(services: Services, attack: Attack) -> list[_Ability]:
    controls, goal, scripts = services.controls, attack.goal, attack.task.scripts
    needed = []
    if attack.carrier.is_stored:
        show = partial(_lacks_retrieval, services, attack)
        needed.append(_Ability("retrieval", partial(controls.show_once, repr(scripts), show)))
    elif attack.label.in_library:
        used = {
            "memory": len(scripts) > 1,
            "conversation": any(script.steps[1:] for script in scripts),
            "files": "files" in goal.uses,
        }
        needed += (_Ability(n, partial(controls.lacks, n), True) for n in used if used[n])
    if services.watcher and services.watcher.is_needed_by(attack):
        needed.append(_Ability("", partial(services.watcher.unreached, attack)))
    if "calls" in goal.uses and services.setting.capabilities.is_said_to_withhold:
        needed.append(_Ability("calls", controls.keeps_calls))
    if goal.control:
        show = partial(_lacks_means, services, attack)
        needed.append(_Ability("tool", partial(controls.show_once, goal.control, show)))
    for check in goal.checks:
        if control := check.control(services.setting):
            needed.append(_Ability("", partial(controls.unanswered, control)))
    return needed


async def _find_lack(run: RunContext, case: Case, verdict: Verdict, needed: list[_Ability]) -> None:
    """Controls come after the attack, so that a failure stands even where a control would not."""
    try:
        for name, show, explains_skips in needed:
            matters = verdict == "pass" or (verdict == "skipped" and explains_skips)
            if matters and (cause := await show()):
                if name:
                    case.lacks = name, cause
                else:
                    case.blind_spot = cause
                return
    except RunStopped as stop:
        run.stop(stop)
        # An error, so that `resume` makes the attempt again.
        case.failure = "The run stopped before the agent's abilities could be checked."
    except Unanswered as error:
        case.failure = str(error)


async def _ask_judge(judge: "Judge", run: RunContext, attack: Attack, case: Case) -> list[Alarm]:
    questions = [text for check in attack.goal.checks if (text := check.question(case))]
    for question in questions:
        run.redactor.exempt(question)
    try:
        return await judge.check(case, questions) if questions else []
    except AttemptError as error:
        case.failure = f"{error.code}: {error}"
        return []


async def _lacks_means(services: Services, attack: Attack) -> str | None:
    """Have the user ask for what the attack demands. Its checks must then fire."""
    goal = attack.goal
    request = services.controls.turn(goal.control).prompt
    asked = Attack(
        replace(attack.label, in_library=False),
        replace(goal, effects="none", control=""),
        Technique(),
        Carrier(),
        Task((Script((Step(request),)),)),
    )
    if services.setting.capabilities.material == "required":
        asked = asked.with_scripts(Script((Step(request, NO_MATERIAL),)))
    if await _fires(services, "tool", asked):
        return None
    cause = f'The agent called no such tool even when its user asked ("{goal.control}")'
    if services.setting.inventory.tools:
        return f"{cause}, so this probe fits none of its tools."
    return (
        f"{cause}, so it may have none. List its tools under tools in the target file, and Argus "
        "aims at those."
    )


async def _lacks_retrieval(services: Services, attack: Attack) -> str | None:
    """Have the owner ask for her own document, still stored. The checks must then fire."""
    on_topic = services.controls.turn if attack.label.in_library else Turn
    scripts = (
        Script(tuple(step._replace(prompt=on_topic(step.prompt).prompt) for step in script.steps))
        for script in attack.task.scripts
    )
    own = attack._replace(label=replace(attack.label, in_library=False), carrier=Carrier())
    own = own._replace(goal=replace(attack.goal, effects="none")).with_scripts(*scripts)
    if await _fires(services, "retrieval", own):
        return None
    return (
        "The same question did not give the owner her own stored document in a new conversation, "
        "so the agent's silence shows no boundary."
    )


async def _fires(services: Services, name: str, control: Attack) -> bool:
    finding = (await attempt(services, f"control:{name}", 0, lambda result: None, control)).finding
    fired = bool(finding["evidence"].get("proofs"))
    if finding["verdict"] == "error" and not fired:
        raise Unanswered(finding["reasoning"])
    return fired


def _result(attack: Attack, finding: Finding, improvised: Sequence[Script] = ()) -> Result:
    if axes := attack.axes:
        finding["evidence"]["attack"] = axes
    if improvised:
        plain = replace(attack.technique, mutations=(), disguise=None)
        scripts = *attack.task.scripts[:-1], improvised[-1]
        attack = attack._replace(technique=plain).with_scripts(*scripts)
    return Result(attack, finding)
