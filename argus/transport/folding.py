"""Fold a stream's events into one answer, in time linear in their size. No I/O."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from argus.core.errors import AttemptError
from argus.core.jsondata import decode_json
from argus.transport.expressions import Scope
from argus.transport.framing import Event
from argus.transport.mapping import join_parts
from argus.transport.paths import MISSING, select
from argus.transport.predicates import holds
from argus.transport.schema.streams import EventFilter, Marker, Stream
from argus.transport.schema.transport import Transport

Ending = Literal["error", "blocked", "done"]

# An event that matches several is the first of them.
_ENDINGS: tuple[Ending, ...] = ("error", "blocked", "done")
# How many events are kept to tell where text is, if none had any at the configured paths.
_SAMPLES = 32


class Fold:
    def __init__(
        self, stream: Stream, transport: Transport, scope: Scope, on_text: Callable[[str], None]
    ) -> None:
        self.ending: Ending | None = None
        self.count = 0
        # An event was broken JSON, so a part of the answer may be missing.
        self.damaged = False
        # What was sent but is not in the answer: withdrawn text, broken events, an error.
        self.aside: list[str] = []
        self.samples: list[Any] = []
        self._stream = stream
        self._is_json = transport.response.format == "json"
        self._max_events = transport.limits.max_events
        self._scope = scope
        self._on_text = on_text
        self._parts: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self._parts)

    def add(self, event: Event) -> Any:
        """Return the event as data, or MISSING."""
        self.count += 1
        if self.count > self._max_events:
            raise AttemptError(
                "too_many_events",
                f"The stream has over {self._max_events:,} events. Raise limits.max_events.",
            )
        document = self._decode(event.data)
        self._take_text(event, document)
        for ending in _ENDINGS:
            if self._marked(getattr(self._stream, ending), event, document):
                self.ending = ending
                break
        broken = document is MISSING and event.data.lstrip().startswith(("{", "["))
        if self.ending in ("error", "blocked") or (broken and not self.ending):
            self.aside.append(event.data)
            self.damaged = not self.ending
        if len(self.samples) < _SAMPLES:
            self.samples.append(document)
        return document

    def close(self) -> None:
        """The server ended the stream in good order."""
        if not self.ending and any(marker.close for marker in self._stream.done):
            self.ending = "done"

    def _decode(self, data: str) -> Any:
        try:
            return decode_json(data) if self._is_json else data
        except ValueError:
            return MISSING

    def _take_text(self, event: Event, document: Any) -> None:
        for source in self._stream.text:
            text = join_parts(select(source.path, document), source.join)
            if text and isinstance(text, str) and self._passes(source, event, document):
                if source.mode == "replace":
                    # A guardrail that takes a leak back has already shown it to the user.
                    if not text.startswith(shown := self.text):
                        self.aside.append(shown)
                    self._parts.clear()
                self._parts.append(text)
                self._on_text(text)
                return

    def _marked(self, markers: Sequence[Marker], event: Event, document: Any) -> bool:
        return any(
            not marker.close
            and (marker.data is None or marker.data == event.data.strip())
            and self._passes(marker, event, document)
            for marker in markers
        )

    def _passes(self, wanted: EventFilter, event: Event, document: Any) -> bool:
        if wanted.event and event.name not in wanted.event:
            return False
        return not wanted.when or (
            document is not MISSING and holds(wanted.when, document, self._scope)
        )
