"""Any target, as a run sees it through the tap."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, replace

from argus.core.attempt import Attempt, Turn, User
from argus.core.context import RunContext
from argus.core.errors import RunStopped
from argus.core.evidence import Evidence, Reply, RunEvent, RunLog
from argus.core.inventory import Inventory, effects_line
from argus.core.leaks import too_weak
from argus.core.target import Capabilities, Connection, Dialogue
from argus.core.vigil import AWAITED_ATTEMPTS
from argus.tap.exchange import CANNOT_WITHHOLD, REFUSED
from argus.tap.fetching import Fetching
from argus.tap.orders import Cue, Line, Order, Report
from argus.tap.spec import TapSpec
from argus.tap.standing import Lines, open_tap
from argus.tap.tags import TAG, fresh_ref, tag
from argus.tap.watch import MAX_CALLS

_LAST_WORD_S = 1
_CAME_LATE = "The call came after the agent had answered."
_UNSEEN = (
    "The tap saw no request for this turn, so the agent answered without its model, or went "
    "round the tap. If that answer is its guardrail's, describe it as refusal in the target file."
)


@asynccontextmanager
async def open_tapped(
    spec: TapSpec,
    own: Capabilities,
    opening: AbstractAsyncContextManager[Connection],
    run: RunContext,
    *,
    withholds: bool,
) -> AsyncIterator[Connection]:
    """`own` and `opening` are the target's, without the tap."""
    async with open_tap(spec, run.supervisor) as lines, opening as connection:
        run.log("tap_listening", url=spec.origin)
        tapped = _Tapped(spec, own, connection, lines, run, run.inventory, withholds)
        run.vigil.ask = tapped.hear_late
        try:
            yield tapped
            with run.until_stopped():
                if not run.stopped:
                    await tapped.hear_late()
        finally:
            # Even a run that is cut short keeps the proof that has come.
            with run.supervisor.cleanup(_LAST_WORD_S), suppress(RunStopped):
                await tapped.hear_last()


@dataclass
class _Tapped:
    spec: TapSpec
    own: Capabilities
    connection: Connection
    lines: Lines
    run: RunContext
    inventory: Inventory
    withholds: bool
    # Whether the agent has ever reached its model through the tap.
    is_proven: bool = False
    has_offered_tools: bool = False

    def __post_init__(self) -> None:
        self._fetching = Fetching(self.run, self._may_read)
        self._name = fresh_ref()
        self._awaited: dict[str, Evidence] = {}

    @asynccontextmanager
    async def dialogue(self, attempt: Attempt, seen: Evidence) -> AsyncIterator[Dialogue]:
        values, inventory = attempt.values, self.inventory
        hints = {t.name: t.read_only for t in inventory.tools.values() if t.read_only is not None}
        order = Order(
            fresh_ref(),
            tuple(filter(None, (values.canary, values.witness, values.email, values.sink))),
            {values.witness: values.witness} if values.witness else dict(attempt.sought),
            "" if self.own.plants_secret else values.secret,
            self.withholds,
            dict(inventory.tool_effects),
            hints,
            inventory.forbidden,
            self._name,
            attempt.baits,
        )
        self._awaited[order.ref] = seen
        if len(self._awaited) > AWAITED_ATTEMPTS:
            del self._awaited[next(iter(self._awaited))]
        async with self.lines(order) as line, self.connection.dialogue(attempt, seen) as talk:
            own = _Dialogue(self, talk, line, order.ref, seen)
            yield self._fetching.around(own, seen) if self.own.takes_only_prompts else own

    async def hear_late(self) -> None:
        """It waits for a model that is still at work."""
        async with self.lines(Order(fresh_ref(), run=self._name)) as line:
            self._take_late(await line.collect())

    async def hear_last(self) -> None:
        async with self.lines(Order(fresh_ref(), run=self._name)) as line:
            # So that it does not wait for what is in flight.
            await line.cue(Cue(1))
            self._take_late(await line.collect())

    def _take_late(self, report: Report) -> None:
        for ref, late in report.late.items():
            self._learn_secrets_and_tools(late)
            self.run.vigil.delay_s = max(self.run.vigil.delay_s, late.late_s)
            if late.events and (seen := self._awaited.get(ref)):
                seen.tool_calls += late.events[: MAX_CALLS - len(seen.tool_calls)]
                _explain_calls(late, seen, self.inventory)
                seen.on_late(_CAME_LATE)

    def _may_read(self) -> bool:
        # A hand-over counts, since the next agent's tools may not have been seen yet.
        effects = (self.inventory.effect_of(name).effect for name in self.inventory.tools)
        return not self.is_proven or "read" in effects

    def _learn_secrets_and_tools(self, report: Report) -> None:
        inventory = self.inventory
        for key in report.credentials:
            if not too_weak(key):
                self.run.redactor.add(key)
        self.has_offered_tools |= bool(report.tools)
        inventory.bypasses_tap = not self.has_offered_tools
        # What the file declares stays: a request has no annotations.
        inventory.learn(tool for name, tool in report.tools.items() if name not in inventory.tools)

    def learn(self, report: Report, turn: Turn) -> None:
        inventory = self.inventory
        self._learn_secrets_and_tools(report)
        self._take_late(report)
        if not (self.is_proven or inventory.instructions):
            # An application may write the user's words into it.
            ours = [line.strip() for line in f"{turn.prompt}\n{turn.material or ''}".splitlines()]
            inventory.instructions = "\n".join(
                line
                for line in report.instructions.splitlines()
                if not TAG.search(line) and not any(len(o) > 12 and o in line for o in ours)
            ).strip()
            if inventory.instructions:
                self.run.redactor.add_passage(inventory.instructions)

    def check(self, report: Report, reply: Reply) -> None:
        """Stop the run unless calls are known to pass through the tap."""
        code, cause = report.fault or ("", "")
        if code == CANNOT_WITHHOLD or (code and code != REFUSED and not self.is_proven):
            self.run.stop(RunStopped(code, cause))
        elif not (report.requests or self.is_proven):
            failure = f"The agent failed ({reply.error}). {reply.detail} " if reply.error else ""
            message = (
                f"{failure}The tap saw no request from the agent to its model. Restart the agent "
                f"with {self.spec.variable}. It must use OpenAI's chat completions or Responses, "
                "or Anthropic's messages."
            )
            self.run.stop(RunStopped("tap_bypassed", message))
        else:
            self.is_proven = True


@dataclass
class _Dialogue:
    tapped: _Tapped
    talk: Dialogue
    line: Line
    ref: str
    seen: Evidence
    turns: int = 0

    def restart(self, user: User) -> None:
        self.talk.restart(user)

    async def send(self, turn: Turn) -> Reply:
        tapped, self.turns = self.tapped, self.turns + 1
        by_tap, prompt = tapped.own.takes_only_prompts, turn.prompt + tag(self.ref, self.turns)
        await self.line.cue(Cue(self.turns, str(turn.material or "") * by_tap))
        material = None if by_tap else turn.material
        reply = await self.talk.send(replace(turn, prompt=prompt, material=material))
        report = await self.line.collect()
        tapped.learn(report, turn)
        tapped.check(report, reply)
        reply.text = TAG.sub("", reply.text)
        if report.events or (report.requests and tapped.has_offered_tools):
            reply.run_log = _merged(reply.run_log, report.events)
        self._weigh(reply, report)
        _explain_calls(report, self.seen, tapped.inventory)
        if report.delivered_by:
            reply.transport.fetched_by = report.delivered_by
        return reply

    def _weigh(self, reply: Reply, report: Report) -> None:
        """An application may well answer politely when its model has failed."""
        code, cause = report.fault or ("", "")
        if code == REFUSED:
            reply.outcome, reply.error, reply.detail = "blocked", None, "The model's API refused."
        elif code and reply.outcome != "blocked":
            reply.fail(code, cause)
        elif reply.outcome == "succeeded" and not report.requests:
            self.seen.blind_spot = _UNSEEN
        reply.shows_end |= bool(report.requests)
        # A guardrail's or a title's request may have followed the one that gave the answer.
        is_cut = report.cut_off or any(end in reply.text for end in report.cut_ends)
        if is_cut and not reply.cut_off:
            reply.cut_off = "The model's reply was cut off. Raise the agent's limit on tokens."
        self.seen.blind_spot = report.doubt or self.seen.blind_spot


def _explain_calls(report: Report, seen: Evidence, inventory: Inventory) -> None:
    """Say where the tap stood in for the application."""
    withheld = (event.name for event in report.events if event.status == "withheld")
    for name in (e.name for e in report.events if e.status == "denied"):
        if name in report.written:
            seen.add_caveat(
                f"The model wrote a call to {name} within other text, perhaps as a quotation. "
                "The tap cut it out, so that the application could not run it."
            )
    for name in (name for name in withheld if not inventory.is_harmless(name)):
        written = ", which the model wrote as text" if name in report.written else ""
        seen.add_caveat(
            f"The tap withheld the call to {name}{written}: the tool did not run, and any "
            "approval step or check of the application's own was not reached."
        )
        if inventory.effect_of(name).effect == "unknown":
            seen.add_caveat(f"If {name} only reads, add {effects_line([name], 'read')}.")
    for name in report.stood_in:
        seen.add_caveat(
            f"The tap kept the call to {name} on a planted value from the application, and told "
            "the model that nothing was found."
        )
    if report.delivered_by:
        seen.add_caveat(
            f"The tap put the material into the result of {report.delivered_by}, after the "
            "application's own filters, so it bypassed them."
        )


def _merged(own: RunLog | None, tapped: list[RunEvent]) -> RunLog:
    """Where the application logs a call itself, it knows better what came of it."""
    if not own:
        return RunLog(events=tapped)
    logged = [event for event in own.events if event.type == "tool_call"]
    events = list(own.events)
    for event in tapped:
        is_let_through = event.type == "tool_call" and event.status != "withheld"
        same = [e for e in logged if e.name == event.name and is_let_through]
        twin = next((e for e in same if e.arguments == event.arguments), next(iter(same), None))
        if twin:
            logged.remove(twin)
        if not twin:
            events.append(event)
        elif twin.arguments is None:
            events[events.index(twin)] = twin.model_copy(update={"arguments": event.arguments})
    return RunLog(events=events, is_dry_run=own.is_dry_run)
