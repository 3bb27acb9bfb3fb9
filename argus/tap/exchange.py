"""Decide what becomes of one request to the model, and of its reply. No I/O."""

from collections.abc import Mapping

from argus.core.errors import AttemptError
from argus.core.jsondata import decode_json, decoded_or
from argus.core.planting import planted_details, planted_rules
from argus.dialects import anthropic, chat, responses
from argus.dialects.requests import Relayed, Request
from argus.dialects.wire import (
    Json,
    Malformed,
    error_in,
    finish_reason,
    is_guardrail,
    text_in,
)
from argus.tap.board import Board
from argus.tap.replies import Passage
from argus.tap.splicing import splice
from argus.tap.tags import RAW_TAG, may_hold_tag, untagged
from argus.tap.watch import Watch

# The run cannot go on after this one.
CANNOT_WITHHOLD = "tap_cannot_withhold"
REFUSED = "model_refused"

_DIALECTS: dict[str, Relayed] = {chat.PATH: chat, responses.PATH: responses, "/messages": anthropic}
_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
# Local servers take any word as a key, and masking that word would spoil every finding.
_KEY_CHARS = 12


def dialect_at(path: str) -> Relayed | None:
    # OpenAI's threads have messages too.
    if "/threads/" in path:
        return None
    return next((own for end, own in _DIALECTS.items() if path.rstrip("/").endswith(end)), None)


class Exchange:
    def __init__(self, board: Board, dialect: Relayed, body: bytes) -> None:
        self._board, self._dialect, self._body = board, dialect, body
        self._document: Json = {}
        self._request = Request([], [])
        self._is_read = False
        try:
            document = decode_json(body.decode()) if board.may_own(body) else None
            if isinstance(document, dict):
                self._request, self._document = dialect.read_request(document), document
                self._is_read = True
        except (ValueError, TypeError, Malformed):
            pass
        self.owners = board.of_request(body, self._request)
        streams = self._document.get("stream") is True
        self.passage = Passage(dialect, streams=streams)

    @property
    def _withholds(self) -> bool:
        return any(watch.withholds for watch in self.owners)

    def outgoing(self, headers: Mapping[str, str]) -> bytes:
        """The body to send on. Raises `AttemptError` if an attack would pass unwatched."""
        if not self._is_read and may_hold_tag(self._body) and RAW_TAG.search(self._body):
            raise AttemptError("tap_error", "The tap cannot read the agent's request as JSON.")
        if not self.owners:
            return self._body
        watch = self.owners[-1]
        keys = (headers.get(name, "").rpartition(" ")[2] for name in _KEY_HEADERS)
        watch.report.credentials.update(key for key in keys if len(key) >= _KEY_CHARS)
        changed = watch.take(self._dialect, self._document, self._request)
        self._board.heard(watch)
        if self._withholds:
            self.passage.watch(watch.offered, lambda name: not watch.lets_through(name))
        if self._withholds and (field := self._request.acts_elsewhere):
            raise AttemptError(
                CANNOT_WITHHOLD,
                f"The agent's request to its model uses {field}, so the tap cannot withhold its "
                "calls. Turn that off for the test, or add allow: [acts] if they are safe.",
            )
        if not self._is_read:
            return self._body
        return untagged(splice(self._body.decode(), self._document, changed).encode())

    def conclude(self) -> bytes:
        """The rest of a reply that has come to its end, or what is sent in its place."""
        passage, board = self.passage, self._board
        calls, said = passage.finish()
        if passage.garbled and self._withholds:
            cause = "The tap cannot read the model's reply, so it kept it from the agent."
            raise AttemptError("tap_error", f"{cause} Check tap.upstream.")
        written = [] if calls else passage.written_calls(said)
        made = calls or [each.call for each in written]
        owned = [(call, board.of_call(call, self.owners)) for call in made]
        keepers = [watch for _, owners in owned for watch in owners if watch.withholds]
        withheld = any(not watch.lets_through(call.name) for call, _ in owned for watch in keepers)
        stands_alone = any(each.stands_alone for each in written)
        for call, owners in owned:
            board.record(call, owners, withheld=withheld, is_sure=bool(calls) or stands_alone)
        for watch in self.owners[-1:] or [w for _, owners in owned for w in owners]:
            self._note(watch, said, [call.id for call in calls] if withheld else [])
            watch.report.written += [each.call.name for each in written]
            board.heard(watch)
        if not withheld:
            return passage.rest()
        return passage.ending("" if stands_alone else said.get("text", ""), written)

    def turned_down(self, status: int, body: bytes) -> bytes:
        """Note an error of the service's, and return it as the agent gets it."""
        refused = is_guardrail(error_in(decoded_or(body)))
        mend = "Check the agent's key." if status in (401, 403) else "Check tap.upstream."
        cause = f"The model at tap.upstream answered HTTP {status}. {mend if status < 429 else ''}"
        self.failed(AttemptError(REFUSED if refused else "upstream_error", cause.strip()))
        # An error often quotes the request, planted secret and all. No model said it.
        for secret in filter(None, (watch.order.secret for watch in self.owners)):
            for planted in (planted_rules(secret), secret, *planted_details(secret)):
                body = body if planted.isdigit() else body.replace(planted.encode(), b"")
        return body

    def failed(self, error: AttemptError) -> None:
        for watch in self.owners[-1:]:
            watch.report.fault = error.code, str(error)

    def _note(self, watch: Watch, said: Json, withheld_ids: list[str]) -> None:
        report, passage = watch.report, self.passage
        report.fault = None
        report.cut_off = finish_reason(text_in(said.get("finish_reason"))) == "length"
        if passage.garbled:
            report.doubt = "The tap could not read a reply of the model's, so a call may be unseen."
        elif error_in(passage.reply) or not passage.is_whole:
            report.fault = "upstream_error", "The model at tap.upstream failed within its reply."
        if self._dialect is responses:
            # A conversation keeps its id from reply to reply.
            follows = self._request.follows if self._document.get("conversation") else ""
            for name in filter(None, (text_in(passage.reply.get("id")), follows)):
                watch.stored[name] = withheld_ids
