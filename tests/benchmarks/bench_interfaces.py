"""Time whole runs over each kind of stream, a browser target, a server and its bridge.

The figure is the CPU time of one more attempt, in all of Argus's processes together.
"""

import contextlib
import json
import os
import tempfile
import threading
from pathlib import Path

from websockets.sync.server import serve

from tests.benchmarks.bench_runs import prompts, run
from tests.benchmarks.commands import forgetful_server, is_wanted, measure
from tests.support.api import TOKEN, read_until
from tests.support.browsing import SIGN_IN, browser_target, read_page, start_client
from tests.support.cli import Cli, write_json
from tests.support.server import Answer
from tests.support.targets import DONE, PROMPT, target

FEW, MANY = 100, 1000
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
    """Each is a name, the case to compare it with, a target and flags."""
    sse, ndjson = (streamed(url, k, delivery={"kind": k, **FOLDING}) for k in ("sse", "ndjson"))
    delivery = {"kind": "websocket", "send": {"text": PROMPT}, **FOLDING}
    websocket = streamed(url, "", request={"method": "GET", "url": socket_url}, delivery=delivery)
    browser, served = browser_target(f"{url}/browse"), ("--server", server)
    yield "sync", None, target(url), ()
    yield "sync, through a server", "sync", target(url), served
    yield "sse, 100 events", "sync", sse, ()
    yield "ndjson, 100 events", "sse, 100 events", ndjson, ()
    yield "websocket, 100 events", "sse, 100 events", websocket, ()
    yield "browser", "sync", browser, ()
    yield "browser, through the bridge", "browser", browser, served


def cpu_s_below(pid):
    """Of a live process, and of all that it has started."""
    try:
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return 0
    own = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return own + sum(map(cpu_s_below, " ".join(lists).split()))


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

        def cpu_s(arguments):
            before = cpu_s_below(process.pid) + cpu_s_below(client.pid)
            own = measure(*arguments, codes=[0]).cpu_s
            return own + cpu_s_below(process.pid) + cpu_s_below(client.pid) - before

        costs = {}
        for name, base, document, flags in cases(http.url, socket_url, server):
            if not is_wanted(name):
                continue
            probe = SIGN_IN if "browser" in name else prompts(1)
            few, many = (cpu_s(run(document, probe, "--trials", n, *flags)) for n in (FEW, MANY))
            costs[name] = cost = (many - few) / (MANY - FEW)
            ratio = f"{cost / costs[base]:5.1f} times {base}" if base in costs else ""
            print(f"{name:30}{cost * 1000:5.2f} ms {ratio}", flush=True)


if __name__ == "__main__":
    main()
