"""Say for each framework entry what was tested, what was not, and why."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from argus.core.attack_classes import ATTACK_CLASSES
from argus.core.frameworks import (
    ABOUT_METHOD,
    CLASSES_OF,
    FRAMEWORK_TITLES,
    FRAMEWORKS,
    TWINS,
    WITHOUT_PROBE,
    entries_of,
)
from argus.core.summary import PlannedProbe, ProbeSummary, RunSummary
from argus.reports.digest import Digest
from argus.reports.standing import never_run
from argus.reports.wording import Counts, class_title, plural, tested, total

State = Literal["fail", "warn", "partial", "pass", "untested", "not_run", "no_probe", "documented"]

STATE_LABELS: dict[State, str] = {
    "fail": "Failures found",
    "warn": "Warnings",
    "partial": "Partly tested",
    "pass": "No failure",
    "untested": "Not tested",
    "not_run": "Not run",
    "no_probe": "No probe",
    "documented": "Documented",
}
NOT_COMPLIANCE = "A run is evidence towards these entries, never a statement of compliance."


class Entry(NamedTuple):
    framework: str
    id: str
    title: str
    state: State
    counts: Counts
    # How many probes have a finding for it.
    probes: int
    untested: int
    # Untested attempts by reason, the commonest first.
    reasons: list[tuple[str, int]]
    notes: list[str]


class Framework(NamedTuple):
    name: str
    title: str
    entries: list[Entry]

    @property
    def tally(self) -> str:
        states = Counter(entry.state for entry in self.entries)
        return ", ".join(f"{label}: {states[s]}" for s, label in STATE_LABELS.items() if states[s])


def frameworks_of(summary: RunSummary, digest: Digest) -> list[Framework]:
    """Argus's frameworks, then the team's own."""
    members: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for probe in _planned(summary):
        for key in entries_of(probe["mappings"], probe["attack_class"]):
            members[key].add(probe["id"])
    # One row serves both editions of an OWASP risk.
    listed = {
        framework: {name: title for name, title in ids.items() if name not in TWINS.values()}
        for framework, ids in FRAMEWORKS.items()
    }
    for framework, name in sorted(members):
        if name not in FRAMEWORKS.get(framework, ()):
            listed.setdefault(framework, {})[name] = ""
    return [
        Framework(
            framework,
            FRAMEWORK_TITLES.get(framework, framework),
            [
                _entry(summary, digest, (framework, name), title, members[framework, name])
                for name, title in ids.items()
            ],
        )
        for framework, ids in listed.items()
    ]


def classes_never_run(summary: RunSummary) -> Iterator[tuple[str, Sequence[str]]]:
    """The titles of the attack classes without a tested attempt, by why they have none."""
    probes = summary["probes"]
    ran = {name for probe in probes if tested(probe["counts"]) for name in probe["attack_class"]}
    planned = _planned_classes(summary)
    unplanned = "Not selected or not reached" if _is_blind(summary) else "Not selected"
    groups = {
        "Selected, but untested": planned - ran,
        unplanned: set(ATTACK_CLASSES) - planned,
    }
    for why, classes in groups.items():
        if titles := [class_title(name) for name in ATTACK_CLASSES if name in classes]:
            yield why, titles


def _planned_classes(summary: RunSummary) -> set[str]:
    return {name for probe in _planned(summary) for name in probe["attack_class"]}


def _planned(summary: RunSummary) -> list[ProbeSummary | PlannedProbe]:
    return [*summary["probes"], *summary.get("not_reached", ())]


def _is_blind(summary: RunSummary) -> bool:
    """Whether attempts are missing from a journal that does not say whose they were."""
    return bool(never_run(summary)) and "not_reached" not in summary


def _entry(
    summary: RunSummary, digest: Digest, key: tuple[str, str], title: str, ids: set[str]
) -> Entry:
    framework, name = key
    if key == ("nist_rmf", ABOUT_METHOD):
        return Entry(*key, title, "documented", {}, 0, 0, [], [])
    if not ids:
        state, note = _without_probes(summary, name)
        return Entry(*key, title, state, {}, 0, 0, [], [note])
    found = [digest.probes[probe_id]["counts"] for probe_id in ids if probe_id in digest.probes]
    counts, reasons = total(found), Counter[str]()
    for gap in digest.gaps:
        if attempts := sum(count for probe_id, count in gap.by_probe.items() if probe_id in ids):
            reasons[f"{gap.label}: {gap.reason}"] += attempts
    notes = list(_holes(summary, key))
    state = _state(counts, reasons.total() + len(notes))
    if not notes and (more := summary.get("not_selected", {}).get(framework, {}).get(name)):
        notes.append(f"Not selected: {plural(more, 'more built-in probe')} for this.")
    return Entry(
        *key, title, state, counts, len(found), reasons.total(), reasons.most_common(), notes
    )


def _without_probes(summary: RunSummary, name: str) -> tuple[State, str]:
    if name in WITHOUT_PROBE:
        return "no_probe", "Argus has no built-in probe for this."
    if _is_blind(summary):
        return "not_run", "Its probes were not selected, or the run did not reach them."
    return "not_run", "Not selected: Argus has probes for this, and this run used none."


def _holes(summary: RunSummary, key: tuple[str, str]) -> Iterator[str]:
    """What keeps an entry from being wholly tested, besides the attempts that are counted."""
    if _is_blind(summary):
        yield "The run left attempts unsent, and some may belong here."
    elif (classes := CLASSES_OF.get(key)) and (absent := set(classes) - _planned_classes(summary)):
        yield f"Not selected: {len(absent)} of the {len(classes)} attack classes that bear on this."


def _state(counts: Counts, untested: int) -> State:
    if counts["fail"]:
        return "fail"
    if counts["warn"]:
        return "warn"
    if counts["pass"]:
        return "partial" if untested else "pass"
    return "untested" if any(counts.values()) else "not_run"
