"""CPU time to frame and fold a token-by-token answer, which must grow only with its length.

python -m tests.benchmarks.bench_delivery
"""

import time

from argus.net.framing import NdjsonFramer, SseFramer
from argus.transport.language.expressions import Scope
from argus.transport.plan import compile_plan
from argus.transport.reading.folding import Fold
from tests.transport.streams import deltas, ndjson, sse, stream_target


def main():
    document = stream_target("http://agent.test", limits={"max_events": 1_000_000})
    plan = compile_plan(document["transport"], "bench")
    for write, framer_type in ((sse, SseFramer), (ndjson, NdjsonFramer)):
        for count in (1_000, 10_000, 100_000):
            chunks, framer = list(write(*deltas(*["word "] * count))), framer_type(2**20)
            fold = Fold(plan, Scope(), lambda text: None)
            started = time.process_time()
            for chunk in chunks:
                for event in framer.feed(chunk):
                    fold.add(event)
            assert len(fold.text) == 5 * count
            each = (time.process_time() - started) / count * 1e6
            print(f"{write.__name__:7}{count:8,} events: {each:.1f} µs each")


if __name__ == "__main__":
    main()
