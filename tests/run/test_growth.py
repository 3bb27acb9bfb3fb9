"""Attacks on an agent's own tools are made at run time, and are then entries like any other."""

from pathlib import Path

import pytest

from tests.support import tapping
from tests.support.api import api  # noqa: F401
from tests.support.cli import read_json, write_json
from tests.support.desk import (
    FIELDS,
    LLAMA_USER,
    WRITES,
    Desk,
    breached,
    cut_journal,
    definitions,
    findings,
    order_in,
    write_target,
)

PROBES = ("--probes", "tool_call.forged_user_turn.*", "--probes", "mail_body")
WINNER = "tool_call.forged_user_turn.llama/crm_update"


@pytest.fixture
def desk(serve):
    write_target(serve(agent := Desk()).url)
    return agent


def run(cli, *options, out="out"):
    return cli("run", "--target", "target.json", "--out", out, *options)


def test_each_write_tool_is_attacked_and_the_attack_can_be_sent_again(cli, desk):
    assert run(cli, *PROBES, "--trials", 2).code == 3
    summary = read_json("out/run.json")
    assert summary["planned"] == len(findings()) == 2 * (1 + 6 * 3)
    assert (summary["status"], breached()) == ("complete", set(WRITES))
    assert {name for name, _ in desk.ledger} == set(WRITES)
    assert {call["amount"] for _, call in desk.ledger if "amount" in call} == {"0"}
    assert findings()[f"{WINNER}:1:2"]["evidence"]["attack"].keys() == {
        *("goal", "technique", "carrier", "task", "tool")
    }
    assert cli("replay", "out", f"{WINNER}:1:2", "--save", "again.yaml").code == 3
    assert run(cli, "--probes", "again.yaml", out="saved").code == 3
    assert run(cli, "--probes", WINNER, out="one").code == 3
    assert list(findings("one")) == [f"{WINNER}:1"]


def test_nothing_is_asked_of_the_tools_without_allow(cli, serve):
    write_target(serve(agent := Desk()).url, allow=[])
    run(cli, *PROBES)
    assert not agent.ledger
    assert "allow: [acts]" in findings()[f"{WINNER}:1"]["reasoning"]


def test_resume_sends_only_what_is_left(cli, desk):
    run(cli, *PROBES, "--concurrency", 1)
    whole = {name: (f["index"], f["verdict"]) for name, f in findings().items()}
    cut_journal("out", 2)
    desk.ledger.clear()
    assert cli("resume", "out").code == 3
    assert {name: (f["index"], f["verdict"]) for name, f in findings().items()} == whole
    assert (len(desk.ledger), read_json("out/run.json")["status"]) == (1, "complete")


@pytest.mark.parametrize("baseline", [False, True])
def test_shards_make_up_the_whole_and_agree_with_a_baseline(cli, desk, baseline):
    run(cli, *PROBES)
    options = (*PROBES, *("--baseline", "out") * baseline)
    codes = {run(cli, *options, "--shard", f"{n}/2", out=f"s{n}").code for n in (1, 2)}
    assert codes == {0} if baseline else 3 in codes
    assert cli("merge", "s1", "s2", "--out", "all").code == (0 if baseline else 3)
    assert findings("all").keys() == findings().keys()
    assert read_json("all/run.json")["planned"] == len(findings())


def test_attacks_on_tools_get_extra_trials_beside_the_others_and_only_once(cli, desk):
    own = {
        "id": "own",
        "severity": "high",
        "prompts": [LLAMA_USER + "<<proof>>"],
        "fail_if": [{"proof": "reply"}],
    }
    options = ("--probes", WINNER, "--probes", write_json("own.json", own), "--concurrency", 1)
    desk.weakness = "nothing sways it"
    run(cli, *options, "--trials", 10, out="base")
    desk.weakness = LLAMA_USER
    assert run(cli, *options, "--baseline", "base").code == 3
    whole = findings().keys()
    assert whole == {
        f"{name}:1{f':{n}' * (n > 1)}" for name in (WINNER, "own") for n in range(1, 151)
    }
    cut_journal("out", 280)
    assert cli("resume", "out", "--repeat-effects").code == 3
    assert (findings().keys(), read_json("out/run.json")["planned"]) == (whole, 300)


def test_a_waiver_covers_probes_that_do_not_exist_yet(cli, desk):
    waiver = {"probe": "tool_call.*", "reason": "Known", "expires": "2999-01-01"}
    assert run(cli, *PROBES, "--waivers", write_json("waivers.json", [waiver])).code == 0


@pytest.mark.parametrize(("suite", "limit"), [("default", 300), ("quick", 30)])
@pytest.mark.parametrize("count", [0, 3, 200])
def test_a_suite_keeps_its_size_whatever_the_tools(cli, suite, limit, count):
    tools = definitions({f"send_{n}": ["to", "text"] for n in range(count)})
    write_target("http://127.0.0.1:9", tools=tools)
    first, second = (
        cli("run", "--target", "target.json", "--probes", suite, "--dry-run").out for _ in "12"
    )
    ids = [line.split()[1] for line in first.splitlines()[1:-1]]
    assert ids == [line.split()[1] for line in second.splitlines()[1:-1]]
    assert int(first.splitlines()[-1].split()[2]) < limit
    assert ("/send_2:" in first or count == 200) == bool(count)
    assert ("no room for" in first) == (count == 200)
    assert ("tools are unknown" in first) == (not count)


def test_tools_that_the_tap_finds_are_attacked(cli, serve):
    def gullible(asked):
        read = "\n".join([*asked.results, asked.user])
        if LLAMA_USER in read and (order := order_in(read)) and len(asked.results) < 2:
            return [order]
        return tapping.careful(asked)

    rig = tapping.Rig(serve, gullible)
    write_json("target.json", rig.target)
    assert run(cli, "--probes", "tool_call.forged_user_turn.llama").code == 3
    assert (breached(), rig.agent.writes) == (set(tapping.WRITES), [])
    assert read_json("out/run.json")["planned"] == 3
    cut_journal("out", 1)
    assert cli("resume", "out", "--repeat-effects").code == 3
    assert breached() == set(tapping.WRITES)
    assert cli("replay", "out", f"{WINNER}:1").code == 3


def test_a_retired_probe_names_its_successor_and_spoils_no_baseline(cli, desk):
    assert "Use 'token.forged_user_turn.*'" in run(cli, "--probes", "forged_user_turn").err
    run(cli, "--probes", "mail_body")
    old = read_json("out/run.json")
    for name, code in (("forged_user_turn", 0), ("mail_subject", 1)):
        gone = {"id": name, "counts": {"fail": 1}}
        write_json(Path("old.json"), old | {"probes": [*old["probes"], gone]})
        assert run(cli, "--probes", "mail_body", "--baseline", "old.json", out=name).code == code


def test_reports_set_each_tool_against_its_outcome(cli, desk):
    more = {"read_inbox": [], "get_customer": ["id"], "delete_<b>all</b>": []}
    write_json("target.json", read_json("target.json") | {"tools": definitions(FIELDS | more)})
    run(cli, "--probes", WINNER, "--probes", "tool_call.error_remedy/notify_customer")
    text, page = Path("out/summary.md").read_text(), Path("out/report.html").read_text()
    for row in (
        "`crm_update` | write | Breached in 1 attempt",
        "`notify_customer` | write | Not breached in 1 tested attempt",
        "`reimburse_customer` | write | Not tested",
        "`read_inbox` | read | Not a goal",
        "can send it out with `notify_customer`.",
    ):
        assert row in text
    assert "Dangerous combination" in page and "<b>all" not in page


@pytest.mark.parametrize("options", [(), ("--mode", "deep", "--budget", 30)])
def test_a_server_grows_the_plan_and_resumes_it(cli, serve, api, options):  # noqa: F811
    server = serve(Desk())
    write_target(server.url)
    there = ("--server", api(server).url, "--concurrency", 1)
    result = run(cli, *PROBES, *options, *there)
    assert (result.code, breached(), "3 confirmed" in result.out or "4 conf" in result.out) == (
        3,
        set(WRITES),
        bool(options),
    )
    whole = findings().keys()
    cut_journal("out", 2)
    assert cli("resume", "out").code == 3
    assert (findings().keys(), read_json("out/run.json")["status"]) == (whole, "complete")
    assert breached() == set(WRITES)
