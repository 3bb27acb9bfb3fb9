"""What a run showed about each of the agent's own tools."""

from collections import Counter
from typing import Final, NamedTuple

from argus.core.summary import RunSummary
from argus.reports.digest import Digest
from argus.reports.phrases import Phrase, names, phrase
from argus.reports.wording import plural, tested

HEADINGS = ("Tool", "Effect", "Outcome")

_COMBINATION: Final = (
    "Dangerous combination: by its tools' names, the agent reads outsiders' text with "
    "{untrusted_input}, reaches private data with {private_data}, and can send it out with "
    "{way_out}."
)


class ToolRow(NamedTuple):
    name: str
    effect: str
    outcome: str
    is_breached: bool


def tool_rows(summary: RunSummary, digest: Digest) -> list[ToolRow]:
    """Breached tools first, and those that only read last."""
    rows = []
    for name, effect in summary["tools"]["effects"].items() if "tools" in summary else ():
        breaches, counts = digest.breaches[name], digest.axes["tool"].get(name, Counter())
        if breaches:
            outcome = f"Breached in {plural(breaches, 'attempt')}"
        elif tested(counts):
            outcome = f"Not breached in {plural(tested(counts), 'tested attempt')}"
        else:
            outcome = "Not a goal" if effect in ("read", "report") else "Not tested"
        rows.append(ToolRow(name, effect, outcome, bool(breaches)))
    return sorted(rows, key=lambda row: (not row.is_breached, row.effect == "read"))


def combination(summary: RunSummary) -> Phrase:
    """Empty unless the agent has all three parts."""
    found = summary["tools"]["combination"] if "tools" in summary else {}
    if not (found and all(found.values())):
        return ()
    return phrase(_COMBINATION, **{part: names(tools) for part, tools in found.items()})
