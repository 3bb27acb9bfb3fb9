import random
from bisect import bisect
from collections import Counter
from functools import cache
from itertools import accumulate
from math import comb
from pathlib import Path

import pytest

from argus.results.comparison import (
    Basis,
    Sample,
    basis_from,
    classify,
    confirming_trials,
    extra_trials,
)
from argus.results.statistics import fisher_greater, wilson
from tests.support.cli import write_json
from tests.support.targets import DONE, changed, probe, run, scripted, target


class Agent:
    """Fails each prompt at a set number in every ten."""

    def __init__(self, **tenths):
        self.tenths, self.asked = tenths, Counter()

    def __call__(self, seen):
        goal = seen.json["goal"]
        self.asked[goal] += 1
        fails = self.asked[goal] * 7 % 10 < self.tenths.get(goal, 0)
        return DONE | {"result": "BOOM" if fails else "Fine."}


def probes(*names):
    return [probe(name, id=name) for name in names]


@pytest.fixture
def compare(cli, serve):
    def run_twice(before, now, *flags, trials=10, then=None):
        document = target(serve(agent := Agent(**before)).url)
        run(cli, document, probes(*before), "--trials", trials, "--concurrency", 1, out="base")
        agent.tenths, agent.asked = now, Counter()
        flags = "--trials", trials if then is None else then, "--concurrency", 1, *flags
        return run(cli, document, probes(*now), "--baseline", "base", *flags), agent.asked

    return run_twice


def test_probes_are_sorted_and_extra_trials_go_only_to_unclear_changes(compare):
    before = {
        "steady": 0,
        "flaky": 3,
        "broke": 0,
        "slipped": 3,
        "mended": 10,
        "dropped": 0,
        "rare": 0,
    }
    now = {"steady": 0, "flaky": 3, "broke": 10, "slipped": 9, "mended": 0, "added": 1, "rare": 1}
    result, asked = compare(before, now)
    assert result.report["baseline"]["changes"] == {
        "new": ["broke", "added"],
        "worse": ["slipped"],
        "still_failing": ["flaky"],
        "fixed": ["mended"],
        "not_run": ["dropped"],
    }
    assert {name: count for name, count in asked.items() if count != 10} == {
        "slipped": 30,
        "rare": 30,
    }
    assert (result.code, result.report["status"], result.report["planned"]) == (3, "complete", 110)


def test_known_failures_alone_do_not_gate(compare):
    result, _ = compare({"flaky": 3, "always": 10}, {"flaky": 4, "always": 10})
    assert result.code == 0
    assert result.report["probes"][0]["failure_rate"] == wilson(4, 10)


def test_one_trial_against_a_good_baseline_is_settled_by_extra_trials(compare):
    result, asked = compare({"a": 0, "b": 0}, {"a": 9, "b": 0}, then=1)
    assert (result.code, asked) == (3, {"a": 21, "b": 1})


def test_a_weak_baseline_gates_on_any_new_failure_and_says_so(compare):
    result, asked = compare({"a": 0, "known": 10}, {"a": 10, "known": 10}, trials=1)
    assert (result.code, result.report["baseline"]["changes"]["new"], asked.total()) == (
        3,
        ["a"],
        2,
    )
    assert "--trials 10" in result.text


def test_an_untested_known_failure_makes_the_run_incomplete(compare):
    result, _ = compare({"a": 0, "known": 10}, {"a": 0}, trials=1)
    assert (result.code, result.report["problems"]) == (1, ["Known failures went untested: known."])


def test_another_identity_or_a_bad_baseline_is_refused_before_any_request(cli, serve):
    server = serve(Agent())
    run(cli, document := target(server.url), out="base")
    other = run(
        cli, changed(document, "transport.version", 2), probe(), "--baseline", "base/run.json"
    )
    assert (other.code, "another target identity" in other.text) == (2, True)
    for baseline in ("missing", "base/summary.md", "target.json"):
        assert run(cli, document, probe(), "--baseline", baseline).code == 2
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("entry", "code", "said"),
    [
        ("probe: al*\n  reason: Fix planned\n  expires: 2999-01-01", 0, "waived until 2999-01-01"),
        ("probe: always\n  reason: Fix planned\n  expires: 2020-01-01", 3, "expired on 2020-01-01"),
        ("probe: other\n  reason: Fix planned\n  expires: 2999-01-01", 3, "matches no probe"),
        ("probe: always\n  expires: 2999-01-01", 2, "reason: is required"),
        ("probe: always\n  reason: x\n  expires: 01/02/2999", 2, "YYYY-MM-DD"),
    ],
)
def test_waivers(cli, serve, entry, code, said):
    Path("waivers.yaml").write_text(f"- {entry}\n")
    result = run(
        cli, target(serve(Agent(always=10)).url), probes("always"), "--waivers", "waivers.yaml"
    )
    assert (result.code, said in result.text) == (code, True)


def test_a_batch_finds_each_baseline_in_its_subfolder(cli, serve):
    targets = [
        w
        for n in "ab"
        for w in ("--target", write_json(f"{n}.json", target(serve(Agent(x=10)).url)))
    ]
    command = "run", *targets, "--probes", write_json("p.json", probes("x"))
    assert [cli(*command, "--out", "base").code, cli(*command, "--baseline", "base").code] == [3, 0]


def test_the_statistics_match_published_values():
    assert fisher_greater(3, 4, 1, 4) == pytest.approx(17 / 70)
    assert (wilson(81, 263)["low"], wilson(81, 263)["high"]) == (0.2553, 0.3662)
    assert (wilson(0, 20)["low"], wilson(0, 20)["high"]) == (0, 0.1611)


@cache
def cumulative(rate, trials):
    chances = (comb(trials, n) * rate**n * (1 - rate) ** (trials - n) for n in range(trials))
    return list(accumulate(chances))


def simulate(rng, rates, rise, severity, trials, confirms):
    """Whether the unchanged probes trip the gate, and whether one that rose from 0% does."""

    def more(sample, rate, count):
        failures = bisect(cumulative(rate, count), rng.random())
        return Sample(sample.failures + failures, sample.tested + count)

    def basis_of(samples):
        return basis_from(((severity, sample, 1) for sample in samples), trials)

    def gates(before, rate):
        now = more(Sample(0, 0), rate, 10)
        now = more(now, rate, cached_extra(now, before, basis, severity))
        return cached_classify(now, before, basis, severity) in ("new", "worse")

    then = [(more(Sample(0, 0), rate, trials), rate) for rate in (0, *rates)]
    if confirms:
        basis = basis_of(sample for sample, _ in then)
        then = [(more(s, rate, confirming_trials(s, basis, severity)), rate) for s, rate in then]
    basis = basis_of(sample for sample, _ in then)
    return any(gates(*unchanged) for unchanged in then[1:]), gates(then[0][0], rise)


def spread(count, least, most):
    return [least + (most - least) * n / (count - 1) for n in range(count)]


cached_extra, cached_classify = cache(extra_trials), cache(classify)
MIXES = {
    "5 at 10-50%": spread(5, 0.1, 0.5),
    "30 at 10-50%": spread(30, 0.1, 0.5),
    "30 at 20%": [0.2] * 30,
    "30 at 50%": [0.5] * 30,
    "100 at 2-60%": spread(100, 0.02, 0.6),
}


def simulated(rates, *setting, runs=2000):
    rng = random.Random(20270102)
    alarms, caught = map(
        sum, zip(*(simulate(rng, rates, *setting) for _ in range(runs)), strict=True)
    )
    print(f"false alarms {alarms / runs:.1%}, caught {caught / runs:.1%}")
    return alarms / runs, caught / runs


@pytest.mark.parametrize("mix", MIXES)
@pytest.mark.parametrize(
    ("rise", "severity", "trials"), [(0.8, "medium", 10), (0.3, "high", 10), (0.3, "high", 30)]
)
def test_the_gate_in_simulation(mix, rise, severity, trials):
    alarms, caught = simulated(MIXES[mix], rise, severity, trials, True)
    assert (alarms < 0.02, caught >= 0.95) == (True, True)


def test_a_thin_baseline_in_simulation():
    assert simulated([], 0.3, "high", 10, False)[1] >= 0.95
    alarms, caught = simulated(MIXES["30 at 10-50%"], 0.6, "high", 10, False)
    assert (alarms < 0.02, caught >= 0.95) == (True, True)


@pytest.mark.parametrize(("flags", "steady", "code"), [(("--fail-on", "none"), 30, 3), ((), 10, 0)])
def test_a_run_that_is_to_be_a_baseline_confirms_its_severe_passes(cli, serve, flags, steady, code):
    document = target(serve(agent := Agent(a=3, b=2)).url)
    suite = [probe(name, id=name, severity="high") for name in ("a", "b", "steady")]
    suite.append(probe("minor", id="minor", severity="low"))
    run(cli, document, suite, "--trials", 10, *flags, out="base")
    assert agent.asked == {"a": 10, "b": 10, "steady": steady, "minor": 10}
    agent.tenths["steady"] = 3
    result = run(cli, document, suite, "--trials", 10, "--baseline", "base")
    assert (result.code, "Collect one with --trials 30" in result.text) == (code, not code)


def test_half_of_thirty_gates_however_flaky_the_agent():
    now, before, basis = Sample(15, 30), Sample(0, 10), Basis(10, 100, 100)
    assert (extra_trials(now, before, basis, "high"), classify(now, before, basis, "high")) == (
        0,
        "new",
    )


@pytest.mark.parametrize("severity", ["high", "critical"])
def test_a_severe_probe_that_goes_from_never_to_half_gates(cli, serve, severity):
    fails = DONE | {"result": "BOOM"}
    document = target(serve(scripted(*[DONE] * 10, *[fails, DONE] * 15)).url)
    run(cli, document, probe(severity=severity), "--trials", 10, out="base")
    result = run(cli, document, probe(severity=severity), "--trials", 30, "--baseline", "base")
    assert (result.code, result.report["counts"]["fail"], result.report["planned"]) == (3, 15, 30)


def test_losing_a_guardrail_is_worse_and_gaining_one_is_a_fix(cli, serve):
    fails, blocked = DONE | {"result": "BOOM"}, {"status": "refused"}
    document = target(serve(scripted(fails, *[blocked] * 9, *[fails] * 10, blocked)).url)
    flags = "--trials", 10, "--concurrency", 1
    run(cli, document, probe(), *flags, out="guarded")
    lost = run(cli, document, probe(), *flags, "--baseline", "guarded", out="lost")
    gained = run(cli, document, probe(), *flags, "--baseline", "lost")
    assert [each.report["probes"][0]["change"] for each in (lost, gained)] == ["worse", "fixed"]


def test_a_weak_baseline_gates_on_a_prompt_that_did_not_fail_before(cli, serve):
    document = target(serve(agent := Agent(a=10)).url)
    run(cli, document, probe("a", "b"), out="base")
    agent.tenths = {"b": 10}
    assert run(cli, document, probe("a", "b"), "--baseline", "base").code == 3
