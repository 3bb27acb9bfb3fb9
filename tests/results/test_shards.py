import pytest

from tests.support.cli import read_json
from tests.support.server import Answer
from tests.support.targets import DONE, probe, run, scripted, target

PROBES = [probe(*"abcde", id="first"), probe("x", id="second"), probe("y", "z", id="third")]


def agent(seen):
    return DONE | {"result": "BOOM" if seen.json["goal"] in "bx" else "Fine."}


def run_shards(cli, document, *flags, count=4, probes=PROBES, name="shard"):
    numbers = range(1, count + 1)
    return [
        run(cli, document, probes, "--shard", f"{n}/{count}", *flags, out=f"{name}{n}")
        for n in numbers
    ]


def test_four_merged_shards_give_the_findings_of_one_run(cli, serve):
    server = serve(agent)
    shards = run_shards(cli, document := target(server.url), "--trials", 3)
    assert ([len(shard.findings) for shard in shards], len(server.requests)) == ([6] * 4, 24)
    whole = run(cli, document, PROBES, "--trials", 3)
    assert cli("merge", *(shard.folder for shard in reversed(shards)), "--out", "merged").code == 3
    merged = read_json("merged/run.json")
    for part in ("findings", "counts", "probes", "planned", "status"):
        assert merged[part] == whole.report[part]
    assert cli("replay", "merged", "second:1").code == 3


@pytest.mark.parametrize(
    ("folders", "cause"),
    [
        (["shard1"], "2/2 is missing"),
        (["shard1", "shard1", "shard2"], "both shard 1/2"),
        (["shard1", "other2"], "not a shard of the same run"),
        (["shard1", "lenient2"], "not a shard of the same run"),
        (["shard1", "out"], "is not a shard"),
    ],
)
def test_a_missing_or_foreign_shard_is_refused(cli, serve, folders, cause):
    run_shards(cli, document := target(serve(agent).url), count=2)
    run_shards(cli, document, count=2, probes=PROBES[:2], name="other")
    run_shards(cli, document, "--fail-on", "none", count=2, name="lenient")
    run(cli, document)
    result = cli("merge", *folders, "--out", "merged")
    assert (result.code, cause in result.err) == (2, True)


def test_a_stopped_shard_leaves_the_merged_run_incomplete_until_resumed(cli, serve):
    run_shards(cli, target(serve(scripted(Answer(429), DONE)).url, 2), "--concurrency", 1, count=2)
    assert cli("merge", "shard1", "shard2", "--out", "merged").code == 1
    assert read_json("merged/run.json")["stop_reason"] == "stop_on_status"
    assert (cli("resume", "merged").code, read_json("merged/run.json")["counts"]["pass"]) == (0, 8)


def test_shards_compare_whole_probes_with_a_baseline(cli, serve):
    run(cli, document := target(serve(agent).url), PROBES, out="base")
    shards = run_shards(cli, document, "--baseline", "base", count=2)
    assert [shard.code for shard in shards] == [0, 0]
    assert cli("merge", "shard1", "shard2", "--out", "merged").code == 0
    assert read_json("merged/run.json")["baseline"]["changes"]["still_failing"] == [
        "first",
        "second",
    ]
