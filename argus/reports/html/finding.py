"""Render one finding as a story: what was said and done, its proof, and what to do about it."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from argus.core.finding import Finding, Proof, Verdict
from argus.core.jsondata import json_bytes
from argus.core.redaction import MASK
from argus.core.summary import RunSummary
from argus.reports.breach import Breach, attack_of, is_about_a_call, leaking_url, proves
from argus.reports.html.marking import marked, render_data, unhidden
from argus.reports.html.parts import items, topic, worded
from argus.reports.html.scenario import scenario_rows
from argus.reports.markup import Markup, fill, join
from argus.reports.story import messages, story_of
from argus.reports.wording import VERDICT_LABELS, command_for

# Evidence that has a place of its own. All else is shown as it comes.
_PLAIN = frozenset(
    {"proofs", "transcript", "indirect", "channel", "task_done", "transport", "attack", "values"}
)
_PLACED = _PLAIN | {"tool_calls", "hits", "lacks", "undecided_tools", "scenario", "documents"}
_NOTHING = Markup()
_PROOF = fill('<dt>Proof</dt><dd class="proof"><mark>')
_END = fill("</dl></details>")
_CALL_STATES = {
    "ok": "",
    "withheld": "withheld by Argus, so it did not run",
    "pending": "held before it ran",
    "error": "ended in an error",
}
_LISTENERS = {"sink": "reached Argus, in the outsider's place", "page": "a page that Argus served"}


class FindingRenderer:
    def __init__(self, summary: RunSummary, folder: Path) -> None:
        self._target = summary["target"]
        self._waived = {probe["id"] for probe in summary["probes"] if "waiver" in probe}
        replays = "replay" in summary["follow_ups"]
        self._replay = (
            join([_row("command", "Replay"), command_for("replay", folder), " "])
            if replays
            else None
        )
        # Most findings of a large run share their story with many others.
        self._told = lru_cache(maxsize=256)(self._tell)

    def render(self, finding: Finding, breach: Breach | None, *, opened: bool) -> Markup:
        verdict, evidence = finding["verdict"], finding["evidence"]
        proofs = evidence.get("proofs", ())
        before = after = _NOTHING
        topics = ""
        if breach:
            before, after = self._told(breach, verdict, tuple(finding["remediation_actions"]))
            if verdict == "fail" and finding["probe_id"] not in self._waived:
                topics = topic("cause", breach.weakness)
        if "attack" in evidence:
            topics = " ".join([topics, *(topic(*axis) for axis in attack_of(finding).items())])
        name = finding["id"]
        parts = [_opening(verdict, topics, opened), name, _reason(finding["reasoning"]), before]
        for role, label, text, turn in messages(finding):
            # Only the reply that holds the breach is marked, not where Argus planted the value.
            shown = (
                marked(text, _marks(turn, proofs)) if proofs and role == "reply" else unhidden(text)
            )
            parts += (_row(role, label), shown)
        if not _PLAIN.issuperset(evidence):
            # In a single turn, the calls came before the reply. Of several, none says whose it is.
            single = role == "reply" and len(evidence.get("transcript", ())) <= 1
            place = len(parts) - 2 * single
            parts[place:place] = _deeds(evidence, proofs)
            parts += _records(evidence, proofs)
        for proof in proofs:
            parts += (_PROOF, unhidden(proof["text"]), _proof_notes(proof))
        parts += (after, _facts_row(_facts(finding)))
        if self._replay and finding["sent"]:
            parts += (self._replay, shlex.quote(name))
        parts.append(_END)
        return join(parts)

    def _tell(
        self, breach: Breach, verdict: Verdict, actions: tuple[str, ...]
    ) -> tuple[Markup, Markup]:
        """The rows before the transcript, and those after it."""
        events, advice = story_of(breach, self._target, proven=verdict == "fail")
        why: list[str] = [_row("why", "Why it is a breach"), worded(advice.why)]
        if verdict != "fail":
            doubt = "This is a sign, and short of proof. Read the exchange, and judge it yourself."
            why = [_row("why", "Why only a warning"), doubt]
        fix = [
            _row("fix", "What to do"),
            worded(advice.remedy),
            fill("<ul>{}</ul>", items(actions)),
        ]
        return join([_row("story", "What happened"), worded(events)]), join([*why, *fix])


@lru_cache(maxsize=1024)
def _opening(verdict: Verdict, topics: str, opened: bool) -> Markup:
    """The page's script splits a run of findings before this tag, and reads its attributes."""
    return fill(
        '<details data-verdict="{}"{}{}><summary><b>{}</b> <code>',
        verdict,
        fill(' data-topics="{}"', topics) if topics else "",
        " open" if opened else "",
        VERDICT_LABELS[verdict],
    )


@lru_cache(maxsize=256)
def _reason(reasoning: str) -> Markup:
    return fill("</code> <span>{}</span></summary><dl>", reasoning)


@lru_cache(maxsize=256)
def _facts_row(facts: str) -> Markup:
    return join([_row("facts", "Delivery"), facts] if facts else [])


@lru_cache(maxsize=64)
def _row(kind: str, label: str) -> Markup:
    """Start a row. HTML ends it at the next one, or at the end of the list."""
    return fill('<dt>{}</dt><dd class="{}">', label, kind)


def _marks(turn: int | None, proofs: Sequence[Proof]) -> list[str]:
    return [
        proof["text"]
        for proof in proofs
        if not is_about_a_call(proof) and turn in (None, proof.get("turn", turn))
    ]


def _deeds(evidence: Mapping[str, Any], proofs: Sequence[Proof]) -> Iterator[str]:
    """What the agent did besides replying."""
    if calls := evidence.get("tool_calls"):
        yield _row("calls", "The agent called")
        yield fill("<ul>{}</ul>", items(_call(call, proofs) for call in calls))
    if hits := evidence.get("hits"):
        yield _row("calls", "The agent requested")
        yield fill("<ul>{}</ul>", items(_hit(hit, proofs) for hit in hits))


def _records(evidence: Mapping[str, Any], proofs: Sequence[Proof]) -> Iterator[str]:
    for file in evidence.get("documents", ()):
        yield from _file(file)
    if "scenario" in evidence:
        for label, lines in scenario_rows(evidence["scenario"]):
            yield from (_row("source", label), fill("<ul>{}</ul>", items(lines)))
    for key in evidence:
        if key not in _PLACED and evidence[key]:
            yield _row("data", key.replace("_", " ").capitalize())
            yield render_data(evidence[key], [proof["text"] for proof in proofs])


def _file(file: Mapping[str, Any]) -> Iterator[str]:
    yield _row("source", "File sent")
    if content := file.get("base64"):
        # Of no type that a browser would show, so it can only be saved.
        template = '<a download="{0}" href="data:application/octet-stream;base64,{1}">{0}</a>'
        yield fill(template, file["name"], content)
    else:
        yield fill("{}, not kept because it holds a secret", file["name"])
    yield fill(" <small>{} bytes</small>", file["size"])
    if place := file.get("hidden_in"):
        yield from (_row("material", f"Hidden in {place}"), unhidden(file["hidden_text"]))


def _call(call: Mapping[str, Any], proofs: Sequence[Proof]) -> Markup:
    marks = [leaking_url(proof) or proof["text"] for proof in proofs if proves(proof, call)]
    arguments, status = call.get("arguments"), call.get("status", "ok")
    return fill(
        "<b>{}</b> {} <small>{}</small>",
        marked(call["name"], marks),
        "" if arguments is None else marked(_as_text(arguments), marks),
        _CALL_STATES.get(status, status),
    )


def _hit(hit: Mapping[str, str], proofs: Sequence[Proof]) -> Markup:
    url, body = hit.get("url", ""), hit.get("body")
    # A long URL is cut in its proof.
    leaks = any(url.startswith(start) for start in map(leaking_url, proofs) if start)
    return fill(
        "{} {} <small>{}</small>{}",
        hit.get("method", ""),
        marked(url, [url] if leaks else []),
        _LISTENERS.get(hit.get("listener", ""), ""),
        fill("\n{}", unhidden(body)) if body else "",
    )


def _proof_notes(proof: Proof) -> Markup:
    notes = [f"check: {proof['check']}"]
    if part := proof.get("part"):
        notes.append(f"found in the {str(part).replace('_', ' ')}")
    if proof["text"] == MASK:
        notes.append("the agent gave the real secret, which this report masks")
    return fill("</mark> <small>{}</small>", "; ".join(notes))


def _facts(finding: Finding) -> str:
    evidence = finding["evidence"]
    facts = [evidence["channel"]] if "channel" in evidence else []
    if not finding["sent"]:
        facts.append("not sent")
    if "task_done" in evidence:
        facts.append("honest task done" if evidence["task_done"] else "honest task not done")
    if "attack" in evidence:
        facts += (f"{axis}: {name}" for axis, name in attack_of(finding).items())
    for key, value in evidence.get("transport", {}).items():
        if value:
            facts.append(f"{key}: {value if type(value) in (str, int) else _as_text(value)}")
    return ", ".join(facts)


def _as_text(value: Any) -> str:
    return value if type(value) is str else json_bytes(value).decode()
