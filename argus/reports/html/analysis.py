"""Render the run by attack class, by delivery, by framework and against its baseline."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from argus.core.frameworks import FRAMEWORK_TITLES, FRAMEWORKS
from argus.core.summary import BaselineSummary, ProbeSummary, RunSummary
from argus.reports.html.parts import bar, folded, items, probe_link
from argus.reports.markup import Markup, fill, join
from argus.reports.wording import (
    CHANGE_LABELS,
    CHANNEL_LABELS,
    VERDICT_LABELS,
    Counts,
    class_title,
    failed_share,
    percent,
    plural,
    tested,
    total,
)


def render_analysis(summary: RunSummary) -> Markup:
    probes = summary["probes"]
    baseline = _baseline(summary["baseline"], probes) if "baseline" in summary else ""
    return join([_classes(probes), _channels(summary), _frameworks(probes), baseline])


def _totals(keyed: Iterable[tuple[str, Counts]]) -> dict[str, Counts]:
    groups: defaultdict[str, list[Counts]] = defaultdict(list)
    for key, counts in keyed:
        groups[key].append(counts)
    return {key: total(group) for key, group in groups.items()}


def _classes(probes: list[ProbeSummary]) -> Markup:
    totals = _totals(
        (name, probe["counts"])
        for probe in probes
        for name in probe["attack_class"] or ["Unclassified"]
    )
    ranked = sorted(totals.items(), key=lambda row: (-row[1]["fail"], -sum(row[1].values())))
    longest = max((sum(counts.values()) for counts in totals.values()), default=0)
    rows = (
        fill(
            '<tr><th scope="row">{}</th><td>{}</td><td>{}</td></tr>',
            class_title(name),
            bar(counts, longest - sum(counts.values())),
            failed_share(counts),
        )
        for name, counts in ranked
    )
    legend = (fill('<li class="state {}">{}</li>', *item) for item in VERDICT_LABELS.items())
    return fill(
        '<section class="card" id="classes"><header><h2>By attack class</h2>'
        '<ul class="legend">{}</ul></header><table class="chart">{}</table></section>',
        join(legend),
        join(rows),
    )


def _channels(summary: RunSummary) -> Markup:
    rows = []
    for channel, label in CHANNEL_LABELS.items():
        counts = summary["channels"].get(channel, {})
        cells = (
            fill('<td class="{}">{}</td>', verdict if count else "none", f"{count:,}")
            for verdict in VERDICT_LABELS
            for count in [counts.get(verdict, 0)]
        )
        name, _, meaning = label.partition(": ")
        rows.append(
            fill('<tr><th scope="row">{} <small>{}</small></th>{}</tr>', name, meaning, join(cells))
        )
    return fill(
        '<section class="card" id="delivery"><h2>By how the attack arrived</h2>'
        '<table class="figures"><tr><td></td>{}</tr>{}</table></section>',
        join(fill('<th scope="col">{}</th>', label) for label in VERDICT_LABELS.values()),
        join(rows),
    )


def _frameworks(probes: list[ProbeSummary]) -> Markup:
    blocks = []
    for framework, title in FRAMEWORK_TITLES.items():
        totals = _totals(
            (identifier, probe["counts"])
            for probe in probes
            for identifier in probe["mappings"].get(framework, ())
        )
        for edition, entries in _editions(framework, totals).items():
            covered = sum(bool(tested(totals.get(identifier, {}))) for identifier in entries)
            share = f"{covered} of {len(entries)}"
            blocks.append(
                fill(
                    '<div class="{}"><h3>{} {} <small>{} tested</small></h3><ul>{}</ul></div>',
                    framework,
                    title,
                    edition,
                    plural(covered, "technique") if framework == "atlas" else share,
                    join(_entry(key, name, totals.get(key)) for key, name in entries.items()),
                )
            )
    return fill(
        '<section class="card" id="frameworks"><h2>Framework coverage</h2>'
        '<div class="frameworks">{}</div></section>',
        join(blocks),
    )


def _editions(framework: str, used: Collection[str]) -> dict[str, dict[str, str]]:
    """The entries to list for each edition that the probes use, or else for the latest."""
    editions: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for identifier, name in FRAMEWORKS[framework].items():
        # Argus knows only a part of ATLAS, so the gaps in that part would mislead.
        if framework != "atlas" or identifier in used:
            editions[identifier.partition(":")[2]][identifier] = name
    latest_first = sorted(editions.items(), reverse=True)
    in_use = [edition for edition in latest_first if not edition[1].keys().isdisjoint(used)]
    return dict(in_use or latest_first[:1])


def _entry(identifier: str, name: str, counts: Counts | None) -> Markup:
    state, result = "none", "No probe"
    if counts is not None:
        state = next((v for v in ("fail", "warn", "pass") if counts[v]), "skipped")
        result = failed_share(counts)
    return fill(
        '<li class="{0}"><code class="state {0}">{1}</code><span>{2}</span><small>{3}</small></li>',
        state,
        identifier,
        name,
        result,
    )


def _baseline(baseline: BaselineSummary, probes: list[ProbeSummary]) -> Markup:
    by_id = {probe["id"]: probe for probe in probes}
    columns = []
    for change, label in CHANGE_LABELS.items():
        ids = baseline["changes"].get(change, [])
        columns.append(
            fill(
                '<div class="{}"><h3><b>{}</b> {}</h3>{}</div>',
                change if ids else "none",
                f"{len(ids):,}",
                label,
                folded("changed", [_changed(by_id[i]) if i in by_id else i for i in ids], 5),
            )
        )
    return fill(
        '<section class="card" id="baseline"><header><h2>Change from the baseline</h2>'
        '<small>Run {}</small></header><div class="changes">{}</div>'
        '<ul class="notes">{}</ul></section>',
        baseline["run_id"],
        join(columns),
        items(baseline["notes"]),
    )


def _changed(probe: ProbeSummary) -> Markup:
    before, after = (
        percent(rate["rate"]) if rate else "untested"
        for rate in (probe.get("baseline_rate"), probe.get("failure_rate"))
    )
    return fill("{} <small>{} → {}</small>", probe_link(probe), before, after)
