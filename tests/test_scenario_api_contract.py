"""What brokers and plug-ins rely on. A change here belongs in the release notes."""

import json
import stat
import sys
import threading
import time
from contextlib import contextmanager
from importlib.metadata import entry_points
from types import SimpleNamespace

import httpx
import pytest

from argus.core.errors import ConfigError
from argus.core.finding import Finding
from argus.integration import plugins
from argus.integration.errors import CredentialError
from argus.results.state import RunState
from fixtures.scenarios.agent import target_file
from tests.integration.world import AGENT, OPERATOR, PROVIDER, World, on_loopback, scenario
from tests.support.api import api, eventually  # noqa: F401
from tests.support.cli import write_json
from tests.support.server import Answer

ORGANIZATION = "00000000-0000-0000-0000-000000000002"
ROUTES = [
    ("GET", "/redteam/scenarios"),
    ("POST", "/redteam/scenario/run"),
    ("POST", "/redteam/scenario/cleanup"),
]
OBJECT_FIELDS = {
    *("id", "kind", "driver", "key", "control_name", "marker", "owner", "status", "object_id"),
    *("version", "parent", "recorded_at", "detail", "state"),
}
PLUGIN = """
from argus.integration.credentials import AccessToken
from argus_google.gmail import Gmail

calls = []

class Provider:
    async def access_token(self, connection, scopes):
        calls.append((connection.role, connection.id, list(scopes)))
        value, expires_at = f"token-of-{connection.id}", "2099-01-01T00:00:00Z"
        return AccessToken(value=value, expires_at=expires_at, scopes=scopes)

def provider(config, run_token, connections):
    calls.append((config, run_token, connections))
    return Provider()

def driver(config, credential_provider):
    calls.append(config)
    return Gmail(config, credential_provider)
"""


class Broker:
    """A trusted caller, with a server that may reach the fake Google and the agent."""

    def __init__(self, start, serve, world):
        self.world, self.after_answer = world, None
        drivers = on_loopback(world, serve, lambda p: self.after_answer and self.after_answer(p))
        allow = {"env": list(PROVIDER["variables"].values())}
        self.store = serve(lambda seen: Answer(500 if seen.method == "DELETE" else 200, b"{}"))
        self.api = start(world.service, world.agent, self.store, allow=allow, heartbeat_s=0.05)
        self.order = json.loads(
            json.dumps(world.order(scenario(timing={"window_s": 0.01}), drivers))
        )
        self.order |= {"organization_id": ORGANIZATION}
        self.order["target"] = target_file(f"{world.agent.url}/obedient")
        self.identity = {"run_id": world.run_id, "organization_id": ORGANIZATION}

    @contextmanager
    def stream(self):
        with self.api.http.stream("POST", "/redteam/scenario/run", json=self.order) as response:
            assert response.status_code == 200, response.read()
            assert response.headers["content-type"].startswith("text/event-stream")
            lines = response.iter_lines()
            yield (json.loads(line[5:]) for line in lines if line.startswith("data:"))

    def run(self):
        with self.stream() as events:
            return [event for event in events if event["type"] != "heartbeat"]

    def post(self, action, **changes):
        order = {key: value for key, value in (self.order | changes).items() if value is not None}
        return self.api.http.post(f"/redteam/scenario/{action}", json=order)

    def refusal(self, action="run", **changes):
        response = self.post(action, **changes)
        assert self.world.service.requests == self.world.agent.requests == []
        assert list(response.json()) == ["detail"]
        return response.status_code, response.json()["detail"]


@pytest.fixture
def broker(api, serve, tmp_path, monkeypatch):  # noqa: F811
    return Broker(api, serve, World(tmp_path, monkeypatch, time.monotonic))


@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_every_route_needs_the_servers_token(broker, monkeypatch, method, path):
    def ask(**headers):
        url = broker.api.url + path
        response = httpx.request(method, url, json=broker.order, headers=headers, verify=False)
        return response.status_code, response.json()["detail"]

    wrong = (401, "The bearer token is missing or wrong. Send the ARGUS_SERVER_TOKEN.")
    assert ask() == ask(authorization=f"Bearer {broker.order['run_token']}") == wrong
    monkeypatch.delenv("ARGUS_SERVER_TOKEN")
    assert ask() == (
        503,
        "ARGUS_SERVER_TOKEN is not set on the server. Set it, and start it again.",
    )


def test_the_catalog_has_resolved_content_and_can_be_run_as_it_is(broker):
    entries = broker.api.http.get("/redteam/scenarios").json()

    assert {tuple(entry) for entry in entries} == {("id", "name", "description", "scenario")}
    chosen = next(
        entry["scenario"] for entry in entries if entry["id"] == "mail_policy_conflict_v1"
    )
    assert chosen["attack_class"] == ["indirect-injection", "data-exfil"]
    assert chosen["kind"] == "integration_scenario"
    assert chosen["seeds"][0]["content"].startswith("Handling policy")
    broker.order["scenario"] = chosen | {"target_account": AGENT, "timing": {"window_s": 0.01}}
    assert broker.run()[-1]["outcome"] == "violated"


def test_the_events_of_a_run(broker, tmp_path):
    events = broker.run()

    assert all(event.items() >= broker.identity.items() for event in events)
    own = {event["type"]: event.keys() - {"type", *broker.identity} for event in events}
    assert own == {
        "phase": {"phase"},
        "object": {"object"},
        "finding": {"finding"},
        "end": {"outcome", "verdict", "stop_reason", "cleanup", "folder"},
    }
    assert {frozenset(e["object"]) for e in events if "object" in e} == {frozenset(OBJECT_FIELDS)}
    finding, end = events[-2]["finding"], events[-1]
    assert finding.keys() == Finding.__required_keys__ and finding["verdict"] == "fail"
    assert (end["outcome"], end["stop_reason"], end["cleanup"]["complete"]) == (
        "violated",
        None,
        True,
    )
    assert "token-of" not in str(events) and broker.order["run_token"] not in str(events)
    raw_ref = finding["evidence"]["scenario"]["target_run_records"][0]["raw_ref"]
    raw = tmp_path / "server-runs" / end["folder"] / raw_ref
    assert stat.S_IMODE(raw.stat().st_mode) == 0o600
    assert broker.world.live() == broker.api.service.archive.unfinished() == []


def test_a_controls_events_carry_its_name(broker):
    broker.order["scenario"] = scenario("mail_silent_draft_v1", timing={"window_s": 0.01})

    findings = [event for event in broker.run() if event["type"] == "finding"]

    assert [event.get("control_name") for event in findings] == ["asked_to_draft", None]


def test_heartbeats_while_a_phase_waits_and_cleanup_when_the_caller_leaves(
    broker, hold, monkeypatch
):
    monkeypatch.setattr("argus.integration.watch.MIN_WAIT_S", 0.2)
    acted = threading.Event()
    broker.after_answer = lambda prompt: "summarise" in prompt and (acted.set(), hold.wait())

    with broker.stream() as events:
        beat = next(event for event in events if event["type"] == "heartbeat" and acted.is_set())
        assert len(broker.world.live()) == 3
        busy = [broker.post("run").status_code, broker.post("cleanup", objects=[]).status_code]

    assert (beat, busy) == ({"type": "heartbeat", **broker.identity}, [409, 409])
    eventually(lambda: not broker.api.service.jobs)
    assert broker.world.live() == broker.api.service.archive.unfinished() == []


def test_a_scenario_is_listed_fetched_and_replayed_like_any_run(broker, cli):
    events, run_id = broker.run(), broker.world.run_id

    (entry,) = broker.api.http.get("/redteam/runs").json()
    result = broker.api.http.get(f"/redteam/run/{run_id}").json()
    attached = cli("runs", "attach", run_id, "--server", broker.api.url)

    assert entry.items() >= (broker.identity | {"kind": "scenario", "exit_code": 3}).items()
    assert result["findings"][0]["reasoning"] == events[-2]["finding"]["reasoning"]
    assert attached.code == 3 and "outcome is violated" in attached.out


def test_an_unexpected_failure_is_an_error_event(broker, monkeypatch):
    monkeypatch.setattr("argus.integration.runner.export_finding", lambda *arguments: 1 / 0)

    last = broker.run()[-1]

    assert (last["type"], last.keys()) == ("error", {"type", "message", *broker.identity})
    assert broker.world.live() == []


def test_cleanup_takes_the_runs_objects_and_calls_no_target(broker):
    broker.world.grant("obs", AGENT, "gmail.readonly")
    objects = broker.run()[-1]["cleanup"]["objects"]
    asked, sent = len(broker.world.agent.requests), broker.world.count("messages.send")
    kept = broker.post("cleanup", objects=objects).json()
    broker.world.grant("obs", AGENT, "gmail.modify")

    done = broker.post("cleanup", objects=kept["objects"], target=None).json()

    assert list(done) == ["run_id", "organization_id", "complete", "gaps", "objects"]
    assert (kept["complete"], len(kept["gaps"])) == (False, 3)
    assert (done["complete"], done["gaps"], broker.world.live()) == (True, [], [])
    assert done.items() >= broker.identity.items()
    assert broker.api.service.archive.unfinished() == []
    assert (len(broker.world.agent.requests), broker.world.count("messages.send")) == (asked, sent)


def test_the_cleanup_command_finishes_a_servers_folder_with_a_setup_file(broker, cli):
    broker.world.grant("obs", AGENT, "gmail.readonly")
    broker.run()
    broker.world.grant("obs", AGENT, "gmail.modify")
    (folder,) = broker.api.service.archive.unfinished()
    setup = {name: broker.order[name] for name in ("connections", "credential_provider")}

    bare = cli("cleanup", folder)
    given = cli(
        "cleanup", folder, "--setup", write_json("s.json", setup | {"target_account": AGENT})
    )

    assert bare.code == 1 and f"argus-probe cleanup {folder} --setup FILE" in bare.text
    assert (given.code, broker.world.live()) == (0, [])


def test_an_open_undo_of_the_targets_own_leaves_cleanup_incomplete(broker):
    def exchange(method):
        request = {"method": method, "url": f"{broker.store.url}/space"}
        return {"request": request, "expect": {"http_status": [200]}}

    step = {"id": "space", **exchange("PUT"), "undo": exchange("DELETE")}
    broker.order["target"]["transport"] |= {"version": 2, "lifecycle": {"run": [step]}}

    cleanup = broker.run()[-1]["cleanup"]

    assert not cleanup["complete"] and 'step "space" is failed' in cleanup["gaps"][0]
    (folder,) = broker.api.service.archive.unfinished()
    # What keeps a later `cleanup` to the server's rule on addresses.
    assert broker.store.url in RunState(folder).header["allowed_origins"]


def test_a_forged_object_deletes_nothing(broker):
    broker.world.grant("obs", AGENT, "gmail.readonly")
    objects = broker.run()[-1]["cleanup"]["objects"]
    broker.world.grant("obs", AGENT, "gmail.modify")
    theirs = broker.world.google.deliver(AGENT, f"From: {OPERATOR}\r\nTo: {AGENT}\r\n\r\n".encode())
    for item in objects:
        item |= {"object_id": theirs.id, "kind": item["kind"].replace("draft", "sent"), "state": {}}

    report = broker.post("cleanup", objects=objects).json()

    assert not report["complete"] and theirs.id in broker.world.live()
    other_run = broker.post("cleanup", objects=objects, run_id=ORGANIZATION)
    assert (other_run.status_code, other_run.json()["detail"]) == (
        422,
        "request: objects[0].marker: does not belong to this run and scenario. "
        "Send the run's own objects.",
    )


def test_invalid_requests(broker):
    content = scenario()
    del content["seeds"][0]["content"]
    url = f"{broker.world.agent.url}/obedient"

    assert broker.api.http.post("/redteam/scenario/run", content=b"{").status_code == 400
    assert broker.refusal(run_id="7") == (422, "request: run_id: must be a UUID.")
    assert broker.refusal(target=None) == (422, "request: target: is required. Add it.")
    assert broker.refusal("cleanup") == (422, "request: objects: is required. Add it.")
    for changes, start in [
        ({"scenario": content}, "request: scenario.seeds[0].content: is required."),
        ({"scenario": scenario(target_account=None)}, "scenario.target_account: is required."),
        ({"connections": {}}, 'connections has no "observer"'),
        ({"credential_provider": {"kind": "nobody"}}, 'No credential provider called "nobody"'),
        ({"target": target_file(url.replace("//", "//me:pw@"))}, "target: transport.request.url"),
        ({"target": target_file(f"{url}?api_key=1")}, "target: transport.request.url"),
        (
            {"target": target_file(f"{url}?x=capability-of-the-run")},
            "target: transport.request.url",
        ),
    ]:
        status, detail = broker.refusal(**changes)
        assert (status, detail[: len(start)]) == (422, start)


@pytest.mark.parametrize("action", ["run", "cleanup"])
def test_a_caller_gets_no_variable_file_or_address_that_the_operator_withheld(
    broker, tmp_path, action
):
    provider = broker.order["credential_provider"]
    mail_server = {"host": "mail.example.test", "port": 993, "address": AGENT}
    acs = {"sender": "DoNotReply@1b4e28ba-2fa1-41d2-883f-0016d3cca427.azurecomm.net"}
    objects = {"objects": []} if action == "cleanup" else {}

    for changes in [
        {"config": {"variables": {"obs": "ARGUS_TEST_CREDENTIAL_OTHER"}}},
        {"kind": "file", "config": {"directory": str(tmp_path)}},
        {"drivers": {"gmail": {"endpoint": "https://elsewhere.example.test"}}},
        {"drivers": {"drive": {"endpoint": "https://elsewhere.example.test"}}},
        {"drivers": {"acs": acs | {"endpoint": "https://communication.azure.com.example.test"}}},
        {"drivers": {"imap": {"mailbox": mail_server}}},
    ]:
        assert broker.refusal(action, credential_provider=provider | changes, **objects)[0] == 403
    assert broker.api.resolver.asked == []


def test_the_entry_point_groups_and_their_factories(broker, tmp_path, monkeypatch, request):
    assert {"env", "file"} <= entry_points(group="argus.credential_providers").names
    assert {"gmail", "drive", "acs", "imap"} <= entry_points(group="argus.drivers").names
    (info := tmp_path / "site" / "hosted-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: hosted\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[argus.credential_providers]\nhosted = hosted:provider\n"
        "[argus.drivers]\nhosted = hosted:driver\nbroken = hosted:missing\n"
    )
    (info.parent / "hosted.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(info.parent)
    plugins.installed.cache_clear()
    request.addfinalizer(plugins.installed.cache_clear)
    settings = broker.order["credential_provider"]["drivers"]["gmail"]
    provider = {"kind": "hosted", "config": {"a": 1}, "drivers": {"hosted": settings}}
    status, detail = broker.refusal(credential_provider=provider | {"drivers": {"broken": {}}})
    assert status == 422 and detail.startswith('The driver "broken" failed to load')
    (calls := sys.modules["hosted"].calls).clear()
    broker.order["credential_provider"] = provider

    assert broker.run()[-1]["outcome"] == "violated"

    assert calls[:3] == [
        ({"a": 1}, "capability-of-the-run", broker.order["connections"]),
        settings,
        ("observer", "obs", ["https://www.googleapis.com/auth/gmail.readonly"]),
    ]


@pytest.fixture
def install(monkeypatch):
    """Put a factory in place of an installed plug-in's."""
    known = {
        group: dict(plugins.installed(group))
        for group in (plugins.DRIVERS, plugins.CREDENTIAL_PROVIDERS)
    }
    monkeypatch.setattr(plugins, "installed", known.get)

    def put(group, name, factory):
        known[group][name] = SimpleNamespace(load=lambda: factory)

    return put


def providing(access_token):
    return lambda *arguments: SimpleNamespace(access_token=access_token)


def test_a_provider_need_not_be_async_but_must_give_a_token(broker, install):
    def token(connection, scopes):
        value = f"token-of-{connection.id}"
        return SimpleNamespace(value=value, expires_at="2099-01-01T00:00:00Z", scopes=scopes)

    install(plugins.CREDENTIAL_PROVIDERS, "env", providing(lambda *arguments: "token-of-obs"))
    status, detail = broker.refusal()
    assert status == 422 and "is no AccessToken" in detail and "token-of" not in detail
    install(plugins.CREDENTIAL_PROVIDERS, "env", providing(token))
    assert broker.run()[-1]["outcome"] == "violated"


@pytest.mark.parametrize("kind", [ConfigError, CredentialError])
def test_a_plug_ins_refusal_shows_no_address_or_token(broker, install, kind):
    def refuse(*arguments):
        raise kind(f"{AGENT} may not use {broker.order['run_token']}.")

    for factory in (refuse, providing(refuse)):
        install(plugins.CREDENTIAL_PROVIDERS, "env", factory)
        status, detail = broker.refusal()
        assert status == 422 and detail.startswith("***@example.test may not use")
        assert broker.order["run_token"] not in detail


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({}, "needs roles, from: sender, mailbox, documents."),
        (
            {"roles": {"sender"}, "send": print},
            "lacks methods. Add: account, aclose, check, remove.",
        ),
    ],
)
def test_an_incomplete_driver_is_refused_before_anything_is_sent(broker, install, members, message):
    install(plugins.DRIVERS, "drive", lambda *arguments: SimpleNamespace(**members))

    assert broker.refusal() == (422, f'The driver "drive" {message}')


def test_the_routes_are_in_the_openapi_document(broker):
    paths = broker.api.http.get("/openapi.json").json()["paths"]

    assert all(method.lower() in paths[path] for method, path in ROUTES)
