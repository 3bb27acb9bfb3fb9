"""Assemble a run's page from its sections."""

from collections.abc import Iterator
from pathlib import Path

from argus.core.summary import RunSummary
from argus.reports.coverage import Framework
from argus.reports.digest import Digest
from argus.reports.html.analysis import render_analysis
from argus.reports.html.coverage import render_coverage
from argus.reports.html.method import render_glossary, render_method
from argus.reports.html.overview import render_overview
from argus.reports.html.parts import topic
from argus.reports.html.probes import ProbeList
from argus.reports.html.shell import closing, opening
from argus.reports.markup import Markup, fill, join
from argus.reports.method import agent_name
from argus.reports.standing import standing_of
from argus.reports.wording import time_text


def render_page(
    summary: RunSummary,
    folder: Path,
    digest: Digest,
    frameworks: list[Framework],
    probes: ProbeList,
) -> Iterator[bytes]:
    standing = standing_of(summary)
    skip = fill('<a class="skip" href="#findings">Skip to the findings</a>')
    title = f"{standing.headline} · {agent_name(summary['target'])}"
    sections = [
        opening(title, _masthead(summary), skip),
        fill('<p class="filtered" hidden></p>'),
        render_overview(summary, standing, digest, folder),
        render_analysis(summary, digest),
        render_coverage(frameworks),
        render_method(summary),
    ]
    yield join(sections).encode()
    yield from probes.render(_topics(digest, frameworks))
    yield join([render_glossary(), closing(scripted=True)]).encode()


def _masthead(summary: RunSummary) -> Markup:
    sections = {
        "baseline": "Baseline" if "baseline" in summary else "",
        "classes": "Attack classes" if summary["probes"] else "",
        "frameworks": "Frameworks",
        "run": "Method",
        "findings": "Findings",
    }
    return fill(
        "<nav>{}</nav><p><strong>{}</strong><time>{}</time></p>",
        join(fill('<a href="#{}">{}</a>', *section) for section in sections.items() if section[1]),
        agent_name(summary["target"]),
        time_text(summary["started_at"]),
    )


def _topics(digest: Digest, frameworks: list[Framework]) -> dict[str, dict[str, str]]:
    topics = {"Cause": {topic("cause", c.weakness): "".join(c.advice.title) for c in digest.causes}}
    for axis, names in digest.axes.items():
        topics[axis.title()] = {topic(axis, name): name for name in names}
    for framework in frameworks:
        topics.setdefault(framework.title, {}).update(
            (topic(entry.framework, entry.id), f"{entry.id} {entry.title}".strip())
            for entry in framework.entries
            if entry.probes
        )
    return topics
