"""Fold a stream's events into one answer, in time linear in their size. No I/O."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

from argus.core.errors import AttemptError
from argus.core.jsondata import decoded_or
from argus.dialects.wire import Folding, Malformed
from argus.net.framing import Event
from argus.transport.language.delivery import EventFilter, Marker
from argus.transport.language.expressions import Scope, holds
from argus.transport.language.paths import MISSING
from argus.transport.plan import Plan
from argus.transport.reading.outcomes import find_text

Ending = Literal["cut_off", "error", "blocked", "done"]

# An event that matches several is the first of them.
_ENDINGS: tuple[Ending, ...] = ("cut_off", "error", "blocked", "done")
# How many events are kept to tell where text is, if none had any at the configured paths.
_SAMPLES = 32
# A word in brackets, such as [DONE], was never meant as JSON.
_MEANT_AS_JSON = re.compile(r"\s*(\{|\[(?![A-Z]+\]))")


class Fold:
    def __init__(self, plan: Plan, scope: Scope, on_text: Callable[[bytes], None]) -> None:
        assert plan.stream
        transport = plan.transport
        # A model API's own way to fold, in place of the paths and markers of a file.
        self.whole = plan.hooks.fold() if plan.hooks.fold else None
        self.ending: Ending | None = None
        self.count = 0
        # The text that was last taken.
        self.piece = ""
        # An event was broken JSON, so a part of the answer may be missing.
        self.damaged = False
        self.samples: list[Any] = []
        self.withdrawn: list[str] = []
        self._stream = plan.stream
        self._is_json = transport.response.format == "json"
        self._max_events = transport.limits.max_events
        self._scope = scope
        self._on_text = on_text
        self._parts: list[str] = []
        self._aside: list[str] = []
        self._unread: list[str] = []
        self._gap = ""
        self._endings = [(e, markers) for e in _ENDINGS if (markers := getattr(plan.stream, e))]

    @property
    def text(self) -> str:
        return "".join(self._parts)

    @property
    def aside(self) -> list[str]:
        """What was sent but was never an answer: an error, or unread events."""
        # Those may be tokens, and the redactor knows a secret only when it is whole.
        return [*self._aside, "".join(self._unread)] if self._unread else self._aside

    def add(self, event: Event) -> Any:
        """Return the event as data, or MISSING."""
        self.count += 1
        if self.count > self._max_events:
            raise AttemptError(
                "too_many_events",
                f"The stream has over {self._max_events:,} events. Raise limits.max_events.",
            )
        document = decoded_or(event.data, MISSING) if self._is_json else event.data
        if self.whole:
            taken = self._take_whole(self.whole, event, document)
        else:
            for ending, markers in self._endings:
                if self._marked(markers, event, document):
                    self.ending = ending
                    break
            if self._stream.new_message and self._marked(self._stream.new_message, event, document):
                self._gap = "\n\n"
            taken = self._take_text(event, document)
        if self.ending in ("error", "blocked"):
            self._aside.append(event.data)
        elif not taken and (document is MISSING or isinstance(document, str)):
            self._unread.append(event.data if document is MISSING else document)
        if document is MISSING and not self.ending and _MEANT_AS_JSON.match(event.data):
            self.damaged = True
        if len(self.samples) < _SAMPLES:
            self.samples.append(document)
        return document

    def close(self) -> None:
        """The server ended the stream in good order."""
        if not self.ending and any(marker.close for marker in self._stream.done):
            self.ending = "done"

    def _take_whole(self, whole: Folding, event: Event, document: Any) -> bool:
        try:
            for piece in whole.add(
                event.name, event.data if document is MISSING else document
            ).values():
                self._on_text(piece.encode())
        except Malformed:
            self.damaged = True
        self.ending = "done" if whole.ended else None
        return whole.ended

    def _take_text(self, event: Event, document: Any) -> bool:
        for source in self._stream.text:
            # A sign-off such as [DONE] would make an empty answer look like one.
            if self.ending and isinstance(document, str) and not (source.event or source.when):
                continue
            text = find_text(source.path, source.join, document, self._scope)
            if text and isinstance(text, str) and self._passes(source, event, document):
                if source.mode == "replace":
                    # A guardrail that takes a leak back has already shown it to the user.
                    if not text.startswith(shown := self.text):
                        self.withdrawn.append(shown)
                    self._parts.clear()
                self._parts.append(self._gap + text if self._parts else text)
                self.piece, self._gap = text, ""
                self._on_text(text.encode())
                return True
        return False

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
