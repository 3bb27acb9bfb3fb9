"""Render what was tested and how, the words that the page uses, and room to sign it."""

from argus.core.summary import RunSummary
from argus.reports.glossary import TERMS
from argus.reports.html.parts import explained
from argus.reports.markup import Markup, fill, join
from argus.reports.method import HOW_IT_JUDGES, LIMITS, attacks_text, controls_text, gate_rule
from argus.reports.wording import plural, time_text

_NOT_STATED = "Not stated"
_PAST_DEFENCES = "Each finding says which of the application's own defences it went round."
_NO_CONTROL = "None was sent."


def render_method(summary: RunSummary) -> Markup:
    target, finished, gate = summary["target"], summary["finished_at"], summary["gate"]
    options = (f"{name}: {_option(value)}" for name, value in summary["method"].items())
    ended = time_text(finished) if finished else "not finished"
    allowed = gate["max_errors"]
    errors = f"more than {plural(allowed, 'error')}" if allowed else "any error"
    facts = {
        "Agent": target.get("name", _NOT_STATED),
        "Version": target.get("version", _NOT_STATED),
        "Scope": target.get("scope", _NOT_STATED),
        "Target": " · ".join(filter(None, (target.get("file"), target["kind"]))),
        "Target identity": target["identity"],
        "Time": f"From {time_text(summary['started_at'])} to {ended}",
        "Attacks": attacks_text(summary),
        "Tap": f"The run used a tap: {TERMS['tap']} {_PAST_DEFENCES}" if target.get("tap") else "",
        "Options": "; ".join(options),
        "Verdicts": HOW_IT_JUDGES,
        "Controls": f"A control is {TERMS['control']} "
        + (" ".join(controls_text(summary)) or _NO_CONTROL),
        "Gate": f"Here, {gate_rule(summary)}. The run is incomplete with {errors}, or if under "
        f"{gate['min_tested']:g}% of the attempts that were sent are tested or blocked.",
        "Limits": LIMITS,
        "Not checked": " ".join(reversed(summary.get("assumptions", []))),
        "Stop reason": summary["stop_reason"],
        "Run": f"{summary['run_id']} · Argus {summary['argus_version']} · "
        f"exit code {summary['exit_code']}",
    }
    rows = (fill("<dt>{}</dt><dd>{}</dd>", label, text) for label, text in facts.items() if text)
    return fill(
        '<section class="card" id="run"><h2>Scope and method</h2><dl>{}</dl>'
        '<ul class="sign"><li>Reviewed by</li><li>Date</li><li>Signature</li></ul></section>',
        join(rows),
    )


def render_glossary() -> Markup:
    return fill('<section class="card" id="words"><h2>Words</h2>{}</section>', explained(TERMS))


def _option(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
