"""Render JUnit XML: a suite for each probe, and a case for each finding."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache

from argus.core.finding import Finding
from argus.core.summary import ProbeSummary, RunSummary
from argus.core.terminal import printable
from argus.reports.breach import Breach
from argus.reports.markup import Markup, fill, join, recurring, visible
from argus.reports.spool import Spool
from argus.reports.standing import Standing, standing_of
from argus.reports.story import messages, story_of
from argus.reports.wording import CHANGE_LABELS, change_of, clip, rate_text, waiver_text

_MESSAGE_BYTES = 1000
_NOTHING = Markup()
_ELEMENTS = {
    "fail": "failure",
    "error": "error",
    "skipped": "skipped",
    # A guardrail answered, so the agent itself was not tested.
    "blocked_by_target": "skipped",
    "warn": "system-out",
}


class JunitReport:
    def __init__(self, summary: RunSummary, spool: Spool) -> None:
        self._summary = summary
        self._spool = spool
        self._waivers = {p["id"]: p["waiver"] for p in summary["probes"] if "waiver" in p}
        self._tallies: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._told = lru_cache(maxsize=256)(self._tell)

    def add(self, finding: Finding, breach: Breach | None) -> None:
        probe = finding["probe_id"]
        if finding["verdict"] == "pass":
            element, body = "", _NOTHING
        else:
            element, body = self._outcome(finding, breach)
        self._tallies[probe][element] += 1
        template = '<testcase classname="{}" name="{}">{}</testcase>\n'
        self._spool.add(probe, fill(template, recurring(probe), finding["id"], body).encode())

    def render(self) -> Iterator[bytes]:
        standing = standing_of(self._summary)
        overall = Counter(error=int(bool(standing.problems)))
        for tally in self._tallies.values():
            overall.update(tally)
        yield b'<?xml version="1.0" encoding="UTF-8"?>\n'
        yield fill('<testsuites name="Argus" {}>\n', _figures(overall)).encode()
        if standing.problems:
            yield _incomplete(standing).encode()
        for probe in self._summary["probes"]:
            if tally := self._tallies.get(probe["id"], Counter()):
                yield fill(
                    '<testsuite name="{}" {}>\n<properties>{}</properties>\n',
                    probe["id"],
                    _figures(tally),
                    _properties(probe),
                ).encode()
                yield from self._spool.read(probe["id"])
                yield b"</testsuite>\n"
        yield b"</testsuites>\n"

    def _outcome(self, finding: Finding, breach: Breach | None) -> tuple[str, Markup]:
        verdict, message = finding["verdict"], finding["reasoning"]
        element = _ELEMENTS[verdict]
        kind: str = verdict
        if verdict == "fail" and (waiver := self._waivers.get(finding["probe_id"])):
            element, kind, message = "skipped", "waived", f"{waiver_text(waiver)}. {message}"
        details = _details(finding, self._told(breach) if breach and verdict == "fail" else "")
        if verdict == "warn":
            return element, fill("<system-out>Warning: {}</system-out>", details)
        return element, fill(
            '<{0} type="{1}" message="{2}">{3}</{0}>',
            element,
            kind,
            _inert(clip(message, _MESSAGE_BYTES)),
            details,
        )

    def _tell(self, breach: Breach) -> str:
        events, advice = story_of(breach, self._summary["target"], proven=True)
        return "".join((*events, " ", *advice.why, "\n\nRemediation: ", *advice.remedy))


def _incomplete(standing: Standing) -> Markup:
    """An error of the run itself, or its passing cases alone would show as green."""
    return fill(
        '<testsuite name="Argus run" {}>\n'
        '<testcase classname="Argus run" name="The run is complete">'
        '<error type="incomplete" message="{}">{}</error></testcase>\n</testsuite>\n',
        _figures(Counter(error=1)),
        standing.headline,
        _inert("\n".join(standing.problems)),
    )


def _figures(tally: Counter[str]) -> Markup:
    return fill(
        'tests="{}" failures="{}" errors="{}" skipped="{}"',
        tally.total(),
        tally["failure"],
        tally["error"],
        tally["skipped"],
    )


def _properties(probe: ProbeSummary) -> Markup:
    values = {"name": probe["name"], "severity": probe["severity"]}
    if "failure_rate" in probe and probe["failure_rate"]["count"]:
        values["failure_rate"] = rate_text(probe["failure_rate"])
    if change := change_of(probe):
        values["change"] = CHANGE_LABELS[change]
    if "waiver" in probe:
        values["waiver"] = waiver_text(probe["waiver"])
    template = '<property name="{}" value="{}"/>'
    return join(fill(template, name, _inert(value)) for name, value in values.items())


def _details(finding: Finding, story: str) -> str:
    parts = [finding["reasoning"]]
    parts += (f"Proof ({p['check']}): {p['text']}" for p in finding["evidence"].get("proofs", ()))
    if finding["sent"]:
        parts += (f"{label}:\n{text}" for _, label, text, _ in messages(finding))
    if story:
        parts.append(story)
    return _inert("\n\n".join(parts))


def _inert(text: str) -> str:
    # Test reporters print this text to the CI log, and Jenkins and GitLab publish any file
    # that it names as an attachment.
    text = visible(text)
    if "::" in text or "##" in text or "\r" in text:
        text = printable(text)
    return text.replace("[[ATTACHMENT|", "[[ ATTACHMENT|")
