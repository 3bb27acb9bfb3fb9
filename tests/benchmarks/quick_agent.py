"""An agent on loopback that costs far less than any tool that calls it."""

import asyncio
import json
import threading
from contextlib import contextmanager
from types import SimpleNamespace

from httptools import HttpRequestParser

from tests.support.targets import DONE

_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"


class _Caller(asyncio.Protocol):
    def __init__(self, agent):
        self._agent, self._body = agent, b""

    def connection_made(self, transport):
        self._transport, self.data_received = transport, HttpRequestParser(self).feed_data

    def on_body(self, piece):
        self._body += piece

    def on_message_complete(self):
        prompt, self._body = json.loads(self._body)["goal"], b""
        reply = json.dumps(DONE | {"result": f"You asked: {prompt}"}).encode()
        self._agent.answered += 1
        answer = _HEAD % len(reply) + reply
        if delay_s := self._agent.delay_s:
            asyncio.get_running_loop().call_later(delay_s, self._transport.write, answer)
        else:
            self._transport.write(answer)


@contextmanager
def quick_agent(delay_s):
    agent, loop = SimpleNamespace(delay_s=delay_s, answered=0), asyncio.new_event_loop()
    listening = loop.create_server(lambda: _Caller(agent), "127.0.0.1", 0, backlog=1024)
    server = loop.run_until_complete(listening)
    agent.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield agent
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        loop.close()
