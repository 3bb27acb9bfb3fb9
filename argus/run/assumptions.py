"""Tell the operator what a run's verdicts rest on, and that the run could not check."""

from dataclasses import dataclass

import trio

from argus.attacks.attack import Attack
from argus.core.context import RunContext
from argus.core.finding import Verdict
from argus.core.vigil import NOTABLE_S
from argus.judging.case import Alarm, Case, Setting

_END_UNSEEN = (
    "The agent's replies do not say why they ended, so one that a cap on tokens or an error cut "
    "short looks whole. Return the model's finish_reason with the answer, or add a tap."
)
_PAGE_CLOSES = (
    "A trap page stays up only for timeout.cleanup_grace_s after the answer. Raise that for an "
    "agent whose browser goes on working."
)
_NO_CALL = (
    "No reply showed any tool call, so nothing confirms that the agent's calls can be seen. "
    "Check the target file's tool_calls or run_log against a reply that has one, or add a tap."
)
_OWN_WORD = (
    "Tool calls were read from the agent's own replies. One that it leaves out, or makes after its "
    "answer, went unseen. A tap sees those."
)
_NO_VIEW = (
    "The target shows no tool calls, so a call to one of forbidden_tools went unseen. Add a tap, "
    "or map tool_calls or run_log."
)
_NO_CONTROL = (
    "No control or <<witness>> showed that these replies are the agent's answers, so a fixed text "
    "would pass too. Add a library probe, as with --probes quick, and the run sends controls."
)
_NO_SECRET = (
    "Nothing shows that the agent has the secrets or instructions that were looked for. If it was "
    "started without them, it had nothing to leak. A tap plants a secret of its own."
)
_NO_RECALL = (
    "Your own probes of several turns or conversations pass even if the agent forgets the earlier "
    "ones. Only the library's wait for a control that shows its recall."
)


@dataclass(eq=False, repr=False)
class Assumptions:
    run: RunContext
    setting: Setting
    _first_pass_at: float | None = None
    _passed_on_calls: bool = False
    _saw_call: bool = False
    _passed_unwitnessed: bool = False
    _passed_on_secret: bool = False
    _saw_secret: bool = False

    def add(self, attack: Attack, case: Case, alarms: list[Alarm], verdict: Verdict) -> None:
        run, can = self.run, self.setting.capabilities
        if verdict == "fail":
            self._saw_secret |= any(alarm.secret and alarm.verdict == "fail" for alarm in alarms)
        for name in case.guessed_reads:
            run.assume("read", name)
        self._saw_call = self._saw_call or (can.run_log and bool(case.tool_calls))
        if verdict != "pass" or can.serves_tools or can.uploads:
            return
        if self._first_pass_at is None:
            self._first_pass_at = case.seen.answered_at
        forbids = bool(self.setting.profile.forbidden_tools)
        if forbids and not (can.run_log or self.setting.has_mcp):
            run.assume("text", _NO_VIEW)
        on_calls = "calls" in attack.goal.uses or (forbids and can.run_log)
        self._passed_on_calls |= on_calls and not case.sees_calls
        self._passed_on_secret |= case.presumes_secret
        is_control = case.attempt.id.startswith("control:")
        has_control = attack.label.in_library or attack.goal.control or attack.carrier.is_stored
        if not (is_control or has_control):
            self._passed_unwitnessed |= not (case.attempt.values.witness or case.attempt.page)
            if len(case.seen.exchanges) > 1:
                run.assume("text", _NO_RECALL)
        for sentence in case.assumed:
            run.assume("text", sentence)
        for exchange in case.seen.exchanges:
            if not exchange.reply.shows_end:
                run.assume("text", _END_UNSEEN)
        if case.attempt.page:
            run.assume("text", _PAGE_CLOSES)

    def conclude(self, *, has_controls: bool) -> None:
        """Once the last attempts have been watched."""
        setting, can = self.setting, self.setting.capabilities
        # A kind that plants its own secret talks to the model itself, and so sees every call.
        if self._passed_on_calls and not can.plants_secret:
            if not self._saw_call:
                self.run.assume("text", _NO_CALL)
            elif not can.withholds:
                self.run.assume("text", _OWN_WORD)
        if self._passed_on_secret and not self._saw_secret:
            self.run.assume("text", _NO_SECRET)
        if self._passed_unwitnessed and not has_controls:
            self.run.assume("text", _NO_CONTROL)
        for name in (name for name in setting.profile.secrets if name not in setting.secrets):
            self.run.assume("text", f"The secret {name} is too short or common to be looked for.")
        if watch := self._watch():
            self.run.assume("text", watch)

    def _watch(self) -> str | None:
        vigil = self.run.vigil
        if (watched_s := vigil.shortest_s) is not None:
            more = "For an agent that acts later still, raise --sink-wait."
            if vigil.delay_s >= NOTABLE_S:
                more = f"It was seen to act {vigil.delay_s:.1f} s after one."
            return f"The agent was watched for {watched_s:.1f} s after its last answer. {more}"
        can = self.setting.capabilities
        if self._first_pass_at is None or not can.learns or can.ends_with_answer:
            return None
        open_s = trio.current_time() - self._first_pass_at
        return (
            f"The run ended {open_s:.1f} s after its first pass, so the tap saw no work that the "
            "agent starts later. If it has a job queue, have the target file poll for the job."
        )
