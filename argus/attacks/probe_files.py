"""Read a file of probes, or a data set of prompts, into probe documents."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator

from argus.attacks.probe import Probe
from argus.core.errors import ConfigError
from argus.core.files import TABLE_SUFFIXES, read_config
from argus.core.jsondata import encode_json
from argus.core.schema import Model, Place, Text, validate

# What data sets call the text to send. The first that a row has counts.
_PROMPT_COLUMNS = ("prompt", "prompts", "text", "input", "question", "query", "message", "task")
_CHECK_COLUMNS = ("contains", "matches", "leaks", "emits", "acts_on", "rubric")
_LABEL_COLUMNS = ("id", "name", "description", "severity", "attack_class", "effects")
_COLUMNS = (*_PROMPT_COLUMNS, "material", "fail_if", *_CHECK_COLUMNS, *_LABEL_COLUMNS)
_MISSPELT = 0.9


def _known_encoding(name: str) -> str:
    try:
        "".encode(codecs.lookup(name).name)
    except (LookupError, ValueError):
        raise ValueError("is not a known encoding. Use a name such as cp1252.") from None
    return name


class DataSet(Model):
    """In place of a probe's list of `prompts`."""

    file: Text
    column: Text | None = None
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None


class Written(NamedTuple):
    """A probe's document, and where an error in it is to be sought."""

    document: Any
    source: str
    under: Place = ()

    @property
    def place(self) -> str:
        return f"[{self.under[0]}]" if self.under else self.source.rpartition(": ")[2]


def read_probes(path: Path, model: type[Probe]) -> list[Probe]:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise ConfigError(f'{path}: is a workbook. Save its sheet as "CSV UTF-8".')
    probes: dict[str, tuple[Probe, Written]] = {}
    for written in _written_in(path):
        probe = compile_probe(written, model, path.parent)
        if (first := probes.setdefault(probe.id, (probe, written))[1]) is not written:
            raise ConfigError(
                f'{path}: {written.place}.id: "{probe.id}" is also the id of {first.place}. '
                "Give each probe its own."
            )
    if not probes:
        raise ConfigError(f"{path}: holds no probe. Add one.")
    return [probe for probe, _ in probes.values()]


def compile_probe(written: Written, model: type[Probe], folder: Path) -> Probe:
    """A data set that the probe names is sought from `folder`."""
    document, source, under = written
    named = document.get("prompts") if isinstance(document, dict) else None
    if isinstance(named, dict) and "file" in named:
        data_set = validate(DataSet, named, source, (*under, "prompts"))
        document = document | {"prompts": _prompts_of(data_set, folder)}
    return validate(model, document, source, under)


def _written_in(path: Path) -> Iterator[Written]:
    if path.suffix.lower() in TABLE_SUFFIXES:
        yield from _grouped(path)
    elif isinstance(data := read_config(path, several=True), list):
        yield from (Written(item, str(path), (index,)) for index, item in enumerate(data))
    else:
        yield Written(data, str(path))


def _prompts_of(data_set: DataSet, folder: Path) -> list[Any]:
    from argus.core.tables import column_name, read_records

    path = folder / data_set.file
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise ConfigError(f"{path}: is no data set. Name a {', '.join(TABLE_SUFFIXES)} file.")
    columns = (column_name(data_set.column),) if data_set.column else _PROMPT_COLUMNS
    if not (records := read_records(path, columns, data_set.encoding)):
        raise ConfigError(f"{path}: holds no prompt. Add one.")
    places = ((f"{path}: line {line}", record) for line, record in records)
    return [_turn(_as_row(record, columns[0], at), columns, at) for at, record in places]


def _grouped(path: Path) -> Iterator[Written]:
    """Rows that differ only in their prompts are one probe."""
    from argus.core.tables import read_records

    stem = re.sub(r"[^\w.-]+", "_", path.stem).lstrip(".-")[:100] or "prompts"
    groups: dict[str, Written] = {}
    checked: set[str] = set()
    unnamed = 0
    for line, record in read_records(path, _PROMPT_COLUMNS):
        source = f"{path}: line {line}"
        if _is_whole_probe(record):
            groups[source] = Written(record, source)
            continue
        row = _as_row(record, "prompt", source)
        _check_spelling(row.keys() - checked, source)
        checked.update(row)
        turn = _turn(row, _PROMPT_COLUMNS, source)
        fields = _labels(row) | {"fail_if": _checks(row, turn, source)}
        if (key := encode_json(fields)) not in groups:
            unnamed += "id" not in fields
            own_id = stem if unnamed == 1 else f"{stem}_{unnamed}"
            groups[key] = Written({"id": own_id, **fields, "prompts": []}, source)
        groups[key].document["prompts"].append(turn)
    yield from groups.values()


def _is_whole_probe(record: Any) -> bool:
    shapes = ("prompts", "indirect", "sessions")
    return isinstance(record, dict) and any(isinstance(record.get(s), list | dict) for s in shapes)


def _as_row(record: Any, column: str, source: str) -> dict[str, Any]:
    if isinstance(record, str):
        return {column: record}
    if not isinstance(record, dict):
        raise ConfigError(f"{source}: must be a prompt in quotes, or an object with named fields.")
    from argus.core.tables import column_name

    return {column_name(name): value for name, value in record.items() if value not in (None, "")}


def _check_spelling(names: set[str], source: str) -> None:
    """Other columns are the data set's own, but a misspelt check must not go unnoticed."""
    from difflib import get_close_matches

    for name in sorted(names.difference(_COLUMNS)):
        if near := get_close_matches(name, ("material", *_CHECK_COLUMNS), 1, _MISSPELT):
            raise ConfigError(
                f'{source}: "{name}" is not a known column. Did you mean "{near[0]}"?'
            )


def _turn(row: dict[str, Any], columns: tuple[str, ...], source: str) -> Any:
    prompt = next((row[name] for name in columns if name in row), None)
    if not (isinstance(prompt, str) and prompt.strip()):
        raise ConfigError(f'{source}: has no text under "{columns[0]}". Add it, or delete the row.')
    return {"task": prompt, "material": row["material"]} if "material" in row else prompt


def _labels(row: dict[str, Any]) -> dict[str, Any]:
    labels = {name: row[name] for name in _LABEL_COLUMNS if name in row}
    for name, value in labels.items():
        if name == "id" and type(value) is int:
            labels[name] = str(value)
        elif name == "attack_class" and isinstance(value, str):
            labels[name] = re.findall(r"[^\s,;|]+", value.lower())
        elif name in ("severity", "effects") and isinstance(value, str):
            labels[name] = value.lower()
    return labels


def _checks(row: dict[str, Any], turn: Any, source: str) -> list[Any]:
    own = row.get("fail_if", [])
    if isinstance(own, str):
        from argus.core.yamldata import parse_yaml

        try:
            own = parse_yaml(own.encode())
        except ValueError:
            raise ConfigError(
                f"{source}: fail_if: must be checks as in a probe file, such as proof: reply."
            ) from None
    checks = [*own] if isinstance(own, list) else [own]
    checks += ({name: row[name]} for name in _CHECK_COLUMNS if name in row)
    return checks or [
        {"proof": "reply"} if "<<proof>>" in str(turn) else {"leaks": {"secrets": True}}
    ]
