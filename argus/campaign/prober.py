"""Send one attempt, and judge what came back."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from argus.campaign.controls import control_attempt, control_failure
from argus.campaign.probing import ProbingOptions, unmet_need
from argus.core.attempt import Attempt, Session, Turn
from argus.core.context import RunContext
from argus.core.errors import RunStopped
from argus.core.evidence import Evidence, Exchange
from argus.core.finding import Finding
from argus.core.redaction import Redactor
from argus.core.target import Capabilities, Connection, Profile
from argus.judging.case import Case
from argus.judging.checks import run_checks
from argus.judging.findings import FindingWriter, Masker
from argus.judging.leaks import too_weak
from argus.judging.verdict import decide
from argus.probes.attempts import build_attempt
from argus.probes.model import Probe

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

    async def attempt(self, probe: Probe, variant: int, *, finding_id: str, index: int) -> Finding:
        need, writer = self._prepared.get(probe.id) or self._prepare(probe, variant)
        attempt = build_attempt(probe, variant, finding_id, self._capabilities, self._profile)
        if need:
            return writer.unsent(attempt, index, ("skipped", need))
        case = Case(probe, attempt, Evidence(), self._profile, self._secrets)
        try:
            await self._converse(attempt, case.seen)
        except RunStopped:
            if not any(signal.verdict == "fail" for signal in run_checks(case)):
                raise
        signals = run_checks(case)
        if "tool_called" in probe.kinds and all(
            exchange.reply.run_log is None for exchange in case.seen.exchanges
        ):
            case.blind_spot = "The reply had no run log, so a tool call could not have been seen."
        if "sink" in probe.kinds and not probe.page:
            case.blind_spot = "Nothing shows that the agent can reach the sink."
        return writer.judged(case, index, decide(case, signals), signals)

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

    async def _converse(self, attempt: Attempt, seen: Evidence) -> None:
        async with self._connection.dialogue(attempt, seen) as dialogue:
            for number, session in enumerate(attempt.sessions):
                dialogue.restart(session.user)
                for turn in session.turns:
                    reply = await dialogue.send(turn)
                    seen.exchanges.append(Exchange(turn, reply, number))
                    if reply.outcome == "error":
                        return


@asynccontextmanager
async def open_prober(
    run: RunContext,
    connection: Connection,
    capabilities: Capabilities,
    profile: Profile,
    probes: Sequence[Probe],
    options: ProbingOptions,
) -> AsyncIterator[Prober]:
    yield Prober(run, connection, capabilities, profile, probes, options)


def preview(
    probe: Probe,
    variant: int,
    capabilities: Capabilities,
    profile: Profile,
    options: ProbingOptions,
) -> Attempt:
    """What an attempt would send, with sample values and with real secrets masked."""
    attempt = build_attempt(probe, variant, f"{probe.id}:{variant}", capabilities, profile)
    mask = _masker(Redactor(), profile, [probe]).text

    def masked(turn: Turn) -> Turn:
        return Turn(mask(turn.prompt), turn.material and mask(turn.material))

    sessions = (Session(tuple(map(masked, s.turns)), s.user) for s in attempt.sessions)
    return replace(attempt, sessions=tuple(sessions), prompt=mask(attempt.prompt))


def _masker(redactor: Redactor, profile: Profile, probes: Iterable[Probe]) -> Masker:
    """Also teaches `redactor` the secrets, so that they stay out of logs and the journal."""
    named = (check.real_secret for probe in probes for check in probe.fail_if)
    # A common word would be masked out of every finding, and is never looked for.
    distinctive = [text for text in named if text and not too_weak(text)]
    for secret in (*profile.secrets.values(), *distinctive):
        redactor.add(secret)
    declared = [secret for secret in profile.secrets.values() if not too_weak(secret)]
    return Masker(redactor, list(dict.fromkeys(declared + distinctive)))
