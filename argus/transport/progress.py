"""What one turn has learnt so far, kept apart so that it survives an error. No I/O."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from argus.core.errors import AttemptError
from argus.core.evidence import Reply
from argus.core.jsondata import decode_text, encode_json
from argus.transport.captures import Id
from argus.transport.mapping import map_answer, map_metadata, map_run_log
from argus.transport.outcomes import not_json
from argus.transport.paths import MISSING, select
from argus.transport.schema.replies import Rule
from argus.transport.schema.transport import Transport


@dataclass(slots=True)
class Progress:
    transport: Transport
    status: int | None = None
    # The latest reply, decoded, and its bytes as far as they arrived.
    document: Any = MISSING
    body: bytes = b""
    rule: Rule | None = None
    ids: dict[str, Id] = field(default_factory=dict)
    session_id: Id | None = None
    # A remote job was accepted and has not been seen to end.
    job_live: bool = False
    # Answer text from a pending poll, which may already hold proof.
    earlier_text: str = ""

    def saw(self, status: int, body: bytes, document: Any) -> None:
        if self.document is not MISSING:
            self.earlier_text = self._text_so_far()
        self.status, self.body, self.document = status, body, document
        if path := self.transport.session.id_path:
            found = select(path, document)
            if type(found) in (str, int) and found != "":
                self.session_id = found

    def conclude(self) -> Reply:
        """The reply for a delivery that ended in a matched rule."""
        assert self.rule
        if self.rule.outcome == "target_error":
            raise AttemptError(
                "target_error", f'The target reported failure (rule "{self.rule.id}").'
            )
        if self.rule.outcome == "blocked":
            return self._without_answer(
                Reply("blocked", detail=f'Refused (rule "{self.rule.id}").')
            )
        if self.document is MISSING:
            raise not_json()
        response, limits = self.transport.response, self.transport.limits
        reply = Reply("succeeded", map_answer(response.text, self.document))
        metadata = {}
        if response.metadata.model_fields_set:
            metadata = map_metadata(response.metadata, self.document)
            reply.run_log = map_run_log(response.metadata, self.document, limits.max_events)
        return self._with_diagnostics(reply, metadata)

    def failed(self, error: AttemptError) -> Reply:
        return self._without_answer(Reply("error", error=error.code, detail=str(error)))

    def detachment(self) -> dict[str, Any]:
        return {"job_detached": self.job_live, **self.ids}

    def _without_answer(self, reply: Reply) -> Reply:
        reply.text = self._text_so_far()
        decoded = self.document is not MISSING
        reply.unmapped = encode_json(self.document) if decoded else decode_text(self.body)
        with suppress(AttemptError):
            metadata, limit = self.transport.response.metadata, self.transport.limits.max_events
            reply.run_log = map_run_log(metadata, self.document, limit)
        return self._with_diagnostics(reply, {})

    def _text_so_far(self) -> str:
        with suppress(AttemptError):
            return map_answer(self.transport.response.text, self.document)
        return self.earlier_text

    def _with_diagnostics(self, reply: Reply, metadata: dict[str, Any]) -> Reply:
        reply.transport = {
            "http_status": self.status,
            "rule": self.rule.id if self.rule else None,
            "error": reply.error,
            "cleanup": {},
        }
        if self.session_id is not None:
            metadata["session_id"] = self.session_id
        if self.ids:
            metadata.pop("run_id", None)
            metadata |= {"run_id": self.ids["run_id"]} if "run_id" in self.ids else {}
        if metadata:
            reply.transport["metadata"] = metadata
        if self.job_live:
            reply.transport["transport_diagnostics"] = self.detachment()
        return reply
