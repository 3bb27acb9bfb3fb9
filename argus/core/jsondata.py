"""Decode untrusted JSON into data that every later stage can encode again."""

import hashlib
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from pydantic_core import to_json

MAX_DEPTH = 100

_YIELDING_CHARS = 2**20
_SURROGATE = re.compile("[\ud800-\udfff]")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def decode_text(raw: bytes | bytearray) -> str:
    return raw.decode(errors="replace").removeprefix("\ufeff")


def decode_json(raw: bytes | str) -> Any:
    """Raise ValueError for anything but strict JSON of bounded depth."""
    text = raw if isinstance(raw, str) else decode_text(raw)
    try:
        value = (_DECODER if len(text) < _YIELDING_CHARS else _YIELDING_DECODER).decode(text)
    except RecursionError:
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep") from None
    if text.count("[") + text.count("{") > MAX_DEPTH:
        check_shape(value)
    return mend_surrogates(value) if _SURROGATE_ESCAPE.search(text) else value


def decoded_or(raw: bytes | str, otherwise: Any = None) -> Any:
    try:
        return decode_json(raw)
    except ValueError:
        return otherwise


def decoded_if_text(value: Any) -> Any:
    """Text that is cut short or malformed stays as it is, since it is still evidence."""
    return decoded_or(value, value) if isinstance(value, str) else value


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_array(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def objects(value: Any) -> list[tuple[int, dict[str, Any]]]:
    """The objects of a list, each with its index."""
    return [(index, item) for index, item in enumerate(as_array(value)) if isinstance(item, dict)]


def at(data: Any, steps: Sequence[str | int], otherwise: Any = None) -> Any:
    for step in steps:
        if isinstance(step, int):
            if not isinstance(data, list) or not -len(data) <= step < len(data):
                return otherwise
        elif not isinstance(data, dict) or step not in data:
            return otherwise
        data = data[step]
    return data


def put(data: Any, steps: Sequence[str | int], value: Any) -> Any:
    """Return `data` with `value` at `steps`, making the objects and lists on the way."""
    if not steps:
        return value
    step, rest = steps[0], steps[1:]
    if isinstance(step, str):
        fields = as_object(data)
        fields[step] = put(fields.get(step), rest, value)
        return fields
    items = as_array(data)
    if -len(items) <= step < len(items):
        items[step] = put(items[step], rest, value)
    else:
        items.append(put(None, rest, value))
    return items


def mapped(data: Any, change: Callable[[Any], Any]) -> Any:
    """A copy in which `change` has had each value that is no object or list."""
    if isinstance(data, dict):
        return {name: mapped(value, change) for name, value in data.items()}
    if isinstance(data, list | tuple):
        return [mapped(item, change) for item in data]
    return change(data)


def names_in(steps: Sequence[str | int]) -> tuple[str, ...]:
    return tuple(step for step in steps if isinstance(step, str))


def encode_json(value: Any) -> str:
    return _ENCODER.encode(value)


def json_bytes(value: Any, indent: int | None = None) -> bytes:
    """Several times as fast as `encode_json`, for journals, reports and transcripts."""
    try:
        return to_json(value, indent=indent)
    except ValueError:
        return to_json(mend_surrogates(value), indent=indent)


def digest(value: Any) -> str:
    """Hash JSON data, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def digests(values: Mapping[str, Any]) -> dict[str, str]:
    """Short ones by name, enough to tell later which values have changed."""
    return {name: digest(value)[:16] for name, value in values.items()}


def strings_in(value: Any) -> Iterator[str]:
    """Every key and value, as text."""
    if isinstance(value, dict | list):
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from strings_in(item)
    elif value is not None:
        yield value if isinstance(value, str) else encode_json(value)


def check_shape(value: Any, max_values: float = math.inf) -> None:
    """Raise ValueError if `value` is too deep or, with every alias expanded, too large."""
    level, count = [value], 0
    for _ in range(MAX_DEPTH + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        count += sum(map(len, containers))
        if count > max_values:
            raise ValueError(f"holds more than {max_values:,} values")
        level = [v for c in containers for v in (c.values() if isinstance(c, dict) else c)]
    raise ValueError(f"nested more than {MAX_DEPTH} levels deep")


def mend_surrogates(value: Any) -> Any:
    """Replace each half of a character, which no UTF-8 encoder accepts, with U+FFFD."""
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, list):
        return [mend_surrogates(item) for item in value]
    if isinstance(value, dict):
        return {mend_surrogates(key): mend_surrogates(item) for key, item in value.items()}
    return value


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _finite_float(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError("a number is out of range")
    return number


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant, parse_float=_finite_float)
# The C parser keeps other threads waiting until it is done, unless it has Python code to call.
_YIELDING_DECODER = json.JSONDecoder(
    parse_constant=_refuse_constant,
    parse_float=_finite_float,
    parse_int=lambda text: int(text),
    object_hook=lambda value: value,
)
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))
