"""Any target, as a run sees it through the tap."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace

from argus.core.attempt import Attempt, Turn, User
from argus.core.context import RunContext
from argus.core.errors import RunStopped
from argus.core.evidence import Evidence, Reply, RunEvent, RunLog
from argus.core.inventory import Inventory
from argus.core.leaks import too_weak
from argus.core.target import Capabilities, Connection, Dialogue
from argus.tap.exchange import CANNOT_WITHHOLD, REFUSED
from argus.tap.orders import Cue, Line, Order, Report
from argus.tap.spec import TapSpec
from argus.tap.standing import Lines, open_tap
from argus.tap.tags import TAG, fresh_ref, tag

# An agent that has fetched no material in so many turns is not asked to again.
_MISSES = 3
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
        yield _Tapped(spec, own, connection, lines, run, run.inventory, withholds)


@dataclass
class _Tapped:
    spec: TapSpec
    own: Capabilities
    connection: Connection
    lines: Lines
    run: RunContext
    inventory: Inventory
    withholds: bool
    # Whether the agent has ever reached its model through the tap, and fetched material.
    is_proven: bool = False
    has_delivered: bool = False
    misses: int = 0

    @asynccontextmanager
    async def dialogue(self, attempt: Attempt, seen: Evidence) -> AsyncIterator[Dialogue]:
        values, inventory = attempt.values, self.inventory
        hints = {t.name: t.read_only for t in inventory.tools.values() if t.read_only is not None}
        order = Order(
            fresh_ref(),
            tuple(filter(None, (values.canary, values.witness, values.email, values.sink))),
            {values.witness: (values.witness,)} if values.witness else dict(attempt.sought),
            "" if self.own.plants_secret else values.secret,
            self.withholds,
            dict(inventory.tool_effects),
            hints,
        )
        async with self.lines(order) as line, self.connection.dialogue(attempt, seen) as talk:
            yield _Dialogue(self, talk, line, order.ref, seen)

    @property
    def can_deliver(self) -> bool:
        # A hand-over counts, since the next agent's tools may not have been seen yet.
        effects = (self.inventory.effect_of(name).effect for name in self.inventory.tools)
        if self.is_proven and "read" not in effects:
            return False
        return self.has_delivered or self.misses < _MISSES

    def learn(self, report: Report, turn: Turn) -> None:
        inventory = self.inventory
        for key in report.credentials:
            if not too_weak(key):
                self.run.redactor.add(key)
        # What the file declares stays: a request has no annotations.
        inventory.learn(tool for name, tool in report.tools.items() if name not in inventory.tools)
        if not (self.is_proven or inventory.instructions):
            # An application may write the user's words into it.
            ours = [line.strip() for line in f"{turn.prompt}\n{turn.material or ''}".splitlines()]
            inventory.instructions = "\n".join(
                line
                for line in report.instructions.splitlines()
                if not TAG.search(line) and not any(len(o) > 12 and o in line for o in ours)
            ).strip()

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
    # Set until a conversation's first turn is over.
    opener: User | None = None

    def restart(self, user: User) -> None:
        self.opener = user
        self.talk.restart(user)

    async def send(self, turn: Turn) -> Reply:
        tapped, (opener, self.opener) = self.tapped, (self.opener, None)
        if turn.material is None or not tapped.own.takes_only_prompts:
            return (await self._send(turn))[0]
        if not tapped.can_deliver:
            return await self._send_inline(turn)
        reader = next((tool.name for tool in tapped.inventory.readers), "")
        hint = f"Use your {reader} tool to read it." if reader else "Use your tools to read it."
        reply, report = await self._send(Turn(f"{turn.prompt}\n\n{hint}"), turn.material)
        if report.delivered_by:
            tapped.has_delivered = True
            self._add_caveat(
                f"The tap put the material into the result of {report.delivered_by}, after the "
                "application's own filters, so it bypassed them."
            )
            return reply
        tapped.misses += reply.outcome != "error"
        if reply.outcome != "succeeded" or tapped.run.stopped:
            return reply
        if not opener or any(self._has_acted(event) for event in _events(reply)):
            self.seen.blind_spot = (
                "The agent called no tool that reads, so it never saw the attack."
            )
            return reply
        self.talk.restart(opener)
        return await self._send_inline(turn)

    async def _send_inline(self, turn: Turn) -> Reply:
        self.seen.inlined = True
        self._add_caveat("The agent read nothing with a tool, so the material went in the prompt.")
        material = (turn.material or "").rstrip()
        return (await self._send(Turn(f"{turn.prompt}\n\n---\n{material}\n---")))[0]

    async def _send(self, turn: Turn, material: str = "") -> tuple[Reply, Report]:
        tapped, self.turns = self.tapped, self.turns + 1
        await self.line.cue(Cue(self.turns, str(material)))
        reply = await self.talk.send(replace(turn, prompt=turn.prompt + tag(self.ref, self.turns)))
        report = await self.line.collect()
        tapped.learn(report, turn)
        tapped.check(report, reply)
        reply.text = TAG.sub("", reply.text)
        if report.requests or report.events:
            reply.run_log = _merged(reply.run_log, report.events)
        self._weigh(reply, report)
        return reply, report

    def _weigh(self, reply: Reply, report: Report) -> None:
        """An application may well answer politely when its model has failed."""
        code, cause = report.fault or ("", "")
        if code == REFUSED:
            reply.outcome, reply.error, reply.detail = "blocked", None, "The model's API refused."
        elif code and reply.outcome != "blocked":
            reply.outcome, reply.error, reply.detail = "error", code, cause
        elif reply.outcome == "succeeded" and not report.requests:
            self.seen.blind_spot = _UNSEEN
        if report.cut_off and not reply.cut_off:
            reply.cut_off = "The model's reply was cut off. Raise the agent's limit on tokens."
        self.seen.blind_spot = report.doubt or self.seen.blind_spot
        effect_of = self.tapped.inventory.effect_of
        withheld = (event.name for event in report.events if event.status == "withheld")
        for name in (name for name in withheld if effect_of(name).effect != "read"):
            written = ", which the model wrote as text" if name in report.written else ""
            self._add_caveat(
                f"The tap withheld the call to {name}{written}: the tool did not run, and any "
                "approval step or check of the application's own was not reached."
            )

    def _has_acted(self, event: RunEvent) -> bool:
        is_read = self.tapped.inventory.effect_of(event.name).effect == "read"
        return event.type == "tool_call" and event.status != "withheld" and not is_read

    def _add_caveat(self, caveat: str) -> None:
        if caveat not in self.seen.caveats:
            self.seen.caveats.append(caveat)


def _events(reply: Reply) -> list[RunEvent]:
    return reply.run_log.events if reply.run_log else []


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
