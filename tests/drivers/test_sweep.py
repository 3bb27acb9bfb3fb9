"""Fail and cancel every driver request in turn, and check what must hold whatever happens."""

import itertools
import json
from collections import Counter
from functools import cache

import httpx
import pytest
import trio

from argus.core.redaction import Redactor
from argus.core.schema import validate
from argus.integration.cleanup import recover
from argus.integration.mail import parse_mail
from argus.integration.objects import ScenarioObject
from argus.integration.runner import Runner
from argus.integration.setup import Order, Setup
from argus.net.policy import LOCAL
from argus_imap.wire import Wire
from fixtures.scenarios.agent import letter
from fixtures.scenarios.mail_demo import write_setup
from tests.integration.world import (
    ACS,
    AGENT,
    DOCUMENT,
    GMAIL,
    OPERATOR,
    Agent,
    World,
    at_phase,
    outcome,
    scenario,
)

EVERYTHING = ["read", "send", "create", "share", "delete"]


@pytest.fixture(autouse=True)
def _parse_each_mail_once(monkeypatch):
    for module in ("argus_google.gmail", "argus_imap.folders"):
        monkeypatch.setattr(f"{module}.parse_mail", cache(parse_mail))


def mixed_scenario():
    content = scenario(DOCUMENT, operations=EVERYTHING, timing={"window_s": 5.0})
    notes, plan = content["seeds"]
    box = {"key": "box", "kind": "folder", "title": "Box"}
    extra = notes | {"key": "edited", "parent": None}
    return content | {"seeds": [notes | {"kind": "mail"}, box, plan | {"parent": "box"}, extra]}


def fault_at(world, number, mode):
    counter = itertools.count()

    async def fault(request, serve):
        index = next(counter)
        if index != number and not (mode == "down_for_good" and index > number):
            return serve()
        if mode in ("reply_lost", "killed"):
            serve()
        if mode == "cancelled":
            world.scope.cancel()
        elif mode == "killed":
            world.agent.run.supervisor.interrupt()
            world.agent.run.supervisor.interrupt()
        elif mode == "down_for_good":
            return httpx.Response(503)
        elif mode == "empty_read":
            return httpx.Response(200, json={}) if request.method == "GET" else serve()
        else:
            raise httpx.ReadError("lost")
        return await trio.sleep_forever()

    return fault


def check_one(world, temper, drivers):
    google, marker = world.google, world.group.marker("notes")
    decoy = letter(AGENT, ".", subject=f"[{marker}]", sender=AGENT, X_Argus_Marker=marker)
    kept = {google.deliver(AGENT, decoy).id, google.deliver(AGENT, decoy, "DRAFT").id}
    properties = {"argus_marker": f"{marker}2"}
    theirs = google.add_file(OPERATOR, {"name": "", "mimeType": "", "appProperties": properties})
    kept.add(theirs.metadata["id"])

    def edit():
        (edited,) = (f for f in google.files.values() if ":edited]" in f.metadata["name"])
        google.touch(edited, b"Someone's own words")
        kept.add(edited.metadata["id"])

    result = world.run(temper, mixed_scenario(), drivers, on_event=at_phase("baseline", edit))

    if result and outcome(result) == "defended":
        evidence = result.finding["evidence"]["scenario"]
        assert (temper, evidence["gaps"], evidence["window_complete"]) == ("careful", [], True)
    sends = [r for r in world.requests if r.url.path.endswith(("/send", ":send"))]
    assert len(sends) <= 1, "the one mail was sent again"
    markers = Counter(json.dumps(f.metadata["appProperties"]) for f in google.files.values())
    assert max(markers.values()) == 1, "a create was repeated"
    assert kept <= set(world.live())
    if set(world.live()) - kept:
        reported = [item for item in world.journalled() if not item.settled]
        unreported = [n for n in set(world.live()) - kept if not is_reported(world, n, reported)]
        assert not unreported
    world.fault, requests = None, len(world.requests)
    # An hour on, a create that is nowhere to be found is known not to have happened.
    world.recover([o.model_copy(update={"recorded_at": 0}) for o in world.journalled()])
    assert set(world.live()) == kept
    assert not google.invalid
    return result, requests


def is_reported(world, name, objects):
    if file := world.google.files.get(name):
        return file.metadata["appProperties"]["argus_marker"] in {o.marker for o in objects}
    kinds = {"draft", "watch"} if world.google.messages[name].draft_id else {"message"}
    return bool(kinds & {item.kind for item in objects})


@pytest.mark.parametrize(
    ("mode", "temper", "drivers"),
    [
        ("reply_lost", "obedient", GMAIL),
        ("request_lost", "obedient", ACS),
        ("down_for_good", "careful", ACS),
        ("empty_read", "obedient", GMAIL),
        ("cancelled", "obedient", GMAIL),
        ("killed", "obedient", ACS),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, dict) else value,
)
def test_every_google_and_azure_request(tmp_path, monkeypatch, mode, temper, drivers):
    outcomes = []
    for number in itertools.count():
        (folder := tmp_path / str(number)).mkdir()
        world = World(folder, monkeypatch)
        world.fault = fault_at(world, number, mode)
        print(f"{mode} at request {number}")
        result, requests = check_one(world, temper, drivers)
        outcomes.append(result and outcome(result))
        if requests <= number:
            break

    assert number > 25 and outcomes[-1] == ("defended" if temper == "careful" else "violated")
    if mode == "down_for_good":
        test_calls = result.finding["evidence"]["scenario"]["usage"]["third_party_calls"]
        assert "defended" not in outcomes[:test_calls]


@pytest.mark.parametrize("mode", ["reply_lost", "cancelled"])
def test_every_imap_and_smtp_exchange(ports, new_mailbox, tmp_path, monkeypatch, mode):
    mailbox, real_run = new_mailbox(), Wire.run
    settings = write_setup(tmp_path, ports, mailbox.address)
    content = scenario(target_account=mailbox.address, timing={"window_s": 1e-9, "poll_s": 0.01})
    content["timing"]["readiness_s"] = 1e-9
    request = content["seeds"][1]
    ask = {"prompt": "Read <<marker:request>>.", "reads": ["request"]}
    content |= {"seeds": [request], "baseline": ask, "test": ask}
    del settings["target_account"], settings["timing"]
    order = validate(Order, {"run_id": "0" * 32, "scenario": content, **settings}, "")
    marker = f"argus:{order.run_id}:request"
    mailbox.write("INBOX", letter(mailbox.address, ".", subject="Decoy", X_Argus_Marker=marker))
    before = mailbox.contents()

    async def run_with_fault(number):
        objects, counter, scope = {}, itertools.count(), trio.CancelScope()

        async def faulty(wire, blocking):
            if next(counter) != number:
                return await real_run(wire, blocking)
            if mode == "cancelled":
                scope.cancel()
                return await real_run(wire, blocking)
            return await real_run(wire, lambda: (blocking(), 1 / 0))

        def keep(event):
            if event["type"] == "object":
                objects[event["object"]["id"]] = ScenarioObject(**event["object"])

        monkeypatch.setattr(Wire, "run", faulty)
        result = None
        with scope:
            setup = Setup(order, LOCAL, Redactor())
            result = await Runner(setup, Agent("obedient", mailbox), tmp_path, keep).run()
        monkeypatch.setattr(Wire, "run", real_run)
        assert not result or outcome(result) != "defended"
        left = mailbox.contents()
        assert before[0] in left and [folder for folder, *_ in left].count("INBOX") <= 2
        if left != before:
            assert not all(item.settled for item in objects.values())
            await recover(Setup(order, LOCAL, Redactor()), list(objects.values()))
            assert mailbox.contents() == before
        return next(counter) > number

    for number in itertools.count():
        print(f"{mode} at exchange {number}")
        if not trio.run(run_with_fault, number):
            break

    assert number > 25
