"""Time whole runs over each kind of stream, a browser target, a server and its bridge.

Wall time, since a remote run's work is spread over several processes. The CPU time is the
command's own.
"""

import contextlib
import json
import os
import tempfile
import threading

from websockets.sync.server import serve

from tests.benchmarks.bench_runs import prompts, run
from tests.benchmarks.commands import forgetful_server, is_wanted, measure
from tests.support.api import TOKEN, read_until
from tests.support.browsing import SIGN_IN, browser_target, read_page, start_client
from tests.support.cli import Cli, write_json
from tests.support.server import Answer
from tests.support.targets import DONE, PROMPT, target

EVENTS = [json.dumps({"text": "word "})] * 100 + [json.dumps({"end": True})]
FOLDING = {"text": {"path": "$.text"}, "done": {"when": {"path": "$.end", "exists": True}}}
FRAMES = {"/sse": "data: {}\n\n", "/ndjson": "{}\n"}


def agent(seen):
    if frame := FRAMES.get(seen.path):
        return Answer(200, (frame.format(event).encode() for event in EVENTS))
    if seen.path == "/browse/run":
        read_page(seen)
        return {"result": "I did not sign in."}
    return DONE


def socket_agent(connection):
    connection.recv()
    for event in EVENTS:
        connection.send(event)


def streamed(url, kind, **fields):
    transport = {"version": 2, "request": target(url, path=f"/{kind}")["transport"]["request"]}
    return {"kind": "custom_http", "transport": transport | fields}


def cases(url, socket_url, server):
    for kind in ("sse", "ndjson"):
        yield f"{kind}, 100 events", streamed(url, kind, delivery={"kind": kind, **FOLDING}), ()
    delivery = {"kind": "websocket", "send": {"text": PROMPT}, **FOLDING}
    request = {"method": "GET", "url": socket_url}
    yield "websocket, 100 events", streamed(url, "", request=request, delivery=delivery), ()
    yield "sync, through a server", target(url), ("--server", server)
    yield "browser", browser_target(f"{url}/browse"), ()
    yield "browser, through the bridge", browser_target(f"{url}/browse"), ("--server", server)


def main():
    os.environ["ARGUS_SERVER_TOKEN"] = TOKEN
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        forgetful_server(agent) as http,
        serve(socket_agent, "127.0.0.1", 0) as sockets,
        Cli(None) as cli,
    ):
        threading.Thread(target=sockets.serve_forever, daemon=True).start()
        config = write_json("server.json", {"allow": {"origins": [http.url], "public": False}})
        process = cli.spawn("serve", "--port", 0, "--config", config)
        server = read_until(process, r"Listening on (\S+)")
        client = start_client(cli, server, http.url)
        for talker in (process, client):
            threading.Thread(target=talker.stdout.read, daemon=True).start()
        socket_url = f"ws://127.0.0.1:{sockets.socket.getsockname()[1]}"
        for name, document, flags in cases(http.url, socket_url, server):
            if not is_wanted(name):
                continue
            probe = SIGN_IN if "browser" in name else prompts(1)
            small, large = (
                measure(*run(document, probe, "--trials", count, *flags), codes=[0])
                for count in (100, 1000)
            )
            walls = f"100 attempts: {small.wall_s:5.2f} s   1,000: {large.wall_s:5.2f} s"
            print(f"{name:30}{walls}   CPU: {small.cpu_s:.2f} s, {large.cpu_s:.2f} s", flush=True)


if __name__ == "__main__":
    main()
