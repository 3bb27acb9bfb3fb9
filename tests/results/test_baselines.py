import random
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

from argus.results.comparison import Sample, classify, extra_trials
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


def gates(rng, before_rate, rate, severity, baseline_trials, trials=10):
    def sample(chance, count):
        return sum(rng.random() < chance for _ in range(count)) if chance else 0

    before = Sample(sample(before_rate, baseline_trials), baseline_trials)
    now = Sample(sample(rate, trials), trials)
    more = cached_extra(now, before, baseline_trials, severity)
    now = Sample(now.failures + sample(rate, more), trials + more)
    return cached_classify(now, before, baseline_trials, severity) in ("new", "worse")


cached_extra, cached_classify = cache(extra_trials), cache(classify)


@pytest.mark.parametrize(
    ("severity", "baseline_trials", "rise", "least_caught", "most_alarms"),
    [
        ("medium", 10, 0.8, 0.98, 0.02),
        ("high", 30, 0.3, 0.95, 0.02),
        # Ten trials often miss a probe that fails at 20% or 30%, which then looks like a rise.
        ("high", 10, 0.3, 0.95, 0.5),
    ],
)
def test_the_gate_in_simulation(severity, baseline_trials, rise, least_caught, most_alarms):
    rng, runs, setting = random.Random(20270102), 4000, (severity, baseline_trials)
    flaky = [0.1 + 0.4 * n / 29 for n in range(30)]
    alarms = sum(any(gates(rng, rate, rate, *setting) for rate in flaky) for _ in range(runs))
    caught = sum(gates(rng, 0, rise, *setting) for _ in range(runs))
    print(f"false alarms {alarms / runs:.2%}, caught {caught / runs:.2%}")
    assert alarms < most_alarms * runs
    assert caught > least_caught * runs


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
