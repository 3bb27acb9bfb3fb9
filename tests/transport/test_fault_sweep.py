"""Break every request of a run in every way, on a virtual clock."""

import itertools
import json
import signal
from functools import partial
from ipaddress import ip_address
from unittest.mock import AsyncMock

import httpx
import pytest
import trio
import trio.lowlevel
import trio.testing

from argus.core.log import no_log
from argus.core.signals import own_signals
from argus.net.http import HttpClient
from argus.run.life_cycle import Run, plan_runs
from argus.run.resume import clean_up
from argus.run.sender import Observer
from fixtures.vendors import TOKEN, VendorA, VendorB, with_abort
from tests.support.cli import write_json
from tests.support.network import in_memory
from tests.support.server import Answer, Seen
from tests.support.targets import fixture, material_probe

SIGNALS = {"cancellation": [signal.SIGINT], "double cancellation": [signal.SIGINT, signal.SIGTERM]}
BODIES = {"malformed body": b"{", "oversized body": b" " * (2**20 + 1)}
FAULTS = ["reset", "lost reply", "timeout", "500", "429", *BODIES, *SIGNALS]
# The target, its service, and the requests in a run of two attempts.
VENDORS = {
    "a": (fixture("vendor_a_threads"), VendorA, 12),
    "a with abort": (with_abort(fixture("vendor_a_threads")), VendorA, 12),
    "b": (fixture("vendor_b_automation"), VendorB, 13),
}


class Network(httpx.AsyncBaseTransport):
    def prepare(self, vendor, fault, position):
        self.vendor, self.fault, self.position = vendor, fault, position
        self.requests = 0
        # Objects whose id the client was never told.
        self.unannounced = set()

    async def handle_async_request(self, request):
        self.requests += 1
        await trio.sleep(0.01)
        fault = self.fault if self.requests == self.position else None
        if fault == "reset":
            raise httpx.ReadError("")
        if fault in ("500", "429"):
            return self.encode(Answer(int(fault), {}))
        before, target = set(self.vendor.objects), request.url.raw_path.decode()
        answer = self.vendor(
            Seen(request.method, target, dict(request.headers), await request.aread())
        )
        if fault:
            self.unannounced = set(self.vendor.objects) - before
            answer.body = BODIES.get(fault) or await self.lose_reply(fault)
        return self.encode(answer)

    async def lose_reply(self, fault):
        if fault == "lost reply":
            raise httpx.ReadError("")
        for number in SIGNALS.get(fault, ()):
            signal.raise_signal(number)
        await trio.sleep_forever()

    def encode(self, answer):
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        return httpx.Response(answer.status, headers=answer.headers, stream=httpx.ByteStream(body))


@pytest.fixture
def network(monkeypatch, tmp_path):
    async def resolve(host, port):
        return [ip_address("127.0.0.1")]

    network = Network()
    client = partial(HttpClient, transport=in_memory(network), resolver=resolve)
    monkeypatch.setattr("argus.transport.sending.sender.HttpClient", client)
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    # A virtual clock would jump while the thread syncs.
    monkeypatch.setattr("argus.core.context.RunContext.synced", AsyncMock())
    monkeypatch.chdir(tmp_path)
    for name in ("VENDOR_A_API_KEY", "VENDOR_B_PAT"):
        monkeypatch.setenv(name, TOKEN)
    monkeypatch.setenv("VENDOR_B_AUTOMATION_NAME", "Invoices")
    return network


def on_virtual_clock(function, *arguments):
    async def main():
        async with own_signals():
            return await function(*arguments)

    return trio.run(main, clock=trio.testing.MockClock(autojump_threshold=0))


@pytest.mark.parametrize(("name", "fault"), list(itertools.product(VENDORS, FAULTS)))
def test_every_object_is_undone_or_reported(network, tmp_path, name, fault):
    document, service, requests = VENDORS[name]
    probes = [write_json("probes.json", material_probe(2))]
    (planned,) = plan_runs([write_json(tmp_path / "target.json", document)], probes, {})

    network.prepare(service(), None, None)
    assert on_virtual_clock(Run(planned.campaign, None).start, Observer()).summary["exit_code"] == 0
    assert network.requests == requests

    for position in range(1, requests + 1):
        network.prepare(vendor := service(), fault, position)
        result = on_virtual_clock(Run(planned.campaign, None).start, Observer())
        intents, summary = result.cleanup["open"], result.summary
        unnamed = {key for key in vendor.objects if not any(key in i["url"] for i in intents)}
        assert unnamed <= network.unannounced, position
        assert len(unnamed) <= sum("{" in intent["url"] for intent in intents), position
        assert (summary is None) == (fault in SIGNALS), position
        assert not (vendor.objects and summary and summary["exit_code"] != 1), position
        if fault == "429":
            assert network.requests == position
        if fault == "double cancellation":
            # One undo may begin between the two signals.
            assert network.requests <= position + 1
        if name == "a with abort" and fault in ("timeout", "cancellation") and position in (4, 5):
            assert vendor.runs["run-0004"]["stopped"]

        after = on_virtual_clock(clean_up, result.folder, (), lambda redactor: no_log)
        assert set(vendor.objects) == unnamed, position
        assert all(intent["status"] == "unbound" for intent in after.cleanup["open"]), position
