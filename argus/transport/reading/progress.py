"""What one turn has learnt so far, kept apart so that it survives an error. No I/O."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from argus.core.errors import AttemptError
from argus.core.evidence import Metadata, Reply, RunLog
from argus.core.jsondata import decode_text, decoded_or, encode_json, strings_in
from argus.net.http import Response
from argus.transport.language.expressions import Scope, holds
from argus.transport.language.paths import MISSING, select
from argus.transport.language.replies import Rule, Rules
from argus.transport.language.transport import Transport
from argus.transport.plan import Plan
from argus.transport.reading.ids import Id
from argus.transport.reading.outcomes import (
    first_present,
    map_answer,
    map_metadata,
    map_run_log,
    match_rule,
    no_answer,
    not_json,
)
from argus.transport.reading.parts import OtherText, cut_off

if TYPE_CHECKING:
    from argus.transport.reading.folding import Fold
    from argus.transport.reading.tool_calls import CallLog


@dataclass(slots=True, eq=False, repr=False)
class Progress:
    plan: Plan
    scope: Scope
    status: int | None = None
    # The latest reply as far as it arrived, and decoded.
    response: Response | None = None
    document: Any = MISSING
    # The body of the submission.
    sent: bytes = b""
    rule: Rule | None = None
    ids: dict[str, Id] = field(default_factory=dict)
    session_id: Id | None = None
    # A remote job was accepted and has not been seen to end.
    job_live: bool = False
    # Answer text from pending polls, which may already hold proof.
    earlier_texts: list[str] = field(default_factory=list)
    # Set where the file maps tool calls.
    calls: "CallLog | None" = None
    # Set once the reply has turned out to be a stream.
    fold: "Fold | None" = None
    _metadata: dict[str, Any] = field(default_factory=dict)
    _run_log: RunLog | None = None
    transport: Transport = field(init=False)
    _other: OtherText = field(init=False)
    _marked_cut: bool = False
    _quiet_event: Any = None

    def __post_init__(self) -> None:
        self.transport = self.plan.transport
        prompt = self.scope.context.get("prompt", "")
        self._other = OtherText(prompt, calls_are_mapped=self.plan.maps_calls)

    @property
    def size(self) -> int:
        return len(self.response.body) if self.response else 0

    def saw(self, response: Response, document: Any) -> None:
        if self.document is not MISSING:
            self._keep_text(self._text_so_far())
            if self.calls:
                self.calls.add(self.document)
            if self._other.chars < self.transport.limits.response_bytes:
                self._gather(self.document)
        self.status, self.response, self.document = response.status, response, document
        if (session := self.transport.session).source:
            self.session_id = session.id_in(response.headers) or self.session_id
            self._find_session(document)

    def saw_event(self, name: str, document: Any) -> None:
        assert self.fold
        self._find_session(document)
        self._read_records(document)
        # An event of plain text is in the answer or in `unmapped` already.
        if isinstance(document, str):
            return
        # Most events differ from the last only in their piece of the answer.
        piece, other = self.fold.piece, self._other
        rest = isinstance(document, dict) and [
            name,
            *[i for i in document.items() if i[1] is not piece],
        ]
        if not rest or rest != self._quiet_event or self.transport.response.cut_off:
            kept = other.kept
            self._gather(document, name, piece)
            self._quiet_event = rest if other.kept == kept else None

    def match(self, rules: Rules | None, scope: Scope) -> Rule | None:
        return match_rule(rules, self.status or 0, self.document, scope, self.transport.version)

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
        if self.document is MISSING and not self.fold:
            raise not_json()
        self._read_records(self.document)
        self._gather(self.document)
        try:
            text = self._answer()
        except AttemptError:
            # A reply that is only a tool call, or a request to approve one, is not empty.
            if not ((self.calls and self.calls.events()) or self._cut_off(None)):
                raise
            by_hook = self.plan.hooks.answer
            text = self._text_so_far() if by_hook else self._answer(may_be_empty=True)
        reply = Reply("succeeded", text)
        if self.fold:
            reply.unmapped = "\n".join(self.fold.aside)
        return self._with_diagnostics(reply, self._metadata)

    def failed(self, error: AttemptError) -> Reply:
        return self._without_answer(Reply("error", error=error.code, detail=str(error)))

    def detachment(self) -> dict[str, Any]:
        return {"job_detached": self.job_live, **self.ids}

    def _find_session(self, document: Any) -> None:
        if path := self.transport.session.id_path:
            found = select(path, document)
            if type(found) in (str, int) and found != "":
                self.session_id = found

    def _read_records(self, document: Any) -> None:
        if self.calls:
            self.calls.add(document)
        if self.plan.maps_metadata:
            metadata, limit = self.transport.response.metadata, self.transport.limits.max_events
            self._run_log = map_run_log(self.transport.response, document, limit) or self._run_log
            self._metadata |= map_metadata(metadata, document)

    def _gather(self, document: Any, event: str | None = None, taken: str = "") -> None:
        response = self.transport.response
        # A model API's dialect reads its replies whole.
        if document is MISSING or self.plan.hooks.fold:
            return
        log = first_present(response.metadata.run_log, document)[1]
        self._other.add(document, (taken, log), event)
        if response.cut_off:
            with suppress(AttemptError):
                self._marked_cut |= holds(response.cut_off, document, self.scope)

    def _cut_off(self, run_log: RunLog | None) -> str:
        mend = "Raise the agent's cap on output tokens."
        marked = self._marked_cut or (self.fold and self.fold.ending == "cut_off")
        named = cut_off(self._other.finish_reason, run_log, mend)
        return named or (f"The reply was cut off (cut_off matched). {mend}" if marked else "")

    def _answer(self, *, may_be_empty: bool = False) -> str:
        if read := self.plan.hooks.answer:
            return read(self.document)
        if self.fold:
            if (text := self.fold.text).strip() or may_be_empty:
                return text
            raise no_answer("No event had text where delivery.text looks", *self.fold.samples)
        return map_answer(
            self.transport.response.text, self.document, self.scope, may_be_empty=may_be_empty
        )

    def _without_answer(self, reply: Reply) -> Reply:
        reply.text = self._text_so_far()
        if self.fold:
            # Never the raw stream, in whose pieces the redactor would not know a secret.
            reply.unmapped = "\n".join(self.fold.aside)
        elif self.document is MISSING:
            reply.unmapped = self.response.text if self.response else ""
        else:
            reply.unmapped = encode_json(self.document)
        with suppress(AttemptError):
            self._read_records(self.document)
        self._gather(self.document)
        return self._with_diagnostics(reply, {})

    def _text_so_far(self) -> str:
        with suppress(AttemptError):
            return self._answer()
        return self.earlier_texts[-1] if self.earlier_texts else ""

    def _keep_text(self, text: str) -> None:
        # Usually each poll's text extends the last.
        if self.earlier_texts and self.earlier_texts[-1] in text:
            self.earlier_texts.pop()
        room = self.transport.limits.response_bytes - sum(map(len, self.earlier_texts))
        if text and len(text) <= room:
            self.earlier_texts.append(text)

    def _with_diagnostics(self, reply: Reply, metadata: dict[str, Any]) -> Reply:
        if self.earlier_texts:
            reply.withdrawn = "\n".join(t for t in self.earlier_texts if t not in reply.text)
        if self.fold:
            reply.withdrawn = "\n".join(filter(None, (reply.withdrawn, *self.fold.withdrawn)))
        reply.run_log = log = self._run_log
        if self.calls:
            events = [*(log.events if log else ()), *self.calls.events()]
            reply.run_log = RunLog(events=events, is_dry_run=bool(log and log.is_dry_run))
        if self._other.adds_to(reply.text):
            own = (self.scope.context.get(name, "") for name in ("prompt", "material"))
            reply.parts = self._other.parts("\0".join(reply.shown), [*own, decode_text(self.sent)])
        if passed_on := self._other.passed_on:
            sent = set(strings_in(decoded_or(self.sent)))
            reply.tool_results, reply.settings = (
                "\n".join(text for text in passed_on[meaning] if text not in sent)
                for meaning in ("returned", "settings")
            )
        reply.cut_off = self._cut_off(reply.run_log)
        marks = self.transport.response.cut_off or getattr(self.transport.delivery, "cut_off", None)
        reply.shows_end = bool(self._other.finish_reason or marks)
        reply.transport.http_status = self.status
        reply.transport.rule = self.rule.id if self.rule else None
        # A cookie is often a login too.
        if self.session_id is not None and not self.transport.session.id_cookie:
            metadata["session_id"] = self.session_id
        if self.ids:
            metadata.pop("run_id", None)
            metadata |= {"run_id": self.ids["run_id"]} if "run_id" in self.ids else {}
        if metadata:
            reply.transport.metadata = Metadata(**metadata)
        if self.job_live:
            reply.transport.transport_diagnostics = self.detachment()
        return reply
