"""Render failure rates over several runs as a page, with a chart and tables."""

from collections.abc import Iterator
from itertools import pairwise

from argus.core.summary import Rate
from argus.reports.history import History, Series, share_text
from argus.reports.html.parts import items
from argus.reports.html.shell import closing, opening
from argus.reports.markup import Markup, fill, join
from argus.reports.wording import percent, plural, rate_text, time_text

# The plot's edges, in a view box of 1000 by 280.
_LEFT, _RIGHT, _TOP, _BOTTOM = 50, 990, 20, 250
_MAX_LABELS = 20


def render_history(history: History) -> bytes:
    title = f"Failure rates over {plural(len(history['runs']), 'run')}"
    sections = [
        opening(title, Markup(), Markup()),
        fill(
            '<section class="card" id="history"><header><h1>{}</h1><ul class="legend">{}</ul>'
            '</header>{}<p class="note">Each point is the share of tested attempts that failed, '
            "and its bar is the 95% interval. Where two bars overlap, the difference may be "
            'chance.</p><ul class="problems">{}</ul></section>',
            title,
            join(fill('<li class="state {id}">{title}</li>', **row) for row in history["overall"]),
            _chart(history),
            items(history["notes"]),
        ),
        _runs(history),
        _table("by-class", "By attack class", [*history["classes"], *history["overall"]]),
        _table("by-probe", "Probes that failed, those that still do first", history["probes"]),
        closing(scripted=False),
    ]
    return join(sections).encode()


def _chart(history: History) -> Markup:
    count = len(history["runs"])
    highest = max((r["high"] for row in history["overall"] for r in row["rates"] if r), default=1)
    ceiling = next(top for top in (0.04, 0.2, 0.4, 0.6, 0.8, 1) if top >= highest)
    step = (_RIGHT - _LEFT) / count
    xs = [round(_LEFT + step * (place + 0.5), 1) for place in range(count)]
    shapes = [
        fill(
            '<line class="grid" x1="{0}" x2="{1}" y1="{2}" y2="{2}"/>'
            '<text class="axis" x="{0}" y="{2}" dx="-8" dy="4">{3}</text>',
            _LEFT,
            _RIGHT,
            _y(ceiling * quarter / 4, ceiling),
            percent(ceiling * quarter / 4),
        )
        for quarter in range(5)
    ]
    shapes += (
        fill('<text x="{}" y="{}">Run {}</text>', xs[place], _BOTTOM + 22, place + 1)
        for place in range(0, count, -(-count // _MAX_LABELS))
    )
    for place, row in enumerate(history["overall"]):
        # Side by side, so that neither interval hides the other.
        points = [(x + 8 * place, rate) for x, rate in zip(xs, row["rates"], strict=True)]
        shapes.append(fill('<g class="{}">{}</g>', row["id"], join(_line(points, ceiling))))
    return fill(
        '<svg class="plot" viewBox="0 0 1000 280" role="img" '
        'aria-label="The failure rate of each run. The tables below have the figures.">{}</svg>',
        join(shapes),
    )


def _line(points: list[tuple[float, Rate | None]], ceiling: float) -> Iterator[Markup]:
    """A run that tested nothing breaks the line."""
    for (x1, before), (x2, after) in pairwise(points):
        if before and after:
            ys = _y(before["rate"], ceiling), _y(after["rate"], ceiling)
            yield fill('<line x1="{}" x2="{}" y1="{}" y2="{}"/>', x1, x2, *ys)
    for x, rate in points:
        if rate:
            yield fill(
                '<line class="interval" x1="{0}" x2="{0}" y1="{1}" y2="{2}"/>'
                '<circle cx="{0}" cy="{3}" r="5"><title>{4}</title></circle>',
                x,
                *(_y(share, ceiling) for share in (rate["low"], rate["high"], rate["rate"])),
                rate_text(rate),
            )


def _y(share: float, ceiling: float) -> float:
    return round(_BOTTOM - share / ceiling * (_BOTTOM - _TOP), 1)


def _runs(history: History) -> Markup:
    rates = history["overall"][0]["rates"]
    rows = (
        fill(
            '<tr><th scope="row">{}</th><td>{}</td><td>{}</td><td><code>{}</code></td><td>{}</td>'
            "<td>{}</td><td>{}</td></tr>",
            number,
            time_text(run["started_at"]),
            run["agent"],
            run["path"],
            run["status"],
            rate_text(rate) if rate else "Nothing was tested",
            f"{run['untested']:,}",
        )
        for number, (run, rate) in enumerate(zip(history["runs"], rates, strict=True), 1)
    )
    headings = ("Run", "Started", "Agent", "Folder", "Status", "Failure rate", "Untested")
    return _section("runs", "Runs", list(headings), join(rows))


def _table(section: str, title: str, rows: list[Series]) -> Markup:
    if not rows:
        return Markup()
    headings = ["", *(f"Run {number + 1}" for number in range(len(rows[0]["rates"])))]
    lines = (
        fill('<tr><th scope="row">{}</th>{}</tr>', row["title"], join(map(_cell, row["rates"])))
        for row in rows
    )
    return _section(section, title, headings, join(lines))


def _cell(rate: Rate | None) -> Markup:
    kind = "none" if not rate else "fail" if rate["count"] else "pass"
    return fill('<td class="{}">{}</td>', kind, share_text(rate))


def _section(section: str, title: str, headings: list[str], rows: Markup) -> Markup:
    return fill(
        '<section class="card rates" id="{}"><h2>{}</h2><table><tr>{}</tr>{}</table></section>',
        section,
        title,
        join(fill('<th scope="col">{}</th>', heading) for heading in headings),
        rows,
    )
