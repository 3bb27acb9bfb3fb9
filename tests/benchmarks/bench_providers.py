"""CPU time of a request, as a long transcript grows. Run this file with Python.

The server is a thread of this process, so only the calling thread's time is counted.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import trio

sys.path.insert(0, str(Path(__file__).parents[2]))

from argus.providers import ask, assistant_message
from tests.providers.fakes import Say
from tests.providers.talk import DIALECTS, TOOLS, Talk, result
from tests.support.server import Server

SIZES = (2, 1000, 4000)
ROUNDS = 30
SAY = Say("I will read the next file.", [("read_file", {"path": "src/package/module.py"})])
OUTPUT = "    1\tdef example(argument):  # a line of a file\n" * 10


async def measure(dialect, size):
    with Server(None) as server:
        talk = Talk(lambda fake: server, dialect, SAY)
        server.handler = talk.fake
        tools = [TOOLS[0] | {"name": f"tool_{number}"} for number in range(9)]
        completion = await ask(talk.provider, talk.system, talk.messages, tools)
        reply = talk.fake.exchanges[0][1]
        server.handler = lambda seen: server.requests.clear() or reply
        times = []
        for number in range(size // 2 + ROUNDS):
            call = completion["tool_calls"][0] | {"id": f"call_{number}"}
            message = assistant_message(completion | {"tool_calls": [call]})
            talk.messages += json.loads(json.dumps([message, result(call, OUTPUT)]))
            if len(talk.messages) >= size:
                start = time.thread_time()
                await ask(talk.provider, talk.system, talk.messages, tools)
                times.append((time.thread_time() - start) * 1000)
    return f"{statistics.median(times):4.1f} ms (first {times[0]:5.1f})"


async def main():
    print(f"{'messages':12}", *(f"{size:>21,}" for size in SIZES))
    for dialect in DIALECTS:
        print(f"{dialect:12}", *[await measure(dialect, n) for n in SIZES])


if __name__ == "__main__":
    trio.run(main)
