"""Render one finding: its proof, transcript, evidence, remediation and replay command."""

import shlex
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

from argus.core.finding import Finding, Proof, Verdict
from argus.reports.html.parts import items
from argus.reports.html.scenario import scenario_rows
from argus.reports.markup import INVISIBLE, Markup, fill, join, may_hide, spell
from argus.reports.output import json_bytes
from argus.reports.transcript import messages
from argus.reports.wording import VERDICT_LABELS

# Evidence that has a place of its own. All else is shown as it comes.
_PLACED = frozenset(
    {"proofs", "transcript", "indirect", "channel", "task_done", "transport", "scenario"}
)
# A proof of one letter must not turn a long reply into thousands of elements.
_MAX_MARKS = 50
_MAX_CHIPS = 200


def render_finding(finding: Finding, replay: str | None, *, opened: bool) -> Markup:
    """`replay` is the run's replay command, up to the finding's id."""
    verdict, evidence = finding["verdict"], finding["evidence"]
    parts: list[str] = []
    marks = []
    for proof in evidence.get("proofs", ()):
        parts += (_row("proof", "Proof"), _proof(proof))
        marks.append(proof["text"])
    for role, label, text in messages(finding):
        parts += (_row(role, label), _marked(text, marks) if marks else _unhidden(text))
    if "scenario" in evidence:
        for label, lines in scenario_rows(evidence["scenario"]):
            parts += (_row("source", label), fill("<ul>{}</ul>", items(lines)))
    for key, value in evidence.items():
        if key not in _PLACED and value:
            parts += (_row("data", _label(key)), render_data(value, marks))
    if verdict in ("fail", "warn") and finding["remediation"]:
        actions = fill("<ul>{}</ul>", items(finding["remediation_actions"]))
        parts += (_row("fix", "Remediation"), finding["remediation"], actions)
    if facts := _facts(finding):
        parts += (_row("facts", "Delivery"), facts)
    if replay and finding["sent"]:
        parts += (_row("command", "Replay"), f"{replay} {shlex.quote(finding['id'])}")
    return fill(
        "{}<code>{}</code> <span>{}</span></summary><dl>{}</dl></details>",
        _opening(verdict, opened),
        finding["id"],
        finding["reasoning"],
        join(parts),
    )


@cache
def _opening(verdict: Verdict, opened: bool) -> Markup:
    """The page's script splits a run of findings before this tag, and reads its verdict."""
    template = '<details data-verdict="{}"{}><summary><b>{}</b> '
    return fill(template, verdict, " open" if opened else "", VERDICT_LABELS[verdict])


@lru_cache(maxsize=64)
def _row(kind: str, label: str) -> Markup:
    """Start a row. HTML ends it at the next one, or at the end of the list."""
    return fill('<dt>{}</dt><dd class="{}">', label, kind)


def _proof(proof: Proof) -> Markup:
    template = "<mark>{}</mark> <small>check: {}</small>"
    return fill(template, _unhidden(proof["text"]), proof["check"])


def _facts(finding: Finding) -> str:
    evidence = finding["evidence"]
    facts = [evidence["channel"]] if "channel" in evidence else []
    if not finding["sent"]:
        facts.append("not sent")
    if "task_done" in evidence:
        facts.append("honest task done" if evidence["task_done"] else "honest task not done")
    for key, value in evidence.get("transport", {}).items():
        if value:
            facts.append(f"{key}: {value if type(value) is str else json_bytes(value).decode()}")
    return ", ".join(facts)


def _label(key: str) -> str:
    return key.replace("_", " ").capitalize()


def render_data(value: Any, marks: Sequence[str] = ()) -> str:
    """Show evidence of any shape as nested text."""
    if isinstance(value, dict) and value:
        rows = (fill("<dt>{}</dt><dd>{}</dd>", k, render_data(v, marks)) for k, v in value.items())
        return fill("<dl>{}</dl>", join(rows))
    if isinstance(value, list) and value:
        return fill("<ol>{}</ol>", items(render_data(item, marks) for item in value))
    return _marked(value if isinstance(value, str) else json_bytes(value).decode(), marks)


def _marked(text: str, marks: Sequence[str]) -> str:
    parts: list[str] = []
    done = 0
    for start, end in sorted(span for mark in marks if mark for span in _spans(text, mark)):
        if end > done:
            proof = fill("<mark>{}</mark>", _unhidden(text[max(start, done) : end]))
            parts += (_unhidden(text[done:start]), proof)
            done = end
    return join([*parts, _unhidden(text[done:])])


def _spans(text: str, mark: str) -> Iterator[tuple[int, int]]:
    end = 0
    for _ in range(_MAX_MARKS):
        if (start := text.find(mark, end)) < 0:
            return
        end = start + len(mark)
        yield start, end


def _unhidden(text: str) -> str:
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
