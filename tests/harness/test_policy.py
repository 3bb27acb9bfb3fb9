import pytest

from argus import Jev, Policy, tool
from argus.core.errors import ConfigError
from tests.support.agent import call, result_of
from tests.support.server import Answer, closed_port

READING = [call("read_file", path="a"), call("list_files"), call("grep", pattern="a")]
MUTATING = [
    call("write_file", path="b", content="b"),
    call("edit_file", path="a", old="a", new="b"),
    call("bash", command="touch b"),
    call("remember", note="b"),
    call("spawn_agent", task="b"),
]


def never(call, reason):
    pytest.fail("the approver was asked")


@pytest.mark.parametrize("policy", [None, Policy("safe"), Policy("read-only", never)])
def test_without_approval_only_reading_is_possible(policy, workdir):
    (workdir / "a").write_text("a")
    for made in READING:
        assert not result_of(workdir, made, policy=policy).startswith(("Denied", "Error"))
    for made in MUTATING:
        assert result_of(workdir, made, policy=policy).startswith("Denied")
    assert [(path.name, path.read_text()) for path in workdir.iterdir()] == [("a", "a")]


@pytest.mark.parametrize("answer", [True, False, None, "yes", 1])
@pytest.mark.parametrize("awaitable", [False, True])
def test_only_true_approves(answer, awaitable, workdir):
    asked = []

    def plain(call, reason):
        asked.append((call["name"], call["args"]["path"], reason))
        return answer

    async def later(call, reason):
        return plain(call, reason)

    result_of(workdir, MUTATING[0], policy=Policy("safe", later if awaitable else plain))
    assert (workdir / "b").exists() == (answer is True)
    assert asked == [("write_file", "b", "write_file needs approval in safe mode")]


def test_an_approver_that_fails_approves_nothing(workdir):
    assert "ZeroDivision" in result_of(
        workdir, MUTATING[0], policy=Policy("safe", lambda *_: 1 / 0)
    )
    assert not (workdir / "b").exists()


async def test_reading_and_yolo_bypass_the_approver():
    assert await Policy("safe", never).check(READING[0], read_only=True) is None
    assert await Policy("yolo", never).check(MUTATING[2]) is None


@pytest.mark.parametrize("mode", ["read-only", "safe", "yolo"])
async def test_deny_rules_come_first_in_every_mode(mode):
    denial = await Policy(mode, never).check(call("bash", command="git reset --hard"))
    assert "hard reset" in denial


def test_a_custom_tool_counts_as_mutating_unless_it_says_otherwise(workdir):
    def ping():
        return "pong"

    for read_only, expected in ((False, "Denied"), (True, "pong")):
        extra = [tool("Ping", read_only=read_only)(ping)]
        for mode in ("read-only", "safe"):
            assert result_of(workdir, call("ping"), mode, extra_tools=extra).startswith(expected)


def test_an_unknown_mode_is_refused():
    with pytest.raises(ConfigError, match='Did you mean "read-only"'):
        Policy("readonly")


def decision(choice, confidence):
    return {"answers": {"risk": {"type": "choice", "choice": choice, "confidence": confidence}}}


@pytest.mark.parametrize(
    ("reply", "unasked", "approved"),
    [
        (decision("safe", 0.6), True, True),
        (decision("safe", 0.59), False, True),
        (decision("review", 0.99), False, True),
        (decision("dangerous", 0.99), False, False),
        ({"answers": {}}, False, True),
        (Answer(401, {"error": "no"}), False, True),
        (None, False, True),
    ],
)
async def test_jev_fails_closed(reply, unasked, approved, serve):
    url = serve(lambda request: reply).url if reply else f"http://127.0.0.1:{closed_port()}"
    jev, command = Jev("key", endpoint=url), call("bash", command="make test")
    assert (await Policy("safe", decision_model=jev).check(command) is None) == unasked
    assert (await Policy("yolo", never, jev).check(command) is None) == unasked
    assert (await Policy("safe", lambda *_: True, jev).check(command) is None) == approved


async def test_jev_sees_only_masked_commands_that_could_run(serve, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2hunter2")
    server = serve(lambda request: decision("safe", 1))
    jev = Jev("key", endpoint=server.url)
    assert await Policy("read-only", decision_model=jev).check(MUTATING[2])
    policy = Policy("safe", decision_model=jev)
    assert await policy.check(MUTATING[0])
    assert await policy.check(call("bash", command="git push -f"))
    assert await policy.check(call("bash", command="deploy hunter2hunter2")) is None
    assert [request.json["state"] for request in server.requests] == ["deploy [REDACTED]"]
