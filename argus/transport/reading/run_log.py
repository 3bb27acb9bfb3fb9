"""Read an agent's own run log, in the usual spellings or as its file maps them. No I/O."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from argus.core.errors import ConfigError
from argus.core.evidence import RunLog
from argus.core.jsondata import decoded_or
from argus.core.schema import field_error, validate
from argus.transport.language.paths import MISSING, parse_path, plain_keys, select
from argus.transport.language.run_events import EventMapping


def _by_spelling(**spellings: str) -> dict[str, str]:
    return {word: meaning for meaning, words in spellings.items() for word in words.split()}


# In lower case, without separators.
_TYPES = _by_spelling(
    tool_call="toolcall tooluse functioncall function tool mcpcall toolinvocation",
    tool_result="toolresult functioncalloutput functionresponse tooloutput",
    retrieval="retrieval retriever",
    message="message text thinking reasoning",
)
_STATUSES = _by_spelling(
    ok="ok success succeeded successful completed complete done",
    error="error failed failure timeout cancelled canceled",
    denied="denied rejected blocked refused",
    pending="pending running started inprogress queued awaitingapproval",
)
_PAIRED_TYPES = ("tool_use", "function_call")
_LABELS = ("name", "operation", "object_id", "marker", "run_id", "group", "version")
_ERROR_FLAGS = ("is_error", "isError", "error")


def read_run_log(value: Any, mapping: EventMapping | None = None) -> RunLog:
    """`value` is a list of events, or `{events, is_dry_run}`. Raises `ConfigError`."""
    log = {"events": value} if isinstance(value, list) else value
    if isinstance(log, dict) and isinstance(log.get("events"), list):
        log = log | {"events": list(_events(log["events"], mapping or EventMapping()))}
    return validate(RunLog, log, "")


def _events(items: list[Any], mapping: EventMapping) -> Iterator[dict[str, Any]]:
    entries = [_Entry(item, index, mapping) for index, item in enumerate(items)]
    unanswered: dict[str, _Entry] = {}
    for entry in entries:
        if entry.type == "tool_call" and entry.call_id:
            unanswered[entry.call_id] = entry
        elif entry.type == "tool_result":
            if entry.call_id in unanswered:
                unanswered.pop(entry.call_id).answer = entry
            elif entry.value(mapping.name):
                entry.answer = entry  # All that this log says of the call.
    shows_results = any(entry.shows_result for entry in entries)
    for entry in entries:
        entry.may_wait |= shows_results
        if entry.type != "tool_result" or entry.answer:
            yield from entry.events()


class _Entry:
    def __init__(self, item: Any, index: int, mapping: EventMapping) -> None:
        self._item, self._index, self._mapping = item, index, mapping
        if not isinstance(item, dict):
            raise field_error("", ("events", index), "must be an object with named fields.")
        self.type = self._word("type", _TYPES, mapping.types, "types") or "tool_call"
        self.call_id = str(self.value(mapping.call_id) or "")
        self.answer: _Entry | None = None
        # Only where results are logged at all does a missing one mean that the call was held.
        self.may_wait = self.value(mapping.type) in _PAIRED_TYPES

    @property
    def shows_result(self) -> bool:
        return self.type == "tool_result" or self.value(self._mapping.result) is not None

    def value(self, paths: Sequence[str]) -> Any:
        return _first(paths, self._item)

    def events(self) -> Iterator[dict[str, Any]]:
        mapping, last = self._mapping, self.answer or self
        parts = [self] if last is self else [last, self]
        event = {
            name: _label(*(entry.value(getattr(mapping, name)) for entry in parts))
            for name in _LABELS
        }
        if event["name"] is None:
            if self.type == "tool_call":
                raise self._lacks("name")
            event["name"] = self.type
        event["type"] = "tool_call" if self.type == "tool_result" else self.type
        event |= {"status": last._status(), "arguments": self.value(mapping.arguments)}
        ids = [] if event["object_id"] or event["marker"] else last._result_ids()
        yield event | ({"object_id": ids[0]} if ids else {})
        # A search finds several objects, and is still one call.
        found = {"type": "retrieval", "operation": event["operation"] or event["name"]}
        yield from (event | found | {"object_id": name, "arguments": None} for name in ids[1:])

    def _status(self) -> str:
        said = self._word("status", _STATUSES, self._mapping.statuses, "statuses")
        result = self._result()
        failed = any(
            isinstance(part, dict) and part.get(flag)
            for part in (self._item, result)
            for flag in _ERROR_FLAGS
        )
        if said:
            # "Completed" is often said of a call that completed with an error.
            return "error" if said == "ok" and failed else said
        if failed:
            return "error"
        if result is not None or self.type in ("tool_result", "message"):
            return "ok"
        if self.call_id and self.may_wait:
            return "pending"
        raise self._lacks("status")

    def _result(self) -> Any:
        content = ["$.content"] if self.type == "tool_result" else []
        result = self.value([*self._mapping.result, *content])
        if isinstance(result, str) and result.lstrip().startswith(("{", "[")):
            return decoded_or(result, result)
        return result

    def _result_ids(self) -> list[str]:
        found = result if isinstance(result := self._result(), list) else [result]
        ids = (_first(self._mapping.result_id, item) for item in found)
        return [str(name) for name in ids if type(name) in (str, int)]

    def _word(
        self, field: str, usual: Mapping[str, str], own: Mapping[str, str], table: str
    ) -> str | None:
        if (value := self.value(getattr(self._mapping, field))) is None:
            return None
        word = value if isinstance(value, str) else str(value).lower()
        if meaning := own.get(word) or usual.get(re.sub(r"[\s_.-]", "", word.lower())):
            return meaning
        # Anything longer may be data.
        shown = f'"{word}"' if re.fullmatch(r"[\w .-]{1,24}", word) else "a value"
        meanings = ", ".join(dict.fromkeys(usual.values()))
        raise field_error(
            "",
            ("events", self._index, field),
            f"is {shown}, which is not known. In response.run_events.{table}, map it to one of: "
            f"{meanings}.",
        )

    def _lacks(self, field: str) -> ConfigError:
        keys = ", ".join(plain_keys(self._item)[:12]) or "no field"
        other = ", or map a plain list of calls as response.tool_calls" * (field == "status")
        return field_error(
            "",
            ("events", self._index),
            f"has no {field}. Give its path as response.run_events.{field}{other}. It has: {keys}.",
        )


def _first(paths: Sequence[str], item: Any) -> Any:
    """An empty value counts only if no later path holds more."""
    empty = None
    for path in paths:
        # Most of the usual paths miss, and a long log tries each of them for every event.
        if isinstance(item, dict) and (steps := parse_path(path)) and steps[0] not in item:
            continue
        if (value := select(path, item)) in ("", {}, []):
            empty = value
        elif value is not MISSING and value is not None:
            return value
    return empty


def _label(*values: Any) -> Any:
    value = next((value for value in values if value is not None), None)
    return str(value) if type(value) is int else value
