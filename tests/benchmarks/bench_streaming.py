"""How long the coding agent takes to show a word, from the model's socket to its own terminal."""

import fcntl
import os
import pty
import queue
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time

from tests.providers.fakes import KEY, Say
from tests.providers.streams import events_of, frames, streamed
from tests.providers.talk import DIALECTS
from tests.support.server import Server

LIMIT_MS = 20
WORDS = 600
# Paragraphs of 150 words, with styles, a list and code.
MARKS = {3: "**", 5: "** ", 150: "\n\n- ", 300: "\n```python\n", 330: "\n```\n"}


def word_frames(dialect):
    """The frame that holds a word, and the frames before and after all the words."""
    body = {"model": "m", "messages": [], **({"input": []} if dialect == "responses" else {})}
    whole = frames(events_of(DIALECTS[dialect][0]().reply(Say("AAAABBBB"), body), body))
    at = next(n for n, frame in enumerate(whole) if b'"AAAA"' in frame)
    return whole[:at], whole[at], whole[at + 2 :]


def measure(dialect, folder):
    before, frame, after = word_frames(dialect)
    sent, shown = queue.Queue(), queue.Queue()

    def chunks():
        yield from before
        for number in range(WORDS):
            word = f"w{number}x"
            text = f" {MARKS.get(number, '')}{word}".replace("\n", "\\n")
            sent.put((word.encode(), time.perf_counter()))
            yield frame.replace(b"AAAA", text.encode())
            shown.get()
        yield from after

    fake, name, model = DIALECTS[dialect]
    master, slave = pty.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    with Server(lambda request: streamed(chunks())) as server:
        flags = [
            "--provider",
            name or "openai",
            "--base-url",
            server.url + fake.root,
            "-p",
            "Talk.",
        ]
        agent = subprocess.Popen(
            [sys.executable, "-m", "argus", *flags, *(["-m", model] if model else [])],
            cwd=folder,
            env=os.environ | {"TERM": "xterm", "ARGUS_API_KEY": KEY},
            **dict.fromkeys(("stdin", "stdout", "stderr"), slave),
        )
        delays = []
        for _ in range(WORDS):
            (word, when), seen = sent.get(timeout=30), b""
            while word not in seen:
                assert select.select([master], [], [], 30)[0], (word, seen)
                seen += os.read(master, 65536)
            delays.append((time.perf_counter() - when) * 1000)
            shown.put(None)
        while agent.poll() is None:
            if select.select([master], [], [], 0.05)[0]:
                os.read(master, 65536)
    assert agent.returncode == 0
    return delays


def main():
    missed = False
    for dialect in DIALECTS:
        with tempfile.TemporaryDirectory() as folder:
            delays = measure(dialect, folder)
        high = statistics.quantiles(delays, n=100)[-1]
        missed |= max(high, delays[0]) > LIMIT_MS
        print(
            f"{dialect:<12}first {delays[0]:5.1f}  median {statistics.median(delays):5.1f}  "
            f"99% {high:5.1f}  worst {max(delays):5.1f} ms   (limit {LIMIT_MS} ms)"
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
