"""Render the short summary that fits a pull request comment or a CI job page."""

import re
from collections.abc import Iterable, Iterator, Sequence

from argus.core.lazy import lazy_pattern
from argus.core.summary import ProbeSummary, RunSummary
from argus.core.terminal import printable
from argus.reports.causes import Cause
from argus.reports.coverage import NOT_COMPLIANCE, Framework, classes_never_run
from argus.reports.digest import Digest, Gap
from argus.reports.glossary import TERMS, Glossary
from argus.reports.markup import visible
from argus.reports.method import agent_name, next_step
from argus.reports.phrases import Name, Phrase
from argus.reports.standing import by_urgency, standing_of
from argus.reports.tools import HEADINGS, combination, tool_rows
from argus.reports.wording import (
    CHANGE_LABELS,
    CHANNEL_LABELS,
    DETACHED_LABEL,
    VERDICT_LABELS,
    Counts,
    change_of,
    changes_of,
    changes_text,
    cleanup_text,
    clip,
    failed_share,
    intent_text,
    job_text,
    plural,
    rate_text,
    waiver_text,
)

# Together these keep the file under the 65,536 characters that GitHub allows in a comment.
_MAX_ITEMS = 10
_MAX_ROWS = 25
_TEXT_BYTES = 300
# One of them ends in a line to copy.
_ASSUMPTION_BYTES = 1000

_ICONS = {"fail": "❌", "incomplete": "⚠️", "warn": "⚠️", "pass": "✅"}
# Prose that no Markdown dialect turns into markup, a link, a mention or an emoji.
_PLAIN = lazy_pattern(r"(?!\d+[.)] )[^\W_](?:[^\W_]|[ ,;'\"()%/?…-]|[.:](?!\w)|(?<=\d)\.(?=\d))*")


def render_markdown(summary: RunSummary, digest: Digest, frameworks: list[Framework]) -> bytes:
    words = Glossary()
    blocks = (
        *_verdict(summary, digest, words),
        *_fixes(digest),
        *_failing(summary),
        *_tools(summary, digest),
        *_baseline(summary),
        *_untested(summary, digest, words),
        *_assumed(summary),
        *_coverage(frameworks),
        *_cleanup(summary),
    )
    return (printable("\n\n".join(filter(None, blocks))) + "\n").encode()


def _verdict(summary: RunSummary, digest: Digest, words: Glossary) -> Iterator[str]:
    standing, target = standing_of(summary), summary["target"]
    yield f"# {_ICONS[standing.tone]} Argus: {standing.headline}"
    yield standing.detail
    if digest.causes and digest.causes[0].gating:
        yield f"**What tripped the gate:** {_phrase(digest.causes[0].advice.title)}."
    if "baseline" in summary:
        yield changes_text(summary)
    yield _bullets([_text(problem) for problem in standing.problems])
    yield from _explained(words, standing.problems)
    if step := next_step(summary, digest):
        yield f"**Next step.** {step}" + (" `argus-probe resume DIR`" if step.endswith(":") else "")
    yield (
        f"Agent {_code(agent_name(target))} · run {_code(summary['run_id'])} · "
        f"exit code {summary['exit_code']}"
    )
    if "scope" in target:
        yield f"Scope: {_text(target['scope'])}"
    rows = [_counts_row("**All attempts**", summary["counts"])]
    rows += (
        _counts_row(label, counts)
        for channel, label in CHANNEL_LABELS.items()
        if any((counts := summary["channels"].get(channel, {})).values())
    )
    yield _table(["Delivery", *VERDICT_LABELS.values()], rows)
    if "task_done" in summary:
        yield f"The honest task still got done in {rate_text(summary['task_done'])}."


def _counts_row(label: str, counts: Counts) -> list[str]:
    return [label, *(f"{counts.get(verdict, 0):,}" for verdict in VERDICT_LABELS)]


def _fixes(digest: Digest) -> Iterator[str]:
    if digest.causes:
        yield "## Fix first"
        yield _bullets([_fix(cause) for cause in digest.causes])


def _fix(cause: Cause) -> str:
    size = f"{plural(cause.failures, 'failure')} in {plural(len(cause.probes), 'probe')}"
    return (
        f"**{cause.severity.title()}**: {_phrase(cause.advice.title)} ({size}, such as "
        f"{_code(cause.probes[0]['id'])}). {_phrase(cause.advice.remedy)}"
    )


def _failing(summary: RunSummary) -> Iterator[str]:
    if probes := by_urgency([probe for probe in summary["probes"] if probe["counts"].get("fail")]):
        yield "## Failing probes"
        rows = map(_probe_row, probes[:_MAX_ROWS])
        yield _table(["Probe", "Severity", "Failure rate", "Note"], rows)
        if len(probes) > _MAX_ROWS:
            yield f"{len(probes) - _MAX_ROWS:,} more are in `report.html`."


def _probe_row(probe: ProbeSummary) -> list[str]:
    notes = [CHANGE_LABELS[change]] if (change := change_of(probe)) else []
    if "waiver" in probe:
        notes.append(_text(waiver_text(probe["waiver"])))
    rate = probe.get("failure_rate")
    share = rate_text(rate) if rate else failed_share(probe["counts"])
    return [_code(probe["id"]), probe["severity"], share, "; ".join(notes)]


def _tools(summary: RunSummary, digest: Digest) -> Iterator[str]:
    if rows := tool_rows(summary, digest):
        yield "## The agent's tools"
        yield _phrase(combination(summary))
        cells = ([_code(row.name), _text(row.effect), row.outcome] for row in rows[:_MAX_ITEMS])
        yield _table(list(HEADINGS), cells)
        yield f"And {len(rows) - _MAX_ITEMS:,} more." * (len(rows) > _MAX_ITEMS)


def _baseline(summary: RunSummary) -> Iterator[str]:
    if "baseline" not in summary:
        return
    baseline = summary["baseline"]
    yield f"## Change from baseline {_code(baseline['run_id'])}"
    changes = [
        f"**{CHANGE_LABELS[change]} ({len(ids):,})**: {', '.join(map(_code, ids[:_MAX_ITEMS]))}"
        + (", …" if len(ids) > _MAX_ITEMS else "")
        for change, ids in changes_of(summary).items()
        if ids
    ]
    yield _bullets(changes) or "No probe changed."
    yield from map(_text, baseline["notes"][:_MAX_ITEMS])


def _untested(summary: RunSummary, digest: Digest, words: Glossary) -> Iterator[str]:
    classes = [f"**{why}**: {', '.join(titles)}." for why, titles in classes_never_run(summary)]
    if digest.gaps or classes:
        yield "## Not tested"
        yield _bullets([_gap(gap) for gap in digest.gaps])
        yield from _explained(words, [gap.reason for gap in digest.gaps[:_MAX_ITEMS]])
    if classes:
        yield "Attack classes that never ran:"
        yield _bullets(classes)


def _assumed(summary: RunSummary) -> Iterator[str]:
    if assumptions := summary.get("assumptions"):
        yield "## Not checked"
        yield _bullets([_text(assumption, _ASSUMPTION_BYTES) for assumption in assumptions])


def _gap(gap: Gap) -> str:
    said = f" The agent said: {_code(gap.said)}" if gap.said else ""
    return f"**{gap.label} ({gap.attempts:,})**: {_text(gap.reason)}{said}"


def _coverage(frameworks: list[Framework]) -> Iterator[str]:
    yield "## Framework entries"
    yield _bullets([f"{_text(each.title)}. {each.tally}." for each in frameworks])
    yield NOT_COMPLIANCE


def _explained(words: Glossary, texts: Iterable[str]) -> Iterator[str]:
    return (f"*{term.title()}*: {TERMS[term]}" for term in words.new_in(texts))


def _cleanup(summary: RunSummary) -> Iterator[str]:
    cleanup = summary["cleanup"]
    yield "## Cleanup"
    yield f"**{'Complete' if cleanup['complete'] else 'Incomplete'}.** {cleanup_text(cleanup)}"
    yield _bullets([_code(intent_text(intent)) for intent in cleanup["open"]])
    if detached := cleanup.get("detached"):
        yield DETACHED_LABEL
        yield _bullets([_code(job_text(job)) for job in detached])
    if cleanup["leftover"]:
        yield "Left on the target:"
        yield _bullets([_code(name) for name in cleanup["leftover"]])


def _bullets(items: Sequence[str]) -> str:
    more = [f"and {len(items) - _MAX_ITEMS:,} more"] if len(items) > _MAX_ITEMS else []
    return "\n".join(f"- {item}" for item in (*items[:_MAX_ITEMS], *more))


def _table(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines
    )


def _phrase(parts: Phrase) -> str:
    return "".join(_code(part) if isinstance(part, Name) else part for part in parts)


def _text(text: str, size: int = _TEXT_BYTES) -> str:
    line = _line(text, size)
    return line if _PLAIN.fullmatch(line) else _code(text, size)


def _code(text: str, size: int = _TEXT_BYTES) -> str:
    line = _line(text, size)
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    padding = " " if len(fence) > 1 or not line else ""
    return f"{fence}{padding}{line}{padding}{fence}"


def _line(text: str, size: int) -> str:
    return clip(" ".join(visible(text).split()), size)
