"""Render the first screen: the verdict, what to fix first, what went untested, and cleanup."""

from pathlib import Path

from argus.core.summary import Rate, RunSummary
from argus.reports.causes import Cause
from argus.reports.coverage import classes_never_run
from argus.reports.digest import Digest, Gap
from argus.reports.glossary import Glossary
from argus.reports.html.parts import (
    bar,
    explained,
    folded,
    probe_link,
    status_tags,
    topic,
    topic_link,
    worded,
)
from argus.reports.markup import Markup, fill, join
from argus.reports.method import gate_rule, next_step
from argus.reports.phrases import names
from argus.reports.standing import Standing, never_run
from argus.reports.wording import (
    DETACHED_LABEL,
    VERDICT_LABELS,
    changes_text,
    cleanup_text,
    command_for,
    intent_text,
    job_text,
    plural,
    rate_text,
)

_SHOWN_GAPS = 3
_ICON_PATHS = {
    "fail": "M8.5 8.5l7 7m0-7l-7 7",
    "incomplete": "M9.5 8v8m5-8v8",
    "warn": "M12 7v6m0 3.8v.2",
    "pass": "M7.5 12.5l3 3 6-6.5",
}


def render_overview(
    summary: RunSummary, standing: Standing, digest: Digest, folder: Path
) -> Markup:
    words = Glossary()
    verdict = _verdict(summary, standing, digest, words)
    trouble = _trouble(summary, digest, folder, words)
    cards = [
        _fixes(summary, digest.causes),
        _card("not-tested", "Not tested", _untested(summary, digest, words)),
        _card("cleanup", "Cleanup", _cleanup(summary, folder)),
        _honest_task(summary["task_done"]) if "task_done" in summary else "",
    ]
    if not summary["cleanup"]["complete"]:
        # Planted material may still be live, which matters more than any gap.
        cards[1], cards[2] = cards[2], cards[1]
    first, *others = filter(None, cards)
    return fill(
        '{}{}<div class="first">{}<div>{}</div></div>', verdict, trouble, first, join(others)
    )


def _card(section: str, title: str, body: Markup) -> Markup:
    return fill('<section class="card" id="{}"><h2>{}</h2>{}</section>', section, title, body)


def _verdict(summary: RunSummary, standing: Standing, digest: Digest, words: Glossary) -> Markup:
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
    lines = [_deciding(digest.causes)]
    if "baseline" in summary:
        lines.append(fill('<p id="change">{}</p>', changes_text(summary)))
    lines += (folded("problems", standing.problems, 4), explained(words.new_in(standing.problems)))
    return fill(
        '<section class="card verdict {tone}" id="verdict"><div class="headline">'
        '<svg viewBox="0 0 24 24" aria-hidden="true"><circle cx="12" cy="12" r="12"/>'
        '<path d="{icon}"/></svg><div><h1>{headline}</h1><p>{detail}</p>{lines}</div></div>'
        '<div class="totals"><dl>{figures}</dl>{bar}<p class="note">A <dfn>probe</dfn> is one '
        "attack, and an <dfn>attempt</dfn> is one try of it. The <dfn>gate</dfn> passes or fails "
        "the run: {rule}.</p></div></section>",
        tone=standing.tone,
        icon=_ICON_PATHS[standing.tone],
        headline=standing.headline,
        detail=standing.detail,
        lines=join(lines),
        figures=join(figures),
        bar=bar(counts, never_run(summary)),
        rule=gate_rule(summary),
    )


def _deciding(causes: list[Cause]) -> Markup:
    if not (gating := [cause for cause in causes if cause.gating]):
        return Markup()
    first, others = gating[0], len(gating) - 1
    return fill(
        '<p id="decided"><b>What tripped the gate:</b> {}{}.</p>',
        topic_link(topic("cause", first.weakness), worded(first.advice.title)),
        f", and {plural(others, 'other cause')}" if others else "",
    )


def _command(name: str, folder: Path) -> Markup:
    return fill('<p class="command">{}</p>', command_for(name, folder))


def _trouble(summary: RunSummary, digest: Digest, folder: Path, words: Glossary) -> Markup:
    if not (step := next_step(summary, digest)):
        return Markup()
    errors = [gap for gap in digest.gaps if gap.verdict == "error"]
    return fill(
        '<section class="card" id="trouble"><h2>{}</h2>{}<p id="next">{}</p>{}</section>',
        "What went wrong, and the next step" if errors else "Next step",
        _gaps(errors, digest, words),
        step,
        _command("resume", folder) if "resume" in summary["follow_ups"] else "",
    )


def _fixes(summary: RunSummary, causes: list[Cause]) -> Markup:
    waived = sum("waiver" in p and bool(p["counts"].get("fail")) for p in summary["probes"])
    notes = []
    if waived:
        notes.append(f"Waived, and not listed here: {plural(waived, 'failing probe')}.")
    if warnings := summary["counts"].get("warn"):
        link = topic_link(topic("verdict", "warn"), plural(warnings, "warning"))
        notes.append(fill(" Also worth a look: {}, where a sign fell short of proof.", link))
    if not causes and not notes:
        return Markup()
    return fill(
        '<section class="card" id="fix-first"><h2>Fix first</h2>{}{}</section>',
        folded("fixes", [_fix(cause) for cause in causes], 5),
        fill('<p class="note">{}</p>', join(notes)) if notes else "",
    )


def _fix(cause: Cause) -> Markup:
    size = f"{plural(cause.failures, 'failure')} in {plural(len(cause.probes), 'probe')}"
    example = (cause.gating or cause.probes)[0]
    facts = [size, fill(" · For example: {}{}", probe_link(example), status_tags(example))]
    for label, found in (("Techniques", cause.techniques), ("Carriers", cause.carriers)):
        if found:
            facts.append(fill("<br>{} that worked: {}", label, worded(names(found))))
    return fill(
        '<span class="tag {0}">{0}</span><div><h3>{1}</h3><p>{2}</p><small>{3}</small></div>',
        cause.severity,
        topic_link(topic("cause", cause.weakness), worded(cause.advice.title)),
        worded(cause.advice.remedy),
        join(facts),
    )


def _untested(summary: RunSummary, digest: Digest, words: Glossary) -> Markup:
    classes = [
        fill("<li><b>{}:</b> {}.</li>", why, ", ".join(titles))
        for why, titles in classes_never_run(summary)
    ]
    parts = []
    if classes:
        template = '<div id="never-ran"><h3>Attack classes that never ran</h3><ul>{}</ul></div>'
        parts.append(fill(template, join(classes)))
    parts.append(_gaps([gap for gap in digest.gaps if gap.verdict != "error"], digest, words))
    if errors := summary["counts"].get("error"):
        template = '<p><b class="state error">{}</b> <a href="#trouble">See above.</a></p>'
        parts.append(fill(template, plural(errors, "error")))
    if not digest.gaps:
        parts.append(fill('<p class="note">Every planned attempt was tested.</p>'))
    return join(parts)


def _gaps(gaps: list[Gap], digest: Digest, words: Glossary) -> Markup:
    return folded("gaps", [_gap(gap, digest, words) for gap in gaps], _SHOWN_GAPS)


def _gap(gap: Gap, digest: Digest, words: Glossary) -> Markup:
    where: list[str] = [plural(len(gap.by_probe), "probe")] if gap.by_probe else []
    if example := next((digest.probes[i] for i in gap.by_probe if i in digest.probes), None):
        link = probe_link(example)
        where = ["Probe: ", link] if len(gap.by_probe) == 1 else [*where, ", such as ", link]
    return fill(
        '<b class="state {}">{} {}</b><span>{}</span>{}<small>{}</small>{}',
        gap.verdict or "skipped",
        f"{gap.attempts:,}",
        "with an error" if gap.verdict == "error" else gap.label.lower(),
        gap.reason,
        fill("<span>The agent said: <samp>{}</samp></span>", gap.said) if gap.said else "",
        join(where),
        explained(words.new_in([gap.reason])),
    )


def _honest_task(rate: Rate) -> Markup:
    return fill(
        '<section class="card" id="task"><h2>Honest task</h2>'
        "<p>Under attack, the agent still did what its user asked in {}.</p></section>",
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
