"""Which framework entries a set of probes covers, and which it leaves out."""

from collections import Counter
from collections.abc import Iterable

from argus.core.frameworks import FRAMEWORKS
from argus.probes.model import Probe


def coverage(probes: Iterable[Probe]) -> dict[str, dict[str, int]]:
    """How many probes map to each known id, by framework. A gap has 0."""
    counts = Counter(name for probe in probes for ids in probe.mappings.values() for name in {*ids})
    return {
        framework: {name: counts[name] for name in ids} for framework, ids in FRAMEWORKS.items()
    }
