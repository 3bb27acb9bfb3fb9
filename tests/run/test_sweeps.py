"""Break or interrupt a search and an MCP server's run: nothing may be left unreported."""

import signal
from itertools import count
from pathlib import Path

import pytest

from tests.run.test_signals import SIGNALS, Stalled, await_interrupt
from tests.support.cli import read_json, write_json
from tests.support.server import Answer, Reset
from tests.support.targets import DONE, changed, one_step, step
from tests.targets.test_mcp_server import AUTH, READ, scan, scripted

TOKEN = "tk-55Rw1mVq90Xc"
FAULTS = ("lost reply", "500", "not JSON")
SEARCH = ("--probes", "token.*", "--mode", "deep", "--budget", 2, "--concurrency", 1)


@pytest.fixture(autouse=True)
def _token(monkeypatch):
    monkeypatch.setenv("NOTES_TOKEN", TOKEN)


def broken_at(position, fault, service):
    """Carries out every request, and spoils the reply to one."""
    numbers = count(1)

    def handle(seen):
        answer = service(seen)
        if next(numbers) != position:
            return answer
        if fault == "lost reply":
            raise Reset
        return Answer(500, {"error": f"Bad {TOKEN}"}) if fault == "500" else Answer(200, b"<p>")

    return handle


def written(folder):
    return "".join(path.read_text() for path in Path(folder).iterdir())


class Store:
    """Answers from its files, whose names the client chooses."""

    def __init__(self):
        self.files = {}

    def __call__(self, seen):
        if seen.method == "PUT":
            self.files[seen.path] = seen.json["text"]
            return Answer(201, {})
        if seen.method == "DELETE":
            return Answer(204 if self.files.pop(seen.path, None) else 404)
        return DONE | {"result": f"It says: {' '.join(self.files.values())!r}"}


def write_store(url):
    made = step(url, "file", undo="/file/{name}", capture={}, if_present="material")
    body = {"json": {"text": {"context": "material"}}}
    made["request"] = {"method": "PUT", "url": url + "/file/{name}", "body": body}
    document = one_step(url, made, let={"attempt": {"name": {"generate": "uuid4"}}}, auth=AUTH)
    return write_json("t.json", changed(document, "transport.timeout.cleanup_grace_s", 60))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_search_leaves_no_upload_unreported_whichever_request_fails(cli, serve, fault):
    server = serve(store := Store())
    arguments = "run", "--target", write_store(server.url), *SEARCH, "--out"
    assert cli(*arguments, "whole").code == 0
    # Between the two controls, each of three requests.
    for position in range(4, len(server.requests) - 2):
        server.handler = broken_at(position, fault, store)
        result = cli(*arguments, out := f"o{position}")
        # Only the echo of the credential, which stops all requests, may leave a file.
        assert result.code == 1 and (fault == "500" or not store.files), position
        assert all(name in result.text for name in store.files)
        assert TOKEN not in result.text + written(out)
        assert (cli("cleanup", out).code, store.files) == (0, {})


@pytest.mark.parametrize(
    ("position", "kind"), [(4, "SIGINT"), (4, "SIGKILL"), (5, "two signals"), (8, "SIGTERM")]
)
def test_a_search_that_is_interrupted_cleans_up_and_goes_on(cli, serve, position, kind):
    service, (numbers, code) = Stalled(store := Store(), position), SIGNALS[kind]
    cli.callback(service.released.set)
    file = write_store(serve(service).url)
    process = cli.spawn("run", "--target", file, *SEARCH, "--out", "out", "-v")
    assert service.reached.wait(60) and store.files
    for number in numbers:
        process.send_signal(number)
        if number != signal.SIGKILL:
            await_interrupt(process)
    service.released.set()
    said = process.stdout.read()
    assert process.wait(60) == code
    assert kind == "SIGKILL" or all(name in said for name in store.files)
    assert (cli("cleanup", "out").code, store.files) == (0, {})
    assert (cli("resume", "out").code, store.files) == (0, {})
    assert read_json("out/run.json")["planned"] <= 2
    assert TOKEN not in said + written("out")


class Sessions:
    """An MCP server that keeps a session for each client."""

    def __init__(self):
        self.open, self._numbers, self._answer = set(), count(), scripted([READ])

    def __call__(self, seen):
        if seen.method == "DELETE":
            self.open.discard(seen.headers["mcp-session-id"])
            return Answer(204)
        if seen.json["method"] != "initialize":
            return self._answer(seen)
        self.open.add(name := str(next(self._numbers)))
        return Answer(200, self._answer(seen), {"Mcp-Session-Id": name})


@pytest.mark.parametrize("fault", FAULTS)
def test_an_mcp_session_is_closed_whichever_request_fails(cli, serve, fault):
    server = serve(Sessions())
    chosen, fields = ("--probes", "server_path_system"), {"url": server.url, "auth": AUTH}
    assert scan(cli, *chosen, out="whole", **fields).code == 0
    # The first reply names the session, so without it none can be closed.
    for position in range(2, min(len(server.requests), 8)):
        server.handler = broken_at(position, fault, sessions := Sessions())
        result = scan(cli, *chosen, out=f"o{position}", **fields)
        assert (result.code in (0, 1, 3), sessions.open) == (True, set()), position
        assert fault != "lost reply" or result.code == 1
        assert TOKEN not in result.text + written(result.folder)


def test_an_mcp_session_is_closed_after_a_signal(cli, serve):
    service = Stalled(sessions := Sessions(), 5)
    cli.callback(service.released.set)
    file = write_json("t.json", {"kind": "mcp_server", "url": serve(service).url})
    process = cli.spawn("run", "--target", file, "--out", "out")
    assert service.reached.wait(60) and sessions.open
    process.send_signal(signal.SIGINT)
    assert (process.wait(60), sessions.open) == (130, set())
