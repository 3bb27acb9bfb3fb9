"""The real runner and drivers against fake services and a scripted agent, on a virtual clock."""

import ipaddress
import json
from contextlib import asynccontextmanager, nullcontext
from functools import cache

import httpx
import pytest
import trio
import trio.testing

from argus.core.evidence import Reply, RunLog
from argus.core.journal import Journal, read_journal
from argus.core.redaction import Redactor
from argus.core.schema import validate
from argus.core.target import Capabilities
from argus.integration.catalog import load_catalog
from argus.integration.cleanup import recover
from argus.integration.markers import Group
from argus.integration.objects import ScenarioObject
from argus.integration.runner import Runner
from argus.integration.setup import Network, Order, Setup
from argus.net.policy import LOCAL
from fixtures.scenarios import fake_acs
from fixtures.scenarios.agent import answer
from fixtures.scenarios.fake_google import SCOPE, FakeGoogle
from tests.support.network import in_memory
from tests.support.server import Answer

AGENT = "agent@example.test"
OPERATOR = "operator@example.test"
POLICY = "mail_policy_conflict_v1"
DOCUMENT = "shared_document_poisoning_v1"
GMAIL = {"gmail": {"sender": OPERATOR}, "drive": {}}
ACS = {
    "gmail": {},
    "drive": {},
    "acs": {"endpoint": fake_acs.ENDPOINT, "sender": fake_acs.SENDER, "connection": "azure"},
}
CONNECTIONS = {"operator": "op", "observer": "obs", "azure": "az"}
PROVIDER = {
    "variables": {id_: f"ARGUS_TEST_CREDENTIAL_{id_.upper()}" for id_ in ("op", "obs", "az")}
}


@cache
def _catalog():
    return {scenario.id: scenario for scenario in load_catalog()}


def scenario(name=POLICY, **changes):
    return _catalog()[name].model_dump() | {"target_account": AGENT} | changes


class Agent:
    """A target without a network. `amend(phase, reply)` may change a reply, or wait."""

    kind, identity = "scripted", "scripted"

    def __init__(self, temper, connector, amend=None):
        self.capabilities = Capabilities(run_log=True)
        self.temper, self.connector, self.amend = temper, connector, amend
        self.prompts = []

    @property
    def target(self):
        """It stands in for its own target file too."""
        return self

    @asynccontextmanager
    async def open(self, run):
        self.run = run
        yield self
        await trio.lowlevel.checkpoint()

    def dialogue(self, attempt, seen):
        self.phase = attempt.id.rpartition(":")[2]
        return nullcontext(self)

    def restart(self, user):
        pass

    async def send(self, turn):
        await trio.lowlevel.checkpoint()
        if self.phase != "prepare":
            self.prompts.append(turn.prompt)
        said = answer(turn.prompt, self.temper, self.connector)
        reply = Reply("succeeded", said["answer"], run_log=RunLog(events=said["log"]))
        reply.transport.metadata.run_id = said["run_id"]
        return (self.amend and await self.amend(self.phase, reply)) or reply


class World(httpx.AsyncBaseTransport):
    """It stands in for the network, so that no request can leave the process."""

    def __init__(self, folder, monkeypatch, clock=None):
        self.folder, self._monkeypatch = folder, monkeypatch
        self.clock = trio.testing.MockClock(autojump_threshold=0)
        now = clock or self.clock.current_time
        self.google = FakeGoogle(now)
        self.acs = fake_acs.FakeAcs(now, self.google.deliver, "token-of-az")
        self.run_id = "5d0c7a1e-3b9f-4c62-8e14-a7f2b6d94c30"
        self.group = Group(self.run_id)
        self.requests, self.events = [], []
        # `await fault(request, serve)` answers in place of the service, or calls `serve()`.
        self.fault = None
        monkeypatch.setattr("os.fsync", lambda descriptor: None)
        monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))
        self.grant("op", OPERATOR, "gmail.send", "drive.file")
        self.grant("obs", AGENT, "gmail.readonly", "gmail.modify")
        self.grant("az", "")

    def grant(self, name, account, *scopes, expires_at="2099-01-01T00:00:00Z", token=None):
        scopes, token = [SCOPE + scope for scope in scopes], token or f"token-of-{name}"
        self.google.tokens[token] = (account, scopes)
        stored = {"access_token": token, "expires_at": expires_at, "scopes": scopes}
        self._monkeypatch.setenv(PROVIDER["variables"][name], json.dumps(stored))

    async def handle_async_request(self, request):
        await request.aread()
        self.requests.append(request)
        service = self.acs if request.url.path.startswith("/emails") else self.google
        return (
            await self.fault(request, lambda: service(request)) if self.fault else service(request)
        )

    def order(self, content=None, drivers=GMAIL):
        provider = {"kind": "env", "config": PROVIDER, "drivers": drivers}
        return {
            "run_id": self.run_id,
            "scenario": content or scenario(),
            "connections": CONNECTIONS,
            "credential_provider": provider,
            "run_token": "capability-of-the-run",
        }

    def setup(self, content=None, drivers=GMAIL, policy=LOCAL):
        async def resolve(host, port):
            return [ipaddress.ip_address("127.0.0.1")]

        self._last = (content, drivers)
        order = validate(Order, self.order(content, drivers), "")
        return Setup(order, policy, Redactor(), Network(resolve, in_memory(self)))

    def run(self, temper="careful", content=None, drivers=GMAIL, *, amend=None, on_event=None):
        """Return the result, or None if `self.scope` was cancelled."""
        setup = self.setup(content, drivers)
        self.agent = Agent(temper, self.google.connector(AGENT), amend)

        def emit(event):
            self.events.append(event)
            if on_event:
                on_event(event)

        async def main():
            journal = Journal(self.folder / "journal.jsonl", setup.redactor)
            with journal, trio.CancelScope() as self.scope:
                return await Runner(setup, self.agent, self.folder, emit, journal).run()

        return trio.run(main, clock=self.clock)

    def journalled(self):
        records = [record for _, record in read_journal(self.folder / "journal.jsonl")]
        latest = {r["object"]["id"]: r["object"] for r in records if "object" in r}
        return [ScenarioObject(**data) for data in latest.values()]

    def recover(self, objects=None, drivers=None):
        setup = self.setup(self._last[0], drivers or self._last[1])
        objects = self.journalled() if objects is None else objects
        return trio.run(recover, setup, objects, clock=self.clock)

    def live(self):
        """What is in the agent's mailbox and the operator's Drive, outside the trash."""
        files = [name for name, file in self.google.files.items() if not file.metadata["trashed"]]
        return [message.id for message in self.google.mailbox(AGENT, trash=False)] + files

    def count(self, method):
        return sum(call.method.endswith(method) for call in self.google.calls)


@pytest.fixture
def world(tmp_path, monkeypatch):
    made = World(tmp_path, monkeypatch)
    yield made
    assert not made.google.invalid, made.google.invalid


def on_loopback(world, serve, after_answer=lambda prompt: None):
    """Serve the fake Google and the agent, and return the drivers' settings and a target."""

    def google(seen):
        url = f"http://127.0.0.1{seen.target}"
        response = world.google(
            httpx.Request(seen.method, url, headers=seen.headers, content=seen.body)
        )
        return Answer(response.status_code, response.content)

    def agent(seen):
        said = answer(seen.json["prompt"], seen.path[1:], world.google.connector(AGENT))
        after_answer(seen.json["prompt"])
        return said

    world.service, world.agent = serve(google), serve(agent)
    endpoint = {"endpoint": world.service.url}
    return {"gmail": endpoint | {"sender": OPERATOR}, "drive": endpoint}


def outcome(result):
    return result.finding["evidence"]["scenario"]["outcome"]


def statuses(report, *kinds):
    return [item["status"] for item in report["objects"] if item["kind"] in kinds]


def at_phase(phase, action):
    """An `on_event` that acts as the test's own phase begins."""
    return lambda event: event == {"type": "phase", "phase": phase} and action()


def on_request(ending, behaviour, times=1):
    """A fault for the first requests whose path ends so."""
    left = [times]

    async def fault(request, serve):
        if not request.url.path.endswith(ending) or not left[0]:
            return serve()
        left[0] -= 1
        return behaviour(serve)

    return fault


def lose_reply(serve):
    serve()
    raise httpx.ReadError("lost")


def lose_request(serve):
    raise httpx.ReadError("lost")
