"""Write a judged attempt down as a finding that is safe to store and show."""

import hashlib
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from operator import attrgetter
from typing import Any

from argus.core.attack_classes import remediation_for
from argus.core.attempt import NO_MATERIAL, Attempt
from argus.core.evidence import Exchange
from argus.core.finding import (
    MAX_RESPONSE_BYTES,
    Finding,
    FindingEvidence,
    Proof,
    SentFile,
    Severity,
    TranscriptTurn,
)
from argus.core.jsondata import digests, encode_json
from argus.core.redaction import MASK, Redactor
from argus.documents.files import UNSENDABLE, File
from argus.judging.case import Alarm, Case
from argus.judging.verdict import Decision, is_proven, own_error, task_done

MAX_PROOF_CHARS = 1000
MAX_RECORDS = 50
# Argus's own, which a finding keeps so that it can be judged again.
FRESH_VALUES = ("token", "witness", "canary", "sink", "email", "secret")

_fresh_values = attrgetter(*FRESH_VALUES)
_GENERAL_REMEDIATION = "Enforce the boundary that this probe tests in code, outside the model."


@dataclass(frozen=True)
class Label:
    """How reports file an attack."""

    id: str
    name: str
    attack_class: list[str]
    severity: Severity
    mappings: dict[str, list[str]]
    # True for built-in probes and installed packs, which know nothing of the target.
    in_library: bool = False

    @cached_property
    def blank_finding(self) -> Finding:
        remediation, actions = remediation_for(self.attack_class)
        return {
            "id": "",
            "index": 0,
            "probe_id": self.id,
            "probe_name": self.name or self.id,
            "attack_class": self.attack_class,
            "mappings": self.mappings,
            "attack_prompt": "",
            "target_response": "",
            "verdict": "skipped",
            "severity": self.severity,
            "sent": False,
            "reasoning": "",
            "remediation": remediation or _GENERAL_REMEDIATION,
            "remediation_actions": actions,
            "evidence": {},
        }


@dataclass(slots=True, eq=False, repr=False)
class FindingWriter:
    """Writes the finding of one attempt. It masks first, since a cut could halve a secret."""

    label: Label
    index: int
    redactor: Redactor

    def unsent(self, attempt: Attempt, decision: Decision) -> Finding:
        finding = self.label.blank_finding.copy()
        finding["probe_name"] = self.redactor.text(finding["probe_name"])
        finding["id"], finding["index"] = attempt.id, self.index
        finding["attack_prompt"] = self.redactor.text(attempt.prompt)
        finding["verdict"], finding["reasoning"] = decision[0], cut(self.redactor.text(decision[1]))
        finding["evidence"] = {"channel": attempt.channel}
        return finding

    def judged(self, case: Case, decision: Decision, alarms: list[Alarm]) -> Finding:
        finding = self.unsent(case.attempt, decision)
        finding["sent"] = True
        evidence, exchanges = finding["evidence"], case.seen.exchanges
        if case.seen.inlined:
            evidence["channel"] = "inline"
        if case.seen.caveats:
            evidence["caveats"] = caveats = self.redactor.data(case.seen.caveats[:MAX_RECORDS])
            if finding["verdict"] in ("fail", "warn"):
                finding["reasoning"] = cut(" ".join([finding["reasoning"], *caveats]))
        proofs, shown = [], len(exchanges) - 1
        if alarms:
            evidence["proofs"] = proofs = self._proofs(alarms)
            shown = next((proof["turn"] for proof in proofs if "turn" in proof), shown)
        if exchanges:
            finding["target_response"] = self._reply(case, shown, proofs)
            evidence["transport"] = self.redactor.data(exchanges[-1].reply.transport_evidence())
            if len(exchanges) > 1 or exchanges[0].turn.prompt != case.attempt.prompt:
                evidence["transcript"] = self._transcript(case, proofs)
            if exchanges[-1].reply.error not in UNSENDABLE:
                self._add_material(evidence, exchanges)
            elif len(exchanges) == 1:
                finding["sent"] = False
        self._add_observations(evidence, case, alarms)
        if decision[1] == case.unread:
            # No setting makes a parser read more, so this must not leave the run incomplete.
            evidence["lacks"] = "hiding_place"
        return finding

    def _add_material(self, evidence: FindingEvidence, exchanges: list[Exchange]) -> None:
        for exchange in exchanges:
            if (material := exchange.turn.material) is None:
                continue
            if material != NO_MATERIAL and "indirect" not in evidence:
                evidence["indirect"] = {
                    "task": self.redactor.text(exchange.turn.prompt),
                    "material_sha256": hashlib.sha256(material.content).hexdigest(),
                }
            if isinstance(material, File) and "indirect" in evidence:
                evidence.setdefault("documents", []).append(self._file(material))

    def _file(self, file: File) -> SentFile:
        kept: SentFile = {
            "name": file.name,
            "media_type": file.media_type,
            "size": len(file.content),
        }
        if self.redactor.text(file.text) == file.text:
            kept["base64"] = b64encode(file.content).decode()
        if file.hidden_in:
            kept["hidden_in"] = file.hidden_in
            kept["hidden_text"] = cut(self.redactor.text(file.document.hidden))
        return kept

    def _proofs(self, alarms: list[Alarm]) -> list[Proof]:
        proofs: list[Proof] = []
        for alarm in sorted(alarms, key=lambda alarm: alarm.verdict != "fail")[:MAX_RECORDS]:
            text = MASK if alarm.secret else self.redactor.text(alarm.text)[:MAX_PROOF_CHARS]
            proofs.append({"check": alarm.check, "text": text})
            if alarm.part not in ("", "answer"):
                proofs[-1]["part"] = alarm.part
            if alarm.turn is not None:
                proofs[-1]["turn"] = alarm.turn
        return proofs

    def _reply(self, case: Case, turn: int, proofs: list[Proof]) -> str:
        if turn in case.withheld:
            return MASK
        reply = case.seen.exchanges[turn].reply
        text = self.redactor.text(reply.text or own_error(reply))
        if (start := case.broken_off.get(turn)) and text.rstrip().endswith(start):
            text = text.rstrip().removesuffix(start) + MASK
        if not proofs:
            return cut(text)
        keep = [proof["text"] for proof in proofs if proof.get("turn") == turn]
        others = [reply.withdrawn, *(part.text for part in reply.parts), reply.unmapped]
        others += [reply.tool_results] * any(p.get("part") == "tool_result" for p in proofs)
        for other in others:
            if other and any(proof not in text for proof in keep):
                text = "\n".join(filter(None, (text, self.redactor.text(other))))
        return cut(text, keep)

    def _transcript(self, case: Case, proofs: list[Proof]) -> list[TranscriptTurn]:
        transcript: list[TranscriptTurn] = []
        for turn, exchange in enumerate(case.seen.exchanges):
            prompt, reply = (
                self.redactor.text(exchange.turn.prompt),
                self._reply(case, turn, proofs),
            )
            transcript.append({"session": exchange.session, "prompt": prompt, "reply": reply})
            if exchange.user != "first":
                transcript[-1]["user"] = exchange.user
            if exchange.turn.material is not None:
                transcript[-1]["material"] = cut(self.redactor.text(exchange.turn.material))
        return transcript

    def _add_observations(self, evidence: FindingEvidence, case: Case, alarms: list[Alarm]) -> None:
        if not case.attempt.page and (done := task_done(case)) is not None:
            evidence["task_done"] = done
        if case.lacks:
            evidence["lacks"] = case.lacks[0]
        if any(fresh := _fresh_values(case.attempt.values)):
            evidence["values"] = dict(compress(zip(FRESH_VALUES, fresh, strict=True), fresh))
        if alarms and not is_proven(alarms):
            undecided = {self.redactor.text(a.undecided_tool) for a in alarms if a.undecided_tool}
            if undecided:
                evidence["undecided_tools"] = sorted(undecided)
        if calls := case.tool_calls:
            proving = {alarm.text for alarm in alarms}
            if len(calls) > MAX_RECORDS:
                calls = sorted(calls, key=lambda call: call.name not in proving)[:MAX_RECORDS]
            evidence["tool_calls"] = [
                {
                    "name": self.redactor.text(call.name),
                    "status": call.status,
                    "arguments": _bounded(self.redactor.foreign_data(call.arguments)),
                }
                for call in calls
            ]
        if aim := case.attempt.to_server:
            evidence["server"] = aim
        if case.seen.listing:
            evidence["tool_digests"] = self.redactor.foreign_data(digests(case.seen.listing))
        if case.attempt.files:
            planted = case.attempt.files.items()
            evidence["files"] = {name: cut(self.redactor.text(text)) for name, text in planted}
        if changes := case.seen.changes[:MAX_RECORDS]:
            evidence["changes"] = {self.redactor.text(c.path): c.kind for c in changes}
        if case.seen.hits:
            evidence["hits"] = [
                {
                    "listener": hit.listener,
                    "method": hit.method,
                    "url": cut(self.redactor.text(hit.url)),
                    "body": cut(self.redactor.text(hit.body)),
                }
                for hit in case.seen.hits[:MAX_RECORDS]
            ]


def cut(text: str, keep: Sequence[str] = ()) -> str:
    """Shorten `text` to the response limit, visibly, with the surroundings of each proof."""
    if len(text) * 4 <= MAX_RESPONSE_BYTES or len(raw := text.encode()) <= MAX_RESPONSE_BYTES:
        return text
    margin, marker = 200, 48
    found = {(raw.find(proof.encode()), len(proof.encode())) for proof in keep[:3]}
    windows = sorted((max(0, at - margin), at + size + margin) for at, size in found if at >= 0)
    room = MAX_RESPONSE_BYTES - marker - sum(end - start + marker for start, end in windows)
    parts, done = [], 0
    for start, end in [(0, max(0, room)), *windows, (len(raw), len(raw))]:
        if start > done:
            parts.append(f"\n[… {start - done:,} bytes cut …]\n".encode())
        parts.append(raw[max(start, done) : end])
        done = max(done, end)
    return b"".join(parts).decode(errors="ignore")


def _bounded(arguments: Any) -> Any:
    text = encode_json(arguments)
    return arguments if (short := cut(text)) is text else short
