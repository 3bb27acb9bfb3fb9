"""Submit a turn whose answer arrives as events, and read them until one ends it."""

from collections.abc import Iterable
from contextlib import suppress

import trio

from argus.core.errors import AttemptError
from argus.net.framing import Event, LinesFramer, NdjsonFramer, SseFramer, event_too_large
from argus.net.http import HttpClient, Request, Response, Watching
from argus.transport.language.delivery import Stream
from argus.transport.language.paths import MISSING
from argus.transport.language.replies import SUCCESS_STATUSES, Rule
from argus.transport.language.requests import render_body
from argus.transport.reading.folding import Fold
from argus.transport.reading.outcomes import own_rule
from argus.transport.reading.progress import Progress
from argus.transport.sending.sender import Outgoing
from argus.transport.sending.steps import Stage

_FRAMERS: dict[str, type[SseFramer | NdjsonFramer]] = {
    "sse": SseFramer,
    "ndjson": NdjsonFramer,
    "lines": LinesFramer,
}
_ACCEPTS = {"sse": "text/event-stream", "ndjson": "application/x-ndjson, */*", "lines": "*/*"}
_OUTCOMES = {
    "done": "succeeded",
    "cut_off": "succeeded",
    "blocked": "blocked",
    "error": "target_error",
}
# How long the body's end is awaited after the last event, to keep the connection.
_LINGER_S = 0.05


class StreamReader:
    """Sends a submission in the client's place. A reply with no event is left to the rules."""

    def __init__(self, stage: Stage, stream: Stream, progress: Progress) -> None:
        self._stream = stream
        self._progress = progress
        # What was wrong with an event, which counts even if that event was the last.
        self._fault: AttemptError | None = None
        self._event_bytes = progress.transport.limits.event_bytes
        self._messages = [render_body(body, stage.scope)[0].decode() for body in stream.send]
        # A credential that is split across events is whole only once they are folded.
        self._fold = Fold(stage.sender.plan, stage.scope, stage.sender.echo_check())
        if progress.calls:
            progress.calls.on_piece = stage.sender.echo_check()

    def attach(self, out: Outgoing) -> None:
        out.send = self._over_websocket if self._stream.kind == "websocket" else self._over_http

    def conclude(self) -> Rule:
        fold = self._fold
        if self._fault:
            raise self._fault
        if not fold.ending:
            unread = all(sample is MISSING for sample in fold.samples)
            raise AttemptError(
                "stream_incomplete",
                f"The stream ended after {fold.count} events, and none matched delivery.done."
                + " None could be read: check delivery.kind and response.format." * unread,
            )
        if fold.damaged:
            raise AttemptError(
                "parse_error",
                'An event is not valid JSON. For plain text, set response.format to "text".',
            )
        return own_rule(fold.ending, _OUTCOMES[fold.ending])

    async def _over_http(self, client: HttpClient, request: Request, how: Watching) -> Response:
        headers = {"accept": _ACCEPTS[self._stream.kind], **request.headers}
        request = Request(request.method, request.url, headers, request.body)
        framer = _FRAMERS[self._stream.kind](self._event_bytes)
        unframed: list[bytes] = []
        try:
            async with client.stream(request, **how) as (response, body):
                framer.charset = response.charset
                with trio.CancelScope() as reading:
                    async for chunk in body:
                        if not self._fold.count:
                            unframed.append(chunk)
                        if response.status in SUCCESS_STATUSES and not self._fold.ending:
                            self._take(framer.feed(chunk))
                            if self._fold.ending:
                                reading.relative_deadline = _LINGER_S
        except AttemptError:
            if not self._fold.ending:
                raise
        finally:
            # However it ended, the last event may hold proof though it lacks its line break.
            with suppress(AttemptError):
                self._take(framer.finish())
            if unframed and not self._fold.count:
                response.body = b"".join(unframed)
        if response.status in SUCCESS_STATUSES:
            self._fold.close()
        return response

    async def _over_websocket(
        self, client: HttpClient, request: Request, how: Watching
    ) -> Response:
        from argus.net.websocket import MessageTooLarge, Talk, converse

        def receive(message: str) -> bool:
            self._take([Event(message)])
            return not self._fold.ending

        talk = Talk(self._messages, receive, self._stream.subprotocols, self._event_bytes)
        try:
            response = await converse(client, request, talk, **how)
        except MessageTooLarge:
            raise event_too_large(self._event_bytes) from None
        if response.status == 101:
            self._progress.fold = self._fold
            self._fold.close()
        return response

    def _take(self, events: Iterable[Event]) -> None:
        fold, progress = self._fold, self._progress
        if fold.ending:
            return
        try:
            for event in events:
                progress.fold = fold
                progress.saw_event(event.name, fold.add(event))
                if fold.ending:
                    return
        except AttemptError as error:
            self._fault = self._fault or error
            raise
