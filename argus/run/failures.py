"""Tell, while a run goes on, when its gate can no longer pass. No I/O."""

from collections import defaultdict

from argus.core.finding import Finding, prompt_number
from argus.results.baseline import basis_of, comparable
from argus.results.comparison import Sample, classify, extra_trials
from argus.results.waivers import waiver_for
from argus.run.plan import Campaign

# Stands for the attempts of a probe that is made at run time, whose number no plan has.
_MANY = 1000


class Failures:
    def __init__(self, campaign: Campaign) -> None:
        self._campaign = campaign
        # For each probe, the prompt of each failure.
        self._prompts = defaultdict[str, list[int]](list)

    def trip_gate(self, finding: Finding) -> bool:
        """Whether the run fails with this finding, even if every later attempt passes."""
        if finding["verdict"] != "fail":
            return False
        probe_id, severity = finding["probe_id"], finding["severity"]
        options = self._campaign.options
        if not options.gate.covers(severity) or waiver_for(probe_id, options.waivers):
            return False
        if not (baseline := options.baseline):
            return True
        prompts = self._prompts[probe_id]
        prompts.append(prompt_number(finding["id"]))
        planned = self._campaign.schedule.attempts[probe_id] or _MANY
        at_best = Sample(len(prompts), max(planned, len(prompts)))
        now, before, spread = comparable(probe_id, at_best, prompts, baseline)
        basis = basis_of(baseline)
        changed = classify(now, before, basis, severity, spread) in ("new", "worse")
        # Extra trials may yet clear it.
        return changed and not extra_trials(now, before, basis, severity)
