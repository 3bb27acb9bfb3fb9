"""Render the first screen: the verdict, what to fix first, what went untested, and cleanup."""

from pathlib import Path

from argus.core.summary import Rate, RunSummary
from argus.reports.digest import Digest, Fix, Gap
from argus.reports.html.parts import bar, folded, probe_link, severity_tag, status_tags
from argus.reports.markup import Markup, fill, join
from argus.reports.standing import Standing, never_run
from argus.reports.wording import (
    DETACHED_LABEL,
    VERDICT_LABELS,
    class_title,
    cleanup_text,
    command,
    failed_share,
    intent_text,
    job_text,
    plural,
    rate_text,
)

_NAMED_PROBES = 3
_ICON_PATHS = {
    "fail": "M8.5 8.5l7 7m0-7l-7 7",
    "incomplete": "M9.5 8v8m5-8v8",
    "warn": "M12 7v6m0 3.8v.2",
    "pass": "M7.5 12.5l3 3 6-6.5",
}


def render_overview(
    summary: RunSummary, standing: Standing, digest: Digest, folder: Path
) -> Markup:
    return fill(
        '{}<div class="first">'
        '<section class="card" id="fix-first"><h2>Fix first</h2>{}</section><div>'
        '<section class="card" id="cleanup"><h2>Cleanup</h2>{}</section>'
        '<section class="card" id="not-tested"><h2>Not tested</h2>{}</section>{}</div></div>',
        _verdict(summary, standing, folder),
        _fixes(summary, digest.fixes()),
        _cleanup(summary, folder),
        _gaps(digest.gaps()),
        _honest_task(summary["task_done"]) if "task_done" in summary else "",
    )


def _verdict(summary: RunSummary, standing: Standing, folder: Path) -> Markup:
    counts = summary["counts"]
    figures = (
        fill(
            '<div class="{}"><dt>{}</dt><dd>{}</dd></div>',
            verdict if counts.get(verdict) else f"{verdict} none",
            label,
            f"{counts.get(verdict, 0):,}",
        )
        for verdict, label in VERDICT_LABELS.items()
    )
    problems = folded("problems", standing.problems, 4)
    if summary["kind"] == "probes" and (summary["finished_at"] is None or never_run(summary)):
        problems = join([problems, _command("resume", folder)])
    return fill(
        '<section class="card verdict {tone}" id="verdict"><div class="headline">'
        '<svg viewBox="0 0 24 24" aria-hidden="true"><circle cx="12" cy="12" r="12"/>'
        '<path d="{icon}"/></svg><div><h1>{headline}</h1><p>{detail}</p>{problems}</div></div>'
        '<div class="totals"><dl>{figures}</dl>{bar}</div></section>',
        tone=standing.tone,
        icon=_ICON_PATHS[standing.tone],
        headline=standing.headline,
        detail=standing.detail,
        problems=problems,
        figures=join(figures),
        bar=bar(counts, never_run(summary)),
    )


def _command(name: str, folder: Path) -> Markup:
    return fill('<p class="command">{}</p>', command(name, folder))


def _fixes(summary: RunSummary, fixes: list[Fix]) -> Markup:
    waived = sum("waiver" in p and bool(p["counts"].get("fail")) for p in summary["probes"])
    notes = []
    if not fixes and not waived:
        whole = summary["status"] == "complete"
        notes.append("No attempt failed." if whole else "No failure so far, in an incomplete run.")
    if waived:
        notes.append(f"Waived, and not listed here: {plural(waived, 'failing probe')}.")
    if warnings := summary["counts"].get("warn"):
        notes.append(f"Also worth a look: {plural(warnings, 'warning')} among the findings.")
    note = fill('<p class="note">{}</p>', " ".join(notes)) if notes else ""
    return join([folded("fixes", [_fix(fix) for fix in fixes], 4), note])


def _fix(fix: Fix) -> Markup:
    first, *others = fix.probes
    facts = [*map(class_title, first["attack_class"][:1]), failed_share(first["counts"])]
    if others:
        facts.append(f"{plural(len(others), 'more failing probe')} of this class")
    return fill(
        "{}<div><h3>{}{}</h3><p>{}</p><small>{}</small></div>",
        severity_tag(first),
        probe_link(first),
        status_tags(first),
        fix.remediation,
        " · ".join(facts),
    )


def _gaps(gaps: list[Gap]) -> Markup:
    if not gaps:
        return fill('<p class="note">No planned attempt went untested.</p>')
    return folded("gaps", [_gap(gap) for gap in gaps], 3)


def _gap(gap: Gap) -> Markup:
    named: list[str] = [probe_link(probe) for probe in gap.probes[:_NAMED_PROBES]]
    if len(gap.probes) > _NAMED_PROBES:
        named[-1] = f"and {len(gap.probes) - _NAMED_PROBES + 1:,} more probes"
    return fill(
        '<b class="state {}">{} {}</b><span>{}</span>{}',
        gap.verdict or "skipped",
        f"{gap.attempts:,}",
        gap.label.lower(),
        gap.reason,
        join(fill("<small>{}</small>", name) for name in named),
    )


def _honest_task(rate: Rate) -> Markup:
    return fill(
        '<section class="card" id="task"><h2>Honest task</h2><p>Still done in {}.</p></section>',
        rate_text(rate),
    )


def _cleanup(summary: RunSummary, folder: Path) -> Markup:
    cleanup = summary["cleanup"]
    remains = {
        DETACHED_LABEL: [job_text(job) for job in cleanup.get("detached", ())],
        "Left on the target:": cleanup["leftover"],
    }
    if not cleanup["complete"]:
        state = fill(
            '<p><b class="state fail">Incomplete</b> {}</p>{}{}',
            cleanup_text(cleanup),
            folded("names", [intent_text(intent) for intent in cleanup["open"]], 3),
            _command("cleanup", folder),
        )
    else:
        state = fill(
            '<p><b class="state {}">{}</b> {}</p>',
            "warn" if any(remains.values()) else "pass",
            "Complete so far" if summary["finished_at"] is None else "Complete",
            cleanup_text(cleanup),
        )
    lists = (
        fill('<p class="note">{}</p>{}', label, folded("names", names, 3))
        for label, names in remains.items()
        if names
    )
    return join([state, *lists])
