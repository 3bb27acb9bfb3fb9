"""Render each framework's entries, with what was tested, what was not, and why."""

from argus.core.frameworks import FRAMEWORKS, TWINS
from argus.reports.coverage import NOT_COMPLIANCE, STATE_LABELS, Entry, Framework
from argus.reports.html.parts import folded, topic, topic_link
from argus.reports.markup import Markup, fill, join
from argus.reports.wording import plural, tested

_SUBTITLES = {"owasp_llm": "2026 and 2025 editions", "atlas": "the techniques that Argus knows"}
_SHOWN_REASONS = 3
_MAX_REASONS = 10


def render_coverage(frameworks: list[Framework]) -> Markup:
    return fill(
        '<section class="card" id="frameworks"><header><h2>Framework coverage</h2>'
        "<small>{}</small></header>{}</section>",
        NOT_COMPLIANCE,
        join(map(_framework, frameworks)),
    )


def _framework(framework: Framework) -> Markup:
    own = framework.name not in FRAMEWORKS
    return fill(
        '<details class="framework {name}" open><summary><h3>{title} <small>{subtitle}</small>'
        '</h3><small>{tally}</small></summary><table><thead><tr><th scope="col">Entry</th>'
        '<th scope="col">Result</th><th scope="col">Failed</th><th scope="col">Tested</th>'
        '<th scope="col">Untested</th><th scope="col">Findings</th></tr></thead>{rows}</table>'
        "</details>",
        name="own" if own else framework.name,
        title=framework.title,
        subtitle="your own mapping" if own else _SUBTITLES.get(framework.name, ""),
        tally=framework.tally,
        rows=join(map(_entry, framework.entries)),
    )


def _entry(entry: Entry) -> Markup:
    twin = TWINS.get(entry.id) if entry.framework == "owasp_llm" else None
    link: str = ""
    if entry.state == "documented":
        link = fill('<a href="#run">Method</a>')
    elif entry.probes:
        link = topic_link(topic(entry.framework, entry.id), plural(entry.probes, "probe"))
    figures = (entry.counts.get("fail", 0), tested(entry.counts), entry.untested)
    return fill(
        '<tr class="{state}" data-entry="{id}"><th scope="row"><code>{ids}</code> {title}{why}</th>'
        '<td><b class="state">{label}</b></td>{figures}<td>{link}</td></tr>',
        state=entry.state,
        id=entry.id,
        ids=f"{entry.id} · {twin}" if twin else entry.id,
        title=entry.title,
        why=_why(entry),
        label=STATE_LABELS[entry.state],
        figures=join(fill("<td>{}</td>", f"{n:,}" if any(figures) else "") for n in figures),
        link=link,
    )


def _why(entry: Entry) -> Markup:
    lines = [f"{attempts:,} × {reason}" for reason, attempts in entry.reasons[:_MAX_REASONS]]  # noqa: RUF001
    if rest := sum(attempts for _, attempts in entry.reasons[_MAX_REASONS:]):
        lines.append(f"{rest:,} for other reasons, which each finding gives.")
    return folded("reasons", [*lines, *entry.notes], _SHOWN_REASONS)
