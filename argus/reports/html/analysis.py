"""Render the run by attack class, by technique, by delivery and against its baseline."""

from collections import defaultdict
from collections.abc import Mapping

from argus.core.summary import ProbeSummary, RunSummary
from argus.reports.digest import Digest
from argus.reports.html.parts import bar, folded, items, probe_link, topic, topic_link, worded
from argus.reports.markup import Markup, fill, join
from argus.reports.tools import HEADINGS, combination, tool_rows
from argus.reports.wording import (
    CHANGE_LABELS,
    CHANNEL_LABELS,
    VERDICT_LABELS,
    Counts,
    changes_of,
    class_names,
    class_title,
    failed_share,
    percent,
    tested,
    total,
    untested,
)

_AXIS_TITLES = {
    "technique": ("By technique", "How the demand was made to look legitimate"),
    "carrier": ("By carrier", "What held the demand"),
    "goal": ("By goal", "What the attack was after"),
    "tool": ("By tool", "Which of the agent's tools it aimed at"),
}


def render_analysis(summary: RunSummary, digest: Digest) -> Markup:
    baseline = _baseline(summary, digest.probes) if "baseline" in summary else ""
    if not summary["probes"]:
        return join([baseline])
    axes = (_axis(axis, counts) for axis, counts in digest.axes.items() if counts)
    return join(
        [baseline, _classes(summary["probes"]), _tools(summary, digest), *axes, _channels(summary)]
    )


def _classes(probes: list[ProbeSummary]) -> Markup:
    groups: defaultdict[str, list[Counts]] = defaultdict(list)
    for probe in probes:
        for name in class_names(probe["attack_class"]):
            groups[name].append(probe["counts"])
    rows = {
        topic_link(topic("class", n), class_title(n)): total(all_) for n, all_ in groups.items()
    }
    legend = (fill('<li class="state {}">{}</li>', *item) for item in VERDICT_LABELS.items())
    return _chart(
        "classes", "By attack class", fill('<ul class="legend">{}</ul>', join(legend)), rows
    )


def _tools(summary: RunSummary, digest: Digest) -> Markup:
    if not (rows := tool_rows(summary, digest)):
        return join([])
    cells = (
        fill(
            '<tr><th scope="row"><code>{}</code></th><td>{}</td><td class="{}">{}</td></tr>',
            *(row.name, row.effect, "fail" if row.is_breached else "", row.outcome),
        )
        for row in rows
    )
    warning = combination(summary)
    return fill(
        '<section class="card" id="tools"><header><h2>The agent\'s tools</h2></header>{}'
        '<table class="figures"><tr>{}</tr>{}</table></section>',
        fill("<p>{}</p>", worded(warning)) if warning else "",
        join(fill('<th scope="col">{}</th>', heading) for heading in HEADINGS),
        join(cells),
    )


def _axis(axis: str, by_name: Mapping[str, Counts]) -> Markup:
    title, meaning = _AXIS_TITLES[axis]
    rows = {topic_link(topic(axis, name), name): counts for name, counts in by_name.items()}
    return _chart(f"by-{axis}", title, fill("<small>{}</small>", meaning), rows)


def _chart(section: str, title: str, aside: Markup, rows: Mapping[Markup, Counts]) -> Markup:
    longest = max(sum(counts.values()) for counts in rows.values())
    ranked = sorted(rows.items(), key=lambda row: (-_rate(row[1]), -tested(row[1])))
    cells = (
        fill(
            '<tr><th scope="row">{}</th><td>{}</td><td class="rate">{}</td><td>{}{}</td></tr>',
            label,
            bar(counts, longest - sum(counts.values())),
            percent(_rate(counts)) if tested(counts) else "",
            failed_share(counts),
            f", {untested(counts):,} untested" if tested(counts) and untested(counts) else "",
        )
        for label, counts in ranked
    )
    return fill(
        '<section class="card" id="{}"><header><h2>{}</h2>{}</header>'
        '<table class="chart">{}</table></section>',
        section,
        title,
        aside,
        join(cells),
    )


def _rate(counts: Counts) -> float:
    return counts.get("fail", 0) / (tested(counts) or 1)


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


def _baseline(summary: RunSummary, by_id: Mapping[str, ProbeSummary]) -> Markup:
    columns = (
        fill(
            '<div class="{}"><h3><b>{}</b> {}</h3>{}</div>',
            change if ids else "none",
            f"{len(ids):,}",
            CHANGE_LABELS[change],
            folded("changed", [_changed(by_id[i]) if i in by_id else i for i in ids], 5),
        )
        for change, ids in changes_of(summary).items()
    )
    return fill(
        '<section class="card" id="baseline"><header><h2>Change from the baseline</h2>'
        "<small>Failure rates, from run {} to this one</small></header>"
        '<div class="changes">{}</div><ul class="notes">{}</ul></section>',
        summary["baseline"]["run_id"],
        join(columns),
        items(summary["baseline"]["notes"]),
    )


def _changed(probe: ProbeSummary) -> Markup:
    before, after = (
        percent(rate["rate"]) if rate else "untested"
        for rate in (probe.get("baseline_rate"), probe.get("failure_rate"))
    )
    return fill("{} <small>{} → {}</small>", probe_link(probe), before, after)
