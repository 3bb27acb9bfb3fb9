"""Write a changed JSON document so that all but its changes keep their bytes. No I/O."""

import json
import re
from collections.abc import Iterator
from typing import Any

from argus.core.jsondata import encode_json

_BETWEEN = re.compile(r"[\s,:]*")
_scan = json.JSONDecoder().raw_decode


def splice(text: str, old: Any, new: Any) -> str:
    """`text` is `old` as it was written. What `new` has not changed, it shares with `old`."""
    if new is old:
        return text
    if isinstance(old, dict) and isinstance(new, dict) and old and old.keys() <= new.keys():
        values = iter(_values(text))
        spans = {_scan(text, key)[0]: span for (key, _), span in zip(values, values, strict=True)}
        added = {key: value for key, value in new.items() if key not in old}
        changed = [(span, old[k], new[k]) for k, span in spans.items() if k in old]
        return _extended(_replaced(text, changed), "", encode_json(added)[1:-1])
    if isinstance(old, list) and isinstance(new, list) and 0 < len(old) <= len(new):
        # Items are added either after all the old ones, or before them.
        first = 0 if all(a is b for a, b in zip(old, new, strict=False)) else len(new) - len(old)
        changed = list(zip(_values(text), old, new[first:], strict=False))
        before, after = (encode_json(part)[1:-1] for part in (new[:first], new[first + len(old) :]))
        return _extended(_replaced(text, changed), before, after)
    if isinstance(old, str) and isinstance(new, str) and new.startswith(old):
        return text[:-1] + encode_json(new[len(old) :])[1:]
    return encode_json(new)


def _values(text: str) -> Iterator[tuple[int, int]]:
    """Where each item of a list is, or each key and value of an object."""
    end = len(text) - len(text.lstrip()) + 1
    while (gap := _BETWEEN.match(text, end)) and text[gap.end()] not in "]}":
        yield gap.end(), (end := _scan(text, gap.end())[1])


def _replaced(text: str, values: list[tuple[tuple[int, int], Any, Any]]) -> str:
    parts, done = [], 0
    for (start, end), old, new in sorted(values, key=lambda value: value[0]):
        if new is not old:
            parts += [text[done:start], splice(text[start:end], old, new)]
            done = end
    return "".join(parts) + text[done:]


def _extended(text: str, before: str, after: str) -> str:
    start, end = len(text) - len(text.lstrip()) + 1, len(text.rstrip()) - 1
    inside = ",".join(filter(None, (before, text[start:end], after)))
    return text[:start] + inside + text[end:]
