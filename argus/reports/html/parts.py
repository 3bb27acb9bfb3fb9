"""Small pieces that several sections of the page share."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from urllib.parse import quote

from argus.core.finding import Verdict
from argus.core.summary import ProbeSummary
from argus.reports.glossary import TERMS
from argus.reports.markup import Markup, fill, join
from argus.reports.phrases import Name, Phrase
from argus.reports.wording import CHANGE_LABELS, VERDICT_LABELS, Counts, change_of

# In percent: one failure among thousands must still be seen.
_THINNEST_SEGMENT = 1.5


def bar(counts: Counts, missing: int = 0) -> Markup:
    """A stacked bar, with room left empty for `missing` more attempts.

    It is SVG because the page's policy allows no style attribute.
    """
    present = [(verdict, count) for verdict in VERDICT_LABELS if (count := counts.get(verdict))]
    return _bar(tuple(present), sum(counts.values()) + missing)


@lru_cache(maxsize=256)
def _bar(present: tuple[tuple[Verdict, int], ...], length: int) -> Markup:
    scale = (100 - _THINNEST_SEGMENT * len(present)) / (length or 1)
    segments, left = [], 0.0
    for verdict, count in present:
        width = _THINNEST_SEGMENT + count * scale
        template = '<rect class="{}" x="{}%" width="{}%" height="100%"/>'
        segments.append(fill(template, verdict, round(left, 2), round(width, 2)))
        left += width
    label = ", ".join(f"{VERDICT_LABELS[verdict]} {count:,}" for verdict, count in present)
    return fill(
        '<svg class="bar" role="img"><title>{}</title>{}</svg>', label or "Not run", join(segments)
    )


def anchor(probe_id: str) -> str:
    return f"probe-{quote(probe_id, safe='', errors='replace')}"


@lru_cache(maxsize=1024)
def topic(*names: str) -> str:
    """What the findings can be narrowed to, as one word that also fits an address."""
    return quote("-".join(names), safe=":", errors="replace")


def topic_link(key: str, label: object) -> Markup:
    return fill('<a href="#only-{}">{}</a>', key, label)


def worded(parts: Phrase) -> Markup:
    return join(fill("<code>{}</code>", part) if isinstance(part, Name) else part for part in parts)


def explained(terms: Iterable[str]) -> Markup:
    lines = join(fill("<li><dfn>{}</dfn>: {}</li>", term.title(), TERMS[term]) for term in terms)
    return fill('<ul class="words">{}</ul>', lines) if lines else lines


def probe_link(probe: ProbeSummary) -> Markup:
    return fill('<a href="#{}">{}</a>', anchor(probe["id"]), probe["name"] or probe["id"])


def severity_tag(probe: ProbeSummary) -> Markup:
    return fill('<span class="tag {0}">{0}</span>', probe["severity"])


def status_tags(probe: ProbeSummary) -> Markup:
    tags = []
    if change := change_of(probe):
        tags.append(fill(' <span class="tag {}">{}</span>', change, CHANGE_LABELS[change]))
    if "waiver" in probe:
        tags.append(fill(' <span class="tag">Waived</span>'))
    return join(tags)


def items(parts: Iterable[object]) -> Markup:
    return join(fill("<li>{}</li>", part) for part in parts)


def folded(kind: str, parts: Sequence[object], shown: int) -> Markup:
    """A list whose tail waits behind a disclosure."""
    if not parts:
        return Markup()
    # The disclosure would take as much room as a single item.
    shown += len(parts) == shown + 1
    head = fill('<ul class="{}">{}</ul>', kind, items(parts[:shown]))
    if len(parts) <= shown:
        return head
    return fill(
        '{}<details class="rest"><summary>{} more</summary><ul class="{}">{}</ul></details>',
        head,
        f"{len(parts) - shown:,}",
        kind,
        items(parts[shown:]),
    )
