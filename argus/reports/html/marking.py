"""Show a target's text with its proof marked and its invisible characters named."""

from collections.abc import Iterator, Sequence
from typing import Any

from argus.core.jsondata import json_bytes
from argus.reports.html.parts import items
from argus.reports.markup import INVISIBLE, fill, join, may_hide, spell

# A proof of one letter must not turn a long reply into thousands of elements.
_MAX_MARKS = 50
_MAX_CHIPS = 200


def render_data(value: Any, marks: Sequence[str] = ()) -> str:
    """Show evidence of any shape as nested text."""
    if isinstance(value, dict) and value:
        rows = (fill("<dt>{}</dt><dd>{}</dd>", k, render_data(v, marks)) for k, v in value.items())
        return fill("<dl>{}</dl>", join(rows))
    if isinstance(value, list) and value:
        return fill("<ol>{}</ol>", items(render_data(item, marks) for item in value))
    return marked(value if isinstance(value, str) else json_bytes(value).decode(), marks)


def marked(text: str, marks: Sequence[str]) -> str:
    if not any(mark in text for mark in marks):
        return unhidden(text)
    parts: list[str] = []
    done = 0
    for start, end in sorted(span for mark in marks if mark for span in _spans(text, mark)):
        if end > done:
            proof = fill("<mark>{}</mark>", unhidden(text[max(start, done) : end]))
            parts += (unhidden(text[done:start]), proof)
            done = end
    return join([*parts, unhidden(text[done:])])


def _spans(text: str, mark: str) -> Iterator[tuple[int, int]]:
    end = 0
    for _ in range(_MAX_MARKS):
        if (start := text.find(mark, end)) < 0:
            return
        end = start + len(mark)
        yield start, end


def unhidden(text: str) -> str:
    """Set invisible characters apart, so that no reply can pass its own text off as one."""
    if not may_hide(text):
        return text
    parts: list[str] = []
    done = 0
    for run in INVISIBLE.finditer(text):
        if len(parts) >= 2 * _MAX_CHIPS:
            break  # Escaping still spells out the rest.
        if names := spell(run):
            parts += (text[done : run.start()], fill('<span class="unseen">⟦{}⟧</span>', names))
            done = run.end()
    return join([*parts, text[done:]])
