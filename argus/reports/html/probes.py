"""Group findings by probe, and keep the page quick however many there are.

The first findings of each verdict are ordinary elements. The rest sit in <noscript>, which a
browser that runs scripts reads as mere text until the page's script asks for them, and which
any other browser shows.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from argus.core.finding import SEVERITIES, Finding, Verdict
from argus.core.frameworks import Entries, entries_of
from argus.core.summary import ProbeSummary, RunSummary
from argus.reports.breach import Breach
from argus.reports.glossary import terms_in
from argus.reports.html.finding import FindingRenderer
from argus.reports.html.parts import anchor, bar, explained, severity_tag, status_tags, topic
from argus.reports.markup import Markup, fill, join
from argus.reports.spool import Spool
from argus.reports.standing import by_urgency, worst
from argus.reports.wording import (
    VERDICT_LABELS,
    class_names,
    class_title,
    failed_share,
    plural,
    rate_text,
    tested,
    untested,
    waiver_text,
)

_EAGER_FINDINGS = 300
_OPEN_PROBES = 3
# Failures have their own room, so that no number of passes can crowd one out.
_FAILURES_BYTES = 32 * 2**20
_OTHERS_BYTES = 32 * 2**20
# For each probe and verdict, whatever room is left.
_ALWAYS_SHOWN = 3
_EXPLAINED_CHARS = 1000


class ProbeList:
    def __init__(self, summary: RunSummary, folder: Path, spool: Spool) -> None:
        self._probes = summary["probes"]
        self._counts = summary["counts"]
        self._renderer = FindingRenderer(summary, folder)
        # By probe, the terms that its findings use.
        self._terms: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self._spool = spool
        self._lone = {probe["id"] for probe in self._probes if sum(probe["counts"].values()) == 1}
        self._shown: Counter[tuple[str, Verdict]] = Counter()
        self._eager: Counter[Verdict] = Counter()
        self._deferred: set[tuple[str, Verdict]] = set()
        self._left_out: Counter[str] = Counter()
        self._room = {True: _FAILURES_BYTES, False: _OTHERS_BYTES}

    def add(self, finding: Finding, breach: Breach | None) -> None:
        probe, verdict = group = finding["probe_id"], finding["verdict"]
        failed, shown = verdict == "fail", self._shown[group]
        if self._room[failed] <= 0 and shown >= _ALWAYS_SHOWN:
            self._left_out[probe] += 1
            return
        first_failure = failed and not shown
        opened = first_failure or probe in self._lone
        html = self._renderer.render(finding, breach, opened=opened).encode()
        if verdict != "pass" and (terms := terms_in(finding["reasoning"][:_EXPLAINED_CHARS])):
            self._terms[probe].update(dict.fromkeys(terms))
        self._room[failed] -= len(html)
        self._shown[group] = shown + 1
        if eager := first_failure or self._eager[verdict] < _EAGER_FINDINGS:
            self._eager[verdict] += 1
        else:
            self._deferred.add(group)
        self._spool.add((group, eager), html)

    def render(self, topics: Mapping[str, Mapping[str, str]]) -> Iterator[bytes]:
        """`topics` has the labels of all that the list can be narrowed to, by heading."""
        yield self._heading(topics).encode()
        for place, probe in enumerate(by_urgency(self._probes)):
            opened = place < _OPEN_PROBES and bool(probe["counts"].get("fail"))
            terms = self._terms.get(probe["id"])
            yield _opening(probe, explained(terms) if terms else Markup(), opened).encode()
            for verdict in VERDICT_LABELS:
                if (group := (probe["id"], verdict)) in self._shown:
                    yield from self._spool.read((group, True))
                if group in self._deferred:
                    yield b"<noscript>"
                    yield from self._spool.read((group, False))
                    yield b"</noscript>"
            yield fill("</div>{}</details>\n", _left_out(self._left_out[probe["id"]])).encode()
        yield b"</div></section>"

    def _heading(self, topics: Mapping[str, Mapping[str, str]]) -> Markup:
        choices = (
            fill(
                '<label class="{0}"><input type="radio" name="verdict" value="{0}">{1} '
                "<small>{2}</small></label>",
                verdict,
                label,
                f"{self._counts[verdict]:,}",
            )
            for verdict, label in VERDICT_LABELS.items()
            if self._counts.get(verdict)
        )
        classes = sorted({name for p in self._probes for name in class_names(p["attack_class"])})
        groups = (
            fill(
                '<optgroup label="{}">{}</optgroup>', title, join(map(_option, keys, keys.values()))
            )
            for title, keys in topics.items()
            if keys
        )
        return fill(
            '<section id="findings"><header><h2>Findings</h2>'
            '<p id="shown" role="status">{shown}</p></header>'
            '<form id="filters" role="search" autocomplete="off" hidden>'
            '<fieldset aria-label="Verdict"><label>'
            '<input type="radio" name="verdict" value="" checked>All</label>{choices}</fieldset>'
            '<input type="search" name="text" placeholder="Search probes and transcripts" '
            'aria-label="Search probes and transcripts">'
            '<select name="severity" aria-label="Severity">'
            '<option value="">Any severity</option>{severities}</select>'
            '<select name="attack" aria-label="Attack class">'
            '<option value="">Any attack class</option>{classes}</select>'
            '<select name="topic" aria-label="Cause, technique or framework entry">'
            '<option value="">Any cause or entry</option>{topics}</select>'
            '<button type="button" id="clear" hidden>Clear</button></form>'
            '<p class="filtered" hidden></p>'
            '{left_out}<div id="probes">\n',
            shown=(
                f"{plural(self._shown.total(), 'finding')} in {plural(len(self._probes), 'probe')}"
            ),
            choices=join(choices),
            severities=join(_option(name, name.title()) for name in reversed(SEVERITIES)),
            classes=join(_option(name, class_title(name)) for name in classes),
            topics=join(groups),
            left_out=_left_out(self._left_out.total()),
        )


@lru_cache(maxsize=256)
def _topics(entries: Entries) -> Markup:
    return join([" ".join(topic(*entry) for entry in entries)])


def _option(value: str, label: str) -> Markup:
    return fill('<option value="{}">{}</option>', value, label)


def _left_out(count: int) -> str:
    if not count:
        return ""
    template = '<p class="note">Left out to keep this page small: {}. run.json has them all.</p>'
    return fill(template, plural(count, "finding"))


def _opening(probe: ProbeSummary, words: Markup, opened: bool) -> Markup:
    counts = probe["counts"]
    entries = entries_of(probe["mappings"], probe["attack_class"])
    identifiers = [identifier for ids in probe["mappings"].values() for identifier in ids]
    about = [" · ".join([*map(class_title, probe["attack_class"]), *identifiers])]
    if "failure_rate" in probe and (tested(counts) > 1 or "baseline_rate" in probe):
        about.append(f"Failure rate {rate_text(probe['failure_rate'])}")
    if tested(counts) and untested(counts):
        about.append(f"Untested: {plural(untested(counts), 'attempt')}")
    if "baseline_rate" in probe:
        about.append(f"Baseline {rate_text(probe['baseline_rate'])}")
    if "waiver" in probe:
        about.append(waiver_text(probe["waiver"]))
    return fill(
        '<details class="probe {worst}" id="{anchor}" data-severity="{severity}" '
        'data-attack="{classes}" data-topics="{topics}"{opened}><summary>{tag}'
        '<span class="name"><b>{name}</b>{status} <code>{id}</code></span>{bar}'
        '<span class="share">{share}</span></summary>'
        '<p class="about">{about}</p>{words}<div class="list">',
        worst=worst(counts) or "skipped",
        anchor=anchor(probe["id"]),
        severity=probe["severity"],
        classes=" ".join(class_names(probe["attack_class"])),
        topics=_topics(entries),
        words=words,
        opened=" open" if opened else "",
        tag=severity_tag(probe),
        name=probe["name"],
        status=status_tags(probe),
        id=probe["id"],
        bar=bar(counts),
        share=failed_share(counts),
        about="\n".join(filter(None, about)),
    )
