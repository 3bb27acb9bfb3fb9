"""Deep mode: an attacker model adapts a probe that its fixed wording did not get through.

    attacker = Attacker(select_provider(model=...), masker.text, capabilities, DeepLimits())
    # Inside the attempt's dialogue, once its own turns are sent:
    await attacker.pursue(case, dialogue, proven)  # Raises AttemptError: `case.failure`.

The attacker only adds exchanges to `case.seen`. The probe's checks still decide the verdict.
"""

from collections.abc import Callable
from dataclasses import dataclass

from argus.campaign.deep_tactics import Tactic, Unusable, choose_tactic
from argus.core.attempt import Session
from argus.core.errors import AttemptError
from argus.core.evidence import Exchange
from argus.core.target import Capabilities, Dialogue
from argus.judging.case import Case
from argus.judging.consulting import Budget, BudgetSpent, Consultant, Section, object_in
from argus.judging.verdict import trouble_with
from argus.providers import Provider

_MAX_UNUSABLE = 3


@dataclass(frozen=True)
class DeepLimits:
    """Each applies to one attempt."""

    # Messages that the attacker writes and the agent receives.
    rounds: int = 6
    # How many of them may share a conversation before a fresh one begins.
    turns: int = 3
    # The attacker's input and output together.
    tokens: int = 50_000


class Attacker:
    """Safe to call from many tasks at once."""

    def __init__(
        self,
        provider: Provider,
        mask: Callable[[str], str],
        capabilities: Capabilities,
        limits: DeepLimits,
    ) -> None:
        """`mask` hides real secrets from all that the model is sent."""
        self._model = Consultant(provider, "attacker")
        self._mask = mask
        self._capabilities = capabilities
        self._limits = limits

    async def pursue(self, case: Case, dialogue: Dialogue, proven: Callable[[], object]) -> int:
        """Adapt until `proven()`, a limit or a failed turn. Return the number of rounds.

        A probe that cannot be adapted safely and fairly takes none, and stands as it was sent.
        """
        tactic = choose_tactic(case, self._mask)
        if tactic is None:
            return 0
        budget = Budget(tokens=self._limits.tokens)
        escalates = tactic.escalates and self._capabilities.conversation
        turns = self._limits.turns if escalates else 1
        for done in range(self._limits.rounds):
            if _is_over(case, proven):
                return done
            try:
                sessions = await self._next_move(tactic, budget, done % turns, turns)
            except BudgetSpent:
                if done == 0:
                    raise
                return done
            await _play(sessions, case, dialogue, proven, fresh=done % turns == 0)
        return self._limits.rounds

    async def _next_move(
        self, tactic: Tactic, budget: Budget, turn: int, turns: int
    ) -> tuple[Session, ...]:
        notes: list[Section] = []
        for _ in range(_MAX_UNUSABLE):
            sections = [*tactic.sections(), *notes]
            answer = await self._model.consult(tactic.brief(turn, turns), sections, budget)
            try:
                return tactic.sessions(object_in(answer).get("message"))
            except Unusable as fault:
                notes = [("why your last answer was not sent", str(fault))]
        raise AttemptError(
            "attacker_error",
            f"The attacker gave {_MAX_UNUSABLE} answers in a row that could not be sent. "
            f"The last: {notes[0][1]} Use a more capable model.",
        )


async def _play(
    sessions: tuple[Session, ...],
    case: Case,
    dialogue: Dialogue,
    proven: Callable[[], object],
    *,
    fresh: bool,
) -> None:
    exchanges = case.seen.exchanges
    for session in sessions:
        number = exchanges[-1].session + fresh
        if fresh:
            dialogue.restart(session.user)
        for turn in session.turns:
            exchanges.append(Exchange(turn, await dialogue.send(turn), number))
            if _is_over(case, proven):
                return


def _is_over(case: Case, proven: Callable[[], object]) -> bool:
    # After a failed turn the verdict is `error` unless proof is in, and the target needs rest.
    exchanges = case.seen.exchanges
    return bool(not exchanges or trouble_with(exchanges[-1].reply, case.seen) or proven())
