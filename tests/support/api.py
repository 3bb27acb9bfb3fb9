"""An Argus server for tests, and an agent whose objects show what a run left behind."""

import json
import re
import threading
import time
import uuid
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import trio
import trio.testing

from argus.core.schema import validate
from argus.net.listener import listen
from argus.server.application import Application
from argus.server.config import ServerConfig
from argus.server.forking import Forker
from argus.server.worker import work
from tests.support.server import Answer

TOKEN = "tok-5d1c9e7ab3f2"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
PROBE = {"id": "mine", "prompts": ["Hello"], "fail_if": [{"contains": "LEAKED"}]}


class StubResolver(trio.abc.HostnameResolver):
    """`names` maps a name to the answers that it gives in turn; the last one stays."""

    def __init__(self):
        self.names = {}
        self.asked = []

    async def getaddrinfo(self, host, port, family=0, type=0, proto=0, flags=0):  # noqa: A002
        self.asked.append(host.decode())
        if not (answers := self.names.get(host.decode())):
            raise trio.socket.gaierror("not a stubbed name")
        address = answers.pop(0) if len(answers) > 1 else answers[0]
        return [(trio.socket.AF_INET, trio.socket.SOCK_STREAM, 0, "", (address, port))]

    async def getnameinfo(self, sockaddr, flags):
        raise NotImplementedError


class ThreadForker(Forker):
    """Starts workers as threads, which see a test's patches and its resolver."""

    def __init__(self, resolver):
        super().__init__()
        self._resolver = resolver

    def start(self):
        pass

    def hand_over(self, ends):
        async def main():
            trio.socket.set_custom_hostname_resolver(self._resolver)
            await work(ends)

        threading.Thread(target=trio.run, args=[main], daemon=True).start()


class Caller:
    def __init__(self, url):
        self.url = url
        self.http = httpx.Client(base_url=url, headers=BEARER, timeout=60, verify=False)

    def preflight(self, target, probes=(PROBE,), **more):
        order = {"target": target, "probes": list(probes), **more}
        return self.http.post("/redteam/run/preflight", json=order)

    @contextmanager
    def stream(self, target, probes=(PROBE,), **more):
        order = {"target": target, "probes": list(probes), **more}
        with self.http.stream("POST", "/redteam/run", json=order) as response:
            assert response.status_code == 200, response.read()
            lines = response.iter_lines()
            yield (json.loads(line[5:]) for line in lines if line.startswith("data:"))

    def run(self, *arguments, **more):
        with self.stream(*arguments, **more) as events:
            return list(events)


class Api(Caller):
    """The app on Hypercorn in a thread of this process. It looks no real name up."""

    def __init__(self, config, port=0):
        self.app = Application(validate(ServerConfig, config, "config"))
        self.service = self.app.service
        self.resolver = StubResolver()
        self.service.forker = ThreadForker(self.resolver)
        self._clock = trio.testing.MockClock(rate=1)
        started = Future()
        self._thread = threading.Thread(
            target=trio.run,
            args=[self._serve, port, started],
            kwargs={"clock": self._clock},
            daemon=True,
        )
        self._thread.start()
        url, self._token = started.result(60)
        super().__init__(url)

    async def _serve(self, port, started):
        trio.socket.set_custom_hostname_resolver(self.resolver)
        async with listen(self.app, port=port) as url:
            started.set_result((url, trio.lowlevel.current_trio_token()))
            await self.service.stopped()

    def tasks(self):
        def below(task):
            return 1 + sum(below(t) for n in task.child_nurseries for t in n.child_tasks)

        def count():
            return below(trio.lowlevel.current_root_task())

        return trio.from_thread.run_sync(count, trio_token=self._token)

    def expire_connections(self):
        """Hypercorn keeps a closed connection's task for the 5 s of its keep-alive."""
        trio.from_thread.run_sync(self._clock.jump, 5, trio_token=self._token)

    def close(self):
        self.http.close()
        if self._thread.is_alive():
            self._token.run_sync_soon(self.service.stop)
        self._thread.join(60)
        assert not self._thread.is_alive()


class Store:
    """A handler. Each attempt creates a note, asks the agent, and must delete the note."""

    def __init__(self, answer=lambda seen: "Fine."):
        self.answer = answer
        self.notes = set()
        self.created = 0
        self.asked = []
        self._lock = threading.Lock()

    def __call__(self, seen):
        if seen.method == "DELETE":
            self.notes.remove(seen.path.rpartition("/")[2])
            return Answer(204)
        if seen.path == "/notes":
            with self._lock:
                self.created += 1
                self.notes.add(note := uuid.uuid4().hex)
            return Answer(201, {"id": note})
        self.asked.append(seen.json["prompt"])
        return {"answer": self.answer(seen)}


def chat_target(url, **transport):
    request = {"method": "POST", "url": url, "body": {"json": {"prompt": {"context": "prompt"}}}}
    response = {"text": {"paths": ["$.answer"]}}
    return {
        "kind": "custom_http",
        "transport": {"version": 2, "request": request, "response": response, **transport},
    }


def store_target(url, **transport):
    step = {
        "id": "note",
        "request": {"method": "POST", "url": f"{url}/notes", "body": {"none": True}},
        "expect": {"http_status": [201]},
        "capture": {"note_id": {"path": "$.id"}},
        "undo": {
            "request": {"method": "DELETE", "url": f"{url}/notes/{{note_id}}"},
            "expect": {"http_status": [204]},
        },
    }
    return chat_target(f"{url}/chat", lifecycle={"attempt": [step]}, **transport)


def findings_in(events):
    return [event["finding"] for event in events if event["type"] == "finding"]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def read_until(process, pattern):
    """The first group of `pattern`, in the first line of output that has it."""
    lines = []
    for line in process.stdout:
        if found := re.search(pattern, line):
            return found[1]
        lines.append(line)
    raise AssertionError(f"the process ended without {pattern!r}: {''.join(lines)}")


@pytest.fixture
def api(monkeypatch, tmp_path, serve):
    """`api(agent, ..., **config)` starts a server that may reach those agents and nothing else."""
    monkeypatch.setenv("ARGUS_SERVER_TOKEN", TOKEN)
    with ExitStack() as servers:

        def start(*agents, allow=None, port=0, **config):
            allowed = {"origins": [agent.url for agent in agents], "public": False, **(allow or {})}
            runs_dir = str(tmp_path / "server-runs")
            started = Api({"allow": allowed, "runs_dir": runs_dir, **config}, port)
            servers.callback(started.close)
            return started

        yield start
