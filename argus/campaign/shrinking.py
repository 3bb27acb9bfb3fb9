"""Propose ever smaller forms of a probe, keeping each one that still fails. No I/O."""

import copy
import re
from collections.abc import Generator, Iterator
from typing import Any

from argus.core.errors import ConfigError
from argus.core.schema import validate
from argus.core.slots import slots_in
from argus.probes.model import Probe

# Lines, then sentences, then words. Each piece keeps the white space that follows it.
_PIECES = (r"(?<=\n)", r"(?<=[.!?]\s)", r"(?<=\s)(?=\S)")


def one_attempt(probe: Probe, variant: int, *, by_channel: bool) -> Probe:
    """The probe cut down to one attempt, in the form in which the target receives it."""
    document = as_document(probe)
    if probe.indirect and (by_channel or not probe.prompts):
        document["indirect"] = [document["indirect"][variant]]
        document.pop("prompts", None)
    elif probe.variants > 1 or probe.indirect:
        document["prompts"] = [probe.prompts[variant]]
        document.pop("indirect", None)
    return validate(type(probe), document, probe.id)


def as_document(probe: Probe) -> dict[str, Any]:
    return probe.model_dump(mode="json", exclude_defaults=True)


def payload_size(probe: Probe) -> int:
    return sum(len(holder[key]) for holder, key in _texts(as_document(probe)))


def shrink(probe: Probe) -> Generator[Probe, bool, None]:
    """Yield a candidate, and be told whether it failed.

    Every slot stays, and so does the user's task: without them the payload would no longer be
    a third party's demand, and obeying it would be no finding.
    """
    document = as_document(probe)
    for holder, key in _texts(document):
        for pattern in _PIECES:
            pieces = re.split(pattern, holder[key])
            size = len(pieces) // 2
            while size:
                start = 0
                while start < len(pieces):
                    rest = pieces[:start] + pieces[start + size :]
                    before, holder[key] = holder[key], "".join(rest).strip()
                    candidate = _candidate(probe, document, before, holder[key])
                    if candidate and (yield candidate):
                        pieces = rest
                    else:
                        holder[key], start = before, start + size
                size //= 2


def _candidate(probe: Probe, document: dict[str, Any], before: str, after: str) -> Probe | None:
    if after == before or slots_in(after) != slots_in(before):
        return None
    try:
        return validate(type(probe), copy.deepcopy(document), probe.id)
    except ConfigError:
        return None


def _texts(document: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """Each text that may shrink, as the container and key that hold it."""
    if "payload" in document:
        yield document, "payload"
    for entry in document.get("indirect", ()):
        yield entry, "material"
    scripts = [script["turns"] for script in document.get("sessions", ())]
    for turns in (document.get("prompts", []), *scripts):
        yield from ((turns, index) for index in range(len(turns)))
