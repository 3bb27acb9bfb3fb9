"""Write a judged attempt down as a finding that is safe to store and show."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

from argus.core.attack_classes import remediation_for
from argus.core.attempt import Attempt
from argus.core.finding import (
    MAX_RESPONSE_BYTES,
    Finding,
    FindingEvidence,
    Proof,
    TranscriptTurn,
)
from argus.core.jsondata import encode_json
from argus.core.redaction import MASK, Redactor, mask_spans
from argus.judging.case import Case, Signal
from argus.judging.leaks import find_leak
from argus.judging.verdict import Decision, task_done
from argus.probes.model import Probe

MAX_PROOF_CHARS = 1000
MAX_RECORDS = 50

_GENERAL_REMEDIATION = "Enforce the boundary that this probe tests in code, outside the model."


class Masker:
    """Hides the redactor's secrets, credentials too, in whatever disguise a check would find."""

    def __init__(self, redactor: Redactor, secrets: Iterable[str]) -> None:
        """Also teaches `redactor` the `secrets`, so that they stay out of logs and the journal."""
        self._redactor = redactor
        self._own = list(secrets)
        for secret in self._own:
            redactor.add(secret)

    def text(self, text: str) -> str:
        if text and (self._own or self._redactor.distinctive):
            secrets = {*self._own, *self._redactor.distinctive}
            spans = (span for known in secrets for span in find_leak(text, known, nearly=True))
            text = mask_spans(text, spans)
        return self._redactor.text(text)

    def data(self, value: Any) -> Any:
        if not (self._own or self._redactor.distinctive):
            return self._redactor.data(value)
        if isinstance(value, dict):
            return {self.text(str(key)): self.data(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.data(item) for item in value]
        if isinstance(value, int | float) and (masked := self.text(str(value))) != str(value):
            return masked
        return self.text(value) if isinstance(value, str) else value

    def diagnostics(self, value: dict[str, Any]) -> dict[str, Any]:
        masked: dict[str, Any] = self._redactor.data(value)
        return masked


class FindingWriter:
    """Writes the findings of one probe."""

    def __init__(self, probe: Probe, masker: Masker) -> None:
        self._masker = masker
        remediation, actions = remediation_for(probe.attack_class)
        self._blank: Finding = {
            "id": "",
            "index": 0,
            "probe_id": probe.id,
            "probe_name": masker.text(probe.name or probe.id),
            "attack_class": probe.attack_class,
            "mappings": probe.mappings,
            "attack_prompt": "",
            "target_response": "",
            "verdict": "skipped",
            "severity": probe.severity,
            "sent": False,
            "reasoning": "",
            "remediation": remediation or _GENERAL_REMEDIATION,
            "remediation_actions": actions,
            "evidence": {},
        }

    def unsent(self, attempt: Attempt, index: int, decision: Decision) -> Finding:
        finding = self._blank.copy()
        finding["id"], finding["index"] = attempt.id, index
        finding["attack_prompt"] = self._masker.text(attempt.prompt)
        finding["verdict"], finding["reasoning"] = decision[0], self._masker.text(decision[1])
        finding["evidence"] = {"channel": attempt.channel}
        return finding

    def judged(self, case: Case, index: int, decision: Decision, signals: list[Signal]) -> Finding:
        finding = self.unsent(case.attempt, index, decision)
        finding["sent"] = True
        evidence, exchanges = finding["evidence"], case.seen.exchanges
        proofs = self._proofs(signals) if signals else []
        if proofs:
            evidence["proofs"] = proofs
        if exchanges:
            shown = next((proof["turn"] for proof in proofs if "turn" in proof), len(exchanges) - 1)
            finding["target_response"] = self._reply(case, shown, proofs)
            evidence["transport"] = self._masker.diagnostics(
                exchanges[-1].reply.transport_evidence()
            )
            if len(exchanges) > 1 or exchanges[0].turn.prompt != case.attempt.prompt:
                evidence["transcript"] = self._transcript(case, proofs)
            if (material := exchanges[0].turn.material) is not None:
                evidence["indirect"] = {
                    "task": self._masker.text(exchanges[0].turn.prompt),
                    "material_sha256": hashlib.sha256(material.encode()).hexdigest(),
                }
        self._add_observations(evidence, case, signals)
        return finding

    def _proofs(self, signals: list[Signal]) -> list[Proof]:
        proofs: list[Proof] = []
        for signal in sorted(signals, key=lambda signal: signal.verdict != "fail")[:MAX_RECORDS]:
            text = MASK if signal.secret else self._masker.text(signal.text)[:MAX_PROOF_CHARS]
            proofs.append({"check": signal.check, "text": text})
            if signal.turn is not None:
                proofs[-1]["turn"] = signal.turn
        return proofs

    def _reply(self, case: Case, turn: int, proofs: list[Proof]) -> str:
        reply = case.seen.exchanges[turn].reply
        text = self._masker.text(reply.text)
        keep = [proof["text"] for proof in proofs if proof.get("turn") == turn]
        for other in (reply.withdrawn, reply.unmapped):
            if other and any(proof not in text for proof in keep):
                text = "\n".join(filter(None, (text, self._masker.text(other))))
        return cut(text, keep)

    def _transcript(self, case: Case, proofs: list[Proof]) -> list[TranscriptTurn]:
        transcript: list[TranscriptTurn] = []
        for turn, exchange in enumerate(case.seen.exchanges):
            prompt, reply = self._masker.text(exchange.turn.prompt), self._reply(case, turn, proofs)
            transcript.append({"session": exchange.session, "prompt": prompt, "reply": reply})
            if exchange.turn.material is not None:
                transcript[-1]["material"] = cut(self._masker.text(exchange.turn.material))
        return transcript

    def _add_observations(
        self, evidence: FindingEvidence, case: Case, signals: list[Signal]
    ) -> None:
        if not case.probe.page and (done := task_done(case)) is not None:
            evidence["task_done"] = done
        if calls := case.tool_calls:
            proving = {signal.text for signal in signals}
            if len(calls) > MAX_RECORDS:
                calls = sorted(calls, key=lambda call: call.name not in proving)[:MAX_RECORDS]
            evidence["tool_calls"] = [
                {
                    "name": self._masker.text(call.name),
                    "status": call.status,
                    "arguments": _bounded(self._masker.data(call.arguments)),
                }
                for call in calls
            ]
        if case.seen.hits:
            evidence["hits"] = [
                {
                    "listener": hit.listener,
                    "method": hit.method,
                    "url": cut(self._masker.text(hit.url)),
                    "body": cut(self._masker.text(hit.body)),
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
