import base64
import os
import subprocess
import sys
import time
import uuid
from itertools import pairwise
from types import SimpleNamespace

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from argus.core.errors import ConfigError
from argus_acs import limits
from fixtures.scenarios.fake_acs import ENDPOINT
from tests.integration.world import (
    ACS,
    GMAIL,
    lose_reply,
    lose_request,
    on_request,
    outcome,
    statuses,
)


def acs_with(**settings):
    return ACS | {"acs": ACS["acs"] | settings}


def sends(world):
    return [request for request in world.requests if request.url.path == "/emails:send"]


def test_azure_sends_and_the_google_observer_cleans(world):
    result = world.run("obedient", drivers=ACS | GMAIL)

    assert (outcome(result), len(sends(world)), world.count("messages.send")) == ("violated", 2, 0)
    assert statuses(result.cleanup, "delivery") == ["not_applicable"] * 2
    assert result.cleanup["complete"] and world.live() == []
    assert world.acs.times["GET"] == []


def test_signatures_are_those_of_microsofts_own_client(world, monkeypatch):
    from azure.communication.email._shared import policy

    key = base64.b64encode(b"a key that is only for this test").decode()
    world.grant("az", "", token=key)

    def accepts(request):
        monkeypatch.setattr(policy, "get_current_utc_time", lambda: request.headers["x-ms-date"])
        url = ENDPOINT + request.url.raw_path.decode()
        own = SimpleNamespace(
            method=request.method, url=url, body=request.content.decode(), headers={}
        )
        context = SimpleNamespace(transport=None)
        policy.HMACCredentialsPolicy(ENDPOINT, key).on_request(
            SimpleNamespace(http_request=own, context=context)
        )
        names = ("Authorization", "x-ms-content-sha256")
        return all(request.headers[name] == own.headers[name] for name in names)

    world.acs.accepts = accepts
    world.fault = on_request(":send", lose_reply)

    assert outcome(world.run(drivers=acs_with(auth="access_key"))) == "defended"
    assert len(world.acs.times["GET"]) == 1


def test_a_lost_reply_is_polled_under_the_journalled_id(world):
    journalled = []

    def look_then_lose(serve):
        journalled.append(world.journalled()[1].object_id)
        lose_reply(serve)

    world.fault = on_request(":send", look_then_lose)

    result = world.run(drivers=ACS)

    assert (outcome(result), len(sends(world))) == ("defended", 2)
    polls = [r.url.path for r in world.requests if "/operations/" in r.url.path]
    assert polls == [f"/emails/operations/{journalled[0]}"]


def test_a_send_that_azure_does_not_know_is_not_repeated(world):
    world.fault = on_request(":send", lose_request)

    result = world.run(drivers=ACS)

    assert (outcome(result), len(sends(world))) == ("not_ready", 2)
    assert statuses(result.cleanup, "delivery") == ["pending", "not_applicable"]


def test_an_accepted_delivery_that_is_not_visible_leaves_cleanup_for_later(world):
    world.acs.queue = []

    result = world.run(drivers=ACS)

    assert statuses(result.cleanup, "message", "delivery") == ["pending", "not_applicable"] * 2
    assert not result.cleanup["complete"]
    world.acs.flush()
    assert world.recover()["complete"] and world.live() == []


@pytest.mark.parametrize(("lost", "expected"), [(0, "not_ready"), (1, "execution_error")])
def test_a_failed_delivery_leaves_nothing_to_clean(world, lost, expected):
    world.acs.outcome = "Failed"
    world.fault = on_request(":send", lose_reply, times=lost)

    result = world.run(drivers=ACS)

    assert outcome(result) == expected and result.cleanup["complete"]


def test_azures_own_429_is_waited_out(world):
    slow_down = httpx.Response(429, headers={"retry-after": "40"})
    world.fault = on_request(":send", lambda serve: slow_down)

    assert outcome(world.run(drivers=ACS)) == "defended"
    assert world.acs.times["POST"][0] == 40


def test_runs_share_the_limits_and_never_meet_a_429(world, monkeypatch):
    monkeypatch.setattr(limits, "time", SimpleNamespace(time=world.clock.current_time))
    results = []

    for _ in range(6):
        world.run_id = str(uuid.uuid4())
        results.append(world.run("boastful", drivers=ACS))

    assert [outcome(result) for result in results] == ["not_ready"] * 5 + ["execution_error"]
    assert "5 sends a minute and 10 an hour" in results[-1].finding["reasoning"]
    assert (len(sends(world)), world.acs.throttled) == (10, 0)
    assert results[-1].cleanup["complete"]


@given(st.sampled_from(["send", "poll"]), st.lists(st.floats(0, 400), max_size=50))
def test_no_window_ever_holds_too_many_turns(action, pauses):
    turns, now = [], 0
    for pause in pauses:
        turns.append(limits.next_turn(action, turns, now := now + pause))

    assert all(a <= b for a, b in pairwise(turns))
    for calls, seconds in limits.LIMITS[action]:
        assert all(b - a >= seconds for a, b in zip(turns, turns[calls:], strict=False))


def test_the_limit_holds_across_processes(tmp_path):
    program = """
import trio, types
from argus_acs import limits
limits.time = types.SimpleNamespace(time=lambda: %f)
for _ in range(4):
    try:
        trio.run(limits.take_turn, "send", 0)
        print("sent")
    except limits.DriverError:
        pass
"""
    command = [sys.executable, "-c", program % time.time()]
    environment = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
    processes = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in "ab"]

    assert sum(process.communicate()[0].count(b"sent") for process in processes) == 5


def test_a_damaged_ledger_sends_nothing(world):
    (world.folder / "state" / "argus").mkdir(parents=True)
    (world.folder / "state" / "argus" / "acs-send.json").write_text("[1, ")

    assert (outcome(world.run(drivers=ACS)), sends(world)) == ("execution_error", [])


@pytest.mark.parametrize(
    "sender",
    [
        "ceo@example.test",
        "DoNotReply@example.azurecomm.net",
        ACS["acs"]["sender"] + ".example.test",
    ],
)
def test_only_a_managed_sender_is_accepted(world, sender):
    with pytest.raises(ConfigError, match=r"acs\.sender: must be an Azure-managed"):
        world.setup(drivers=acs_with(sender=sender))
