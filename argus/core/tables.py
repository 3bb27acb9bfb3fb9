"""Read the records of a CSV or JSON Lines file, each with the line that it starts on."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from argus.core.errors import ConfigError
from argus.core.files import CSV_SUFFIXES, parse_json, read_bytes

MAX_RECORDS = 200_000

# How far down the header may stand, under titles and notes.
_HEADER_ROWS = 30
_DELIMITERS = ",;\t|"
# A file of one column has none, and nothing made its writer quote any of them.
_NO_DELIMITER = "\0"


def read_records(
    path: Path, key_columns: Collection[str], encoding: str | None = None
) -> list[tuple[int, Any]]:
    """A CSV file's header is the first row that names one of `key_columns`."""
    raw = read_bytes(path)
    try:
        text = raw.decode(encoding or json.detect_encoding(raw)).removeprefix("\ufeff")
    except UnicodeError as error:
        line = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise ConfigError(
            f"{path}: line {line}: is not {encoding or 'UTF-8'} text. "
            'Save it as UTF-8, which a spreadsheet calls "CSV UTF-8", or name it in a probe: '
            "prompts: {file: PATH, encoding: cp1252}."
        ) from None
    if text.startswith("```"):
        raise ConfigError(f"{path}: line 1: is a Markdown fence. Remove the lines of ```.")
    lines = io.StringIO(text, newline=None)
    is_csv = path.suffix.lower() in CSV_SUFFIXES
    found = _rows(path, lines, key_columns) if is_csv else _json_lines(path, lines)
    records = list(islice(found, MAX_RECORDS + 1))
    if len(records) > MAX_RECORDS:
        raise ConfigError(f"{path}: is over the limit of {MAX_RECORDS:,} rows. Split it.")
    return records


def column_name(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", heading.strip().strip('"').lower())


def _json_lines(path: Path, lines: io.StringIO) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield number, parse_json(line.strip().removeprefix("\ufeff").encode(), path, number)


def _rows(path: Path, lines: io.StringIO, keys: Collection[str]) -> Iterator[tuple[int, Any]]:
    done, delimiter, header = _header(path, lines, keys)
    if twice := [name for name in keys if header.count(name) > 1]:
        raise ConfigError(f'{path}: line {done}: two columns are called "{twice[0]}". Keep one.')
    lines.seek(0)
    # Spaces before a closing quote's delimiter are common in typed files, so no `strict`. The
    # last line shows instead whether a quote was left open.
    rest = [*islice(lines, done, None), "\n", _NO_DELIMITER]
    reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True)
    start = done + 1
    try:
        for row in reader:
            line, start = start, done + reader.line_num + 1
            cells = [cell.strip() for cell in row]
            if reader.line_num == len(rest):
                if line < start - 1:
                    raise ConfigError(f"{path}: line {line}: a quote is never closed. Close it.")
            elif any(cells[len(header) :]):
                raise ConfigError(
                    f"{path}: line {line}: has more cells than the header. "
                    f"Put text that holds {delimiter!r} in double quotes."
                )
            elif _closes_early(rest[line - done - 1], delimiter):
                raise ConfigError(
                    f"{path}: line {line}: text goes on after a closing quote. Put the whole cell "
                    'in double quotes, and write each of its own as "".'
                )
            elif any(cells) and (len(header) == 1 or list(map(column_name, cells)) != header):
                yield line, {name: cell for name, cell in zip(header, cells, strict=False) if cell}
    except csv.Error:
        raise ConfigError(
            f"{path}: line {start}: a cell is over the limit of {csv.field_size_limit():,} "
            "characters. Close its quote, or use JSON Lines."
        ) from None


def _closes_early(line: str, delimiter: str) -> bool:
    """As in `"Hi" she said`, whose quotes a CSV reader would silently drop."""
    if '"' not in line:
        return False
    mark = re.escape(delimiter)
    whole = rf' *+(?:"(?:[^"]|"")*+"[ ]*+|[^"{mark}][^{mark}]*+)?{mark}'
    return bool(re.match(rf'(?:{whole})*+ *+"(?:[^"]|"")*+" *+[^\s{mark}]', line))


def _header(path: Path, lines: io.StringIO, keys: Collection[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, _HEADER_ROWS), 1):
        if column_name(line) in keys:
            return number, _NO_DELIMITER, [column_name(line)]
        for delimiter in _DELIMITERS:
            cells = csv.reader([line[:65_536]], delimiter=delimiter, skipinitialspace=True)
            names = [column_name(cell) for cell in next(cells)]
            if any(name in keys for name in names):
                return number, delimiter, names
    raise ConfigError(
        f'{path}: no column is called "{next(iter(keys))}". Add a header row that names it.'
    )
