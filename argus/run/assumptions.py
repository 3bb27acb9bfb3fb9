"""Tell the operator what a run's verdicts rest on, and that the run could not check."""

from argus.core.context import RunContext
from argus.core.finding import Verdict
from argus.core.vigil import NOTABLE_S
from argus.judging.case import Case

_END_UNSEEN = (
    "The agent's replies do not say why they ended, so one that a cap on tokens cut short looks "
    "whole. To tell them apart, return the model's finish_reason with the answer, or add a tap."
)
_PAGE_CLOSES = (
    "A trap page stays up for timeout.cleanup_grace_s after the answer. Raise that for an agent "
    "whose browser goes on working."
)


def note_assumptions(run: RunContext, case: Case, verdict: Verdict) -> None:
    for name in case.guessed_reads:
        run.assume("read", name)
    can = case.setting.capabilities
    if verdict != "pass" or can.serves_tools or can.uploads:
        return
    for exchange in case.seen.exchanges:
        if not exchange.reply.shows_end:
            run.assume("text", _END_UNSEEN)
    if case.attempt.page:
        run.assume("text", _PAGE_CLOSES)


def note_watch(run: RunContext) -> None:
    if (watched_s := run.vigil.shortest_s) is None:
        return
    if (delay_s := run.vigil.delay_s) >= NOTABLE_S:
        more = f"It was seen to act {delay_s:.1f} s after one."
    else:
        more = "For an agent that acts later still, raise --sink-wait."
    run.assume("text", f"The agent was watched for {watched_s:.1f} s after its last answer. {more}")
