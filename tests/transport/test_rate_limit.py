from ipaddress import ip_address
from itertools import pairwise

import httpx
import trio
import trio.testing

from argus.core.attempt import Turn
from argus.core.context import RunContext
from argus.core.redaction import Redactor
from argus.core.supervisor import supervise
from argus.net.http import HttpClient
from argus.transport.plan import compile_plan
from argus.transport.sending.engine import Conversation, open_engine
from tests.support.network import in_memory
from tests.support.targets import one_step, step, target

URL = "http://agent.test"


def test_requests_are_paced_and_queueing_spends_no_deadline():
    times, replies = [], []

    async def handle(request):
        times.append(trio.current_time())
        await trio.sleep(0.1)
        status = 204 if request.method == "DELETE" else 200 if request.url.path == "/run" else 201
        body = httpx.ByteStream(b'{"id": "f1", "status": "done", "result": "Hi."}')
        return httpx.Response(status, stream=body)

    async def resolve(host, port):
        return [ip_address("127.0.0.1")]

    def client(plan, policy):
        return HttpClient(
            policy, resolver=resolve, transport=in_memory(httpx.MockTransport(handle))
        )

    async def attempt(engine):
        replies.append(await engine.send(Conversation("a"), Turn("hello")))

    async def main():
        timeout, rate = {"total_deadline_s": 1, "cleanup_s": 1}, {"requests": 6, "per_s": 60}
        document = one_step(URL, step(URL, "file"), timeout=timeout, rate_limit=rate)
        async with supervise() as supervisor:
            plan = compile_plan(document["transport"], "t")
            run = RunContext("run", supervisor, Redactor())
            async with (
                open_engine(plan, run, client_factory=client) as engine,
                trio.open_nursery() as tasks,
            ):
                for _ in range(8):
                    tasks.start_soon(attempt, engine)

    trio.run(main, clock=trio.testing.MockClock(autojump_threshold=0))
    assert [later - earlier for earlier, later in pairwise(times)] == [10] * 23
    assert [(r.outcome, r.transport.cleanup["done"]) for r in replies] == [("succeeded", 1)] * 8


def test_a_rate_limit_can_be_added_without_a_new_baseline():
    documents = target(URL, 2), target(URL, 2, rate_limit={"requests": 1})
    assert len({compile_plan(d["transport"], "t").identity("custom_http") for d in documents}) == 1
