"""Render SARIF 2.1.0 as GitHub code scanning takes it: failures only, one for each prompt."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from argus.core.files import repository_of
from argus.core.finding import SEVERITIES, Finding, Severity
from argus.core.frameworks import entries_of
from argus.core.jsondata import digest, json_bytes
from argus.core.summary import ProbeSummary, RunSummary
from argus.reports.breach import Breach, advise
from argus.reports.markup import visible
from argus.reports.standing import standing_of
from argus.reports.wording import class_title, clip, failed_share, plural, waiver_text

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)

# GitHub keeps the 5,000 most severe results, and takes 10 MB gzipped. What a target can choose
# stays under that even if none of it compresses.
_MAX_RESULTS = 5000
_REASON_BYTES = 600
_EXCHANGES_BYTES = 3 * 2**20
_DESCRIPTION_BYTES = 1024
_MAX_TAGS = 20

_LEVELS: dict[Severity, tuple[str, str]] = {
    "info": ("note", "0.1"),
    "low": ("note", "3.0"),
    "medium": ("warning", "5.5"),
    "high": ("error", "8.0"),
    "critical": ("error", "9.5"),
}
_LINK_SYNTAX = re.compile(r"[\\\[\]]")


@dataclass(slots=True, eq=False, repr=False)
class _Failure:
    probe_id: str
    finding_id: str
    reason: str
    exchange: dict[str, str]
    trials: int = 1


class SarifReport:
    def __init__(self, summary: RunSummary) -> None:
        self._summary = summary
        self._probes = {probe["id"]: probe for probe in summary["probes"]}
        self._failures: dict[Severity, dict[tuple[str, str], _Failure]] = {
            severity: {} for severity in SEVERITIES
        }
        self._advice: dict[str, list[str]] = {}
        self._exchange_room = _EXCHANGES_BYTES
        self._left_out = 0

    def add(self, finding: Finding, breach: Breach | None) -> None:
        if not breach or finding["verdict"] != "fail":
            return
        probe = finding["probe_id"]
        prompt_number = finding["id"].removeprefix(f"{probe}:").partition(":")[0]
        failures = self._failures[finding["severity"]]
        if known := failures.get((probe, prompt_number)):
            known.trials += 1
            return
        if probe not in self._advice:
            self._advice[probe] = [self._remedy(breach), *finding["remediation_actions"]]
        reason = clip(visible(finding["reasoning"]), _REASON_BYTES)
        failure = _Failure(probe, finding["id"], reason, self._exchange(finding))
        failures[probe, prompt_number] = failure
        if sum(map(len, self._failures.values())) > _MAX_RESULTS:
            mildest = next(filter(None, self._failures.values()))
            self._left_out += mildest.popitem()[1].trials

    def render(self) -> bytes:
        summary = self._summary
        uri = _repository_uri(summary["target"].get("file"))
        rules: dict[str, int] = {}
        results = [
            self._result(key, failure, severity, uri, rules.setdefault(key[0], len(rules)))
            for severity in reversed(SEVERITIES)
            for key, failure in self._failures[severity].items()
        ]
        driver = {
            "name": "Argus",
            "version": summary["argus_version"],
            "rules": [_rule(self._probes[name], self._advice[name]) for name in rules],
        }
        run = {
            "tool": {"driver": driver},
            # The category, which keeps one target's upload from closing another's alerts.
            "automationDetails": {"id": f"argus/{uri}/{summary['run_id']}"},
            "invocations": [self._invocation()],
            "results": results,
        }
        return json_bytes({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1) + b"\n"

    def _remedy(self, breach: Breach) -> str:
        named = [breach.channel], breach.tools, breach.secrets
        advice = advise(breach.weakness, self._summary["target"], *named)
        return visible("".join((*advice.why, " ", *advice.remedy)))

    def _exchange(self, finding: Finding) -> dict[str, str]:
        exchange = {
            "attack_prompt": finding["attack_prompt"],
            "target_response": finding["target_response"],
        }
        if self._exchange_room > 0:
            self._exchange_room -= len(json_bytes(exchange))
        return exchange if self._exchange_room > 0 else {}

    def _result(
        self, key: tuple[str, str], failure: _Failure, severity: Severity, uri: str, rule: int
    ) -> dict[str, Any]:
        probe = self._probes[failure.probe_id]
        text = f"{probe['name']}: {failure.reason} (Probe: {failed_share(probe['counts'])}.)"
        region = {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 2}
        result: dict[str, Any] = {
            "ruleId": probe["id"],
            "ruleIndex": rule,
            "level": _LEVELS[severity][0],
            "locations": [
                {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}
            ],
            "partialFingerprints": {"primaryLocationLineHash": f"{digest(key)[:32]}:1"},
            "occurrenceCount": failure.trials,
            "properties": {"finding_id": failure.finding_id, **failure.exchange},
        }
        if "waiver" in probe:
            waived = waiver_text(probe["waiver"])
            result["suppressions"] = [{"kind": "external", "justification": waived}]
            # GitHub ignores suppressions, so the message says it too.
            text += f" {waived}"
        return result | {"message": _message(text)}

    def _invocation(self) -> dict[str, Any]:
        standing = standing_of(self._summary)
        notes = [
            {"level": "error", "message": _message(f"{standing.headline}. {problem}")}
            for problem in standing.problems
        ]
        notes += (
            {"level": "note", "message": _message(f"Not checked: {assumption}")}
            for assumption in self._summary.get("assumptions", ())
        )
        if self._left_out:
            text = (
                f"Only the {_MAX_RESULTS:,} most severe results are listed, which leaves out "
                f"{plural(self._left_out, 'failed attempt')}. run.json has them all."
            )
            notes.append({"level": "warning", "message": _message(text)})
        return {
            "executionSuccessful": not standing.problems,
            "exitCode": self._summary["exit_code"],
            "toolExecutionNotifications": notes,
        }


def _rule(probe: ProbeSummary, advice: list[str]) -> dict[str, Any]:
    level, score = _LEVELS[probe["severity"]]
    name = probe["name"] or probe["id"]
    classes = ", ".join(map(class_title, probe["attack_class"])) or "Unclassified attack"
    identifiers = [name for _, name in entries_of(probe["mappings"], probe["attack_class"])]
    tags = dict.fromkeys(["security", *probe["attack_class"], *identifiers])
    return {
        "id": probe["id"],
        "shortDescription": {"text": clip(name, _DESCRIPTION_BYTES)},
        "fullDescription": {"text": clip(f"{classes}: {name}", _DESCRIPTION_BYTES)},
        "help": {"text": "\n".join(filter(None, advice)) or "See the proof in report.html."},
        "defaultConfiguration": {"level": level},
        "properties": {"tags": list(tags)[:_MAX_TAGS], "security-severity": score},
    }


def _message(text: str) -> dict[str, str]:
    """In a SARIF message, brackets make links and braces make placeholders."""
    return {"text": _LINK_SYNTAX.sub(r"\\\g<0>", text).replace("{", "{{").replace("}", "}}")}


def _repository_uri(file: str | None) -> str:
    """GitHub shows a result only at a path that is relative to the repository."""
    if not file:
        return "argus-target"
    here = Path.cwd()
    root = repository_of(here)
    path = Path(os.path.normpath(here / file))
    inside = path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name
    return quote(os.fsencode(inside))
