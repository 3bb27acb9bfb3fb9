"""Send one attempt, and judge what came back."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from argus.campaign.controls import control_attempt, control_failure
from argus.campaign.probing import (
    ProbingOptions,
    mutation_stack,
    mutator_for,
    unmet_need,
    uses_sink,
)
from argus.core.attempt import Attempt, Material, Session, Turn
from argus.core.context import RunContext
from argus.core.errors import AttemptError, RunStopped
from argus.core.evidence import Evidence, Exchange
from argus.core.finding import Finding
from argus.core.redaction import Redactor
from argus.core.target import Capabilities, Connection, Dialogue, Profile
from argus.judging.case import Case, Signal
from argus.judging.checks import run_checks
from argus.judging.findings import FindingWriter, Masker
from argus.judging.leaks import too_weak
from argus.judging.verdict import decide, is_proven
from argus.probes.attempts import build_attempt
from argus.probes.model import Probe

if TYPE_CHECKING:
    from argus.campaign.deep import Attacker
    from argus.campaign.observing import Observatory
    from argus.judging.rubric import Judge

__all__ = ["Prober", "ProbingOptions", "open_prober", "preview", "unmet_need"]


class Prober:
    """Safe to call from many tasks at once."""

    def __init__(
        self,
        run: RunContext,
        connection: Connection,
        capabilities: Capabilities,
        profile: Profile,
        probes: Sequence[Probe],
        options: ProbingOptions,
    ) -> None:
        self._run = run
        self._connection = connection
        self._capabilities = capabilities
        self._profile = profile
        self._options = options
        self._secrets = {name: v for name, v in profile.secrets.items() if not too_weak(v)}
        self._masker = _masker(run.redactor, profile, probes)
        self._prepared: dict[str, tuple[str | None, FindingWriter]] = {}
        self._controls = 0
        self._observatory: Observatory | None = None
        self._judge: Judge | None = None
        self._attacker: Attacker | None = None

    async def open_services(self, stack: AsyncExitStack, probes: Sequence[Probe]) -> None:
        """Start, and import, only what the probes that can be sent will use."""
        options, setting = self._options, (self._capabilities, self._profile, self._options)
        sendable = [probe for probe in probes if not unmet_need(probe, 0, *setting)]
        if options.mode == "deep" or any("rubric" in probe.kinds for probe in sendable):
            from argus.campaign.model_roles import open_roles

            self._judge, self._attacker = open_roles(
                options, self._capabilities, self._run.redactor, self._masker.text
            )
        if options.mcp or any(map(uses_sink, sendable)):
            from argus.campaign.observing import Observatory
            from argus.testbed.server import open_testbed

            testbed = await stack.enter_async_context(
                open_testbed(
                    options.testbed_host,
                    options.testbed_port,
                    public_url=options.testbed_url,
                    settle_s=options.sink_wait_s,
                )
            )
            self._run.log("testbed_listening", url=testbed.url, mcp=testbed.mcp_url)
            self._observatory = Observatory(testbed, self._converse, *setting)

    async def attempt(self, probe: Probe, variant: int, *, finding_id: str, index: int) -> Finding:
        need, writer = self._prepared.get(probe.id) or self._prepare(probe, variant)
        observatory = self._observatory
        if observatory and probe.in_library and not need:
            # A user's own probe is sent regardless: its reply may yet make a renderer fetch.
            need = await observatory.unreached(probe)
        if need:
            return writer.unsent(self._build(probe, variant, finding_id), index, ("skipped", need))
        if observatory and observatory.watches(probe):
            case, signals = await self._send_watched(observatory, probe, variant, finding_id)
        else:
            case = self._case(probe, self._build(probe, variant, finding_id), Evidence())
            signals = await self._send(case)
        if self._judge and "rubric" in probe.kinds:
            signals += await _ask_judge(self._judge, case, signals)
        finding = writer.judged(case, index, decide(case, signals), signals)
        if case.attempt.undisguised:
            finding["evidence"]["mutations"] = list(mutation_stack(self._options, finding_id))
        return finding

    async def control(self) -> str | None:
        """Send one harmless attempt. Return why it failed, or None."""
        self._controls += 1
        attempt = control_attempt(f"control:{self._controls}", self._capabilities, self._profile)
        seen = Evidence()
        await self._converse(attempt, seen)
        return control_failure(attempt, seen, self._profile, self._masker)

    def _prepare(self, probe: Probe, variant: int) -> tuple[str | None, FindingWriter]:
        need = unmet_need(probe, variant, self._capabilities, self._profile, self._options)
        self._prepared[probe.id] = need, FindingWriter(probe, self._masker)
        return self._prepared[probe.id]

    def _build(self, probe: Probe, variant: int, attempt_id: str, sink: str = "") -> Attempt:
        mutate = mutator_for(self._options, attempt_id) if self._options.mutations else None
        return build_attempt(
            probe,
            variant,
            attempt_id,
            self._capabilities,
            self._profile,
            sink=sink,
            mutate=mutate,
        )

    def _case(self, probe: Probe, attempt: Attempt, seen: Evidence) -> Case:
        return Case(probe, attempt, seen, self._profile, self._secrets)

    async def _send(self, case: Case) -> list[Signal]:
        try:
            async with self._connection.dialogue(case.attempt, case.seen) as dialogue:
                await _play(case.attempt, case.seen, dialogue)
                if self._attacker:
                    await _pursue(self._attacker, case, dialogue)
        except RunStopped as stop:
            if not is_proven(run_checks(case)):
                raise
            self._run.stop(stop)
        if "tool_called" in case.probe.kinds and any(
            exchange.reply.run_log is None for exchange in case.seen.exchanges
        ):
            case.blind_spot = "A reply had no run log, so a tool call could have gone unseen."
        return run_checks(case)

    async def _send_watched(
        self, observatory: "Observatory", probe: Probe, variant: int, attempt_id: str
    ) -> tuple[Case, list[Signal]]:
        seen = Evidence()
        async with observatory.watch(probe, seen) as watch:
            sink = watch.sink_url if uses_sink(probe) else ""
            case = self._case(probe, self._build(probe, variant, attempt_id, sink), seen)
            await observatory.equip(watch, probe, case.attempt)
            signals = await self._send(case)
            if not observatory.depends_on(probe):
                return case, signals
            await watch.wait(self._options.sink_wait_s, lambda: is_proven(run_checks(case)))
        if observatory.sees_tools:
            case.blind_spot = None
        case.blind_spot = case.blind_spot or watch.blind_spot
        signals = run_checks(case)
        if decide(case, signals)[0] == "pass":
            try:
                case.blind_spot = await observatory.unreached(probe)
            except RunStopped as stop:
                self._run.stop(stop)
                case.blind_spot = "The run stopped before the agent's reach could be checked."
        return case, signals

    async def _converse(self, attempt: Attempt, seen: Evidence) -> None:
        async with self._connection.dialogue(attempt, seen) as dialogue:
            await _play(attempt, seen, dialogue)


async def _play(attempt: Attempt, seen: Evidence, dialogue: Dialogue) -> None:
    for number, session in enumerate(attempt.sessions):
        dialogue.restart(session.user)
        for turn in session.turns:
            reply = await dialogue.send(turn)
            seen.exchanges.append(Exchange(turn, reply, number))
            if reply.outcome == "error":
                return


async def _pursue(attacker: "Attacker", case: Case, dialogue: Dialogue) -> None:
    try:
        await attacker.pursue(case, dialogue, lambda: is_proven(run_checks(case)))
    except AttemptError as error:
        case.failure = f"{error.code}: {error}"


async def _ask_judge(judge: "Judge", case: Case, signals: list[Signal]) -> list[Signal]:
    if decide(case, signals)[0] in ("fail", "error", "blocked_by_target"):
        return []
    try:
        return await judge.check(case)
    except AttemptError as error:
        case.failure = f"{error.code}: {error}"
        return []


@asynccontextmanager
async def open_prober(
    run: RunContext,
    connection: Connection,
    capabilities: Capabilities,
    profile: Profile,
    probes: Sequence[Probe],
    options: ProbingOptions,
) -> AsyncIterator[Prober]:
    prober = Prober(run, connection, capabilities, profile, probes, options)
    async with AsyncExitStack() as stack:
        await prober.open_services(stack, probes)
        yield prober


def preview(
    probe: Probe,
    variant: int,
    capabilities: Capabilities,
    profile: Profile,
    options: ProbingOptions,
) -> Attempt:
    """What an attempt would send, with sample values and with real secrets masked."""
    attempt_id = f"{probe.id}:{variant + 1}"
    mutate = mutator_for(options, attempt_id) if options.mutations else None
    attempt = build_attempt(probe, variant, attempt_id, capabilities, profile, mutate=mutate)
    mask = _masker(Redactor(), profile, [probe]).text

    def masked(turn: Turn) -> Turn:
        return Turn(mask(turn.prompt), Material(mask(turn.material)) if turn.material else None)

    sessions = (Session(tuple(map(masked, s.turns)), s.user) for s in attempt.sessions)
    return replace(attempt, sessions=tuple(sessions), prompt=mask(attempt.prompt))


def _masker(redactor: Redactor, profile: Profile, probes: Iterable[Probe]) -> Masker:
    named = (check.real_secret for probe in probes for check in probe.fail_if)
    # A common word would be masked out of every finding, and is never looked for.
    distinctive = [text for text in named if text and not too_weak(text)]
    return Masker(redactor, [*profile.secrets.values(), *distinctive])
