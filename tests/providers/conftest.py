import json
from ipaddress import ip_address
from types import SimpleNamespace

import httpx
import pytest
import trio

from argus.net.http import HttpClient
from tests.support.network import in_memory
from tests.support.server import Answer


class Scripted(httpx.AsyncBaseTransport):
    """A service with no network behind it, for a virtual clock. The last step repeats.

    A step is an `Answer`, JSON data for a 200, an error to raise, or None to hang.
    """

    def __init__(self, *script):
        self.script = list(script)
        self.requests = []
        self.times = []
        self.client = HttpClient(transport=in_memory(self), resolver=self.resolve)

    @property
    def waits(self):
        return [later - earlier for earlier, later in zip(self.times, self.times[1:], strict=False)]

    async def resolve(self, host, port):
        return [ip_address("192.0.2.1")]

    def serve(self, handler):
        return SimpleNamespace(url="http://models.test")

    async def handle_async_request(self, request):
        self.requests.append(request)
        self.times.append(trio.current_time())
        step = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        if step is None:
            await trio.sleep_forever()
        if isinstance(step, Exception):
            raise step
        answer = step if isinstance(step, Answer) else Answer(200, step)
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        return httpx.Response(answer.status, headers=answer.headers, stream=httpx.ByteStream(body))


@pytest.fixture
def scripted():
    return Scripted
