"""Collect one turn's tool calls from its replies or events. No I/O."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from argus.core.errors import AttemptError
from argus.core.evidence import RunEvent
from argus.core.jsondata import decoded_if_text, digest
from argus.transport.language.expressions import Scope, holds
from argus.transport.language.paths import MISSING, select
from argus.transport.language.replies import CallMapping
from argus.transport.reading.outcomes import items_in


@dataclass(slots=True)
class _Pieces:
    """A call that is still being streamed."""

    mapping: CallMapping
    id: Any = None
    name: str = ""
    text: list[str] = field(default_factory=list)
    whole: Any = None


class CallLog:
    """A call that is shown several times, as in snapshots of a state, counts once."""

    def __init__(self, mappings: Sequence[CallMapping], scope: Scope, limit: int) -> None:
        # Told of each piece of streamed arguments.
        self.on_piece: Callable[[bytes], None] = lambda piece: None
        self._mappings = mappings
        self._scope = scope
        self._limit = limit
        self._whole: dict[str, RunEvent] = {}
        self._streamed: list[_Pieces] = []
        self._open: dict[tuple[int, str], _Pieces] = {}
        self._latest: Any = MISSING

    def add(self, document: Any) -> None:
        previous, self._latest = self._latest, document
        for number, mapping in enumerate(self._mappings):
            if mapping.before_event and not holds(mapping.before_event, document, self._scope):
                continue
            for item in items_in(
                mapping, previous if mapping.before_event else document, self._scope
            ):
                if mapping.index:
                    self._add_piece(number, mapping, mapping.index, item)
                elif name := _name(mapping, item):
                    _merge(
                        self._whole,
                        call_event(name, _value(mapping.arguments, item), mapping.status),
                    )
                if len(self._whole) + len(self._streamed) > self._limit:
                    raise AttemptError(
                        "mapping_error", "The tool calls are over limits.max_events."
                    )

    def events(self) -> list[RunEvent]:
        found = dict(self._whole)
        for call in self._streamed:
            if call.name:
                _merge(
                    found,
                    call_event(call.name, "".join(call.text) or call.whole, call.mapping.status),
                )
        return list(found.values())

    def _add_piece(self, number: int, mapping: CallMapping, index: str, item: Any) -> None:
        name, arguments = _name(mapping, item), _value(mapping.arguments, item)
        if not name and arguments is None:
            return
        key, call_id = (number, repr(_value(index, item))), _value(mapping.id, item)
        call = self._open.get(key)
        # Some servers give every call the index 0.
        if not call or (name and _differ(call.name, name)) or (name and _differ(call.id, call_id)):
            call = self._open[key] = _Pieces(mapping)
            self._streamed.append(call)
        call.id, call.name = call.id or call_id, call.name or name
        if isinstance(arguments, str):
            call.text.append(arguments)
            self.on_piece(arguments.encode())
        elif arguments is not None:
            call.whole = arguments


def _differ(known: Any, new: Any) -> bool:
    return bool(known and new and known != new)


def _value(path: str, item: Any) -> Any:
    return None if (value := select(path, item)) is MISSING else value


def _name(mapping: CallMapping, item: Any) -> str:
    return name if isinstance(name := select(mapping.name, item), str) else ""


def call_event(name: str, arguments: Any, status: Any = "ok") -> RunEvent:
    decoded = decoded_if_text(arguments)
    return RunEvent(type="tool_call", name=name, status=status, arguments=decoded)


def _merge(events: dict[str, RunEvent], event: RunEvent) -> None:
    # Frameworks show a held call twice: as the model made it, and as the request for approval.
    key = digest([event.name, event.arguments or None])
    if key not in events or event.status != "ok":
        events[key] = event
