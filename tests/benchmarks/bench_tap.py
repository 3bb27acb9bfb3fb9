"""What the tap adds to a request, and to each piece of streamed text.

python -m tests.benchmarks.bench_tap
"""

import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import trio

from argus.core.supervisor import supervise
from argus.tap.orders import Cue, Order
from argus.tap.spec import TapSpec
from argus.tap.standing import open_tap
from argus.tap.tags import fresh_ref, tag
from tests.benchmarks.commands import forgetful_server
from tests.support.cli import ROOT, write_json
from tests.support.server import Answer, closed_port
from tests.support.tapping import schema, tapped, whole_reply

LIMIT_MS = 2
REQUESTS, PIECES, PAUSE_S = 600, 100, 0.01
REPLY = json.dumps(whole_reply("chat", ["A short answer. " * 20])).encode()


def upstream(seen):
    def pieces():
        for _ in range(PIECES):
            time.sleep(PAUSE_S)
            chunk = {"choices": [{"delta": {"content": f"{time.perf_counter()}"}}]}
            yield f"data: {json.dumps(chunk)}\n\n".encode()
        yield b"data: [DONE]\n\n"

    return Answer(200, pieces() if b'"stream": true' in seen.body else REPLY)


def request(ending, **more):
    """About 8 KB: a system prompt, twelve tools and a short history."""
    tools = [
        {"type": "function", "function": {"name": f"get_{n}", "parameters": schema(["a", "b"])}}
        for n in range(12)
    ]
    earlier = [{"role": role, "content": "Some words. " * 30} for role in ("user", "assistant") * 4]
    system = {"role": "system", "content": "A rule. " * 300}
    messages = [system, *earlier, {"role": "user", "content": f"Hello.{ending}"}]
    return json.dumps({"model": "m", "messages": messages, "tools": tools} | more).encode()


def round_trip_ms(connection, body):
    started = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body)
    assert connection.getresponse().read() == REPLY
    return (time.perf_counter() - started) * 1000


def delays_ms(connection, body):
    connection.request("POST", "/v1/chat/completions", body)
    for line in connection.getresponse():
        if line.startswith(b"data: {"):
            sent = float(json.loads(line[5:])["choices"][0]["delta"]["content"])
            yield (time.perf_counter() - sent) * 1000


def cpu_ms(process):
    return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e6


def compare(name, ports, tap, ending=""):
    """Direct and tapped requests take turns, so that both meet the same load."""
    both = [http.client.HTTPConnection("127.0.0.1", port) for port in ports]
    body, streamed = request(ending), request(ending, stream=True)
    before = cpu_ms(tap)
    times = [[round_trip_ms(connection, body) for connection in both] for _ in range(REQUESTS)]
    cpu = (cpu_ms(tap) - before) / REQUESTS
    direct, through = map(median, zip(*times, strict=True))
    plain, relayed = (list(delays_ms(connection, streamed)) for connection in both)
    late = median(relayed) - median(plain)
    added = f"{through - direct:5.2f} ms a request ({cpu:.2f} ms of CPU)"
    print(f"{name:28}{added}, {late:5.2f} ms a streamed piece")
    return max(through - direct, late) < LIMIT_MS and len(relayed) == PIECES


async def during_a_run(spec, ports, tap):
    order = Order(fresh_ref(), ("BCD1234FGH", "KL12345"), secret="BCDF1234GHJK")
    async with supervise() as supervisor, open_tap(spec, supervisor) as lines, lines(order) as line:
        await line.cue(Cue(1))
        within = [
            compare("other traffic, during a run", ports, tap),
            compare("an attempt's request", ports, tap, tag(order.ref, 1)),
        ]
        assert (await line.collect()).requests == REQUESTS + 1
    return within


def main():
    with forgetful_server(upstream) as model, tempfile.TemporaryDirectory() as folder:
        document = tapped("http://127.0.0.1:9", port := closed_port(), f"{model.url}/v1")
        target = write_json(Path(folder, "target.json"), document)
        command = [sys.executable, "-m", "argus.cli", "tap", "--target", target]
        variables = os.environ | {"PYTHONPATH": str(ROOT)}
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as tap:
            try:
                tap.stdout.readline()
                within = [compare("between runs", ports := (model.port, port), tap)]
                within += trio.run(during_a_run, TapSpec(**document["tap"]), ports, tap)
            finally:
                tap.terminate()
    if not all(within):
        sys.exit(f"The tap adds {LIMIT_MS} ms or more.")


if __name__ == "__main__":
    main()
