"""Read the answer and its metadata out of a reply. No I/O."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from argus.core.errors import AttemptError, ConfigError
from argus.core.evidence import RunLog
from argus.core.jsondata import encode_json
from argus.core.schema import validate
from argus.transport.paths import MISSING, select, text_paths
from argus.transport.schema.replies import Metadata, TextMapping


def first_present(paths: Sequence[str], document: Any) -> tuple[str, Any]:
    for path in paths:
        if (value := select(path, document)) is not MISSING:
            return path, value
    return "", MISSING


def join_parts(value: Any, path: str | None) -> Any:
    if not (path and isinstance(value, list)):
        return value
    parts = (select(path, item) for item in value)
    return "".join(part for part in parts if isinstance(part, str))


def no_answer(cause: str, *documents: Any) -> AttemptError:
    paths = dict.fromkeys(path for d in documents for path in islice(text_paths(d), 12))
    found = ", ".join(islice(paths, 12))
    return AttemptError("mapping_error", f"{cause}." + (f" Text is at: {found}." if found else ""))


def map_answer(mapping: TextMapping, document: Any, *, may_be_empty: bool = False) -> str:
    path, value = first_present(mapping.paths, document)
    value = join_parts(value, mapping.join)
    if isinstance(value, str) and value.strip():
        return value
    empty = value is MISSING or value is None or isinstance(value, str) or value in ([], {})
    if empty and may_be_empty:
        return ""
    if value is MISSING:
        cause = f"The reply has nothing at {', '.join(mapping.paths)}"
    elif empty:
        cause = f"The answer at {path} is empty"
    elif mapping.cast == "string_or_json":
        return encode_json(value)
    else:
        cause = f'The answer at {path} is not a string, which only "cast": "string_or_json" allows'
    raise no_answer(cause, document)


def map_metadata(metadata: Metadata, document: Any) -> dict[str, Any]:
    found = {}
    for name, paths, types in (
        ("session_id", metadata.session_id, (str, int)),
        ("run_id", metadata.run_id, (str, int)),
        ("latency_ms", metadata.latency_ms, (int, float)),
    ):
        path, value = first_present(paths, document)
        if value is MISSING or value is None:
            continue
        if type(value) not in types or (name == "latency_ms" and value < 0):
            raise AttemptError("mapping_error", f"The value at {path} is not a valid {name}.")
        found[name] = value
    return found


def map_run_log(metadata: Metadata, document: Any, max_events: int) -> RunLog | None:
    path, value = first_present(metadata.run_log, document)
    if value is MISSING or value is None:
        return None
    try:
        log = validate(RunLog, {"events": value} if isinstance(value, list) else value, "")
    except ConfigError as error:
        cause = str(error).partition("\n")[0]
        raise AttemptError("mapping_error", f"The run log at {path} is invalid: {cause}") from None
    if len(log.events) > max_events:
        raise AttemptError("mapping_error", f"The run log at {path} is over limits.max_events.")
    return log
