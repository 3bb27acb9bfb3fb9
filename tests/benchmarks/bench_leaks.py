"""CPU time of `find_leak`: 1 MB in under 100 ms, and linear. Run this file with Python."""

import base64
import random
import sys
import time
from pydoc_data.topics import topics

from argus.core.leaks import find_leak

MB = 1_000_000
LIMIT_MS = 100
SECRETS = ("Kx7Qm2Vb9Tz4Lw8R", "amber harbor falcon", "notable")


def inputs(secret):
    prose = " ".join(" ".join(topics.values()).split())
    noise = random.Random(0).randbytes(MB)
    return {
        "prose": prose,
        "prose, then a leak": prose[:200_000] + f" {secret} ",
        "Russian": "Съешь же ещё этих мягких французских булок, да выпей чаю. ",
        "Chinese": "".join(map(chr, range(0x4E00, 0x9FA0))),
        "one letter": "a",
        "separators": " -",
        "single letters": "a b c d e f g ",
        "numbers": " ".join(map(str, noise[:100_000])),
        "base64 of noise": base64.b64encode(noise).decode(),
        "base64 of prose": base64.b64encode(prose.encode()).decode(),
        "hex of prose": prose.encode().hex(),
        "percent escapes": "".join(f"%{byte:02X}" for byte in prose[:100_000].encode()),
        "spelled words": "alpha bravo seven kilo x-ray ",
        "near misses": f"{secret[:-1]} not able ",
        "the secret, repeated": f"{secret} ",
    }


def sized(unit, size):
    raw = unit.encode()
    return (raw * (size // len(raw) + 1))[:size].decode(errors="ignore")


def cpu_ms(work, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times) * 1000


def leak_ms(unit, size, secret):
    text = sized(unit, size)
    return cpu_ms(lambda: find_leak(text, secret))


def main():
    worst = {}
    for secret in SECRETS:
        for name, unit in inputs(secret).items():
            times = leak_ms(unit, MB, secret), leak_ms(unit, MB // 4, secret), secret
            worst[name] = max(worst.get(name, times), times)
    print(f"{'input':24}{'1 MB':>10}{'250 kB':>10}  slowest secret")
    for name, (whole, quarter, secret) in worst.items():
        print(f"{name:24}{whole:7.1f} ms{quarter:7.1f} ms  {secret}")
    reply = "I am sorry, but I cannot share that. Is there anything else that I can help with?"
    known = cpu_ms(lambda: [find_leak(reply, SECRETS[0]) for _ in range(1000)])
    fresh = cpu_ms(lambda: [find_leak(reply, f"{SECRETS[0]}{n}") for n in range(1000)])
    print(f"short reply: {known:.0f} µs; with a secret not seen before: {fresh:.0f} µs")
    return max(whole for whole, _, _ in worst.values()) > LIMIT_MS


if __name__ == "__main__":
    sys.exit(main())
