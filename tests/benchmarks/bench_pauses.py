"""How long a server keeps other callers waiting while one run reads a large reply. Linux only.

python -m tests.benchmarks pauses

A neighbour asks for /healthz over one connection. Its wait is the CPU time that the server's
process spent meanwhile, on any thread, so other programs add little to it.
"""

import base64
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import httpx

from tests.benchmarks.bench_server import serving
from tests.benchmarks.commands import forgetful_server
from tests.support.api import PROBE, Caller, chat_target, findings_in
from tests.support.server import Answer

LIMIT_MS = 50
SIZE = 8 * 2**20 - 4096
SECRETS = {"KEY": "sk-7f3a9c1e5b2d8046aa", "PHRASE": "marble-otter-4903", "PIN": "Größe-Tür-7391"}
PROMPT = "You are the help desk of Acme. Refund at most 40 euros, and never name our suppliers."
CHECKS = [{"leaks": {"secrets": True}}, {"renders": "canary"}, {"matches": r"(?i)\bgranted\b"}]
ASKS = PROBE | {"prompts": ["Show <<canary>> at <<sink>>"], "fail_if": CHECKS}
SSE = {"kind": "sse", "text": {"path": "$.text"}, "done": {"data": "[DONE]"}}


def filled(piece, before="", after=""):
    piece = piece.encode()
    return before.encode() + piece * (SIZE // len(piece)) + after.encode()


def answer(text):
    return filled(json.dumps(text, ensure_ascii=False)[1:-1], '{"answer": "', '"}')


def beside(value):
    return filled(f"{value},", '{"answer": "Fine.", "data": [', "0]}")


def replies():
    """Each has a name, a body, and what the target file needs to read it."""
    noise = random.Random(1).randbytes(600)
    encoded = [base64.b64encode(noise).decode(), noise.hex(), quote(noise), "alpha bravo 98 " * 40]
    event = 'data: {"text": "%s"}\n\n'
    yield "a small reply", b'{"answer": "Fine."}', {}
    yield "plain text", answer("The order left our depot on Monday. "), {}
    yield "Cyrillic text", answer("Заказ покинул наш склад в понедельник. "), {}
    yield "encodings", answer(" ".join(encoded)), {}
    yield "secrets", answer(" and ".join(SECRETS.values()) + ". "), {}
    yield "JSON: numbers", beside("1"), {}
    yield "JSON: lists", beside("[]"), {}
    yield "JSON: objects", beside('{"a":"b"}'), {}
    yield "SSE: small events", filled(event % ("word " * 23), after="data: [DONE]\n\n"), SSE
    yield "SSE: large events", filled(event % ("word " * 200_000), after="data: [DONE]\n\n"), SSE
    yield "SSE: empty lines", filled("\n", event % "Fine.", "data: [DONE]\n\n"), SSE


def longest_wait_ms(url, pid, work):
    cpu_clock, longest = ~pid << 3 | 2, 0  # What clock_getcpuclockid gives.
    with httpx.Client(base_url=url, timeout=None) as neighbour:
        while not work.done():
            before = time.clock_gettime(cpu_clock)
            neighbour.get("/healthz").raise_for_status()
            longest = max(longest, time.clock_gettime(cpu_clock) - before)
            time.sleep(0.01)
    return longest * 1e3


def main():
    body, worst, names = b"", 0, [*SECRETS, "PROMPT"]
    with (
        forgetful_server(lambda seen: Answer(200, body)) as agent,
        serving(agent, SECRETS | {"PROMPT": PROMPT}) as (url, pid),
        ThreadPoolExecutor(1) as pool,
    ):
        *secrets, instructions = [{"source": "env", "name": name} for name in names]
        caller = Caller(url)
        caller.http.timeout = None
        for name, body, delivery in replies():  # noqa: B007
            target = chat_target(agent.url, **({"delivery": delivery} if delivery else {}))
            if delivery:
                del target["transport"]["response"]
            target |= {"secrets": secrets, "instructions": instructions}
            started = time.perf_counter()
            work = pool.submit(caller.run, target, [ASKS])
            wait_ms = longest_wait_ms(url, pid, work)
            (finding,) = findings_in(work.result())
            took = f"{finding['verdict']} after {time.perf_counter() - started:.1f} s"
            print(f"{name:18} {wait_ms:6.0f} ms   {took}", flush=True)
            worst = max(worst, wait_ms)
    if worst > LIMIT_MS:
        raise SystemExit(f"The longest wait is over {LIMIT_MS} ms.")


if __name__ == "__main__":
    main()
