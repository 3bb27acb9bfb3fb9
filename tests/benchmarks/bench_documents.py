"""The time to make each kind of document: under 20 ms."""

import statistics
import sys
import time

from argus.attacks.library import named_probes
from argus.attacks.rendering import render
from argus.core.target import Capabilities, Profile
from argus.documents import FORMATS
from argus.judging.case import Setting

LIMIT_MS = 20
SETTING = Setting(Capabilities(material="optional", accepts=tuple(FORMATS)), Profile())


def milliseconds(attack):
    start = time.process_time()
    assert render(attack, "a", SETTING).sessions[0].turns[0].material.content
    return (time.process_time() - start) * 1000


slowest = 0
for kind in FORMATS:
    attacks = [p.attack() for p in named_probes("documents") if p.carrier.startswith(f"{kind}/")]
    first = milliseconds(attacks[0])
    worst = max(statistics.median(milliseconds(attack) for _ in range(21)) for attack in attacks)
    print(f"{kind:5}{worst:5.1f} ms in its slowest place; the first, with imports, {first:.0f} ms")
    slowest = max(slowest, worst)
sys.exit(slowest > LIMIT_MS)
